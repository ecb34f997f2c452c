"""The graph to draw, and the edges that each task took in it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...model.decisions import Decision
from ...model.record import Record
from ...model.recording import Recording
from ...model.runs import EDIT, UNKNOWN, Step, Task
from ...model.timeline import Visit
from ...model.topology import END, START, Edge, EdgeKind, Field, Node, Scope, Topology

_CHOSEN: tuple[EdgeKind, ...] = ("conditional", "command", "send")


class Taken(Record, frozen=True, kw_only=True):
    """An edge that was followed. It has the kind of the edge that `drawn_topology` draws for it."""

    scope: Scope
    source: str
    target: str
    kind: EdgeKind


def drawn_topology(recording: Recording, step: Step | None = None, attached: Topology | None = None) -> Topology:
    """The recorded or else the `attached` graph, with the hops that it did not declare. Without one, those seen."""
    served = recording.run.served
    recorded = recording.topology(step) or attached or (served.drawing if served else None)
    seen = _Seen()
    deciding = recording.deciding_tasks()
    looked_at = set()
    for one in recording.timeline.steps:
        if one.source == "input":
            continue
        scope = one.scope
        for task in one.tasks:
            # Tasks that left the same hops took the same edges, so a long loop costs one reading of its decisions.
            shape = (scope, _source(task), task.status, task.hops, task.wrote, task.id in deciding, _starter(task))
            if shape not in looked_at:
                looked_at.add(shape)
                decisions = recording.decisions(task.id) if task.id in deciding else ()
                seen.add(scope, task, _taken(scope, task, decisions, recorded))
    return seen.over(recorded, recording.run.graph or recording.run.thread, ())


def hops_of(visit: Visit, decisions: Sequence[Decision], topology: Topology | None) -> list[Taken]:
    """The edges that a task took, each once. `topology` is the root graph."""
    return _taken(visit.step.scope, visit.task, decisions, topology)


def _taken(scope: Scope, task: Task, decisions: Sequence[Decision], root: Topology | None) -> list[Taken]:
    """No edge leads to a `@task` or an error handler, so one is drawn from the task that started it."""
    source = _starter(task)
    arrival = [Taken(scope=scope, source=source, target=task.node, kind="seen")] if source else []
    if task.caller:
        return [] if UNKNOWN in (source, task.node) else arrival
    return [*arrival, *_onward(scope, task, decisions, root)]


def _starter(task: Task) -> str:
    starter = task.caller or task.handles
    return starter.node if starter else ""


def _source(task: Task) -> str:
    return task.routed_as or task.node


def _onward(scope: Scope, task: Task, decisions: Sequence[Decision], root: Topology | None) -> list[Taken]:
    graph = root.inside(scope) if root else None
    source = _source(task)
    edges = [edge for edge in graph.edges if edge.source == source] if graph else []
    taken = [one for decision in decisions for one in _chosen(scope, decision, root)]
    if task.status != "finished" or source in (EDIT, UNKNOWN):
        return list(dict.fromkeys(taken))
    fixed = {edge.target for edge in edges if edge.kind == "static"}
    accounted = {one.target for one in taken if one.scope == scope}
    for hop in task.hops:
        kind: EdgeKind
        if hop.via == "join":
            kind = "join"
        elif hop.via == "edge" and hop.target in fixed:
            kind = "static"
        elif hop.target in accounted:
            continue
        else:
            kind = _kind_among(edges, hop.target, "send" if hop.via == "send" else "seen")
        taken.append(Taken(scope=scope, source=source, target=hop.target, kind=kind))
    if END in fixed:
        taken.append(Taken(scope=scope, source=source, target=END, kind="static"))
    elif not taken and not task.possible_hops and not any(decision.fault for decision in decisions):
        ends = any(edge.target == END for edge in edges)
        if ends or not graph or not graph.node(source):
            taken.append(Taken(scope=scope, source=source, target=END, kind=_kind_among(edges, END, "seen")))
    return list(dict.fromkeys(taken))


def _chosen(scope: Scope, decision: Decision, root: Topology | None) -> Iterator[Taken]:
    if decision.evidence == "edge_only":
        return
    source = decision.node
    if decision.to_parent and scope:
        scope, source = scope[:-1], scope[-1]
    graph = root.inside(scope) if root else None
    edges = [edge for edge in graph.edges if edge.source == source] if graph else []
    kind: EdgeKind = "send" if decision.sends else "command" if decision.kind == "command" else "conditional"
    for target in dict.fromkeys(decision.targets):
        if not decision.fault or target == END or (graph and graph.node(target)):
            yield Taken(scope=scope, source=source, target=target, kind=_kind_among(edges, target, kind))


def _kind_among(edges: Sequence[Edge], target: str, observed: EdgeKind) -> EdgeKind:
    """A Send travels along a declared conditional edge, and a stock thread's graph has only `seen` edges."""
    kinds = [edge.kind for edge in edges if edge.target == target and edge.kind in (*_CHOSEN, "seen")]
    return observed if observed in kinds or not kinds else kinds[0]


class _Seen:
    """The nodes, fields and edges that a thread's tasks show, by graph."""

    def __init__(self) -> None:
        self._nodes: dict[Scope, dict[str, None]] = defaultdict(dict)
        self._fields: dict[Scope, dict[str, None]] = defaultdict(dict)
        self._edges: dict[Scope, dict[Taken, None]] = defaultdict(dict)

    def add(self, scope: Scope, task: Task, taken: list[Taken]) -> None:
        for depth, caller in enumerate(scope):
            self._nodes[scope[:depth]][caller] = None
        self._nodes[scope][task.node] = None
        self._fields[scope].update(dict.fromkeys(task.wrote))
        for one in taken:
            self._edges[one.scope][one] = None
            self._nodes[one.scope].update({one.source: None, one.target: None})

    def over(self, recorded: Topology | None, name: str, scope: Scope) -> Topology:
        fields = tuple(Field(name=field) for field in self._fields[scope])
        graph = recorded or Topology(name=name, nodes=(Node(name=START),), edges=(), fields=fields)
        known = {node.name for node in graph.nodes} | {END, EDIT, UNKNOWN}
        nodes = (*graph.nodes, *(Node(name=node) for node in self._nodes[scope] if node not in known))
        return replace(
            graph,
            nodes=tuple(self._with_subgraph(node, (*scope, node.name)) for node in nodes),
            edges=(*graph.edges, *self._undeclared(graph, scope)),
        )

    def _with_subgraph(self, node: Node, scope: Scope) -> Node:
        return replace(node, subgraph=self.over(node.subgraph, node.name, scope)) if scope in self._nodes else node

    def _undeclared(self, graph: Topology, scope: Scope) -> Iterator[Edge]:
        declared = {(edge.source, edge.target, edge.kind) for edge in graph.edges}
        taken = list(self._edges[scope])
        # A subgraph's Command to its parent is also stored as a bare hop of the node around it.
        declared |= {(one.source, one.target, "seen") for one in taken if one.kind == "command"}
        for one in taken:
            if (one.source, one.target, one.kind) in declared:
                continue
            joined = (t.source for t in taken if t.kind == "join" and t.target == one.target)
            node = graph.node(one.source)
            routers = [router.name for router in node.routers if router.targets is None] if node else []
            yield Edge(
                source=one.source,
                target=one.target,
                kind=one.kind,
                router=routers[0] if len(routers) == 1 and one.kind in ("conditional", "send") else "",
                waits_for=tuple(joined) if one.kind == "join" else (),
                declared=False,
            )
