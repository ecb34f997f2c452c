"""The steps of an agent that changed nothing, such as a limit that was checked and not reached."""

from bisect import bisect_right
from collections.abc import Iterator

from ...model.decisions import Writer
from ...model.recording import Recording
from ...model.runs import Step, Task
from ...model.values import MISSING, Opaque
from ..state.identity import identical
from .langchain_agent import BOOKKEEPING, JUMP, hook_of


def is_idle(recording: Recording, step: Step, task: Task) -> bool:
    """Whether it is a middleware's hook that asked nobody, called nothing, and changed only its own counters."""
    if not hook_of(task.node) or task.status != "finished" or task.interrupts or task.error:
        return False
    if any(attempt.calls or attempt.answers for attempt in recording.attempts(task.id)):
        return False
    fields = [field for field in task.wrote if field not in BOOKKEEPING]
    if not fields:
        return True
    before, after = recording.state_before(step).values, recording.state(step).values
    if any(isinstance(after.get(field), Opaque) for field in fields):
        return False  # whether it changed is not known
    return all(
        not after.get(field) if field == JUMP else identical(before.get(field, MISSING), after.get(field, MISSING))
        for field in fields
    )


def idle_after(recording: Recording, step: Step) -> Iterator[tuple[Step, Task]]:
    """The idle tasks that follow a step of one task. Their routers act on what that task wrote."""
    steps = recording.timeline.steps
    while len(step.tasks) == 1 and any(hook_of(hop.target) for hop in step.tasks[0].hops):
        later = (steps[at] for at in range(bisect_right(steps, step.id, key=lambda one: one.id), len(steps)))
        child = next((one for one in later if one.parent_id == step.id and one.source == "loop"), None)
        if child is None or len(child.tasks) != 1 or not is_idle(recording, child, child.tasks[0]):
            return
        yield (step := child), child.tasks[0]


def last_active(recording: Recording, step: Step, task: Task) -> Writer | None:
    """For an idle task, the one before it that did something. None where that is not a single task."""
    while is_idle(recording, step, task):
        parent = recording.timeline.parent(step)
        if parent is None or parent.source != "loop" or len(parent.tasks) != 1:
            return None
        step, (task,) = parent, parent.tasks
    return Writer(node=task.node, step=step.number, namespace=step.namespace, task_id=task.id)
