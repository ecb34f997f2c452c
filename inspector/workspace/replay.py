"""One thread opened for reading, with what has been worked out about it so far."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache

from ..analysis.decisions import Decisions
from ..analysis.diff import diff_step
from ..analysis.drawing import drawn_topology
from ..analysis.lineage import Lineage
from ..errors import NotFoundError
from ..model.decisions import Decision
from ..model.runs import Step
from ..model.topology import Topology
from ..store import Database


class Replay:
    """A snapshot: open it again to see steps stored since."""

    def __init__(
        self, database: Database, thread: str, reproduced: Mapping[str, Sequence[Decision]] | None = None
    ) -> None:
        self.database = database
        self.thread = thread
        self.recording = database.recording(thread)
        self.timeline = self.recording.timeline
        self._reproduced = reproduced
        self.diff = lru_cache(maxsize=4)(lambda step_id: diff_step(self.recording, self.timeline.step(step_id)))

    @cached_property
    def decisions(self) -> Decisions:
        return Decisions(self.recording, self._reproduced)

    @cached_property
    def lineage(self) -> Lineage:
        return Lineage(self.recording)

    @property
    def target(self) -> str:
        """What the newest launch says that it ran. The database names it, so only the user may choose to load it."""
        return next((launch.target for launch in reversed(self.recording.launches) if launch.target), "")

    def topology(self, step: Step | None = None) -> Topology:
        return drawn_topology(self.recording, step)

    def step_numbered(self, number: int, leaf: Step | None = None) -> Step:
        """The root graph's step with that number, on the newest branch unless `leaf` ends another."""
        branch = self.timeline.branch(leaf)
        for step in reversed(branch):
            if step.number == number:
                return step
        known = f"Its steps run from {branch[0].number} to {branch[-1].number}." if branch else "It has no steps yet."
        raise NotFoundError(f"Thread {self.thread!r} has no step {number} on this branch.", known)
