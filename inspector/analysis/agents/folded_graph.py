"""A graph without some of its middleware nodes, and with edges across the gaps that they leave.

model -> Limit.after_model -> tools -> Limit.before_model -> model      becomes      model -> tools -> model
"""

from collections.abc import Iterable, Iterator, Set
from typing import TypeAlias

from msgspec.structs import replace

from ...model.topology import Edge, Scope, Topology
from ..routing.taken_edges import Taken
from .langchain_agent import JUMP_ROUTER

Route: TypeAlias = tuple[Taken, ...]
"""Edges in a row, each starting where the last one ended."""


class FoldedGraph:
    def __init__(self, root: Topology, hidden: Set[tuple[Scope, str]]) -> None:
        self._root, self.hidden = root, hidden
        self._jumping = {
            (scope, edge.source) for scope, graph in root.graphs() for edge in graph.edges if edge.router == JUMP_ROUTER
        } & hidden
        self.behind: dict[Taken, Taken] = {}  # for an edge across a gap, the real one on which the route was chosen
        for scope, graph in root.graphs():
            for edge in graph.edges:
                if (scope, edge.target) in hidden and (scope, edge.source) not in hidden:
                    for route in self._declared(scope, graph, edge, ()):
                        if route[-1].target != edge.source:  # such a loop is rare, and is drawn once it is taken
                            self.across(route)

    def across(self, route: Route) -> Taken:
        """The one edge that stands for a route through hidden nodes. From now on it is part of `topology`."""
        if len(route) == 1:
            return route[0]
        choices = [hop for hop in route if hop.kind != "static" and (hop.scope, hop.source) not in self._jumping]
        real = choices[-1] if choices else route[0]
        edge = replace(real, source=route[0].source, target=route[-1].target)
        self.behind.setdefault(edge, real)
        return edge

    def topology(self) -> Topology:
        return self._folded(self._root, ()) if self.hidden else self._root

    def _declared(self, scope: Scope, graph: Topology, edge: Edge, before: Route) -> Iterator[Route]:
        """A hidden node never jumped, so of its edges only the first counts, which is taken when it does not jump."""
        if not edge.declared or any(hop.source == edge.source for hop in before):
            return
        route = (*before, Taken(scope=scope, source=edge.source, target=edge.target, kind=edge.kind))
        if (scope, edge.target) not in self.hidden:
            yield route
            return
        onward = [one for one in graph.edges if one.source == edge.target]
        for one in onward[:1] if (scope, edge.target) in self._jumping else onward:
            yield from self._declared(scope, graph, one, route)

    def _folded(self, graph: Topology, scope: Scope) -> Topology:
        def are_shown(names: Iterable[str]) -> bool:
            return all((scope, name) not in self.hidden for name in names)

        nodes = (
            replace(node, subgraph=node.subgraph and self._folded(node.subgraph, (*scope, node.name)))
            for node in graph.nodes
            if are_shown([node.name])
        )
        kept = (edge for edge in graph.edges if are_shown([edge.source, edge.target]))
        added = (Edge(source=hop.source, target=hop.target, kind=hop.kind) for hop in self.behind if hop.scope == scope)
        return replace(graph, nodes=tuple(nodes), edges=(*kept, *added))
