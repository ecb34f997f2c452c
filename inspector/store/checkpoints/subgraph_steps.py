"""Makes a subgraph's unfinished step agree with the task that called it. The rows of either can be out of date."""

from msgspec.structs import replace

from ...model.runs import Step, Task


def reconcile(steps: list[Step]) -> list[Step]:
    """`steps` name their callers in `parent_task`."""
    pending = {step.id: step for step in steps if step.source == "pending"}
    outermost_first = sorted(pending.values(), key=lambda step: len(step.scope))

    callers = {task.id: task for step in reversed(steps) for task in step.tasks}
    for step in outermost_first:
        if caller := callers.get(step.parent_task or ""):
            pending[step.id] = step = _under(caller, step)
            callers.update((task.id, task) for task in step.tasks)

    newest = {step.parent_task: step.id for step in sorted(steps, key=lambda step: step.id) if step.parent_task}
    for step in reversed(outermost_first):
        tasks = (_over(task, pending.get(newest.get(task.id, ""))) for task in pending[step.id].tasks)
        pending[step.id] = replace(pending[step.id], tasks=tuple(tasks))
    return [pending.get(step.id, step) for step in steps]


def _under(caller: Task, step: Step) -> Step:
    """A subgraph can end without storing that it has."""
    if caller.status != "finished":
        return step
    # A node that returns Command(graph=PARENT) leaves no row: its writes are stored as its caller's.
    if caller.hops and [task.status for task in step.tasks] == ["waiting"]:
        return replace(step, tasks=(replace(step.tasks[0], status="finished"),))
    # With exit durability nothing is stored after the answer to a question that the caller passed up.
    answered = {question.id for question in caller.interrupts}
    tasks = (
        replace(task, status="finished")
        if task.status == "interrupted" and answered.issuperset(question.id for question in task.interrupts)
        else task
        for task in step.tasks
    )
    return replace(step, tasks=tuple(tasks))


def _over(caller: Task, inner: Step | None) -> Task:
    """A caller keeps the question that it passed up, even after its subgraph has had the answer and gone on."""
    if caller.status == "interrupted" and inner and {task.status for task in inner.tasks} <= {"waiting", "finished"}:
        return replace(caller, status="waiting", interrupts=())
    return caller
