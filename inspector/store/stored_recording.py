"""One stored thread, as analysis sees it."""

import math
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from functools import lru_cache

from ..model.decisions import Decision
from ..model.runs import State, Step, Task, Write
from ..model.topology import Field, Topology
from ..model.trace import Attempt, Launch
from ..model.values import MISSING, Opaque, Value
from .checkpoints.saver_queries import Saver
from .checkpoints.state_reader import States
from .connections import Connections
from .held_rows import HeldRows
from .schema import Layout
from .thread_loader import Thread, load_threads
from .trace.trace_reader import TraceReader

_CACHED_TASKS = 256


class StoredRecording:
    """A `Recording` that reads on demand, each time in a short transaction of its own. Safe across threads."""

    def __init__(
        self,
        connections: Connections,
        layout: Layout,
        thread: Thread,
        attached: Topology | None = None,
        held: HeldRows | None = None,
    ) -> None:
        """With `held`, it reads those rows instead."""
        self.held = held
        self._thread = thread
        self._attached = attached
        self.run = thread.run
        self.timeline = thread.timeline
        self.launches = tuple(stored.launch for stored in thread.launches)
        self._connections = connections
        self._layout = layout
        self._topology_keys = {stored.launch.id: stored.topology for stored in thread.launches}
        self._states = States(thread, self._saver)
        self._topology = lru_cache(None)(self._read_topology)
        self._attempts = lru_cache(_CACHED_TASKS)(self._read_attempts)
        self._decisions = lru_cache(_CACHED_TASKS)(self._read_decisions)
        self._all_attempts: Mapping[str, Sequence[Attempt]] | None = None if self.launches else {}
        self._all_decisions: Mapping[str, Sequence[Decision]] | None = None if self.launches else {}
        self._deciding: Set[str] | None = None if self.launches else frozenset()

    def with_graph(self, graph: Topology) -> "StoredRecording":
        """With what the attached code adds: defaults, and the static edges that old checkpoints do not show."""
        name = self.run.thread
        with self._connections.transaction() as connection:
            thread = load_threads(connection, self._layout, [name], graph).get(name, self._thread)
        return StoredRecording(self._connections, self._layout, thread, graph)

    def launch_of(self, step: Step) -> Launch | None:
        """A checkpoint is timed by the clock of its own launch, so attempts are read only where launches overlap."""
        running = [it for it in self.launches if not step.time or it.started <= step.time <= (it.ended or math.inf)]
        if step.time and len(running) < 2:
            return running[0] if running else None
        tried = {attempt.launch for task in step.tasks for attempt in self.attempts(task.id)}
        if named := [launch for launch in running if launch.id in tried]:
            return named[-1]
        parent = self.timeline.parent(step)
        if step.source == "pending" and parent:
            return self.launch_of(parent)
        return running[-1] if running else None

    def topology(self, step: Step | None = None) -> Topology | None:
        if not self.launches:
            return None
        launch = self.launch_of(step) if step and len(set(self._topology_keys.values())) > 1 else None
        return self._topology(self._topology_keys[(launch or self.launches[-1]).id])

    def state(self, step: Step) -> State:
        return self._states.after(step)

    def state_before(self, step: Step) -> State:
        return self._states.before(step)

    def defaults(self, step: Step) -> Mapping[str, Value]:
        root = self.topology(step) or self._attached
        graph = root and root.inside(step.scope)
        defaults = ((field.name, _default_of(field)) for field in (graph.fields if graph else ()))
        return {name: value for name, value in defaults if value is not MISSING}

    def writes(self, step: Step) -> Sequence[Write]:
        return self._states.writes(step)

    def sent(self, step: Step, task: Task) -> Value:
        return self._states.sent(step, task)

    def attempts(self, task_id: str) -> Sequence[Attempt]:
        known = self._attempts(task_id) if self._all_attempts is None else self._all_attempts
        return known.get(task_id, ())

    def all_attempts(self) -> Mapping[str, Sequence[Attempt]]:
        if self._all_attempts is None:
            self._all_attempts = self._read_attempts(None)
        return self._all_attempts

    def decisions(self, task_id: str) -> Sequence[Decision]:
        known = self._decisions(task_id) if self._all_decisions is None else self._all_decisions
        return known.get(task_id, ())

    def all_decisions(self) -> Mapping[str, Sequence[Decision]]:
        if self._all_decisions is None:
            self._all_decisions = self._read_decisions(None)
        return self._all_decisions

    def deciding_tasks(self) -> Set[str]:
        if self._deciding is None:
            with self._trace() as trace:
                self._deciding = trace.deciding_tasks(self.run.thread)
        return self._deciding

    def _read_topology(self, key: str) -> Topology | None:
        with self._trace() as trace:
            return trace.topology(key)

    def _read_attempts(self, task_id: str | None) -> Mapping[str, Sequence[Attempt]]:
        with self._trace() as trace:
            return trace.attempts(self.run.thread, task_id)

    def _read_decisions(self, task_id: str | None) -> Mapping[str, Sequence[Decision]]:
        with self._trace() as trace:
            return trace.decisions(self.run.thread, task_id)

    @contextmanager
    def _saver(self) -> Iterator[Saver]:
        if self.held:
            yield self.held.saver
            return
        with self._connections.transaction() as connection:
            yield Saver(connection, self._layout)

    @contextmanager
    def _trace(self) -> Iterator[TraceReader]:
        if self.held:
            yield self.held.trace
            return
        with self._connections.transaction() as connection:
            yield TraceReader(connection, self._layout)


def _default_of(field: Field) -> Value:
    """A reducer starts from its type's empty value, whatever the schema declares."""
    if field.default is None or (field.reducer and field.default.value not in ([], {}, 0, "")):
        return MISSING
    if cut := field.default.cut:
        return Opaque("made anew for each node" if cut.is_name_only else "too large to have been recorded")
    return field.default.value
