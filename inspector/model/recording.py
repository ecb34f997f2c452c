"""What analysis may ask of one stored thread."""

from collections.abc import Mapping, Sequence, Set
from typing import Protocol

from .decisions import Decision
from .runs import RunSummary, State, Step, Task, Write
from .timeline import Timeline
from .topology import Topology
from .trace import Attempt, Launch
from .values import Value


class Recording(Protocol):
    """A thread at one moment. The timeline is loaded at once, and everything else on demand."""

    @property
    def run(self) -> RunSummary: ...

    @property
    def timeline(self) -> Timeline: ...

    @property
    def launches(self) -> Sequence[Launch]:
        """Oldest first. Empty for a stock thread."""

    def launch_of(self, step: Step) -> Launch | None:
        """The launch that made `step`, or last tried to. None for a step that ran without the recorder."""

    def topology(self, step: Step | None = None) -> Topology | None:
        """The root graph as the launch of `step` had it, or else the newest launch. None for a stock thread."""

    def state(self, step: Step) -> State:
        """The state after `step`. A pending step has changed nothing yet."""

    def state_before(self, step: Step) -> State:
        """Empty before a graph's first step."""

    def defaults(self, step: Step) -> Mapping[str, Value]:
        """What the schema of the step's graph gives a field while it is not set. Checkpoints do not hold that."""

    def writes(self, step: Step) -> Sequence[Write]:
        """What the step's tasks wrote to state fields, in the order applied."""

    def sent(self, step: Step, task: Task) -> Value:
        """The argument of the Send that started `task`, or MISSING."""

    def attempts(self, task_id: str) -> Sequence[Attempt]:
        """Oldest first."""

    def all_attempts(self) -> Mapping[str, Sequence[Attempt]]:
        """By task id, read in one go."""

    def decisions(self, task_id: str) -> Sequence[Decision]:
        """The recorded decisions of the task's last attempt that made any, with their stored alternatives."""

    def all_decisions(self) -> Mapping[str, Sequence[Decision]]:
        """The same by task id, read in one go."""

    def deciding_tasks(self) -> Set[str]:
        """The ids of the tasks that have a recorded decision, found without reading the decisions."""
