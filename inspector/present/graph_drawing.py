"""A topology as SVG, for the pages and the report. `graph_drawing.css` styles it.

Graphviz is given boxes of known sizes and no text, and the names are written into the places that it chose. So a name
is never read as DOT, the layout is the same on every machine, and Fontconfig, which is slow and noisy, never starts.
"""

import hashlib
import json
import threading
import unicodedata
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from markupsafe import Markup

from ..model.topology import END, START, Edge, Node, Scope, Topology
from .labels import brief_label, short_names

if TYPE_CHECKING:
    from graphviz import Digraph

STYLESHEET = Path(__file__).with_suffix(".css")

_MAX_LABEL = 32
_ROOMY = 9  # nodes; more are set closer, so that more of them fit a small screen
_LARGE = 60  # nodes; from here on Graphviz is told to settle for a rougher layout
_SHARED_END = 12  # with more edges to END, each gets its own: they would span the drawing and stall the layout
_ARROWS = {"send": "veevee", "join": "normaltee", "command": "vee"}
_ROUTED = ("conditional", "command", "send", "seen")
_POINTS_PER_INCH = 72
_NAME_SIZE, _CAPTION_SIZE, _LINE_HEIGHT = 13, 11, 14  # the font sizes are the stylesheet's
_GRAPHVIZ = threading.Lock()  # it keeps global state

_Placed = dict[str, Any]
"""A node, cluster or edge in Graphviz's JSON output. Lengths are in points, but a node's size is in inches."""


class Annotation(NamedTuple):
    """What a picture without a script shows on one node or edge. The pages set their marks in the browser."""

    mark: str = ""
    tooltip: str = ""
    link: str = ""
    caption: tuple[tuple[str, str], ...] = ()  # a class and a text: lines beside an edge, or words after a name


class _Shape(NamedTuple):
    kind: Literal["plain", "terminal", "dot", "cluster"]
    name: str


class Drawing:
    """Gives each node and edge an id. It holds no run, so the layout never moves while stepping."""

    def __init__(self, topology: Topology) -> None:
        self.node_ids: dict[tuple[Scope, str], str] = {}
        self.edge_ids: dict[tuple[Scope, str, str, str], str] = {}
        self.edges: dict[str, tuple[Scope, Edge]] = {}
        self.topology = topology
        for scope, graph in topology.graphs():
            for name in _nodes(graph, scope):
                self.node_ids[scope, name] = f"n{len(self.node_ids)}"
            for edge in graph.edges:
                key = (scope, edge.source, edge.target, edge.kind)
                if key not in self.edge_ids and {(scope, edge.source), (scope, edge.target)} <= self.node_ids.keys():
                    self.edge_ids[key] = f"e{len(self.edge_ids)}"
                    self.edges[self.edge_ids[key]] = scope, edge
        self.key = hashlib.sha256(ascii((self.node_ids, self.edge_ids)).encode()).hexdigest()[:16]

    def edge_id(self, scope: Scope, source: str, target: str, kind: str) -> str | None:
        return self.edge_ids.get((scope, source, target, kind))

    def is_routed(self, edge_id: str) -> bool:
        return self.edges[edge_id][1].kind in _ROUTED

    def svg(self, annotations: Mapping[str, Annotation] | None = None) -> Markup:
        """`annotations` are by id. Their captions take room, and so change the layout."""
        return _Sketch(self, annotations or {}).svg()


def _nodes(graph: Topology, scope: Scope) -> dict[str, Node]:
    """A subgraph always has both terminals, since the edges to and from its box are attached to them."""
    ends = [Node(name=END)] if scope or any(edge.target == END for edge in graph.edges) else []
    return {node.name: node for node in (Node(name=START), *graph.nodes, *ends)}


