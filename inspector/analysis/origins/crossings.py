"""Follows a value into and out of the subgraphs that a task called."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...model.derivations import Derivation, Handover
from ...model.paths import StatePath, value_at
from ...model.recording import Recording
from ...model.runs import Step, Task
from ...model.topology import START
from ...model.values import Value
from ..state.identity import id_of, identical
from ..state.stable_paths import Place
from .last_writes import LastWrites, StateView, Written
from .leads import task_in
from .narrowing import last_attempt, of_update


class Crossings:
    def __init__(self, recording: Recording, writes: LastWrites) -> None:
        self._recording, self._timeline, self._writes = recording, recording.timeline, writes

    def across(self, written: Written) -> tuple[StateView, StatePath] | Written | None:
        """Where else to look, if the write only brought the value into or out of a subgraph."""
        step, write = written.step, written.write
        path, value = (write.field, *written.inner), value_at(write.value, written.inner)
        if write.node == START and (caller := self._timeline.find_task(step.parent_task or "")):
            view = self._writes.of_node(*caller)
            place = Place.of({write.field: write.value}, path)
            is_passed_on = not self.graph_input(caller[1], step) and identical(place.value_in(view.values), value)
            return (view, place.path_in(view.values) or path) if is_passed_on else None
        task, attempt = task_in(step, write.task_id), last_attempt(self._recording, write.task_id)
        runs = self.runs_of(task) if task and not (attempt and of_update(attempt.provenance)) else []
        if not runs:
            return None
        last, view = runs[-1], self._writes.after(runs[-1])
        leaving = [one for one in last.tasks if one.status != "finished" or len(last.tasks) == 1]
        if last.source == "pending" and leaving:  # a node left with Command.PARENT, whose update is this write
            own = written._replace(step=last, write=replace(write, task_id=leaving[0].id, node=leaving[0].node))
            if id_of(value_at(write.value, written.inner[:1])) is None or not _holds(view, path, value):
                return own
        return (view, path) if _holds(view, path, value) else None

    def runs_of(self, task: Task) -> list[Step]:
        """The last step of each subgraph that it called, in the order called."""
        return list({step.namespace: step for step in self._timeline.inside(task)}.values())

    def graph_input(self, caller: Task, inner: Step) -> Sequence[Derivation]:
        attempt = last_attempt(self._recording, caller.id)
        handovers = graph_runs(attempt.provenance.handovers) if attempt and attempt.provenance else []
        namespaces = [last.namespace for last in self.runs_of(caller)]
        if len(handovers) != len(namespaces) or inner.namespace not in namespaces:
            return ()
        return handovers[namespaces.index(inner.namespace)].given[1:]


def graph_runs(handovers: Sequence[Handover]) -> list[Handover]:
    return sorted((one for one in handovers if one.graph_run is not None), key=lambda one: one.graph_run or 0)


def _holds(view: StateView, path: StatePath, value: Value) -> bool:
    return identical(value_at(view.values, path), value)
