"""A value's origins as an indented tree, and what it went on to affect as a list."""

from collections.abc import Iterator

from ..labels import place
from ..origins.chain_view import OriginView
from ..origins.consequences_view import ConsequencesView
from ..origins.link_view import LinkView
from ..origins.parting_view import PartingView
from .lines import DROVE, STRONG, Line, Span, faint, remarks, strong
from .why_text import phrases, route_line


def origin_lines(view: OriginView) -> Iterator[Line]:
    if view.match:
        yield phrases(view.match)
        yield []
    yield from _tree_lines(view.root, 0)


def consequences_lines(view: ConsequencesView) -> Iterator[Line]:
    for at, link in enumerate(view.links):
        yield _link_line(link, 2 * bool(at))
    for route in view.routes:
        yield ["  ", Span("affects the route ", DROVE), *route_line(route)]
    yield from remarks(view.notes)


def parting_lines(view: PartingView) -> Iterator[Line]:
    yield [strong(view.sentence)]
    for left, right in view.way:
        yield ["  ", faint("Left   "), *_link_line(left, 0)]
        yield ["  ", faint("Right  "), *_link_line(right, 0)]


def _tree_lines(view: LinkView, indent: int) -> Iterator[Line]:
    yield _link_line(view, indent)
    if view.because:
        yield [" " * (indent + 4), faint("because "), *phrases(view.because)]
    if code := view.code:
        yield [" " * (indent + 4), faint(f"{place(code.file, code.line)}  {code.text}")]
    yield from remarks(view.notes, indent=indent + 4)
    for origin in view.origins:
        yield from _tree_lines(origin, indent + 2)


def _link_line(view: LinkView, indent: int) -> Line:
    lead, maker = f"{view.lead} ".lstrip(), f"   {view.maker.lead} {view.maker.words}".rstrip()
    value = [" is not set"] if view.link.is_unset else [" = ", Span(view.value, STRONG)] if view.value else []
    first = [Span("  ← first here", STRONG)] if view.is_first else []
    return [" " * indent, faint(lead), strong(view.subject), *value, faint(maker), *first]
