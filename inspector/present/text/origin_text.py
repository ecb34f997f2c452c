"""A value's origins as an indented tree, and what it went on to affect as a list."""

from collections.abc import Iterator

from ...model.derivations import Consequences
from ...privacy.masked_thread import MaskedThread
from ..decision_view import route_view
from ..labels import place
from ..origin_view import LinkView, OriginView, link_view
from .lines import DROVE, STRONG, Line, Span, faint, remarks, strong
from .why_text import phrases, route_line


def origin_lines(view: OriginView) -> Iterator[Line]:
    if view.match:
        yield phrases(view.match)
        yield []
    yield from _tree_lines(view.root, 0)


def consequences_lines(shown: MaskedThread, found: Consequences) -> Iterator[Line]:
    for at, link in enumerate(found.links):
        yield _link_line(link_view(at, link), 2 * bool(at), "affects " * bool(at))
    if not found.links[1:] and not found.routes:
        yield ["  It is not known to have affected a later write or route."]
    for decision, _ in shown.routes_in(found):
        yield ["  ", Span("drove ", DROVE), *route_line(route_view(decision))]
    yield from remarks(
        [
            "More followed than is shown." * found.is_cut,
            "Some later steps were not recorded in full, so more may have been affected." * found.is_partial,
        ]
    )


def _tree_lines(view: LinkView, indent: int) -> Iterator[Line]:
    yield _link_line(view, indent, f"{view.lead} " * bool(view.lead))
    if view.because:
        yield [" " * (indent + 4), faint("because "), *phrases(view.because)]
    if code := view.link.code:
        yield [" " * (indent + 4), faint(f"{place(code.file, code.line)}  {code.text}")]
    yield from remarks(view.notes, indent=indent + 4)
    for origin in view.origins:
        yield from _tree_lines(origin, indent + 2)


def _link_line(view: LinkView, indent: int, lead: str) -> Line:
    value = [" is not set"] if view.link.is_unset else [" = ", Span(view.value, STRONG)] if view.value else []
    first = [Span("  ← first here", STRONG)] if view.is_first else []
    return [" " * indent, faint(lead), strong(view.subject), *value, faint(f"   {view.maker}"), *first]
