"""Reads the values of one thread on demand: states, writes and the arguments of Sends."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, lru_cache

from ...model.runs import EDIT, RETURN, State, Step, Task, Write
from ...model.values import MISSING, Opaque, Value, same
from ..thread_loader import Thread
from . import deltas
from .channels import COMMAND_TASK, SENDS, is_field, send_parts, unwrap_overwrite
from .decoding import decode
from .rows import Checkpoint, WriteRow
from .saver_queries import EDIT_PATH, Saver

CACHED_STEPS = 8
_EMPTY = State(values={})


class States:
    """Callers share the values that it returns, and must not change them."""

    def __init__(self, thread: Thread, saver: Callable[[], AbstractContextManager[Saver]]) -> None:
        self._thread = thread
        self._timeline = thread.timeline
        self._saver = saver
        self._body = lru_cache(CACHED_STEPS)(self._read_body)
        self._state = lru_cache(CACHED_STEPS)(self._read_state)
        self._writes = lru_cache(CACHED_STEPS)(self._read_writes)
        self._can_imitate = lru_cache(None)(self._matches_a_snapshot)

    def after(self, step: Step) -> State:
        return self.before(step) if step.source == "pending" else self._state(step.id)

    def before(self, step: Step) -> State:
        if parent := self._timeline.parent(step):
            return self._state(parent.id)
        cause = "Its checkpoint is gone, or was left out of a sample."
        return State(values={}, unreadable=cause) if step.parent_id else _EMPTY

    def writes(self, step: Step) -> Sequence[Write]:
        return self._writes(step.id)

    def sent(self, step: Step, task: Task) -> Value:
        start = self._timeline.parent(step)
        if start is None or task.send_index is None:
            return MISSING
        if self._thread.run.served:
            return Opaque("not given by the Agent Server")
        sends = self._body(start.id).sends
        if not sends:  # before format 4, Postgres has them only as the writes of the step before
            sends = [decode(row.tag, row.data) for _, _, row in self._rows([start], SENDS)]
        node, argument = send_parts(sends[task.send_index]) if task.send_index < len(sends) else (None, MISSING)
        return argument if node == task.node else MISSING

    def _read_body(self, step_id: str) -> Checkpoint:
        key = (self._thread.run.thread, self._timeline.step(step_id).namespace, step_id)
        with self._saver() as saver:
            return dict(saver.checkpoints([key])).get(key) or Checkpoint(unreadable="no longer in the database")

    def _read_state(self, step_id: str) -> State:
        step, body = self._timeline.step(step_id), self._body(step_id)
        if body.unreadable:
            return State(values={}, unreadable=f"This checkpoint is {body.unreadable}.")
        hidden = [name for name in body.node_channels() if name in body.versions_seen or step.source == "update"]
        values = {name: value for name, value in body.channel_values.items() if is_field(name) and name not in hidden}
        inferred = {}
        for field in self._delta_fields.get(step.namespace, ()):
            if field not in values and (value := self._rebuild(step, field)) is not MISSING:
                inferred[field] = value if self._can_imitate(step.namespace, field) else deltas.NO_REDUCER
        return State(values=values | inferred, inferred=tuple(inferred))

    def _read_writes(self, step_id: str) -> tuple[Write, ...]:
        step = self._timeline.step(step_id)
        writes = tuple(self._stored_writes([step]))
        if writes or step.source not in ("update", "fork"):
            return writes
        # An edit of an older checkpoint stores no writes, so its effect is all that is known.
        before = self.before(step).values
        return tuple(
            Write(task_id=step.id, node=EDIT, field=field, value=value, overwrite=True)
            for field, value in self.after(step).values.items()
            if not same(before.get(field, MISSING), value)
        )

    def _stored_writes(self, steps: Sequence[Step], channel: str = "") -> Iterator[Write]:
        for task_id, node, row in self._rows(steps, channel):
            if is_field(row.channel) or row.channel == RETURN:
                value, overwrite = unwrap_overwrite(decode(row.tag, row.data))
                if not (value == row.channel and self._is_node_channel(task_id, row.channel)):
                    yield Write(task_id=task_id, node=node, field=row.channel, value=value, overwrite=overwrite)

    def _is_node_channel(self, task_id: str, channel: str) -> bool:
        """Formats 1 and 2 give each node a channel, which a task's `wrote` already leaves out."""
        found = self._timeline.find_task(task_id)
        return found is not None and channel not in found[1].wrote

    def _rows(self, steps: Sequence[Step], channel: str) -> Iterator[tuple[str, str, WriteRow]]:
        """Task id, node and row for the writes that are known to have made `steps`, in the order applied."""
        starts = [step.parent_id for step in steps if step.parent_id]
        by_task: dict[tuple[str | None, str], list[WriteRow]] = defaultdict(list)
        with self._saver() as saver:
            for row in saver.written(self._thread.run.thread, steps[0].namespace, starts, channel):
                by_task[row.checkpoint_id, row.task_id].append(row)
        for step in steps:
            for stored_id in self._thread.edit_rows.get(step.id, ()):
                for row in by_task[step.parent_id, stored_id]:
                    if row.task_path.startswith(EDIT_PATH) or not row.task_path:
                        yield step.id, EDIT, row
            if step.source != "pending" and self._thread.continued_by.get(step.parent_id) != step.id:
                continue
            if step.parent_id not in self._run_again:  # or the Command could have been that of any of its runs
                yield from ((COMMAND_TASK, EDIT, row) for row in by_task[step.parent_id, COMMAND_TASK])
            for task in step.tasks:
                rows = by_task[step.parent_id, task.id] if task.status in ("finished", "failed") else []
                yield from ((task.id, task.node, row) for row in rows if not row.task_path.startswith(EDIT_PATH))

    @cached_property
    def _run_again(self) -> set[str | None]:
        """The checkpoints that have several `loop` children."""
        first = self._thread.continued_by
        return {s.parent_id for s in self._timeline.steps if s.source == "loop" and first[s.parent_id] != s.id}

    @cached_property
    def _unsaved(self) -> dict[str, Sequence[str]]:
        """By checkpoint, the delta fields that it does not hold."""
        return {header.id: fields for header in self._thread.headers if (fields := header.metadata.delta_fields)}

    @cached_property
    def _delta_fields(self) -> dict[str, dict[str, None]]:
        """By namespace, in a stable order."""
        fields: dict[str, dict[str, None]] = defaultdict(dict)
        for step_id, names in self._unsaved.items():
            fields[self._timeline.step(step_id).namespace].update(dict.fromkeys(names))
        return fields

    def _rebuild(self, step: Step, field: str) -> Value:
        """Fold the writes since the nearest ancestor that holds the field."""
        chain = {step.id: step}
        value: Value = MISSING
        while (parent := self._timeline.parent(step)) and parent.id not in chain:
            if field not in self._unsaved.get(parent.id, ()):
                value = self._body(parent.id).channel_values.get(field, MISSING)
                if value is not MISSING:
                    break
            chain[parent.id] = step = parent
        value = deltas.NO_HISTORY if parent is None and step.parent_id else value
        return deltas.fold(value, self._stored_writes(list(chain.values())[::-1], field))

    def _matches_a_snapshot(self, namespace: str, field: str) -> bool:
        """Whether our stand-in for the reducer arrives at the first snapshot, if there is one to try it on."""
        unsaved = {step_id for step_id, fields in self._unsaved.items() if field in fields}
        for step in self._timeline.steps:
            is_snapshot = step.parent_id in unsaved and step.id not in unsaved and step.source == "loop"
            if is_snapshot and step.namespace == namespace and any(field in task.wrote for task in step.tasks):
                snapshot, rebuilt = self._body(step.id).channel_values.get(field), self._rebuild(step, field)
                return isinstance(snapshot, Opaque) or isinstance(rebuilt, Opaque) or deltas.agrees(rebuilt, snapshot)
        return True
