"""How a thread stands, from its checkpoints and from what was recorded of it."""

import socket
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..model.runs import UNKNOWN, Step, Task
from ..model.trace import Attempt, Failure, Launch, Status

PROCESS_ENDED = "Its process ended before the run did. It can be resumed."
NOT_TOLD = "The database does not say whether it is still going, or why it stopped."
_CLOCK_SLACK = 2.0  # seconds: a process's start time is derived from the boot time, which drifts


class Standing(NamedTuple):
    status: Status
    reason: str = ""


def status_of_tasks(statuses: Collection[str]) -> Status:
    """Of a thread whose unfinished step has tasks that stand so."""
    if "failed" in statuses:
        return "failed"
    if "interrupted" in statuses:
        return "interrupted"
    return "unfinished" if statuses else "finished"


def stock_standing(leaf: Step | None, open_ends: Sequence[str] = ()) -> Standing:
    """`open_ends` are the nodes of `leaf` from which an edge may lead on without being stored."""
    if leaf is None:
        return Standing("unfinished", "No checkpoint was stored.")
    if open_ends:
        return Standing(
            "finished",
            f"It may instead be paused after {', '.join(open_ends)}: this version of LangGraph stores the end of a "
            "run and a static breakpoint alike. The graph's code can tell.",
        )
    if leaf.source != "pending":
        return Standing("finished")
    status = status_of_tasks([task.status for task in leaf.tasks])
    if status == "failed":
        # The siblings of a task that fails are cancelled, and that is stored as an error too.
        task = min((task for task in leaf.tasks if task.status == "failed"), key=lambda t: "Cancelled" in t.error)
        return Standing(status, task.error if task.node == UNKNOWN else f"{task.node}: {task.error}")
    if status == "interrupted":
        return Standing(status, f"Waiting for an answer in {_nodes(leaf, 'interrupted')}.")
    if waiting := _nodes(leaf, "waiting"):
        return Standing(status, f"The run has not got past {waiting}. {NOT_TOLD}")
    if shared := _shared_fields(leaf.tasks):
        return Standing(status, f"The step was not completed. Several of its tasks wrote {', '.join(shared)}.")
    return Standing(status, "The step's tasks finished, but its checkpoint was not stored.")


def standing(stock: Standing, head_time: float | None, launch: Launch | None) -> Standing:
    """The newest launch has the last word, unless the thread has moved on without it."""
    if launch is None:
        return stock
    if launch.ended is not None:
        return stock if (head_time or 0) > launch.ended else _as_recorded(launch, stock)
    if launch.status not in ("running", "paused") or is_alive(launch):
        return _as_recorded(launch, stock)
    if (head_time or 0) > launch.started and stock.status != "unfinished":
        return stock
    return Standing("paused", launch.reason if launch.status == "paused" else PROCESS_ENDED)


def is_alive(launch: Launch) -> bool:
    """Whether the launch's process still exists. One on another machine is taken at its word."""
    if launch.host and launch.host != socket.gethostname():
        return True
    import psutil  # slow to import, and seldom needed

    try:
        process = psutil.Process(launch.pid)
        is_same = abs(process.create_time() - launch.process_started) < _CLOCK_SLACK
        return is_same and process.status() != psutil.STATUS_ZOMBIE
    except (psutil.Error, ValueError, OverflowError):
        return False


def doubtful_tasks(steps: Sequence[Step]) -> list[str]:
    """The tasks of which a recorded attempt may know more than the checkpoints do."""
    return [task.id for step in steps for task in step.tasks if step.source == "pending" or task.node == UNKNOWN]


def with_trace(steps: list[Step], attempts: Mapping[str, Attempt], launches: Sequence[Launch]) -> list[Step]:
    """`steps` corrected by the last attempts of their doubtful tasks, and by errors that no task raised."""
    roots = [step for step in steps if not step.namespace and step.time]
    errors: dict[str | None, Failure | None] = {}  # by the checkpoint at which a launch ended
    for launch in launches if any(launch.status == "failed" for launch in launches) else ():
        if launch.ended and (reached := [step.id for step in roots if (step.time or 0) <= launch.ended]):
            errors[max(reached)] = launch.error if launch.status == "failed" else None
    corrected = []
    for step in steps:
        if any(task.id in attempts for task in step.tasks):
            step = replace(step, tasks=tuple(_with_attempt(task, attempts.get(task.id), step) for task in step.tasks))
        if step.source == "pending" and (error := errors.get(step.parent_id)):
            step = _with_launch_error(step, error)
        corrected.append(step)
    return corrected


def _with_attempt(task: Task, attempt: Attempt | None, step: Step) -> Task:
    if attempt is None:
        return task
    if task.node == UNKNOWN:
        task = replace(task, node=attempt.node)
    if attempt.caller:
        task = replace(task, caller=attempt.caller)
    if step.source != "pending":
        return task
    if attempt.outcome == "failed":
        return replace(task, status="failed", error=task.error or _describe(attempt.error))
    if attempt.outcome == "interrupted" and task.interrupts:
        return replace(task, status="interrupted")
    if attempt.outcome == "finished" and task.status == "failed" and (task.wrote or task.hops):
        # The error is an earlier attempt's, unless a router raised it.
        return task if attempt.error else replace(task, status="finished")
    return task


def _with_launch_error(step: Step, error: Failure) -> Step:
    if any(task.status == "failed" for task in step.tasks):
        return step
    shared = {field for field in _shared_fields(step.tasks) if field in error.message}
    blamed = [task for task in step.tasks if shared.intersection(task.wrote)]
    blamed = blamed or [task for task in step.tasks if task.status != "finished"] or list(step.tasks)
    ids = {task.id for task in blamed}
    tasks = (replace(task, status="failed", error=_describe(error)) if task.id in ids else task for task in step.tasks)
    return replace(step, tasks=tuple(tasks))


def _as_recorded(launch: Launch, stock: Standing) -> Standing:
    reason = launch.reason or (_describe(launch.error) if launch.status == "failed" else "")
    return Standing(launch.status, reason or (stock.reason if stock.status == launch.status else ""))


def _describe(error: Failure | None) -> str:
    return f"{error.kind}: {error.message}" if error else ""


def _nodes(step: Step, status: str) -> str:
    return ", ".join(dict.fromkeys(task.node for task in step.tasks if task.status == status))


def _shared_fields(tasks: Sequence[Task]) -> list[str]:
    return [field for field, count in Counter(field for task in tasks for field in task.wrote).items() if count > 1]
