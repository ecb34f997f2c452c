"""One thread opened for reading, with what has been worked out about it so far."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path

from msgspec.structs import replace

from ..errors import InputError, NotFoundError
from ..model.decisions import Decision
from ..model.findings import Finding
from ..model.recording import Recording
from ..model.runs import EDIT, Step, Task
from ..model.topology import Topology
from ..store import Database
from ..store.stored_recording import StoredRecording
from .agents.accounts import as_told
from .concurrency import subgraph_strands, task_strands
from .conversation import Conversations
from .origins.makings import Makings
from .routing.decision_evidence import Decisions
from .routing.taken_edges import drawn_topology
from .state.lineage import Lineage
from .state.state_diff import diff_step

_DIAGNOSED_UNASKED = 150  # steps
_NEIGHBOURS = 50


class AnalysedThread:
    """A snapshot: open it again to see steps stored since."""

    def __init__(
        self,
        database: Database,
        thread: str | Recording,
        reproduced: Mapping[str, Sequence[Decision]] | None = None,
        attached: Topology | None = None,
    ) -> None:
        """`attached` is today's graph, which stands in for one that was not recorded."""
        self.database = database
        self.recording = database.recording(thread) if isinstance(thread, str) else thread
        self.thread = self.recording.run.thread
        if (graph := attached or _graph_for_edits(self.recording)) and isinstance(self.recording, StoredRecording):
            self.recording = self.recording.with_graph(graph)
        self.attached = attached
        self.timeline = self.recording.timeline
        self.reproduced = reproduced
        self.searched: dict[str, Sequence[Decision]] = {}  # by task, with alternatives found since it was stored
        self.diff = lru_cache(maxsize=4)(lambda step_id: diff_step(self.recording, self.timeline.step(step_id)))
        self.task_strands = cache(lambda step_id: task_strands(self.recording, self.timeline.step(step_id)))
        self.subgraph_strands = cache(lambda step_id: subgraph_strands(self.timeline, self.timeline.step(step_id)))
        self.conversations = lru_cache(maxsize=2)(lambda leaf: Conversations(self.recording, self.timeline.step(leaf)))

    @cached_property
    def decisions(self) -> Decisions:
        return Decisions(self.recording, self.reproduced)

    @property
    def lineage(self) -> Lineage:
        return self.decisions.lineage

    @cached_property
    def makings(self) -> Makings:
        return Makings(self.recording, self.lineage)

    @property
    def target(self) -> str:
        """What the newest launch says that it ran. The database names it, so only the user may choose to load it."""
        return next((launch.target for launch in reversed(self.recording.launches) if launch.target), "")

    @property
    def losses(self) -> tuple[str, ...]:
        """What is not known of it because it was read from an Agent Server."""
        served = self.recording.run.served
        return served.losses if served else ()

    def require_runnable(self) -> None:
        if self.recording.run.served:
            raise InputError(
                "A thread of an Agent Server cannot be resumed or forked here: its API loses too much of the state.",
                "Go on with it through the server, or run the graph here on the same input with `graph-inspector run`.",
            )

    def leaf(self, branch: str = "") -> Step | None:
        """The end of the newest branch through the step whose id ends in `branch`, or else of the newest of all."""
        # A pending step's id is gone once that step completes, but its parent's stays.
        for ending in (branch, branch.removesuffix("+")) if branch else ():
            if step := next((step for step in reversed(self.timeline.steps) if step.id.endswith(ending)), None):
                return self.timeline.leaf_of(step)
        return self.timeline.leaves[-1] if self.timeline.leaves else None

    def stored_decisions(self, task_id: str) -> Sequence[Decision]:
        """Those recorded or reproduced, without the look-up of who set each value. For a pass over every task."""
        return self._all_decisions.get(task_id, ())

    def overruled(self, leaf: Step | None = None) -> set[str]:
        """The tasks whose routers a fork's edit evaluated again, so that this branch did not follow their choice."""
        tasks: set[str] = set()
        for visit in self.timeline.walk(leaf):
            if visit.task.node == EDIT and (before := self.timeline.parent(visit.step)):
                nodes = {decision.node for decision in self.stored_decisions(visit.task.id)} | {visit.task.routed_as}
                tasks.update(task.id for task in before.tasks if task.node in nodes or task.node == EDIT)
        return tasks

    def decisions_at(self, step: Step, task: Task) -> Sequence[Decision]:
        decisions: Sequence[Decision] = self.decisions.of(step, task)
        if found := self.searched.get(task.id):
            decisions = [
                replace(decision, alternatives=other.alternatives or (), no_alternative=other.no_alternative)
                for decision, other in zip(decisions, found, strict=False)
            ]
        return [as_told(decision) for decision in decisions]

    @cached_property
    def findings(self) -> list[Finding]:
        from .findings import diagnose, read_silenced  # read commands start without it

        return diagnose(self.recording, others=self._neighbours(), silenced=read_silenced(Path.cwd()))

    def _neighbours(self) -> Iterator[Recording]:
        """The newest runs of the same graph, in which a shared chat session would show."""
        if self.recording.run.served:  # it has no calls to compare, and each neighbour would be a download
            return
        for run in self.database.runs(limit=_NEIGHBOURS):
            if run.graph_key == self.recording.run.graph_key:
                yield self.database.recording(run.thread)

    def findings_if_quick(self) -> list[Finding]:
        """A long run is diagnosed only when its findings are asked for."""
        is_quick = len(self.timeline.steps) <= _DIAGNOSED_UNASKED and self.recording.run.status != "running"
        return self.findings if is_quick or "findings" in vars(self) else []

    @cached_property
    def _all_decisions(self) -> Mapping[str, Sequence[Decision]]:
        return {**(self.reproduced or {}), **self.recording.all_decisions()}

    def topology(self, step: Step | None = None) -> Topology:
        return drawn_topology(self.recording, step, self.attached)

    def step_numbered(self, number: int, leaf: Step | None = None) -> Step:
        """The root graph's step with that number, on the newest branch unless `leaf` ends another."""
        branch = self.timeline.branch(leaf)
        for step in reversed(branch):
            if step.number == number:
                return step
        known = f"Its steps run from {branch[0].number} to {branch[-1].number}." if branch else "It has no steps yet."
        raise NotFoundError(f"Thread {self.thread!r} has no step {number} on this branch.", known)


def _graph_for_edits(recording: Recording) -> Topology | None:
    """The recorded graph, where it can tell which node an edit by update_state was made as."""
    edits = [step for step in recording.timeline.steps if step.source == "update"] if recording.launches else []
    launches = map(recording.launch_of, edits)
    return recording.topology() if any(not launch or launch.kind != "fork" for launch in launches) else None
