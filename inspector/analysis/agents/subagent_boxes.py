"""A graph in which each subagent has a box of its own, beside the node whose tool ran it.

tools[model, tools]      becomes      tools -> researcher[model, tools],  tools -> critic[model]

LangGraph files all of them under that node, and their graphs are recorded as one. So where there are several, a box
holds only the nodes that its subagent ran and the edges that it took.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from ...model.timeline import Visit
from ...model.topology import END, START, Edge, Node, Scope, Topology
from ..routing.taken_edges import Taken


class SubagentBoxes:
    """A scope here is a drawn one, in which a subagent's name stands in place of the tool node's."""

    def __init__(
        self,
        root: Topology,
        visits: Sequence[Visit],
        subagent_of: Callable[[Visit], str],
        hops_of: Callable[[Visit], list[Taken]],
    ) -> None:
        """`subagent_of` names what a visit of a tool node ran, and is empty for any other."""
        self._root, self._visits, self._real_hops = root, visits, hops_of
        self._boxes: dict[Scope, dict[str, str]] = defaultdict(dict)  # in each graph, by subagent, its tool node
        self._inside: dict[int, Scope] = {}  # by visit, the scope of the graphs that it called
        self._members: dict[Scope, list[Visit]] = defaultdict(list)
        self.scopes: list[Scope] = []  # by visit
        for visit in visits:
            self.scopes.append(scope := self._scope_of(visit, subagent_of))
            self._members[scope].append(visit)
        self.topology = self._drawn(root, ()) if self._boxes else root

    def real_place(self, scope: Scope, node: str) -> tuple[Scope, str]:
        """As LangGraph has it. A subagent's box stands for its tool node."""
        names = (*scope, node)
        *real, last = (self._boxes.get(names[:at], {}).get(name, name) for at, name in enumerate(names))
        return tuple(real), last

    def hops(self, visit: Visit) -> list[Taken]:
        """The edges that a visit took. A subagent's first visit also takes the one to its box."""
        hops, scope = self._real_hops(visit), self.scopes[visit.index]
        if not self._boxes:
            return hops
        hops = [replace(hop, scope=scope[: len(hop.scope)]) for hop in hops]
        if visit.parent == visit.index - 1 and scope and (node := self._boxes.get(scope[:-1], {}).get(scope[-1])):
            hops.insert(0, Taken(scope=scope[:-1], source=node, target=scope[-1], kind="seen"))
        return hops

    def _scope_of(self, visit: Visit, subagent_of: Callable[[Visit], str]) -> Scope:
        real, caller = visit.step.scope, None if visit.parent is None else self._visits[visit.parent]
        if caller is None:
            return real
        outer, added = self.scopes[caller.index], real[len(caller.step.scope) :]
        if added != (caller.task.node,):  # a `@task` is in its caller's own graph
            return (*outer, *added)
        if caller.index not in self._inside:
            graph, name = self._root.inside(caller.step.scope), subagent_of(caller)
            if name and graph and not graph.node(name):
                self._boxes[outer][name] = caller.task.node
            else:
                name = caller.task.node
            self._inside[caller.index] = (*outer, name)
        return self._inside[caller.index]

    def _drawn(self, graph: Topology, scope: Scope) -> Topology:
        boxes = self._boxes.get(scope, {})
        nodes = (one for node in graph.nodes for one in self._nodes(node, scope))
        edges = (Edge(source=node, target=name, kind="seen", declared=False) for name, node in boxes.items())
        return replace(graph, nodes=tuple(nodes), edges=(*graph.edges, *edges))

    def _nodes(self, node: Node, scope: Scope) -> Iterator[Node]:
        if (shared := node.subgraph) is None:
            yield node
            return
        names = [name for name, runner in self._boxes.get(scope, {}).items() if runner == node.name]
        if not names or (*scope, node.name) in self._members:
            names.insert(0, node.name)
        else:
            yield replace(node, subgraph=None)
        for name in names:
            inner = self._drawn(self._used(shared, (*scope, name)) if names[1:] else shared, (*scope, name))
            yield replace(node, subgraph=inner) if name == node.name else Node(name=name, subgraph=inner)

    def _used(self, shared: Topology, scope: Scope) -> Topology:
        visits = self._members[scope]
        hops = {(hop.source, hop.target) for visit in visits for hop in self.hops(visit) if hop.scope == scope}
        names = {START, END, *(visit.task.node for visit in visits), *(end for hop in hops for end in hop)}
        return replace(
            shared,
            nodes=tuple(node for node in shared.nodes if node.name in names),
            edges=tuple(edge for edge in shared.edges if (edge.source, edge.target) in hops),
        )
