"""What is said of the `@task` functions and the subgraphs that a task called."""

from collections.abc import Sequence
from itertools import dropwhile, takewhile

from ..analysis.concurrency import Strand
from ..model.previews import CUT, literal, shortened
from ..model.record import Record
from ..model.runs import RETURN, Step, Task
from ..model.timeline import Visit
from ..model.topology import END
from ..model.trace import Failure
from ..model.values import MISSING, Value
from ..privacy.masked_thread import MaskedThread
from .decision_view import Mention
from .labels import failure_label, node_label

_NOT_RECORDED = "Where a task was not recorded, its arguments and whether it overlapped another are not known."


class TaskCallView(Record, frozen=True, kw_only=True):
    """One call of a `@task` or an `@entrypoint`."""

    task: Task
    depth: int
    strand: Strand | None
    arguments: dict[str, Value] | None  # None when they were not recorded
    result: Value  # MISSING when none is stored
    failure: Failure | None

    @property
    def name(self) -> str:
        return node_label(self.task.node)

    @property
    def link(self) -> Mention:
        return Mention("", self.name, self.task.id)

    @property
    def mark(self) -> str:
        return "" if self.strand is None else "∥" if self.strand.joins else f"{self.strand.number}."

    @property
    def exchange(self) -> list[tuple[str, Value]]:
        return [*(self.arguments or {}).items(), *([] if self.result is MISSING else [("returned", self.result)])]

    def spelled(self, width: int) -> str:
        """What follows the name, such as `(n=2) → 4`."""
        given = [CUT] if self.arguments is None else [f"{k}={literal(v, width)}" for k, v in self.arguments.items()]
        if self.failure:
            outcome = f"raised {shortened(failure_label(self.failure), width * 2)}"
        elif self.result is not MISSING:
            outcome = f"→ {literal(self.result, width)}"
        else:
            outcome = {"interrupted": "is waiting for an answer", "waiting": "has not finished"}.get(
                self.task.status, ""
            )
        return f"({', '.join(given)}) {outcome}".rstrip()


def task_calls(shown: MaskedThread, step: Step, under: Task | None = None) -> list[TaskCallView]:
    """In call order, each caller before its calls. With `under`, only that task and its calls."""
    if not any(task.caller or shown.timeline.is_entrypoint(step, task) for task in step.tasks):
        return []
    tasks = step.in_call_order()
    if under:
        first, *later = dropwhile(lambda item: item[1].id != under.id, tasks)
        tasks = [first, *takewhile(lambda item: item[0] > first[0], later)]
    results = {write.task_id: write.value for write in shown.recording.writes(step) if write.field in (RETURN, END)}
    callers = {task.caller.task_id for _, task in tasks if task.caller}
    return [
        TaskCallView(
            task=task,
            depth=depth - tasks[0][0],
            strand=shown.task_strand(step, task),
            arguments=next((attempt.arguments for attempt in reversed(shown.recording.attempts(task.id))), None),
            result=results.get(task.id, MISSING),
            failure=shown.failure_of(task),
        )
        for depth, task in tasks
        if task.caller or task.id in callers or shown.timeline.is_entrypoint(step, task)
    ]


def timing_notes(calls: Sequence[TaskCallView]) -> list[str]:
    """Of the first of `calls`, which made the others."""
    if not calls:
        return []
    own, strands = calls[0].strand, [call.strand for call in calls if call.strand]
    notes = []
    if own and own.of > 1 and own.overlapped is not None:
        notes.append("It ran at the same time as another task." if own.overlapped else "No other task overlapped it.")
    if any(strand.joins for strand in strands[bool(own) :]):
        notes.append("A task marked ∥ ran at the same time as one above it.")
    if any(call.arguments is None for call in calls if call.task.caller):
        notes.append(_NOT_RECORDED)
    return notes


def row_number(shown: MaskedThread, visit: Visit) -> tuple[int, bool]:
    """The number of a visit's step or of its call, and whether it ran in parallel with the row above."""
    step, task = visit.step, visit.task
    if strand := shown.task_strand(step, task):
        return strand.number, strand.joins
    if step.tasks and task is not next((one for one in step.tasks if not one.caller), step.tasks[0]):
        return step.number, not task.handles
    if (strand := shown.subgraph_strand(step)) and strand.joins:
        before = shown.timeline.parent(step)
        return step.number, before is None or before.source == "input"
    return step.number, False


def subgraph_label(shown: MaskedThread, step: Step) -> str:
    """Tells apart the steps of several subgraph calls made in one step."""
    strand = shown.subgraph_strand(step)
    if strand is None or strand.of == 1:
        return ""
    return f"subgraph call {strand.number} of {strand.of}{', in parallel' if strand.overlapped else ''}"
