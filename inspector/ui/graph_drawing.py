"""A topology as DOT. It holds no run, so the layout never moves while stepping."""

import hashlib
import unicodedata
from collections.abc import Mapping, Sequence

import graphviz
import streamlit as st

from ..model.topology import END, START, Edge, Node, Scope, Topology
from ..present.labels import node_label, shortened
from .components import asset, component

_MAX_LABEL = 32
_LARGE = 60  # nodes; from here on Graphviz is told to settle for a rougher layout
_SHARED_END = 12  # with more edges to END, each gets its own: they would span the drawing and stall the layout
_ARROWS = {"send": "veevee", "join": "normaltee", "command": "vee"}
_ROUTED = ("conditional", "command", "send", "seen")


class Drawing:
    """Nodes and edges get ids of our own making, so that no name of the user's is ever an identifier."""

    def __init__(self, topology: Topology) -> None:
        self.node_ids: dict[tuple[Scope, str], str] = {}
        self.edge_ids: dict[tuple[Scope, str, str, str], str] = {}
        self.edges: dict[str, tuple[Scope, Edge]] = {}
        graph = graphviz.Digraph(
            graph_attr={"compound": "true", "nodesep": "0.45", "ranksep": "0.58", "fontname": "Helvetica"},
            node_attr={"shape": "box", "style": "rounded,filled", "height": "0.4", "fontname": "Helvetica"},
            edge_attr={"arrowsize": "0.7", "fontname": "Helvetica", "fontsize": "10"},
        )
        if any(node.subgraph for node in topology.nodes):
            graph.graph_attr["newrank"] = "true"  # or a box in a loop is ranked above START
        if len(topology.nodes) > _LARGE:
            graph.graph_attr.update(nslimit="2", nslimit1="2", mclimit="0.3")
        self._draw(graph, topology, ())
        self.key = "graph-" + hashlib.sha256(graph.source.encode()).hexdigest()[:16]
        graph.graph_attr["id"] = self.key
        self.dot: str = graph.source

    def edge_id(self, scope: Scope, source: str, target: str, kind: str) -> str | None:
        return self.edge_ids.get((scope, source, target, kind))

    def is_routed(self, edge_id: str) -> bool:
        return self.edges[edge_id][1].kind in _ROUTED

    def lay_out(self, place: str) -> None:
        """Has the browser's Graphviz draw it out of sight, for a canvas to copy."""
        # Keyed by the graph, since Streamlit is several times slower to morph one drawing into another.
        with st.container(key=f"offstage-{place}-{self.key}"):
            st.graphviz_chart(self.dot)

    def _draw(self, graph: graphviz.Digraph, topology: Topology, scope: Scope) -> None:
        ends = sum(edge.target == END for edge in topology.edges)
        own_ends = ends > _SHARED_END and not scope
        nodes = {node.name: node for node in (*topology.nodes, *([Node(name=END)] if ends or scope else []))}
        for node in nodes.values():
            node_id = self.node_ids[scope, node.name] = f"n{len(self.node_ids)}"
            if not (own_ends and node.name == END):
                self._draw_node(graph, node, scope, node_id)
        for edge in topology.edges:
            key = (scope, edge.source, edge.target, edge.kind)
            if key in self.edge_ids or edge.source not in nodes or edge.target not in nodes:
                continue
            edge_id = self.edge_ids[key] = f"e{len(self.edge_ids)}"
            self.edges[edge_id] = scope, edge
            attributes = {"id": edge_id, "class": edge.kind, "arrowhead": _ARROWS.get(edge.kind, "normal")}
            if edge.kind == "static":
                attributes["weight"] = "3"
            tail, head = (self.node_ids[scope, name] for name in (edge.source, edge.target))
            if own_ends and edge.target == END:
                self._draw_node(graph, nodes[END], scope, head := f"{edge_id}_end")
            # An edge cannot end on a box, so it ends on a node inside and is clipped at the box.
            if nodes[edge.source].subgraph:
                attributes["ltail"], tail = f"cluster_{tail}", self.node_ids[(*scope, edge.source), END]
            if nodes[edge.target].subgraph:
                attributes["lhead"], head = f"cluster_{head}", self.node_ids[(*scope, edge.target), START]
            graph.edge(tail, head, **attributes)
        if scope:  # edges leave the box from its end, which belongs below the nodes that lead nowhere
            sources = {edge.source for edge in topology.edges}
            last = [name for name in nodes if name not in sources and name != END] or ([] if ends else [*nodes][-2:-1])
            for name in last:
                tail = self.node_ids[((*scope, name), END) if nodes[name].subgraph else (scope, name)]
                graph.edge(tail, self.node_ids[scope, END], style="invis")

    def _draw_node(self, graph: graphviz.Digraph, node: Node, scope: Scope, node_id: str) -> None:
        name = shortened(node_label(node.name), _MAX_LABEL)
        if node.subgraph:
            with graph.subgraph(name=f"cluster_{node_id}") as box:
                box.attr(id=node_id, label=_as_text(name), labeljust="l", style="rounded,filled", fontsize="12")
                self._draw(box, node.subgraph, (*scope, node.name))
        elif node.name in (START, END) and scope:
            graph.node(node_id, id=node_id, label="", shape="circle", width="0.14", height="0.14")
        elif node.name in (START, END):
            graph.node(node_id, id=node_id, label=name, shape="ellipse", fontsize="9", width="0.7", height="0.3")
        else:
            graph.node(node_id, id=node_id, label=_as_text(name), fontsize="13", width=f"{_inches(name):.2f}")


def _as_text(name: str) -> str:
    """DOT reads backslashes, angle brackets and entities in a label."""
    printable = "".join(char if char.isprintable() else " " for char in name)
    escaped: str = graphviz.escape(printable.replace("&", "&amp;"))
    return escaped


def _inches(name: str) -> float:
    """Graphviz in the browser knows the widths of Latin letters only."""
    return max(1.0, 0.3 + sum(0.19 if unicodedata.east_asian_width(char) in "WF" else 0.09 for char in name))


def picture(
    drawing: Drawing,
    key: str,
    *,
    marks: Mapping[str, str],
    badges: Mapping[str, int] | None = None,
    legend: Sequence[tuple[str, str]] = (),
    height: int = 480,
) -> str | None:
    """Shows the graph with `marks` on its parts, and returns the id of the part that was just clicked."""
    data = {"key": drawing.key, "height": height, "classes": marks, "badges": badges or {}, "legend": legend}
    mount = component("picture", asset("canvas.html"), scripts=("canvas",), styles=("canvas",))
    picked: str | None = mount(data=data, key=key, on_pick_change=lambda: None).pick
    drawing.lay_out(key)
    return picked
