"""A recording whose every answer is masked, so that an analysis of it sees only what the screen may."""

from collections.abc import Callable, Mapping, Sequence, Set
from functools import cached_property, lru_cache

from msgspec.structs import replace

from ..model.decisions import Decision
from ..model.recording import Recording
from ..model.runs import RunSummary, State, Step, Task, Write
from ..model.timeline import Timeline
from ..model.topology import Topology
from ..model.trace import Attempt, Launch
from ..model.values import Value
from .masking import Masker

_CACHED_STATES = 8
_CACHED_TASKS = 256


class MaskedRecording:
    """Implements `Recording`. Setting up a masker reads many states, so `masker` is called only when one is needed."""

    def __init__(self, stored: Recording, masker: Callable[[], Masker]) -> None:
        self._stored = stored
        self._masker = masker
        self._state = lru_cache(_CACHED_STATES)(self._read_state)
        self._attempts = lru_cache(_CACHED_TASKS)(lambda task_id: masker().records(stored.attempts(task_id)))
        self._decisions = lru_cache(_CACHED_TASKS)(lambda task_id: masker().records(stored.decisions(task_id)))
        self._topologies: dict[int, tuple[Topology, Topology]] = {}
        self._last_fields: dict[str, tuple[Value, Value]] = {}

    @cached_property
    def run(self) -> RunSummary:
        return self._masker().record(self._stored.run)

    @cached_property
    def timeline(self) -> Timeline:
        """Of all that a timeline holds, only a task's error and interrupts can quote a value."""
        stored = self._stored.timeline
        masked = {
            step.id: replace(step, tasks=tuple(self._masker().records(step.tasks)))
            for step in stored.steps
            if any(task.error or task.interrupts for task in step.tasks)
        }
        return Timeline(masked.get(step.id, step) for step in stored.steps) if masked else stored

    @cached_property
    def launches(self) -> Sequence[Launch]:
        return self._masker().records(self._stored.launches)

    def launch_of(self, step: Step) -> Launch | None:
        launch = self._stored.launch_of(self._stored_step(step))
        return launch and self._masker().record(launch)

    def topology(self, step: Step | None = None) -> Topology | None:
        graph = self._stored.topology(step and self._stored_step(step))
        if graph and id(graph) not in self._topologies:  # the entry keeps the graph alive, and so its id unique
            self._topologies[id(graph)] = graph, self._masker().record(graph)
        return graph and self._topologies[id(graph)][1]

    def state(self, step: Step) -> State:
        return self._state(self._stored.state, step.id)

    def state_before(self, step: Step) -> State:
        return self._state(self._stored.state_before, step.id)

    def defaults(self, step: Step) -> Mapping[str, Value]:
        defaults = self._stored.defaults(self._stored_step(step))
        return {field: self._masker().value(value, (field,)) for field, value in defaults.items()}

    def writes(self, step: Step) -> Sequence[Write]:
        return self._masker().records(self._stored.writes(self._stored_step(step)))

    def sent(self, step: Step, task: Task) -> Value:
        return self._masker().value(self._stored.sent(self._stored_step(step), task))

    def attempts(self, task_id: str) -> Sequence[Attempt]:
        return self._attempts(task_id)

    def all_attempts(self) -> Mapping[str, Sequence[Attempt]]:
        return self._all_attempts

    def decisions(self, task_id: str) -> Sequence[Decision]:
        return self._decisions(task_id)

    def all_decisions(self) -> Mapping[str, Sequence[Decision]]:
        return self._all_decisions

    def deciding_tasks(self) -> Set[str]:
        return self._stored.deciding_tasks()

    @cached_property
    def _all_attempts(self) -> Mapping[str, Sequence[Attempt]]:
        return {task: self._masker().records(attempts) for task, attempts in self._stored.all_attempts().items()}

    @cached_property
    def _all_decisions(self) -> Mapping[str, Sequence[Decision]]:
        return {task: self._masker().records(decisions) for task, decisions in self._stored.all_decisions().items()}

    def _read_state(self, read: Callable[[Step], State], step_id: str) -> State:
        state = read(self._stored.timeline.step(step_id))
        values = {field: self._field(field, value) for field, value in state.values.items()}
        return replace(state, values=values, unreadable=self._masker().text(state.unreadable))

    def _field(self, field: str, value: Value) -> Value:
        """Steps share the value of a field that they did not write, so it is masked once for all of them."""
        last = self._last_fields.get(field)
        if last is None or last[0] is not value:
            last = self._last_fields[field] = value, self._masker().value(value, (field,))
        return last[1]

    def _stored_step(self, step: Step) -> Step:
        return self._stored.timeline.step(step.id)
