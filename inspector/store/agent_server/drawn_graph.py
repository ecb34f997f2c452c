"""The server's drawing of a graph, as a topology."""

from collections.abc import Iterator

from ...model.topology import END, START, Edge, EdgeKind, Node, Scope, Topology
from .replies import DrawnGraph


def topology_of(name: str, plain: DrawnGraph, expanded: DrawnGraph, scope: Scope = ()) -> Topology:
    """`expanded` has each subgraph's nodes, named `outer:inner`, in place of the node that calls it."""
    drawing = expanded if scope else plain
    edges = tuple(dict.fromkeys(_edges(drawing, scope)))
    # Once expanded, an edge from a subgraph back to itself looks like an edge inside it.
    looping = {edge.source for edge in edges if edge.source == edge.target}
    paths = [_path(node.id) for node in expanded.nodes]
    callers = {_name_in(path, scope) for path in paths if len(path) > len(scope) + 1} - looping
    deferred = {_path(node.id) for node in drawing.nodes if (node.metadata or {}).get("defer")}
    names = dict.fromkeys([START, *(_name_in(_path(node.id), scope) for node in drawing.nodes)])
    nodes = (
        Node(
            name=node,
            deferred=(*scope, node) in deferred,
            subgraph=topology_of(node, plain, expanded, (*scope, node)) if node in callers else None,
        )
        for node in names
        if node and node != END
    )
    return Topology(name=name, nodes=tuple(nodes), edges=edges)


def _edges(drawing: DrawnGraph, scope: Scope) -> Iterator[Edge]:
    for edge in drawing.edges:
        source, target = (_name_in(_path(end), scope) for end in (edge.source, edge.target))
        if source and target:
            if source == target and len(_path(edge.source)) > len(scope) + 1:
                continue  # inside a subgraph
            # LangGraph draws a plain edge to END for a router that declares no targets, so its kind is not known.
            kind: EdgeKind = "conditional" if edge.conditional else "seen" if target == END else "static"
            yield Edge(source=source, target=target, kind=kind, label="" if edge.data is None else str(edge.data))
        elif target and target != START:
            yield Edge(source=START, target=target, kind="static")
        elif source and source != END:
            yield Edge(source=source, target=END, kind="seen")


def _path(node_id: str | int) -> Scope:
    return tuple(str(node_id).split(":"))


def _name_in(path: Scope, scope: Scope) -> str | None:
    """The node of the graph at `scope` that is, or holds, the node at `path`."""
    return path[len(scope)] if path[: len(scope)] == scope and len(path) > len(scope) else None
