"""Finds the write that made the value at a path, through reducers and past nodes that only handed it back.

`Lineage` tells who last changed a value. A node that works the same value out again is no change, but is its origin.
"""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from ...model.derivations import Derivation, Gap
from ...model.paths import StatePath, absolute, value_at
from ...model.recording import Recording
from ...model.runs import EDIT, Step, Task, Write, routers_saw
from ...model.topology import START
from ...model.values import MISSING, Unordered, Value
from ..state.identity import id_of, identical
from ..state.lineage import Lineage
from ..state.parallel_authors import became, items_of
from ..state.stable_paths import Place
from ..state.task_input import UNKNOWN_VALUE, input_of, reducer_of, routed_on
from .narrowing import copied_path, key_holding, last_attempt, narrowed, of_update

_LOOKED_AT = 12  # writes that only hand a value back, before the rest of them are passed by bisection


class StateView(NamedTuple):
    """The state as it was once `writes`, of all that `step` made, had been applied."""

    step: Step
    values: Value
    writes: Sequence[Write]
    receiver: Task | None = None  # set when `values` is instead the argument of the Send that started this task


class Written(NamedTuple):
    step: Step
    write: Write
    inner: StatePath  # within the written value
    path: StatePath  # within the state
    value: Value
    merged_with: Sequence[Write] | None = None  # set when a reducer made it of this write, these and the old value


class Collected(NamedTuple):
    """A list or dict that a reducer filled, whose items each have a write of their own."""

    view: StateView
    path: StatePath
    value: Value


class Unwritten(NamedTuple):
    step: Step
    path: StatePath
    value: Value
    gap: Gap | None = None


