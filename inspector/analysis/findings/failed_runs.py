"""The failure of a run, for when no check has found its cause."""

from collections.abc import Iterable, Iterator

from ...model.findings import Finding
from ...model.previews import shortened
from ...privacy.masking import mask
from .check_input import At, CheckInput, Fault, named

_ENDS_A_RUN = ("stuck-loop", "unpaired-tool-call", "unserialisable")  # each points at a step before the failure
_WIDTH = 300


def run_failed(case: CheckInput, found: Iterable[Finding]) -> Iterator[Fault]:
    run = case.recording.run
    if run.status != "failed" or not case.branches or not (visits := case.branches[0]):
        return
    end = next(visit for visit in reversed(visits) if not visit.depth).step
    first = next(visit.index for visit in visits if visit.step is end)
    failed = [visit for visit in visits[first:] if visit.task.status == "failed"]
    tasks = {visit.task.id for visit in failed}
    if any(one.severity == "error" and (one.task_id in tasks or one.code in _ENDS_A_RUN) for one in found):
        return
    launch = case.recording.launch_of(end)
    if launch and launch.error and launch.error.kind == "GraphRecursionError":
        failed = []  # the tasks that were due did not run
    visit = max(failed, key=lambda visit: visit.depth, default=visits[-1])
    error = next((attempt.error for attempt in reversed(case.attempts(visit.task)) if attempt.error), None)
    reason = " ".join(mask(f"{error.kind}: {error.message}" if error else run.reason or visit.task.error).split())
    reason = reason.removeprefix(f"{visit.task.node}: ") if failed else reason
    yield Fault(
        severity="error",
        message=f"The run failed{f' in {named(visit.task.node)}' if failed else ''}: "
        f"{shortened(reason, _WIDTH).rstrip('.:') or 'its error was not stored'}.",
        fix="Open that step to see the error and the state that it was given. Once it is mended, resume the run.",
        at=At(visit.step, visit.task),
        node="" if failed else None,
        location=f"{error.file}:{error.line}" if error and error.file and error.line else None,
    )
