"""Goes through a thread's decisions, reproducing them or searching their alternatives, within bounds."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from ...debug_log import carrying_on
from ...model.decisions import Decision
from ...model.runs import Step, Task
from ...store import open_database, open_for_writing
from ...tracing import Refused
from ..load.graph_loader import LoadedGraph
from .alternatives.search import MAX_TRIES, Budget, with_alternatives, without_alternatives
from .current_graph import CurrentGraph
from .reproduction import reproduce_task
from .route_check import retry, same_route
from .router_scene import NotEvaluatedError
from .thread_scenes import ThreadScenes

ORDINARY_RUN = 250  # decisions, all of which are searched unasked
AT_EACH_END = 4  # of a router's decisions in a longer run
_TRIES_PER_RUN = 12_000
_SECONDS_PER_RUN = 30  # of processor time: a backstop for states so large that each try is slow


class Allowance:
    """Which tasks are searched without being asked for, and for how long."""

    def __init__(self, tasks: Sequence[tuple[Step, Task]]) -> None:
        by_node: dict[object, list[str]] = defaultdict(list)
        for step, task in tasks:
            by_node[step.scope, task.node].append(task.id)
        is_long = len(tasks) > ORDINARY_RUN
        ends = (ids[:AT_EACH_END] + ids[-AT_EACH_END:] if is_long else ids for ids in by_node.values())
        self._chosen = {task_id for ids in ends for task_id in ids}
        self._budget = Budget(_TRIES_PER_RUN)
        self._seconds = 0.0

    def covers(self, task: Task) -> bool:
        """A search that might be cut short is not begun, so that it can still be made in full on demand."""
        return task.id in self._chosen and self._budget.tries > MAX_TRIES and self._seconds < _SECONDS_PER_RUN

    @contextmanager
    def spending(self) -> Iterator[Budget]:
        began = time.process_time()
        yield self._budget
        self._seconds += time.process_time() - began


def reproduce_thread(
    scenes: ThreadScenes, task_ids: Sequence[str] | None, search: bool
) -> dict[str, tuple[Decision, ...]]:
    tasks = scenes.tasks() if task_ids is None else [scenes.find(task_id) for task_id in task_ids]
    allowance = Allowance([(step, task) for step, task in tasks if search and _has_routers(scenes, step, task)])
    decisions = {}
    for step, task in scenes.in_batches(tasks):
        if allowance.covers(task):
            with allowance.spending() as budget:
                decisions[task.id] = _reproduced_with_alternatives(scenes, step, task, budget)
        else:
            decisions[task.id] = tuple(finding.decision for finding in reproduce_task(scenes, step, task))
    return decisions


def task_alternatives(scenes: ThreadScenes, task_id: str) -> tuple[Decision, ...]:
    step, task = scenes.find(task_id)
    if recorded := scenes.recording.decisions(task_id):
        return _recorded_with_alternatives(scenes, step, task, recorded)
    return _reproduced_with_alternatives(scenes, step, task)


def store_alternatives(loaded: LoadedGraph, db: str, thread: str) -> None:
    """For the end of a launch. It never raises: what it leaves unsearched is searched on demand."""
    found: list[tuple[str, tuple[Decision, ...]]] = []
    with carrying_on("searching for alternatives"), suppress(Refused), open_database(db) as database:
        found.extend(_missing_alternatives(ThreadScenes(CurrentGraph(loaded), database, database.recording(thread))))
    if found:
        with carrying_on("storing alternatives"), open_for_writing(db) as writer:
            for task_id, decisions in found:
                writer.add_alternatives(thread, task_id, decisions)


def _reproduced_with_alternatives(
    scenes: ThreadScenes, step: Step, task: Task, budget: Budget | None = None
) -> tuple[Decision, ...]:
    return tuple(
        with_alternatives(it.decision, it.scene, it.router, it.decision, budget)
        if it.scene and it.router
        else without_alternatives(it.decision, it.decision.reason)
        for it in reproduce_task(scenes, step, task)
    )


def _recorded_with_alternatives(
    scenes: ThreadScenes, step: Step, task: Task, recorded: Sequence[Decision], budget: Budget | None = None
) -> tuple[Decision, ...]:
    def searched(was: Decision) -> Decision:
        try:
            trial = retry(scenes, step, task, was, recorded)
        except NotEvaluatedError as refusal:
            return without_alternatives(was, str(refusal))
        if not same_route(was, trial.today):
            return without_alternatives(was, "Asked again on the same state, the router does not give this route.")
        return with_alternatives(was, trial.scene, trial.router, trial.today, budget)

    return tuple(map(searched, recorded))


def _missing_alternatives(scenes: ThreadScenes) -> Iterator[tuple[str, tuple[Decision, ...]]]:
    """By task, the recorded decisions that had not been searched, now with their alternatives."""
    deciding = scenes.recording.deciding_tasks()
    tasks = [(step, task) for step, task in scenes.tasks() if task.id in deciding]
    allowance = Allowance(tasks)
    for step, task in scenes.in_batches(tasks[::-1]):  # if the allowance runs out, the newest are those that matter
        recorded = scenes.recording.decisions(task.id) if allowance.covers(task) else ()
        if any(decision.alternatives is None for decision in recorded):
            with allowance.spending() as budget:
                yield task.id, _recorded_with_alternatives(scenes, step, task, recorded, budget)


def _has_routers(scenes: ThreadScenes, step: Step, task: Task) -> bool:
    return task.status in ("finished", "failed") and any(exits.routers for exits in scenes.exits(step, task) or ())
