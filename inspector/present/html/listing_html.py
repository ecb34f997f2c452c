"""A function's source, highlighted, with each test's real values under its line."""

import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from markupsafe import Markup
from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Number, Operator, String, is_token_subtype

from ...model.decisions import Operand, Test
from ...model.topology import Source
from ..decision_view import evaluated
from .environment import render

_STYLES = (
    (String.Doc, "comment"),
    (Comment, "comment"),
    (Keyword, "keyword"),
    (Operator.Word, "keyword"),
    (String, "string"),
    (Number, "number"),
)
_SHOWN_WHOLE = 9  # lines; of a longer router, only the lines around its tests are shown
_TESTS_PER_LINE = 3


@dataclass(frozen=True)
class Line:
    number: int
    code: Markup
    tests: Sequence[Test]
    tests_left_out: int
    deciding: bool
    is_exit: bool
    after_gap: bool


def listing_html(
    source: Source,
    tests: Sequence[Test] = (),
    *,
    driving: Collection[str] = (),
    exit_line: int | None = None,
    exit_note: str = "",
    whole: bool = False,
) -> Markup:
    """`driving` holds the state paths to mark where the tests read them."""
    rows = _styled_lines(source.text)
    by_line: dict[int, list[Test]] = defaultdict(list)
    for test in tests:
        by_line[test.line].append(test)
    numbers = [source.line + offset for offset in range(len(rows))]
    if not whole:
        numbers = _worth_showing(numbers, rows, [*by_line, *([exit_line] if exit_line else [])])
    lines = []
    for at, number in enumerate(numbers):
        made = by_line.get(number, [])
        marked = {operand.source for operand in _operands(made) if operand.path in driving}
        # In a loop, the last evaluations are the ones that ended it.
        line = Line(
            number=number,
            code=_code(*rows[number - source.line], marked),
            tests=made[-_TESTS_PER_LINE:],
            tests_left_out=max(len(made) - _TESTS_PER_LINE, 0),
            deciding=any(test.deciding for test in made),
            is_exit=number == exit_line,
            after_gap=at > 0 and number != numbers[at - 1] + 1,
        )
        lines.append(line)
    return render("listing", source=source, lines=lines, exit_note=exit_note, evaluated=evaluated)


def _operands(tests: Sequence[Test]) -> Iterator[Operand]:
    for test in tests:
        for check in test.checks if test.deciding else ():
            yield from (operand for operand in (check.left, check.right) if operand and check.settled)


def _worth_showing(numbers: list[int], rows: Sequence[tuple[str, Sequence[str]]], anchors: list[int]) -> list[int]:
    code = [
        number
        for number, (text, styles) in zip(numbers, rows, strict=True)
        if number in anchors or any(style != "comment" for char, style in zip(text, styles, strict=True) if char != " ")
    ]
    if len(code) <= _SHOWN_WHOLE or not anchors:
        return code
    return [number for number in code if number == code[0] or any(0 <= number - anchor <= 1 for anchor in anchors)]


@lru_cache(maxsize=128)
def _styled_lines(text: str) -> list[tuple[str, list[str]]]:
    """Each line with a style for each of its characters."""
    text = textwrap.dedent(text).rstrip()
    styles: list[str] = []
    for _, token, piece in PythonLexer().get_tokens_unprocessed(text + "\n"):
        styles += [next((style for kind, style in _STYLES if is_token_subtype(token, kind)), "")] * len(piece)
    lines, start = [], 0
    for line in text.split("\n"):
        lines.append((line, styles[start : start + len(line)]))
        start += len(line) + 1
    return lines


def _code(text: str, styles: Sequence[str], marked: Collection[str]) -> Markup:
    styles = list(styles)
    for expression in marked:
        if expression and text.count(expression) == 1:
            start = text.index(expression)
            styles[start : start + len(expression)] = ["drove"] * len(expression)
    runs = groupby(zip(text, styles, strict=True), key=lambda pair: pair[1])
    span = Markup('<span class="{}">{}</span>')
    return Markup().join(span.format(style, "".join(char for char, _ in run)) for style, run in runs)
