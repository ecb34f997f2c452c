"""Which recorded task each new task repeats.

Steps are not compared by number, since a fork or a new node shifts them. A task repeats the first one not yet taken
that has the same caller, node and place among the Sends, so parallel tasks and the laps of a loop each get their own.
"""

from collections import defaultdict
from typing import Any, TypeAlias

from ...analysis.replay.likeness import Likeness, without_ids
from ...analysis.replay.recorded_branch import RecordedBranch
from ...model.timeline import Visit
from ...model.topology import START
from ..record.attempt_draft import Draft
from ..record.whole_values import as_stored

_Slot: TypeAlias = tuple[str, str, int | None]  # the recorded caller's id, the node, and the Send's or call's index


class TaskPairs:
    def __init__(self, branch: RecordedBranch, likeness: Likeness) -> None:
        self._branch = branch
        self._likeness = likeness
        self._free: dict[_Slot, dict[int, Visit]] = defaultdict(dict)
        self._pairs: dict[str, Visit | None] = {}  # by the new task's id
        self._namespaces: dict[tuple[str, str], str] = {}  # by new caller and namespace, the recorded namespace
        self._made_in: dict[tuple[str, str], list[str]] = defaultdict(list)  # by the same, the new tasks
        for visit in branch.visits:
            self._free[self._slot(visit)][visit.index] = visit

    def of(self, task_id: str) -> Visit | None:
        return self._pairs.get(task_id)

    def restore(self, task_id: str, caller_id: str, namespace: str, original: str) -> None:
        """A pair that an earlier process made."""
        self._take(task_id, (caller_id, namespace), self._branch.by_task.get(original))

    def restarts(self, draft: Draft, caller_id: str) -> list[str]:
        """A subgraph without checkpoints starts anew whenever its caller does. Gives the tasks of its last try."""
        if draft.node != START or not draft.namespace or draft.task_id in self._pairs:
            return []
        abandoned = self._made_in.pop((caller_id, draft.namespace), [])
        self._namespaces.pop((caller_id, draft.namespace), None)
        for visit in filter(None, map(self._pairs.pop, abandoned)):
            self._free[self._slot(visit)][visit.index] = visit
        return abandoned

    def pair(self, draft: Draft, caller_id: str, index: int | None, given: Any) -> Visit | None:
        if draft.task_id not in self._pairs:
            caller, place = self.of(caller_id), (caller_id, draft.namespace)
            free = self._free[caller.task.id if caller else caller_id, draft.node, index]
            namespace = self._namespaces.get(place)
            fitting = [free[at] for at in sorted(free) if namespace in (None, free[at].step.namespace)]
            if draft.node == START and draft.namespace and len(fitting) > 1:  # subgraphs that one task runs at once
                fitting = [visit for visit in fitting if self._began_with(visit, given)] or fitting
            self._take(draft.task_id, place, fitting[0] if fitting else None)
        return self._pairs[draft.task_id]

    def _take(self, task_id: str, place: tuple[str, str], visit: Visit | None) -> None:
        self._pairs[task_id] = visit
        self._made_in[place].append(task_id)
        if visit is None:
            return
        self._free[self._slot(visit)].pop(visit.index, None)
        self._namespaces[place] = visit.step.namespace
        if visit.task.node == START and not visit.depth:  # a new turn: what the last one left out stays out
            for free in self._free.values():
                for index in [index for index in free if index < visit.index]:
                    del free[index]

    def _slot(self, visit: Visit) -> _Slot:
        caller, task = next(self._branch.callers(visit), None), visit.task
        return caller.task.id if caller else "", task.node, task.caller.index if task.caller else task.send_index

    def _began_with(self, start: Visit, given: Any) -> bool:
        today = as_stored(given)
        return isinstance(today, dict) and all(
            self._likeness.holds(without_ids(write.value), without_ids(today.get(write.field)))
            for write in self._branch.recording.writes(start.step)
        )
