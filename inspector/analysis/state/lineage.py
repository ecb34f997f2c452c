"""Who set a value, and what it was at each step of a run."""

from bisect import bisect_left

from ...model.decisions import Writer
from ...model.paths import StatePath, overlaps, parse_path, value_at
from ...model.recording import Recording
from ...model.runs import EDIT, UNKNOWN, Step, Task
from ...model.topology import START, Scope
from ...model.values import MISSING, Value
from .identity import identical
from .parallel_authors import Authors
from .path_history import Point, history
from .stable_paths import Place
from .state_diff import field_differences
from .task_input import UNKNOWN_VALUE, input_of, is_edit, routed_on

__all__ = ["Lineage", "Point"]

_STRIDE = 8


class Lineage:
    """Finds the task that last changed a path. It reads only the states around the steps that wrote its field."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._timeline = recording.timeline
        self._writers: dict[tuple[str, Place], Writer | None] = {}
        self._last_writes: dict[tuple[str, str], Step | None] = {}
        self._histories: dict[tuple[str, str, Scope], list[Point]] = {}

    def writer(
        self, step: Step, task: Task, path: str, *, before_update: bool = False, seen: Value = UNKNOWN_VALUE
    ) -> Writer | None:
        """Who last changed `path` as the task's router saw it; None if it was never set or that is not known.

        With `before_update`, as the node itself saw it, which is what a Command's goto went by.
        `seen` is the value observed there, if any: it stands in for what the checkpoints cannot tell.
        """
        keys = parse_path(path)
        if not keys:
            return None
        state = (input_of if before_update else routed_on)(self._recording, step, task)
        if seen is MISSING and value_at(state, keys) is not MISSING:
            return None  # an input schema hid it
        if seen is not MISSING and seen is not UNKNOWN_VALUE:
            while len(keys) > 1 and value_at(state, keys) is MISSING:
                keys = keys[:-1]  # a property or a default is not stored, but the object behind it is
        place = Place.of(state, keys)
        if before_update:
            return self._of_input(step, task, place)
        value = place.value_in(state)
        if state.get(place.field) is UNKNOWN_VALUE:
            if seen is UNKNOWN_VALUE:
                return None
            value = seen
        return self._of_output(step, task, place, value)

    def writer_before(self, step: Step, path: str) -> Writer | None:
        """Who last changed `path` before `step`. A tool reads that state, even in a task that a Send started."""
        keys, state = parse_path(path), self._recording.state_before(step).values
        return self.as_of(self._timeline.parent(step), Place.of(state, keys)) if keys else None

    def history(self, leaf: Step | None, path: str, scope: Scope = ()) -> list[Point]:
        """The value at `path` after each step of a branch that wrote or changed its field."""
        key = (leaf.id if leaf else "", path, tuple(scope))
        if key not in self._histories:
            self._histories[key] = history(self._recording, leaf, path, tuple(scope))
        return self._histories[key]

    def _of_output(self, step: Step, task: Task, place: Place, value: Value) -> Writer | None:
        before = self._recording.state_before(step)
        if before.unreadable or self._recording.state(step).unreadable:
            return None
        changed = not identical(value, place.value_in(before.values))
        if changed and (place.field in task.wrote or is_edit(step)):
            return self._behind(step, task, place, value)
        mutators = self._mutators(task, place) if changed or len(step.tasks) > 1 else set()
        if "node" in mutators:
            return _writer(step, task)
        if changed and not mutators:
            return self._edit_in(step, place)
        return self.as_of(self._timeline.parent(step), place)

    def _of_input(self, step: Step, task: Task, place: Place) -> Writer | None:
        given = place.value_in(input_of(self._recording, step, task))
        if task.send_index is not None:
            sender = None if given is MISSING else self.sender(step, task)
            return _writer(*sender[:2]) if sender else None
        if not identical(given, place.value_in(self._recording.state_before(step).values)):
            return self._edit_in(step, place)
        return self.as_of(self._timeline.parent(step), place)

    def as_of(self, step: Step | None, place: Place) -> Writer | None:
        """Who set what `place` holds after `step`."""
        trail: list[str] = []
        found = None
        while step is not None and len(trail) <= len(self._timeline.steps):
            if (step.id, place) in self._writers:
                found = self._writers[step.id, place]
                break
            trail.append(step.id)
            state = self._recording.state(step)
            source = self.last_write(step, place.field)
            value = place.value_in(state.values)
            if state.unreadable or place.path_in(state.values) is None or (source is None and value is MISSING):
                break
            if source and source is not step and self.holds(source, place, value):
                step = source
                continue
            before, parent = self._recording.state_before(step), self._timeline.parent(step)
            if before.unreadable or (step.parent_id and parent is None):
                break
            if not identical(value, place.value_in(before.values)):
                found = self._changer(step, place, value)
                break
            step = self.first_holding(parent, place, value) if parent and place.in_message else parent
        self._writers.update(((step_id, place), found) for step_id in trail)
        return found

    def holds(self, step: Step, place: Place, value: Value) -> bool:
        state = self._recording.state(step).values
        return place.path_in(state) is not None and identical(place.value_in(state), value)

    def first_holding(self, step: Step, place: Place, value: Value) -> Step:
        """Every step of a chat writes its messages, so an old message is found by bisection rather than by reading
        each state. That takes a message which reads the same at two steps to have been left alone between them.
        """
        stride = _STRIDE
        while True:
            span = [step]
            while len(span) < stride and (span[-1].id, place) not in self._writers:
                if (parent := self._timeline.parent(span[-1])) is None:
                    break
                span.append(parent)
            if not self.holds(span[-1], place, value):
                lacking = bisect_left(span, True, 1, len(span) - 1, key=lambda s: not self.holds(s, place, value))
                return span[lacking - 1]
            if len(span) < stride or stride > len(self._timeline.steps):
                return span[-1]
            step, stride = span[-1], stride * _STRIDE

    def last_write(self, start: Step, field: str) -> Step | None:
        """The latest step up to `start` that may have written `field`, from the timeline alone."""
        passed: set[str] = set()
        step: Step | None = start
        while step and not is_edit(step) and not any(field in task.wrote for task in step.tasks):
            if (step.id, field) in self._last_writes or step.id in passed:
                step = self._last_writes.get((step.id, field))
                break
            passed.add(step.id)
            step = self._timeline.parent(step)
        self._last_writes.update(((step_id, field), step) for step_id in passed)
        return step

    def _changer(self, step: Step, place: Place, value: Value) -> Writer | None:
        """Which task of `step` made the change at `place`."""
        tasks = [task for task in step.tasks if place.field in task.wrote or is_edit(step)]
        if len(tasks) > 1:
            last = self._last_author(step, place)
            tasks = [task for task in tasks if task.id == last]
        if tasks:
            return self._behind(step, tasks[0], place, value)
        mutators = [task for task in step.tasks if self._mutators(task, place)]
        return _writer(step, mutators[0]) if len(mutators) == 1 else self._edit_in(step, place)

    def _last_author(self, step: Step, place: Place) -> str | None:
        after = self._recording.state(step).values
        old, new = self._recording.state_before(step).values.get(place.field, MISSING), after.get(place.field, MISSING)
        writes = [write for write in self._recording.writes(step) if write.field == place.field]
        authors, path = Authors(old, new, writes), place.path_in(after) or ()
        involved = {
            write.task_id
            for found in field_differences(place.field, old, new, itemised=True)
            if overlaps(found.keys, path)
            for write in authors.of(*found)
        }
        return next((write.task_id for write in reversed(writes) if write.task_id in involved), None)

    def _behind(self, step: Step, task: Task, place: Place, value: Value) -> Writer | None:
        """`task` wrote the change, but a subgraph and its start only hand on what others made."""
        if task.node == START and (caller := self._timeline.find_task(step.parent_task or "")):
            passed_on = identical(place.value_in(input_of(self._recording, *caller)), value)
            return self._of_input(*caller, place) if passed_on else _writer(*caller)
        if inner := self._timeline.inside(task):
            return self._within(step, task, inner[-1], place, value) or _writer(step, task)
        return None if task.node == UNKNOWN else _writer(step, task)

    def _within(self, step: Step, task: Task, last: Step, place: Place, value: Value) -> Writer | None:
        """The node that made the change inside the subgraph that ended at `last`."""
        if last.source == "pending":  # a node left it with Command.PARENT, whose update is the caller's write
            return self._behind(last, last.tasks[0], place, value) if len(last.tasks) == 1 else None
        state = self._recording.state(last).values
        if not identical(place.value_in(state), value):  # the caller's reducer merged the result into more
            written = [w.value for w in self._recording.writes(step) if (w.task_id, w.field) == (task.id, place.field)]
            if not written or not identical(written[-1], state.get(place.field, MISSING)):
                return None
            place = _among(state, place, value)
        found = self.as_of(last, place)
        return found if found and found.namespace.startswith(last.namespace) else None

    def sender(self, step: Step, task: Task) -> tuple[Step, Task, int] | None:
        """The task whose Send started `task`, and how many Sends it had made before that one."""
        source = self._timeline.parent(step)
        while source and is_edit(source) and not _senders(source):
            source = self._timeline.parent(source)
        senders = _senders(source) if source else []
        at = task.send_index or 0
        if source and at < len(senders) and senders[at][1] == task.node:
            return source, senders[at][0], sum(other is senders[at][0] for other, _ in senders[:at])
        return None

    def _edit_in(self, step: Step, place: Place) -> Writer | None:
        """The update of a Command that resumed the run, which is applied before the step's tasks."""
        for write in self._recording.writes(step):
            if write.node == EDIT and write.field == place.field:
                return Writer(node=EDIT, step=step.number, namespace=step.namespace, task_id=write.task_id)
        return None

    def _mutators(self, task: Task, place: Place) -> set[str]:
        if not self._recording.launches:
            return set()
        mutations = (mutation for attempt in self._recording.attempts(task.id) for mutation in attempt.mutations)
        return {mutation.by for mutation in mutations if _touches(parse_path(mutation.path), place)}


def _writer(step: Step, task: Task) -> Writer:
    return Writer(node=task.node, step=step.number, namespace=step.namespace, task_id=task.id)


def _senders(step: Step) -> list[tuple[Task, str]]:
    return [(task, hop.target) for task in step.tasks for hop in task.hops if hop.via == "send"]


def _touches(path: StatePath, place: Place) -> bool:
    """List positions are left out of account, since the two may count them differently."""
    pairs = zip(path, place.keys, strict=False)
    return bool(path) and all(ours == theirs for ours, theirs in pairs if isinstance(ours, str))


def _among(state: dict[str, Value], place: Place, value: Value) -> Place:
    """Where a subgraph's own list holds what its caller's list holds at `place`. Failing that, the whole field."""
    items = state.get(place.field)
    if len(place.keys) > 1 and isinstance(items, list):
        for index in reversed(range(len(items))):
            moved = Place((place.field, index, *place.keys[2:]))
            if identical(moved.value_in(state), value):
                return moved
    return Place((place.field,))
