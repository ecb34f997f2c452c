"""Evaluates today's routers on stored state, without running a node. These are the worker's handlers for it.

`rows`, `reviving` and `rebuilding` get a router's input back, and a `scene` asks the router under guard.
`reproducing` and `checking` compare its answer with what is stored, and `search` looks for other answers.
"""

from contextlib import suppress

from ...model.decisions import Decision
from ...model.protocol.control import Edit
from ...model.protocol.evaluation import CheckReport
from ...store import open_database, open_for_writing
from ...tracing import Refused
from ..load.graph_loader import LoadedGraph
from ..warm_cache import bench_for
from .current_graph import CurrentGraph
from .route_check import Tally
from .thread_pass import (
    missing_alternatives,
    recorded_with_alternatives,
    reproduce_thread,
    reproduced_with_alternatives,
)
from .thread_scenes import ThreadScenes
from .what_if import suppose


def prepare(target: str, db: str) -> bool:
    bench_for(target, db).import_target()
    return True


def reproduce(
    target: str, db: str, thread: str, search: bool, task_ids: list[str] | None
) -> dict[str, tuple[Decision, ...]]:
    return reproduce_thread(bench_for(target, db).history(thread), task_ids, search)


def alternatives(target: str, db: str, thread: str, task_id: str) -> tuple[Decision, ...]:
    history = bench_for(target, db).history(thread)
    step, task = history.find(task_id)
    if recorded := history.recording.decisions(task_id):
        return recorded_with_alternatives(history, step, task, recorded)
    return reproduced_with_alternatives(history, step, task)


def what_if(target: str, db: str, thread: str, task_id: str, edits: list[Edit]) -> tuple[Decision, ...]:
    history = bench_for(target, db).history(thread)
    return suppose(history, *history.find(task_id), edits)


def check(target: str, db: str, threads: list[str] | None) -> CheckReport:
    bench, tally = bench_for(target, db), Tally()
    for history in bench.histories(bench.database.threads() if threads is None else list(dict.fromkeys(threads))):
        tally.add(history)
    return tally.report()


def store_alternatives(loaded: LoadedGraph, db: str, thread: str) -> None:
    """For the end of a launch. It never raises: what it leaves unsearched is searched on demand."""
    found: list[tuple[str, tuple[Decision, ...]]] = []
    with suppress(Exception, Refused), open_database(db) as database:
        found.extend(missing_alternatives(ThreadScenes(CurrentGraph(loaded), database, database.recording(thread))))
    if found:
        with suppress(Exception), open_for_writing(db) as writer:
            for task_id, decisions in found:
                writer.add_alternatives(thread, task_id, decisions)
