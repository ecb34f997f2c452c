"""A graph as inline SVG, with the path that a run took through it."""

import textwrap
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from markupsafe import Markup

from ..analysis.routing.taken_edges import Taken
from ..model.previews import CUT
from ..model.topology import END, START, Edge, Scope, Topology
from ..present.labels import node_label
from .layered_layout import Link, Point, Size, lay_out

_NODE_HEIGHT = 32
_LINE_HEIGHT = 14
_PADDING = 12
_TITLE_HEIGHT = 28  # of a subgraph's box
_LOOP_WIDTH = 26
_LONGEST_LABEL = 32
_LETTER_WIDTH = 7.8  # in the stylesheet's monospace sizes
_SMALL_LETTER_WIDTH = 6.7


@dataclass
class Journey:
    """What a branch did in the graph. Nodes are keyed by their scope and name."""

    visits: Counter[tuple[Scope, str]] = field(default_factory=Counter)
    statuses: dict[tuple[Scope, str], str] = field(default_factory=dict)
    anchors: dict[tuple[Scope, str], str] = field(default_factory=dict)  # where the first visit is on the page
    causes: dict[Taken, list[str]] = field(default_factory=lambda: defaultdict(list))  # one for each time taken


class Picture(NamedTuple):
    size: Size
    shapes: Markup


def draw(graph: Topology, journey: Journey, scope: Scope = ()) -> Picture:
    names = dict.fromkeys(
        [*(node.name for node in graph.nodes), *(e for it in graph.edges for e in (it.source, it.target))]
    )
    inner = {node.name: draw(node.subgraph, journey, (*scope, node.name)) for node in graph.nodes if node.subgraph}
    titles = {name: _title(name, journey.visits[scope, name]) for name in names or [START]}
    sizes = {name: _node_size(name, title, inner.get(name)) for name, title in titles.items()}
    causes = {
        edge: journey.causes.get(Taken(scope=scope, source=edge.source, target=edge.target, kind=edge.kind), [])
        for edge in graph.edges
    }
    edges = [edge for edge in causes if edge.source != edge.target]
    loops = {edge.source: edge for edge in sorted(causes, key=lambda e: len(causes[e])) if edge.source == edge.target}
    layout = lay_out(
        sizes,
        [Link(edge.source, edge.target, _label_size(causes[edge])) for edge in edges],
        {name: _LOOP_WIDTH + _label_size(causes[edge]).width for name, edge in loops.items()},
    )
    reached = {edge.target for edge in causes if causes[edge]}
    shapes = [
        _edge(edge, causes[edge], _curve(route.points), route.label)
        for edge, route in zip(edges, layout.routes, strict=True)
    ]
    for name, edge in loops.items():
        x, y = layout.centres[name].x + sizes[name].width / 2, layout.centres[name].y
        loop = f"M{x:.1f},{y - 8:.1f} c{_LOOP_WIDTH + 6},-14 {_LOOP_WIDTH + 6},30 1,16"
        shapes.append(_edge(edge, causes[edge], loop, Point(x + _LOOP_WIDTH, y)))
    for name, title in titles.items():
        status = journey.statuses.get((scope, name), "finished" if name == END and name in reached else "")
        node = _node(name, title, status, layout.centres[name], sizes[name], inner.get(name))
        anchor = journey.anchors.get((scope, name))
        shapes.append(Markup('<a href="#{}">{}</a>').format(anchor, node) if anchor and name not in inner else node)
    return Picture(layout.size, Markup().join(shapes))


def _title(name: str, visits: int) -> str:
    return _cut(node_label(name)) + (f" ×{visits}" if visits > 1 else "")


def _node_size(name: str, title: str, inner: Picture | None) -> Size:
    width = _cells(title) * _LETTER_WIDTH + 2 * _PADDING
    if inner:
        return Size(max(width, inner.size.width + 2 * _PADDING), inner.size.height + _TITLE_HEIGHT + _PADDING)
    return Size(width, _NODE_HEIGHT - 8 if name in (START, END) else _NODE_HEIGHT)


def _node(name: str, title: str, status: str, centre: Point, size: Size, inner: Picture | None) -> Markup:
    if inner:
        content = Markup('<text x="{}" y="15">{}</text><g transform="translate({:.1f} {})">{}</g>').format(
            _PADDING, title, (size.width - inner.size.width) / 2, _TITLE_HEIGHT, inner.shapes
        )
    else:
        content = Markup('<text x="{:.1f}" y="{:.1f}">{}</text>').format(size.width / 2, size.height / 2, title)
    return Markup(
        '<g class="node {} {}" transform="translate({:.1f} {:.1f})"><title>{}: {}</title>'
        '<rect width="{:.1f}" height="{:.1f}" rx="{}"/>{}</g>'
    ).format(
        "subgraph" if inner else "terminal" if name in (START, END) else "plain",
        status or "unvisited",
        centre.x - size.width / 2,
        centre.y - size.height / 2,
        node_label(name),
        status or "not visited",
        *size,
        12 if name in (START, END) else 7,
        content,
    )


def _edge(edge: Edge, causes: Sequence[str], path: str, label: Point) -> Markup:
    lines = list(_label_lines(causes))
    top = label.y - (len(lines) - 1) * _LINE_HEIGHT / 2
    texts = (
        Markup('<text class="{}" x="{:.1f}" y="{:.1f}">{}</text>').format(
            kind, label.x + 6, top + at * _LINE_HEIGHT, text
        )
        for at, (kind, text) in enumerate(lines)
    )
    return Markup('<g class="edge {} {}"><title>{} → {}, {}{}</title><path d="{}"/>{}</g>').format(
        edge.kind,
        "taken" if causes else "untaken",
        node_label(edge.source),
        node_label(edge.target),
        edge.kind,
        f": {causes[-1]}" if causes and causes[-1] else "",
        path,
        Markup().join(texts),
    )


def _label_lines(causes: Sequence[str]) -> Iterator[tuple[str, str]]:
    if causes and causes[-1]:
        yield from (("cause", line) for line in textwrap.wrap(causes[-1], _LONGEST_LABEL - 6))
    if len(causes) > 1:
        yield "count", f"last of {len(causes)}" if causes[-1] and len(set(causes)) > 1 else f"×{len(causes)}"


def _label_size(causes: Sequence[str]) -> Size:
    widths = [_cells(text) * _SMALL_LETTER_WIDTH + 6 for _, text in _label_lines(causes)]
    return Size(max(widths, default=0), len(widths) * _LINE_HEIGHT)


def _curve(points: Sequence[Point]) -> str:
    """It leaves and meets each point vertically."""
    bends = (
        f"C{a.x:.1f},{(a.y + b.y) / 2:.1f} {b.x:.1f},{(a.y + b.y) / 2:.1f} {b.x:.1f},{b.y:.1f}"
        for a, b in pairwise(points)
    )
    return f"M{points[0].x:.1f},{points[0].y:.1f} {' '.join(bends)}"


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + CUT


def _cells(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)
