"""Styled lines, and the one place where they reach the terminal. Users' text is never read as markup."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Final, NamedTuple, TypeAlias

from .terminal import reader_may_leave, visible

DROVE: Final = "bold dark_orange"  # means "this drove the route", and nothing else
STRONG: Final = "bold"
FAINT: Final = "dim"
GOOD: Final = "green"
BAD: Final = "red"
WAITING: Final = "magenta"

_STATUS_STYLES: Final = {"finished": GOOD, "failed": BAD, "error": BAD, "note": FAINT, "unfinished": FAINT}


class Span(NamedTuple):
    text: str
    style: str = ""


Part: TypeAlias = str | Span
Line: TypeAlias = list[Part]


def faint(text: str) -> Span:
    return Span(text, FAINT)


def strong(text: str) -> Span:
    return Span(text, STRONG)


def status(word: str) -> Span:
    """A run's or task's status, or a finding's severity."""
    return Span(word, _STATUS_STYLES.get(word, WAITING))


def remarks(texts: Iterable[str], style: str = FAINT, indent: int = 2) -> Iterator[Line]:
    """A line for each text that is not empty."""
    for text in filter(None, texts):
        yield [" " * indent, Span(text, style)]


def paragraphs(*sections: Iterable[Line]) -> Iterator[Line]:
    """Each section that has lines, after an empty one."""
    for section in sections:
        if lines := list(section):
            yield []
            yield from lines


def block(text: str, indent: int, style: str = "") -> Iterator[Line]:
    """Text whose own line breaks are kept, such as a traceback."""
    for row in text.rstrip().splitlines():
        yield [" " * indent, Span(row, style)]


def columns(rows: Sequence[Sequence[Part]], indent: int = 0) -> Iterator[Line]:
    """Rows with their cells aligned, in any script. A column that is empty throughout takes no room."""
    from rich.cells import cell_len

    cells = [[_safe(cell) for cell in row] for row in rows]
    widths = [max(cell_len(cell.text) for cell in column) for column in zip(*cells, strict=True)]
    for row in cells:
        line: Line = [" " * indent]
        for cell, width in zip(row, widths, strict=True):
            line += [cell, " " * (width + 2 - cell_len(cell.text))] if width else []
        yield line


def print_lines(lines: Iterable[Line]) -> None:
    """A terminal gets colour and wrapping. A pipe gets each line whole and plain."""
    write = _write_styled if sys.stdout.isatty() or os.environ.get("FORCE_COLOR") else _write_plain
    with reader_may_leave(sys.stdout):
        write([_safe(part) for part in line] for line in lines)


def _write_plain(lines: Iterable[list[Span]]) -> None:
    for line in lines:
        sys.stdout.write("".join(span.text for span in line).rstrip() + "\n")


def _write_styled(lines: Iterable[list[Span]]) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(highlight=False)
    for line in lines:
        text = Text.assemble(*line)
        text.rstrip()
        indent = len(text) - len(text.plain.lstrip(" "))
        rows = text[indent:].wrap(console, max(console.width - indent - 2, 20))
        with console.capture() as styled:
            console.print(Text(" " * indent) + Text("\n" + " " * (indent + 2)).join(rows), soft_wrap=True)
        sys.stdout.write(styled.get())


def _safe(part: Part) -> Span:
    """A line break in a name or value is spelled out too, or it could pass for a line of ours."""
    text, style = (part, "") if isinstance(part, str) else part
    return Span(visible(text).replace("\n", "\\n").expandtabs(4), style)