class _Sketch:
    """One picture of a drawing: writes its DOT, and fills in the layout that comes back."""

    def __init__(self, drawing: Drawing, annotations: Mapping[str, Annotation]) -> None:
        from graphviz import Digraph

        self._drawing, self._annotations = drawing, annotations
        self._shapes: dict[str, _Shape] = {}
        self._names = short_names((brief_label(name) for _, name in drawing.node_ids), _MAX_LABEL)
        dot = Digraph(
            graph_attr={"compound": "true", "nodesep": "0.45", "ranksep": "0.58"},
            node_attr={"label": "", "fixedsize": "true"},
            edge_attr={"arrowsize": "0.7"},
        )
        if any(node.subgraph for node in drawing.topology.nodes):
            dot.graph_attr["newrank"] = "true"  # or a box in a loop is ranked above START
        if len(drawing.node_ids) > _ROOMY:
            dot.graph_attr.update(nodesep="0.3", ranksep="0.36")
        if len(drawing.node_ids) > _LARGE:
            dot.graph_attr.update(nslimit="2", nslimit1="2", mclimit="0.3")
        self._add_graph(dot, drawing.topology, ())
        self._layout = _laid_out(dot.source)
        self._width, self._height = _numbers(self._layout["bb"])[2:]

    def _add_graph(self, dot: "Digraph", graph: Topology, scope: Scope) -> None:
        ids, nodes = self._drawing.node_ids, _nodes(graph, scope)
        edges = {part: edge for part, (its_scope, edge) in self._drawing.edges.items() if its_scope == scope}
        own_ends = not scope and sum(edge.target == END for edge in edges.values()) > _SHARED_END

        def port(name: str, terminal: str) -> str:
            """An edge cannot end on a box, so it ends on a terminal inside and is clipped at the box."""
            return ids[(*scope, name), terminal] if nodes[name].subgraph else ids[scope, name]

        for node in nodes.values():
            if not (own_ends and node.name == END):
                self._add_node(dot, node, scope, ids[scope, node.name])
        for part, edge in edges.items():
            attributes = {"id": part, "arrowhead": _ARROWS.get(edge.kind, "normal")}
            if edge.kind == "static":
                attributes["weight"] = "3"
            if lines := [text for _, text in self._annotation(part).caption]:
                attributes["label"] = _room(max(map(_caption_width, lines)) + 10, len(lines) * _LINE_HEIGHT)
            for side, name in (("ltail", edge.source), ("lhead", edge.target)):
                if nodes[name].subgraph and edge.source != edge.target:
                    attributes[side] = f"cluster_{ids[scope, name]}"
            if own_ends and edge.target == END:
                self._add_node(dot, nodes[END], scope, head := f"{part}_end")
            else:
                head = port(edge.target, START)
            dot.edge(port(edge.source, END), head, **attributes)
        if scope:  # edges leave the box from its END, which belongs below the nodes that lead nowhere
            sources, targets = ({getattr(edge, end) for edge in edges.values()} for end in ("source", "target"))
            last = [name for name in nodes if name not in sources and name != END]
            for name in last or ([] if END in targets else [*nodes][-2:-1]):
                dot.edge(port(name, END), ids[scope, END], style="invis")

    def _add_node(self, dot: "Digraph", node: Node, scope: Scope, part: str) -> None:
        name = _printable(self._names[brief_label(node.name)])
        caption = "".join(f" {text}" for _, text in self._annotation(part).caption)
        width = _name_width(name) + _caption_width(caption)
        if node.subgraph:
            self._shapes[part] = _Shape("cluster", name)
            with dot.subgraph(name=f"cluster_{part}") as box:
                box.attr(id=part, label=_room(width, _LINE_HEIGHT), labeljust="l")
                self._add_graph(box, node.subgraph, (*scope, node.name))
        elif node.name in (START, END) and scope:
            self._shapes[part] = _Shape("dot", "")
            dot.node(part, id=part, shape="circle", width="0.14", height="0.14")
        elif node.name in (START, END):
            self._shapes[part] = _Shape("terminal", name)
            dot.node(part, id=part, shape="ellipse", width=_inches(50 + _caption_width(caption)), height="0.3")
        else:
            self._shapes[part] = _Shape("plain", name)
            dot.node(part, id=part, shape="box", width=_inches(max(width + 22, 72)), height="0.4")

    def _annotation(self, part: str) -> Annotation:
        return self._annotations.get(part, Annotation())

    def svg(self) -> Markup:
        drawn = {placed["id"]: self._part(placed["id"], *self._node(placed)) for placed in self._layout["objects"]}
        for placed in self._layout.get("edges", ()):
            if part := placed.get("id"):  # an invisible edge has none
                classes, content = self._edge(placed)
                # An edge's own END goes inside it, and so lights up with it.
                drawn[part] = self._part(part, classes, content + drawn.pop(f"{part}_end", ""))
        return Markup(
            '<svg class="drawing" aria-label="The graph" width="{0:.0f}" height="{1:.0f}"'
            ' viewBox="-2 -2 {0:.0f} {1:.0f}">{2}</svg>'
        ).format(self._width + 4, self._height + 4, Markup().join(drawn.values()))

    def _part(self, part: str, classes: str, content: Markup) -> Markup:
        annotation = self._annotation(part)
        mark = annotation.mark and Markup(' data-mark="{}"').format(annotation.mark)
        tooltip = annotation.tooltip and Markup("<title>{}</title>").format(_printable(annotation.tooltip))
        group = Markup('<g id="{}" class="{}"{}>{}{}</g>').format(part, classes, mark, tooltip, content)
        return Markup('<a href="{}">{}</a>').format(annotation.link, group) if annotation.link else group

    def _node(self, placed: _Placed) -> tuple[str, Markup]:
        kind, name = self._shapes[placed["id"]]
        if kind == "cluster":
            left, bottom, right, top = _numbers(placed["bb"])
            width, height, x, y = right - left, top - bottom, left + 9, top - 12
        else:
            width, height = (float(placed[side]) * _POINTS_PER_INCH for side in ("width", "height"))
            x, y = _numbers(placed["pos"])
            left, top = x - width / 2, y + height / 2
        rounding = (width / 2, height / 2) if kind in ("terminal", "dot") else (8, 8)
        content = Markup('<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" rx="{:.1f}" ry="{:.1f}"/>').format(
            left, self._height - top, width, height, *rounding
        )
        if name:
            caption = self._annotation(placed["id"]).caption
            words = Markup().join(Markup(' <tspan class="{}">{}</tspan>').format(*one) for one in caption)
            content += self._text("name", name + words, x, y)
        return kind if kind == "cluster" else f"node {kind}", content

    def _edge(self, placed: _Placed) -> tuple[str, Markup]:
        content = Markup().join(self._strokes(placed))
        if (lines := self._annotation(placed["id"]).caption) and "lp" in placed:
            x, y = _numbers(placed["lp"])
            for row, (kind, text) in enumerate(lines):
                content += self._text(kind, _printable(text), x, y + ((len(lines) - 1) / 2 - row) * _LINE_HEIGHT)
        return f"edge {self._drawing.edges[placed['id']][1].kind}", content

    def _strokes(self, edge: _Placed) -> Iterator[Markup]:
        """The line and its arrowhead, from Graphviz's drawing operations: "b" is a Bézier curve."""
        for operation in (*edge.get("_draw_", ()), *edge.get("_hdraw_", ())):
            if points := [f"{x:.1f},{self._height - y:.1f}" for x, y in operation.get("points", ())]:
                if operation["op"] == "b":
                    yield Markup('<path d="M{}C{}"/>').format(points[0], " ".join(points[1:]))
                else:
                    yield Markup('<polygon points="{}"/>').format(" ".join(points))

    def _text(self, kind: str, text: str, x: float, y: float) -> Markup:
        """Graphviz measures `y` upwards, and SVG downwards."""
        return Markup('<text class="{}" x="{:.1f}" y="{:.1f}">{}</text>').format(kind, x, self._height - y, text)


