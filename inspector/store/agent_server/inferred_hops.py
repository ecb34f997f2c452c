"""Works out which task led where. The server gives no routing writes, only the tasks that ran next.

    step 1: left, right     step 2: big     drawing: left may go to big or small, right goes nowhere

Here `left` led to `big`. If `right` could go there too, each would have a possible hop and neither a hop.
"""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import compress

import msgspec
from msgspec.structs import replace

from ...model.runs import UNKNOWN, Hop, scope_of
from ...model.topology import END, Edge, Field, Scope, Topology
from ...model.values import Json
from ..checkpoints.channels import OVERWRITE
from .replies import ServerTask, Snapshot

_Arrivals = dict[str, frozenset[str]]
"""By node that has yet to run, those that have taken a plain edge to it."""


@dataclass
class _Exits:
    """What the drawing says of one graph."""

    fixed: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # sources by target
    chosen: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # likewise
    deferred: set[str] = field(default_factory=set)


class InferredRoutes:
    """It adds the tasks that the server leaves out to the snapshots."""

    def __init__(self, snapshots: Iterable[Snapshot], drawing: Topology | None) -> None:
        self.hops: dict[str, list[Hop]] = defaultdict(list)  # by task id, as are the next two
        self.possible: dict[str, list[Hop]] = defaultdict(list)
        self.unlisted: set[str] = set()
        self._drawing = drawing
        self._exits: dict[Scope, _Exits] = defaultdict(_Exits)
        self._joins: dict[tuple[Scope, str], set[str]] = defaultdict(set)
        self._fields: dict[Scope, dict[str, None]] = defaultdict(dict)
        for scope, graph in drawing.graphs() if drawing else ():
            self._learn(self._exits[scope], graph)
        ordered = sorted(snapshots, key=lambda snapshot: snapshot.id)
        self.results = {one.parent_id: one for one in reversed(ordered) if one.source == "loop"}
        """By checkpoint, the one that its tasks produced."""
        by_id = {snapshot.id: snapshot for snapshot in ordered}
        waiting: dict[str | None, _Arrivals] = {}
        for snapshot in ordered:
            self._fields[scope_of(snapshot.namespace)].update(dict.fromkeys(snapshot.values))
            arrivals = waiting[snapshot.id] = dict(waiting.get(snapshot.parent_id, {}))
            parent = by_id.get(snapshot.parent_id or "")
            ran = parent.tasks if parent and self._follows(parent, snapshot) else []
            joining = self._note_arrivals(ran, snapshot, arrivals)
            self._add_unlisted(snapshot, arrivals)
            self._attribute(ran, snapshot, joining)
            for task in snapshot.tasks:
                arrivals.pop(task.name, None)
            if snapshot.id not in self.results:
                self._leave_open(snapshot)

    def topology(self) -> Topology | None:
        """The drawing, with the fields seen and the edges that turned out to be joins."""
        return self._drawing and self._completed(self._drawing, ())

    def _learn(self, exits: _Exits, graph: Topology) -> None:
        exits.deferred = {node.name for node in graph.nodes if node.deferred}
        for edge in graph.edges:
            if edge.target != END:
                (exits.fixed if edge.kind == "static" else exits.chosen)[edge.target].add(edge.source)

    def _follows(self, parent: Snapshot, snapshot: Snapshot) -> bool:
        """With durability="exit", the steps between two checkpoints are not stored."""
        before, after = parent.metadata.get("step"), snapshot.metadata.get("step")
        return self.results.get(parent.id) is snapshot and isinstance(before, int) and after == before + 1

    def _note_arrivals(self, ran: list[ServerTask], snapshot: Snapshot, arrivals: _Arrivals) -> set[str]:
        """A plain edge that does not start its target at once is part of a join. Returns such targets."""
        scope, names = scope_of(snapshot.namespace), {task.name for task in ran}
        exits, listed = self._exits[scope], {task.name for task in snapshot.tasks}
        joining = set()
        for target, sources in exits.fixed.items():
            is_late = target not in listed or target in arrivals
            if is_late and len(sources) > 1 and (arrived := sources & names):
                arrivals[target] = arrivals.get(target, frozenset()) | arrived
                if target not in exits.deferred:
                    self._joins[scope, target] |= arrived
                    joining.add(target)
        return joining

    def _add_unlisted(self, snapshot: Snapshot, arrivals: _Arrivals) -> None:
        """The server lists no task in a subgraph that it cannot see, and `langgraph dev` none that a join starts."""
        exits, listed = self._exits[scope_of(snapshot.namespace)], {task.name for task in snapshot.tasks}
        result = self.results.get(snapshot.id)
        result = result if result and self._follows(snapshot, result) else None
        complete = [node for node, arrived in arrivals.items() if arrived == exits.fixed[node] and node not in listed]
        names = [node for node in complete if node not in exits.deferred]
        if result and not listed and not names:
            names = complete or (list(arrivals) if len(arrivals) == 1 else [UNKNOWN])
        for name in names:
            task = ServerTask(str(uuid.uuid5(uuid.NAMESPACE_OID, f"{snapshot.id}:{name}")), name)
            if result and len(names) == 1:
                task.result = dict(_unclaimed_changes(name, snapshot, result))
            snapshot.tasks.append(task)
            self.unlisted.add(task.id)

    def _attribute(self, ran: list[ServerTask], snapshot: Snapshot, joining: set[str]) -> None:
        exits = self._exits[scope_of(snapshot.namespace)]
        triggers = [task.trigger for task in snapshot.tasks]
        for task in ran:
            for target, sources in exits.fixed.items():
                is_seen = target in joining or target in exits.deferred or Hop(target=target) in triggers
                if task.name in sources and is_seen:
                    self.hops[task.id].append(Hop(target=target, via="join" if target in joining else "edge"))
        for hop in triggers:
            if hop.via == "edge" and hop.target in exits.deferred:
                continue  # it may have been chosen at any earlier step
            is_fixed = hop.via == "edge" and any(task.name in exits.fixed.get(hop.target, ()) for task in ran)
            able = [task for task in ran if task.name in exits.chosen.get(hop.target, ())]
            able = able if able or is_fixed else ran
            for task in able:
                (self.hops if len(able) == 1 and not is_fixed else self.possible)[task.id].append(hop)
        for task in ran:
            for target in sorted(exits.deferred):
                if task.name in exits.chosen.get(target, ()) and not self._chose_another(task, exits):
                    self.possible[task.id].append(Hop(target=target))

    def _chose_another(self, task: ServerTask, exits: _Exits) -> bool:
        return any(task.name in exits.chosen.get(hop.target, ()) for hop in self.hops[task.id])

    def _leave_open(self, snapshot: Snapshot) -> None:
        """A task that finished beside one that did not has no next step to show where it led."""
        exits = self._exits[scope_of(snapshot.namespace)]
        for task in snapshot.tasks:
            if task.result is not None:
                fixed, chosen = (
                    [Hop(target=target) for target, sources in edges.items() if task.name in sources]
                    for edges in (exits.fixed, exits.chosen)
                )
                self.hops[task.id] += fixed
                self.possible[task.id] += chosen if chosen or fixed else [Hop(target=UNKNOWN)]

    def _completed(self, graph: Topology, scope: Scope) -> Topology:
        def as_seen(edge: Edge) -> Edge:
            sources = self._joins.get((scope, edge.target), set())
            is_join = edge.kind == "static" and edge.source in sources
            return replace(edge, kind="join", waits_for=tuple(sorted(sources))) if is_join else edge

        nodes = (
            replace(node, subgraph=node.subgraph and self._completed(node.subgraph, (*scope, node.name)))
            for node in graph.nodes
        )
        fields = tuple(Field(name=name) for name in self._fields[scope])
        return replace(graph, nodes=tuple(nodes), edges=tuple(map(as_seen, graph.edges)), fields=fields)


def _unclaimed_changes(node: str, before: Snapshot, after: Snapshot) -> Iterator[tuple[str, Json]]:
    """What a step changed that its listed tasks did not write."""
    for name, value in after.values.items():
        if before.values.get(name) == value:
            continue
        writers = [task for task in before.tasks if isinstance(task.result, dict) and name in task.result]
        if not writers:
            yield name, {OVERWRITE: value}
            continue
        old, new = (msgspec.msgpack.decode(data) for data in (before.values.get(name, b"\x90"), value))
        if isinstance(old, list) and isinstance(new, list) and new[: len(old)] == old:
            # Items are appended in the order of their nodes' names, and those of Sends last.
            sizes = [len(items) if isinstance(items := task.result[name], list) else 1 for task in writers]
            is_earlier = [task.send_index is None and task.name < node for task in writers]
            start = len(old) + sum(compress(sizes, is_earlier))
            if (count := len(new) - len(old) - sum(sizes)) > 0:
                yield name, new[start : start + count]
