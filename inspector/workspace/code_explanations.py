"""Fills in, from the graph's code, what a thread did not record."""

from ..analysis.analysed_thread import Replay
from ..model.runs import Step
from .workers.interpreters import Interpreter


def explained(replay: Replay, target: str, interpreter: Interpreter, only: Step | None = None) -> Replay:
    """The same thread with its stock decisions reproduced and its alternatives searched for. No node is run."""
    from .workers.evaluator import Evaluator  # reading alone starts no worker

    if replay.database.losses and not replay.timeline.steps:  # a server's empty thread has no copy for the worker
        return replay
    recorded, watched = replay.recording.all_decisions(), replay.recording.all_attempts()
    steps = [only] if only else replay.timeline.steps
    tasks = [task.id for step in steps for task in step.tasks]
    with Evaluator(target, replay.database.location, interpreter) as evaluator:
        reproduced = evaluator.reproduce(replay.thread, task_ids=[task for task in tasks if task not in watched])
        fuller = Replay(replay.database, replay.thread, reproduced)
        for task in tasks:
            if any(one.kind == "router" and one.alternatives is None for one in recorded.get(task, ())):
                fuller.searched[task] = evaluator.alternatives(replay.thread, task)
    return fuller