@lru_cache(maxsize=32)
def _laid_out(dot: str) -> dict[str, Any]:
    from pygraphviz import AGraph  # a large library, which most commands never need

    with _GRAPHVIZ:
        graph = AGraph(string=dot)
        try:
            layout: dict[str, Any] = json.loads(graph.draw(format="json", prog="dot"))
        finally:
            graph.close()
    return layout


def _room(width: float, height: float) -> str:
    """A label that takes up this many points and holds no text."""
    return f'<<table border="0" cellspacing="0"><tr><td width="{width:.0f}" height="{height:.0f}"></td></tr></table>>'


def _inches(points: float) -> str:
    return f"{points / _POINTS_PER_INCH:.2f}"


def _numbers(listed: str) -> list[float]:
    return [float(number) for number in listed.split(",")]


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def _is_wide(char: str) -> bool:
    return unicodedata.east_asian_width(char) in "WF"


def _name_width(name: str) -> float:
    """An estimate for a sans-serif font, since the reader's browser chooses which."""
    return _NAME_SIZE * sum(1.05 if _is_wide(c) or c in "MWmw" else 0.75 if c.isupper() else 0.54 for c in name)


def _caption_width(text: str) -> float:
    return _CAPTION_SIZE * sum(1.05 if _is_wide(char) else 0.61 for char in text)
