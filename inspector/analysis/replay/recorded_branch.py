"""The part of a stored thread whose replies a launch may reuse."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from ...errors import NotFoundError
from ...model.recording import Recording
from ...model.runs import Step
from ...model.timeline import Visit
from ...model.trace import Attempt, Call, ReplySource


def reuse_of(recording: Recording, leaf: Step | None) -> ReplySource | None:
    """What the launch that ends a branch reused, if anything."""
    launch = (recording.launch_of(leaf) if leaf else None) or next(reversed(recording.launches), None)
    return launch.reuse if launch else None


def replayed_thread(recording: Recording) -> str:
    """The thread of which this one is a replay. Empty for any other."""
    first = recording.launches[0].reuse if recording.launches else None
    return first.original if first else ""


def calls_made(attempt: Attempt) -> list[Call]:
    """Those that have a reply to reuse. A chain is only code."""
    return [call for call in attempt.calls if call.kind != "chain"]


def calls_within(attempt: Attempt, outer: Call) -> Iterator[Call]:
    inside = {outer.id}
    for call in attempt.calls:  # a call comes after its parent
        if call.parent in inside:
            inside.add(call.id)
            yield call


class RecordedBranch:
    def __init__(self, recording: Recording, reuse: ReplySource) -> None:
        self.recording = recording
        timeline = recording.timeline
        try:
            self.leaf = timeline.step(reuse.leaf)
        except NotFoundError:  # it was pending, and has been resumed since
            self.leaf = timeline.step(reuse.leaf.removesuffix("+"))
        self.walk = timeline.walk(self.leaf)
        self.visits = self._after(timeline.step(reuse.after)) if reuse.after else self.walk
        self.by_task = {visit.task.id: visit for visit in self.walk}

    def attempts(self, task_id: str) -> Sequence[Attempt]:
        return self.recording.all_attempts().get(task_id, ())

    def call(self, task_id: str, call_id: str) -> tuple[Attempt, Call] | None:
        made = ((attempt, call) for attempt in reversed(self.attempts(task_id)) for call in attempt.calls)
        return next((pair for pair in made if pair[1].id == call_id), None)

    def callers(self, visit: Visit) -> Iterator[Visit]:
        while visit.parent is not None:
            visit = self.walk[visit.parent]
            yield visit

    def inside(self, visit: Visit) -> Iterator[Visit]:
        for inner in self._children.get(visit.index, ()):
            yield inner
            yield from self.inside(inner)

    def run_by(self, visit: Visit, call: Call) -> list[Visit]:
        """The tasks of the subagents that a tool ran."""
        began = (
            (inner, attempt.started) for inner in self.inside(visit) for attempt in self.attempts(inner.task.id)[-1:]
        )
        return [inner for inner, started in began if call.started <= started <= call.started + call.seconds]

    @cached_property
    def _children(self) -> dict[int | None, list[Visit]]:
        children = defaultdict(list)
        for visit in self.walk:
            children[visit.parent].append(visit)
        return children

    def _after(self, base: Step) -> list[Visit]:
        """The tasks that a fork from `base` leaves behind. Inside a subgraph, its callers are among them."""
        timeline = self.recording.timeline
        kept: set[str] = set()
        step: Step | None = base
        while step:
            kept.update(one.id for one in timeline.branch(step))
            caller = timeline.find_task(step.parent_task) if step.parent_task else None
            step = timeline.parent(caller[0]) if caller else None
        left: dict[int, Visit] = {}
        for visit in self.walk:
            if visit.step.id not in kept and (visit.parent is None or visit.parent in left):
                left[visit.index] = visit
        return list(left.values())
