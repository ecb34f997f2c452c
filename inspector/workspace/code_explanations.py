"""Fills in, from the graph's code, what a thread did not record."""

from ..analysis.analysed_thread import AnalysedThread
from ..model.runs import Step
from .workers.interpreters import Interpreter


def explained(
    analysed: AnalysedThread, target: str, interpreter: Interpreter, only: Step | None = None
) -> AnalysedThread:
    """The same thread with its stock decisions reproduced and its alternatives searched for. No node is run."""
    from .workers.evaluator import Evaluator  # reading alone starts no worker

    if analysed.database.losses and not analysed.timeline.steps:  # a server's empty thread has no copy for the worker
        return analysed
    recorded, watched = analysed.recording.all_decisions(), analysed.recording.all_attempts()
    steps = [only] if only else analysed.timeline.steps
    tasks = [task.id for step in steps for task in step.tasks]
    with Evaluator(target, analysed.database.location, interpreter) as evaluator:
        reproduced = evaluator.reproduce(analysed.thread, task_ids=[task for task in tasks if task not in watched])
        fuller = AnalysedThread(analysed.database, analysed.thread, reproduced)
        for task in tasks:
            if any(one.kind == "router" and one.alternatives is None for one in recorded.get(task, ())):
                fuller.searched[task] = evaluator.alternatives(analysed.thread, task)
    return fuller
