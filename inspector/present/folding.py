"""A branch as a person reads it: idle middleware steps folded away, tools by their names, and turns marked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from functools import cached_property
from itertools import count, pairwise, takewhile

from msgspec.structs import replace

from ..analysis.agents.folded_graph import FoldedGraph, Route
from ..analysis.agents.langchain_agent import JUMP_ROUTER, hook_of
from ..analysis.agents.subagent_boxes import SubagentBoxes
from ..analysis.agents.tools_run import is_tool_node
from ..analysis.loop_folding import Loop, fold
from ..analysis.routing.taken_edges import Taken
from ..analysis.turns import turn_starts
from ..model.runs import Step
from ..model.timeline import Visit
from ..model.topology import START, Node, Scope, Topology
from ..privacy.masked_thread import MaskedThread
from .labels import human_texts, targets_label, task_label


class Folding:
    """Making one reads the whole branch, so keep it. With `shows_idle` it finds the idle steps and folds none."""

    def __init__(
        self,
        shown: MaskedThread,
        leaf: Step | None,
        *,
        shows_idle: bool = False,
        kept: Set[tuple[Scope, str]] = frozenset(),
    ) -> None:
        """The `kept` nodes are drawn even if they did nothing."""
        self._shown, self._leaf, self.shows_idle, self._kept = shown, leaf, shows_idle, kept
        self.visits = shown.timeline.walk(leaf)
        self.topology = shown.topology(leaf)
        self.idle: set[int] = set()  # indices of visits
        self.deciding: set[int] = set()
        self._owners: dict[str, Visit] = {}  # by task, the last visit up to it that did something
        idle = shown.idle_among(self.visits)
        for visit in self.visits:
            self._add(visit, is_idle=visit.index in idle)
        self.listed = [visit for visit in self.visits if not self.is_folded(visit)]

    def is_folded(self, visit: Visit) -> bool:
        return visit.index in self.idle and not self.shows_idle

    def owner(self, visit: Visit) -> Visit:
        """For an idle visit, the one whose route it carries on. Any other is its own."""
        return self._owners.get(visit.task.id, visit)

    def folded_after(self, visit: Visit) -> list[Visit]:
        later = (self.visits[at] for at in range(visit.index + 1, len(self.visits)))
        return list(takewhile(self.is_folded, later))

    def place(self, visit: Visit) -> tuple[Scope, str]:
        """Its node in `drawn`."""
        return self.boxes.scopes[visit.index], visit.task.node

    def count(self, visit: Visit) -> int:
        """1 on the first visit of its node. Each call of a subagent starts afresh."""
        return self._counts[visit.index]

    def real_edge(self, drawn: Taken) -> Taken:
        """The graph's own edge behind a drawn one, which may cross folded nodes or lie in a subagent's box."""
        edge = self.graph.behind.get(drawn, drawn)
        return replace(edge, scope=self.boxes.real_place(edge.scope, edge.source)[0])

    def name(self, visit: Visit) -> str:
        return targets_label(names) if (names := self._tools.get(visit.index)) else task_label(visit.task)

    @cached_property
    def turns(self) -> dict[int, str]:
        """By its first visit, what the user said in each turn. Empty for one turn that is no conversation."""
        turns = turns_said(self._shown, self._leaf)
        return turns if len(turns) > 1 or any(turns.values()) else {}

    def entries(self, visits: Sequence[Visit], min_turns: int = 3) -> Iterator[Visit | Loop]:
        """`visits` with their loops folded. A loop stays within a turn, and repeats the same tools."""
        starts = [at for at, visit in enumerate(visits) if not at or visit.index in self.turns]
        for start, end in pairwise([*starts, len(visits)]):
            yield from fold(visits[start:end], min_turns, self.name)

    @cached_property
    def boxes(self) -> SubagentBoxes:
        def subagent_of(visit: Visit) -> str:
            names = self._tools.get(visit.index, ())
            return names[0] if len(names) == 1 else ""

        return SubagentBoxes(self.topology, self.visits, subagent_of, lambda it: self._shown.hops(it, self.topology))

    @cached_property
    def graph(self) -> FoldedGraph:
        """Without the middleware nodes that did nothing on this branch."""
        is_live = self._shown.run.status == "running"  # a node that only awaits its turn would come and go
        busy = {self.place(visit) for visit in self.listed if not (is_live and visit.task.status == "waiting")}
        hooks = {place for place, _ in _nodes(self.boxes.topology) if hook_of(place[1]) and not self.shows_idle}
        return FoldedGraph(self.boxes.topology, hooks - busy - self._kept)

    @cached_property
    def drawn(self) -> Topology:
        if self.graph.hidden:
            _ = self._hops  # which adds the edges that were taken without being declared
        return self.graph.topology()

    def hops(self, visit: Visit) -> list[Taken]:
        """The edges of `drawn` that a visit took, with those of the folded visits after it."""
        return self._hops[visit.index]

    def _add(self, visit: Visit, *, is_idle: bool) -> None:
        decides = self._shown.decides(visit.step, visit.task)
        if is_idle:
            stored = self._shown.stored_decisions(visit.task.id) if decides else []
            decides = any(one.router != JUMP_ROUTER for one in stored) if stored else decides
            before = self._shown.timeline.parent(visit.step)
            is_plain = before and before.source == "loop" and len(before.tasks) == 1
            owner = self._owners.get(before.tasks[0].id) if before and is_plain else None
            if owner or not decides:  # a decision is never folded away unless another row tells it
                self.idle.add(visit.index)
            if owner and decides:
                self.deciding.add(owner.index)
        else:
            owner = visit
            if decides and hook_of(visit.task.node):
                decides = not all(one.idle for one in self._shown.decisions_of(visit.step, visit.task))
        if owner:
            self._owners[visit.task.id] = owner
        if decides:
            self.deciding.add(visit.index)

    @cached_property
    def _hops(self) -> list[list[Taken]]:
        routes: list[list[Route]] = []
        onward: dict[tuple[Scope, str], list[Route]] = {}  # by node, those of its next visit if that is folded
        for visit in reversed(self.visits):
            hops = self.boxes.hops(visit)
            routes.append([(hop, *rest) for hop in hops for rest in onward.get((hop.scope, hop.target)) or [()]])
            onward[self.place(visit)] = routes[-1] if self.is_folded(visit) else []
        arrivals: dict[tuple[Scope, str], Route] = {}  # by hidden node, the way there from the last one that is shown
        return [[edge for route in own for edge in self._edges(route, arrivals)] for own in reversed(routes)]

    def _edges(self, route: Route, arrivals: dict[tuple[Scope, str], Route]) -> Iterator[Taken]:
        hidden = self.graph.hidden
        for hop in route:
            so_far = (*arrivals.get((hop.scope, hop.source), ()), hop)
            if (hop.scope, hop.target) in hidden:
                arrivals[hop.scope, hop.target] = so_far
            elif (hop.scope, so_far[0].source) not in hidden:
                yield self.graph.across(so_far)

    @cached_property
    def _tools(self) -> dict[int, list[str]]:
        tool_nodes = {place for place, node in _nodes(self.topology) if is_tool_node(node)}
        visits = (visit for visit in self.visits if (visit.step.scope, visit.task.node) in tool_nodes)
        return {visit.index: self._shown.tools_run(visit) for visit in visits}

    @cached_property
    def _counts(self) -> list[int]:
        counters: dict[tuple[str, Scope, str], Iterator[int]] = defaultdict(lambda: count(1))
        calls: dict[int | None, str] = {None: ""}  # by visit, the innermost subagent call that its subgraphs are in
        for visit in self.visits:
            calls[visit.index] = visit.task.id if visit.index in self._tools else calls[visit.parent]
        return [next(counters[calls[visit.parent], *self.place(visit)]) for visit in self.visits]


def turns_said(shown: MaskedThread, leaf: Step | None) -> dict[int, str]:
    """By the first visit of each turn, what the user said in it, if anything."""

    def said(start: Visit) -> str:
        writes = shown.recording.writes(start.step) if start.task.node == START else ()
        return next(reversed(human_texts({write.field: write.value for write in writes})), "")

    return {visit.index: said(visit) for visit in turn_starts(shown.timeline, leaf)}


def _nodes(root: Topology) -> Iterator[tuple[tuple[Scope, str], Node]]:
    return (((scope, node.name), node) for scope, graph in root.graphs() for node in graph.nodes)
