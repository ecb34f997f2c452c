"""The routing decisions of a thread, each with the best evidence there is for it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cached_property

from msgspec.structs import replace

from ...model.changes import Change
from ...model.decisions import Cause, Decision, Explanation
from ...model.record import Record
from ...model.recording import Recording
from ...model.runs import EDIT, UNKNOWN, Step, Task
from ...model.timeline import Visit
from ...model.topology import END, Scope
from ...model.values import MISSING, Value
from ..agents.accounts import Accounts
from ..agents.tools_run import subagent_around
from ..state.lineage import Lineage
from ..state.state_diff import diff_values
from ..state.task_input import UNKNOWN_VALUE, graph_of, input_of, routed_on

NO_CODE = "This run was stored without its code, and checkpoints do not tell a static edge from a conditional one."
NOT_INFERRED = "The Agent Server does not tell where this task led."
BY_EDIT = "An edit by update_state led there. The node that it was made as is inferred, since that is not stored."
NOT_RECORDED = "The router's evaluation was not recorded."


class Repeat(Record, frozen=True, kw_only=True):
    """The last time that the same router ran, and how the state it saw has changed since."""

    previous: Decision
    changes: list[Change]


class Decisions:
    """`reproduced` maps a task id to what re-evaluation found. An empty entry says that the task decided nothing."""

    def __init__(self, recording: Recording, reproduced: Mapping[str, Sequence[Decision]] | None = None) -> None:
        self._recording = recording
        self._reproduced = {} if reproduced is None else reproduced
        self._known: dict[tuple[str, str], tuple[Decision, ...]] = {}
        self._edges: dict[tuple[str, str], tuple[Decision, ...]] = {}
        self.lineage = Lineage(recording)
        self._accounts = Accounts(recording, self.lineage)

    def of(self, step: Step, task: Task) -> tuple[Decision, ...]:
        return self._of(step, task, None)

    def on_branch(self, leaf: Step | None = None) -> list[Decision]:
        """In the order made: a subgraph's decisions come before those of the node that called it."""
        recorded = self._recording.all_decisions()
        visits = finishing_order(self._recording.timeline.walk(leaf))
        return [decision for visit in visits for decision in self._of(visit.step, visit.task, recorded)]

    def decides(self, step: Step, task: Task) -> bool:
        """Whether the task is known to have made a choice. In a stock thread, only varying hops and Sends show one."""
        if task.id in self._recorded:
            return True
        if task.id in self._reproduced:
            return bool(self._reproduced[task.id])
        if not _finished(task):
            return bool(task.routed_as)
        if self._was_watched(step):
            return self._has_routers(step, task)
        return (step.scope, task.node) in self._varying or any(hop.via == "send" for hop in task.hops)

    def since_last_time(self, decision: Decision, leaf: Step | None = None) -> Repeat | None:
        """None the first time that the router runs."""
        timeline = self._recording.timeline
        found = timeline.find_task(decision.task_id)
        if found is None:
            return None
        step, task = found
        visits = timeline.walk(leaf or timeline.leaf_of(step))
        at = next((visit.index for visit in visits if visit.task.id == task.id), 0)
        for visit in reversed(visits[:at]):
            if visit.task.node not in (decision.node, EDIT) or visit.step is step or visit.step.scope != step.scope:
                continue
            for previous in self.of(visit.step, visit.task):
                if (previous.node, previous.router) == (decision.node, decision.router):
                    then, now = self.seen(visit.step, visit.task, previous), self.seen(step, task, decision)
                    changes = [change for change in diff_values(then, now) if _is_known(change)]
                    return Repeat(previous=previous, changes=changes)
        return None

    def seen(self, step: Step, task: Task, decision: Decision) -> dict[str, Value]:
        """The state that the decision was made on."""
        return (input_of if decision.kind == "command" else routed_on)(self._recording, step, task)

    def _of(self, step: Step, task: Task, recorded: Mapping[str, Sequence[Decision]] | None) -> tuple[Decision, ...]:
        key = (step.id, task.id)
        if key in self._known:
            return self._known[key]
        if task.id in self._recorded:
            found = self._recording.decisions(task.id) if recorded is None else recorded.get(task.id, ())
        elif task.id in self._reproduced:
            found = self._reproduced[task.id]
        else:
            if key not in self._edges:  # kept apart: `reproduced` may yet gain this task
                self._edges[key] = tuple(self._completed(step, task, one) for one in self._edge_only(step, task))
            return self._edges[key]
        self._known[key] = tuple(self._completed(step, task, decision) for decision in found)
        return self._known[key]

    def _completed(self, step: Step, task: Task, decision: Decision) -> Decision:
        """With who set each value, and with the account of a prebuilt agent's decision."""

        def traced(explanation: Explanation, before_update: bool) -> Explanation:
            return replace(explanation, driven_by=tuple(written(one, before_update) for one in explanation.driven_by))

        def written(cause: Cause, before_update: bool) -> Cause:
            if decision.tool:
                return replace(cause, written_by=self.lineage.writer_before(step, cause.path))
            seen = MISSING if cause.missing else cause.value
            writer = self.lineage.writer(step, task, cause.path, before_update=before_update, seen=seen)
            return replace(cause, written_by=writer)

        explanation = traced(decision.explanation, decision.kind == "command")
        decision = replace(decision, explanation=explanation, hook=decision.hook and traced(decision.hook, True))
        if subagent := subagent_around(self._recording, step):
            decision = replace(decision, subagent=subagent)
        return self._accounts.added_to(decision, step, task)

    def _edge_only(self, step: Step, task: Task) -> tuple[Decision, ...]:
        watched = self._was_watched(step)
        if not task.routed_as and (not _finished(task) or (watched and not self._has_routers(step, task))):
            return ()
        if step.source == "pending" and step.parent_task and not (task.hops or task.wrote):
            return ()  # it left by Command.PARENT, whose hop is stored as its caller's
        targets = _targets(task) or ((UNKNOWN,) if task.possible_hops else ())
        if not targets and not self.decides(step, task):
            return ()
        reason = NOT_RECORDED if watched else NOT_INFERRED if task.possible_hops else NO_CODE
        return (
            Decision(
                step=step.number,
                namespace=step.namespace,
                task_id=task.id,
                node=task.routed_as or task.node,
                router="",
                evidence="edge_only",
                reason=BY_EDIT if task.routed_as else reason,
                targets=targets or (END,),
                sends=any(hop.via == "send" for hop in task.hops),
            ),
        )

    def _was_watched(self, step: Step) -> bool:
        """A stock thread that was later resumed or forked here has steps of both kinds."""
        return self._recording.launch_of(step) is not None

    def _has_routers(self, step: Step, task: Task) -> bool:
        graph = graph_of(self._recording, step)
        node = graph.node(task.node) if graph else None
        return bool(node and node.routers)

    @cached_property
    def _recorded(self) -> Set[str]:
        return self._recording.deciding_tasks()

    @cached_property
    def _varying(self) -> set[tuple[Scope, str]]:
        """The nodes that were seen to go different ways."""
        ways: dict[tuple[Scope, str], set[frozenset[str]]] = defaultdict(set)
        for step in self._recording.timeline.steps:
            scope = step.scope
            for task in filter(_finished, step.tasks):
                ways[scope, task.node].add(frozenset(_targets(task)))
        return {node for node, seen in ways.items() if len(seen) > 1}


def finishing_order(visits: Sequence[Visit]) -> Iterator[Visit]:
    """The same visits, with each subgraph node after the tasks inside it."""
    callers: list[Visit] = []
    for visit in visits:
        while callers and callers[-1].depth >= visit.depth:
            yield callers.pop()
        callers.append(visit)
    yield from reversed(callers)


def _finished(task: Task) -> bool:
    return task.status == "finished" and task.node not in (EDIT, UNKNOWN)


def _targets(task: Task) -> tuple[str, ...]:
    """A join is always static, so it is no part of a decision."""
    return tuple(hop.target for hop in task.hops if hop.via != "join")


def _is_known(change: Change) -> bool:
    return change.before is not UNKNOWN_VALUE and change.after is not UNKNOWN_VALUE
