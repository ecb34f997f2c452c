"""The code that the user has attached to each database, and what it explains of the threads that it fits."""

import hashlib
import json
import threading
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import click
import msgspec

from ..analysis.analysed_thread import AnalysedThread
from ..analysis.routing.graph_fit import Fit, fit_of, fits_of
from ..errors import InspectorError
from ..model.decisions import Decision
from ..model.protocol.control import GraphInfo
from ..model.recording import Recording
from ..store import Database
from .chosen_code import ChosenCode

_REMEMBERED = 100  # databases


@dataclass(eq=False)
class Attachment:
    """One graph on one thread."""

    graph: GraphInfo
    warning: str = ""
    is_chosen: bool = False  # the user attached it on this very thread, so it stays whether it fits or not
    decisions: dict[str, Sequence[Decision]] = field(default_factory=dict)  # replaced, never changed: threads share it
    asked: set[Hashable] = field(default_factory=set)
    version: int = 0  # grows with `decisions`


class AttachedCode:
    def __init__(self, code: ChosenCode) -> None:
        self._code = code
        self._graphs: dict[str, list[GraphInfo]] = {}  # by database, newest first
        self._unloaded: dict[str, str] = {}  # by database, why code from an earlier start is not there
        self._threads: dict[tuple[str, str], Attachment] = {}
        self._lock = threading.RLock()

    def on(self, database: Database, thread: str) -> Attachment | None:
        """It loads nothing."""
        return self._threads.get((database.label, thread))

    def graphs(self, database: Database) -> tuple[GraphInfo, ...]:
        """Loads those that were attached before a restart."""
        with self._lock:
            return tuple(self._graphs_of(database))

    def offer(self, database: Database, graphs: Sequence[GraphInfo]) -> None:
        """For each thread that one of them fits, until the server ends."""
        with self._lock:
            known = self._graphs_of(database)
            known += [graph for graph in graphs if all(graph.target != other.target for other in known)]

    def attach(self, analysed: AnalysedThread, graph: GraphInfo) -> None:
        """To this thread, and to the others in its database that it fits, also after a restart."""
        database, fit = analysed.database, fit_of(analysed.recording, graph.topology, graph.target)
        with self._lock:
            self._drop(database, graph.target)
            self._graphs_of(database).insert(0, graph)
            self._threads[database.label, analysed.thread] = Attachment(graph, misfit(graph, fit), is_chosen=True)
            _remember(database, graph.target, self._code.interpreter(graph.target).path)

    def detach(self, database: Database, target: str) -> None:
        with self._lock:
            self._drop(database, target)
            _remember(database, target, None)

    def carry_over(self, source: Attachment | None, database: Database, thread: str) -> None:
        """To a copy of its thread, whose tasks have the same ids."""
        if source:
            self._threads[database.label, thread] = replace(source, is_chosen=True, asked=set(source.asked))

    def match(self, analysed: AnalysedThread) -> str:
        """Gives the thread the attached graph that fits it best. If none does, returns why."""
        database = analysed.database
        with self._lock:
            if self.on(database, analysed.thread):
                return ""
            fits = fits_of(analysed.recording, self._graphs_of(database))
            able = [(graph, fit) for graph, fit in fits if fit.is_usable]
            if not able:
                is_wanted = fits and not analysed.recording.run.recorded
                return misfit(*fits[0]) if is_wanted else self._unloaded.get(database.label, "")
            graph, fit = able[0]
            is_one_of_several = not analysed.recording.run.graph and [it.kind for _, it in able[1:2]] == [fit.kind]
            doubt = f"Several attached graphs fit this run. It is explained with {graph.target}."
            warning = misfit(graph, fit) or (doubt if is_one_of_several else "")
            self._threads[database.label, analysed.thread] = Attachment(graph, warning)
            return ""

    def explain(self, analysed: AnalysedThread) -> None:
        """Evaluates the routers of each task that was not recorded, and has not been asked about yet."""
        attachment = self.on(analysed.database, analysed.thread)
        if attachment is None:
            return
        new = {key: task for key, task in _unwatched(analysed.recording).items() if key not in attachment.asked}
        if new:
            evaluator = self._code.evaluator(attachment.graph.target, analysed.database.location)
            try:
                found = evaluator.reproduce(analysed.thread, task_ids=list(dict.fromkeys(new.values())))
                attachment.decisions = attachment.decisions | found
                attachment.version += 1
            finally:
                attachment.asked.update(new)  # or broken code would be loaded again on every rerun of the page

    def _drop(self, database: Database, target: str) -> None:
        """Threads that were only matched are matched again, since another graph may now fit them better."""
        self._graphs[database.label] = [graph for graph in self._graphs_of(database) if graph.target != target]
        self._unloaded.pop(database.label, None)
        for key, attachment in list(self._threads.items()):
            if key[0] == database.label and (attachment.graph.target == target or not attachment.is_chosen):
                del self._threads[key]

    def _graphs_of(self, database: Database) -> list[GraphInfo]:
        if database.label not in self._graphs:
            graphs = self._graphs[database.label] = []
            for target, python in reversed(_remembered().get(_key(database), {}).items()):
                try:
                    graphs += self._code.choose(target, python=python)
                except InspectorError as error:
                    self._unloaded[database.label] = f"{target} no longer loads, so it was detached: {error.cause}"
                    _remember(database, target, None)
        return self._graphs[database.label]


def misfit(graph: GraphInfo, fit: Fit) -> str:
    """A warning, or nothing."""
    verb = "may not be the code of" if fit.kind != "other" else "does not fit"
    is_doubted = fit.kind != "own"  # its own code may have been edited, and so lack a node
    file = Path(*Path(graph.target.rpartition(":")[0]).parts[-2:])  # many a graph is called graph, in graph.py
    named = f"{graph.name} of {file}" if file.suffix == ".py" else graph.name
    return f"The graph {named} {verb} this run. {fit.difference}" if is_doubted else ""


def _unwatched(recording: Recording) -> dict[Hashable, str]:
    """Task ids, keyed so that a task is asked about again once it, or its step, has got further."""
    if recording.run.status == "running":  # the recorder is at work, and its attempts may lag behind
        return {}
    recorded = recording.all_attempts()
    return {
        (task.id, task.status, step.source): task.id
        for step in recording.timeline.steps
        for task in step.tasks
        if task.id not in recorded and task.status in ("finished", "failed")
    }


def _file() -> Path:
    """Among the user's own settings. In a project's folder it could arrive with a clone, and have us import code."""
    return Path(click.get_app_dir("graph-inspector"), "attached.json")


def _key(database: Database) -> str:
    return hashlib.sha256(database.label.encode(errors="replace")).hexdigest()[:16]


def _remembered() -> dict[str, dict[str, str]]:
    """By database, each target with its interpreter, oldest first."""
    try:
        return msgspec.json.decode(_file().read_bytes(), type=dict[str, dict[str, str]])
    except (OSError, msgspec.DecodeError):
        return {}


def _remember(database: Database, target: str, python: str | None) -> None:
    """None forgets it. Where the file cannot be written, the code stays attached until the server ends."""
    known = _remembered()
    targets = {other: its for other, its in known.pop(_key(database), {}).items() if other != target}
    known[_key(database)] = targets if python is None else targets | {target: python}
    with suppress(OSError):
        _file().parent.mkdir(parents=True, exist_ok=True)
        _file().write_text(json.dumps(dict(list(known.items())[-_REMEMBERED:]), indent=1), encoding="utf-8")