class LastWrites:
    def __init__(self, recording: Recording, lineage: Lineage) -> None:
        self._recording = recording
        self._timeline = recording.timeline
        self._lineage = lineage

    def after(self, step: Step) -> StateView:
        writes = () if step.source == "pending" else self._recording.writes(step)
        return StateView(step, self._recording.state(step).values, writes)

    def before(self, step: Step) -> StateView:
        return StateView(step, self._recording.state_before(step).values, ())

    def of_router(self, step: Step, task: Task) -> StateView:
        seen = [write for write in self._recording.writes(step) if routers_saw(step, task, write)]
        return StateView(step, routed_on(self._recording, step, task), seen)

    def of_node(self, step: Step, task: Task) -> StateView:
        if task.send_index is not None:
            return StateView(step, self._recording.sent(step, task), (), task)
        writes = self._recording.writes(step)
        seen = [write for write in writes if write.task_id != task.id and routers_saw(step, task, write)]
        return StateView(step, input_of(self._recording, step, task), seen)

    def find(self, view: StateView, path: StatePath) -> Written | Collected | Unwritten:
        place = Place.of(view.values, path)
        path, value = place.path_in(view.values) or path, place.value_in(view.values)
        for handed_back in count():
            writes = self._writes_to(view, place.field)
            if writes and not isinstance(found := self._in_step(view, writes, place), Place):
                return found
            place = found if writes else place  # type: ignore[assignment]
            parent = self._timeline.parent(view.step)
            is_item = len(place.keys) > 1 and isinstance(view.values.get(place.field), list)
            if (
                writes
                and parent
                and (is_item or handed_back > _LOOKED_AT)
                and self._lineage.holds(parent, place, value)
            ):
                parent = self._lineage.first_holding(parent, place, value)
            if parent is None or (source := self._lineage.last_write(parent, place.field)) is None:
                is_pruned = self._timeline.branch(view.step)[0].parent_id and not view.step.namespace
                return Unwritten(view.step, path, value, "lost" if is_pruned else None)
            earlier = self.after(source)
            if handed_back > len(self._timeline.steps) or self._recording.state(source).unreadable:
                return Unwritten(source, path, value, "lost")
            if value is not MISSING and not identical(place.value_in(earlier.values), value):
                return Unwritten(view.step, path, value, "mutated")
            view = earlier
        raise AssertionError

    def derivation_of(self, written: Written) -> Derivation | None:
        found = self._timeline.find_task(written.write.task_id)
        attempt = last_attempt(self._recording, written.write.task_id)
        if found is None or attempt is None or attempt.provenance is None:
            return None
        field, given = written.write.field, self.of_node(written.step, found[1]).values
        return narrowed(of_update(attempt.provenance), (field, *written.inner), {field: written.write.value}, given)

    def _writes_to(self, view: StateView, field: str) -> list[Write]:
        writes = [write for write in view.writes if write.field == field]
        writers = [task for task in view.step.tasks if field in task.wrote]
        if writes or len(writers) != 1 or view.step.source == "pending" or self._recording.writes(view.step):
            return writes
        # Some savers keep no writes for a step that was run again, so all that is known is its effect.
        stored = self._recording.state(view.step).values.get(field, MISSING)
        is_applied = identical(stored, view.values.get(field, MISSING))
        return [Write(task_id=writers[0].id, node=writers[0].node, field=field, value=stored)] if is_applied else []

    def _in_step(self, view: StateView, writes: list[Write], place: Place) -> Written | Collected | Place:
        """A place, if the value was there before these writes and none of them made it anew."""
        step, field, last = view.step, place.field, writes[-1]
        path = place.path_in(view.values) or (field,)
        value, after = value_at(view.values, path), view.values.get(field, MISSING)
        before = self._recording.state_before(step).values.get(field, MISSING)
        reducer = reducer_of(self._recording, step, field)
        was_filled = isinstance(before, list | dict) and bool(before)
        if reducer == "" or last.overwrite or (len(writes) == 1 and identical(after, last.value) and not was_filled):
            written = Written(step, last, path[1:], path, value)
            is_collection = bool(reducer) and len(path) == 1 and isinstance(after, list) and after
            return Collected(view, path, value) if is_collection else self._unless_kept(written, place)
        if isinstance(after, list | dict) and not isinstance(after, Unordered) and after:
            if len(path) == 1:
                return Collected(view, path, value)
            if source := _source_of(path[1], before, after, writes):
                return Written(step, source[0], (*source[1], *path[2:]), path, value)
            if (key := key_holding(before, path[1], value_at(after, path[1:2]))) is not None:
                return Place.of({field: before}, (field, key, *path[2:]))
        if after is UNKNOWN_VALUE:
            path, value = (field,), last.value
        return Written(step, last, (), path, value, writes[:-1])

    def _unless_kept(self, written: Written, place: Place) -> Written | Place:
        step, write = written.step, written.write
        before = self._recording.state_before(step).values
        if place.path_in(before) is None or not identical(place.value_in(before), written.value):
            return written
        task = next((task for task in step.tasks if task.id == write.task_id), None)
        if task is None or write.node in (START, EDIT):
            return place if written.inner and write.node == EDIT else written
        if (derivation := self.derivation_of(written)) is not None:
            source = copied_path(derivation) if task.send_index is None else None
            return place if source and absolute(before, source) == place.path_in(before) else written
        attempt = last_attempt(self._recording, task.id)
        may_have_made_it = self._timeline.inside(task) or (attempt and attempt.calls)
        return written if may_have_made_it and not written.inner else place


def _source_of(key: str | int, before: Value, after: Value, writes: Sequence[Write]) -> tuple[Write, StatePath] | None:
    """The write that brought the item at `key` of a merged list or dict, and where in that write it is."""
    item = value_at(after, (key,))
    if isinstance(after, dict):
        return next(((one, (key,)) for one in reversed(writes) if identical(value_at(one.value, (key,)), item)), None)
    old = before if isinstance(before, list) else []
    if not isinstance(key, int) or identical(value_at(old, (key,)), item):
        return None
    offered = [
        (write, (at,) if isinstance(write.value, list) else (), one)
        for write in writes
        for at, one in enumerate(items_of(write.value))
    ]
    if len(after) == len(old) + len(offered) and key >= len(old) and became(offered[key - len(old)][2], item):
        return offered[key - len(old)][:2]
    if id_of(item) is not None and key_holding(old, key, item) is not None:
        return None  # a message that is written again is still the old one
    matching = [(write, inner) for write, inner, one in offered if became(one, item)]
    return matching[-1] if matching else None
