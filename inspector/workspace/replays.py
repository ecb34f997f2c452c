"""Replays the runs of one database, one after another. Whatever it returns is masked."""

import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple, Self

from msgspec.structs import replace

from ..analysis.analysed_thread import AnalysedThread
from ..analysis.replay.recorded_branch import replayed_thread
from ..analysis.replay.report import ReplayReport
from ..analysis.routing.graph_fit import fit_of
from ..errors import InputError, InspectorError, NotFoundError
from ..model.protocol.control import DEFAULT_MAX_STEPS, GraphInfo, Pace, Replay
from ..model.protocol.requests import Execute
from ..model.values import Value
from ..store import Database, copy_thread, locate, open_database, open_for_writing
from .foreground_run import ForegroundRun
from .open_thread import OpenThread
from .workers.interpreters import Interpreter
from .workers.worker_process import Worker, describe

_RUNS_A_WORKER = 50  # what a graph's factory opens is closed only with its process


class Replayed(NamedTuple):
    report: ReplayReport
    state: Value
    is_kept: bool


class Skipped(NamedTuple):
    thread: str
    reason: str


def replay_name(original: str) -> str:
    return f"{original}-replay-{secrets.token_hex(2)}"


def room_for(original: OpenThread) -> int:
    """A limit on steps that a replay reaches only by running on far beyond its original."""
    return len(original.timeline.steps) + DEFAULT_MAX_STEPS


class Replays:
    """A replay is stored beside its original. If that database is not one to add to, both go to `home`."""

    def __init__(self, db: str, home: Path, *, show_secrets: bool, only_home: bool = False) -> None:
        self._open = ExitStack()
        self._source = self._open.enter_context(open_database(db))
        self._show_secrets = show_secrets
        self.is_beside = locate(home).address == self._source.location or (not only_home and _takes_runs(self._source))
        self.place = locate(self._source.location if self.is_beside else home)
        self._worker: tuple[Interpreter, Worker] | None = None
        self._served = 0
        self.is_interrupted = False  # by Ctrl-C

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._worker:
            self._worker[1].close()
        self._open.close()

    def graph(self, target: str, interpreter: Interpreter) -> GraphInfo:
        graphs = describe(target, interpreter)
        if len(graphs) > 1:
            choices = ", ".join(graph.target for graph in graphs)
            raise InputError(f"{target} holds {len(graphs)} graphs.", f"Name one of them: {choices}")
        return graphs[0]

    def runs_of(self, graph: GraphInfo | None) -> list[str]:
        """Oldest first, without earlier replays. Runs of the same code elsewhere count if it has none of its own."""
        fits: dict[str, list[str]] = {"own": [], "copy": [], "partial": [], "other": []}
        for name in reversed(self._source.threads()):
            recording = self._source.recording(name)
            if not replayed_thread(recording) and recording.run.status != "running":
                fits[fit_of(recording, graph.topology, graph.target).kind if graph else "own"].append(name)
        return [*(fits["own"] or fits["copy"]), *fits["partial"]]

    def one(self, order: Replay, pace: Pace, interpreter: Interpreter) -> Replayed:
        """In a process of its own, whose output is passed on. `order` need not say where or into which thread."""
        order = self._placed(order)
        try:
            ForegroundRun(order, pace, interpreter, show_secrets=self._show_secrets).wait()
        except InspectorError:
            self._discard(order, original_only=True)
            raise
        except KeyboardInterrupt:  # it is paused, unless nothing of it was stored yet
            self.is_interrupted = True
            with suppress(NotFoundError):
                return self._read(order)
            raise
        return self._read(order)

    def each(
        self, names: Sequence[str], like: Replay, code_of: Callable[[OpenThread], tuple[str, Interpreter]]
    ) -> Iterator[Replayed | Skipped]:
        """In a warm process. Only a replay that differs, or made real calls, is kept."""
        for name in names:
            original = self._thread(self._source, name)
            order = None
            try:
                with original.masking_errors():
                    target, interpreter = code_of(original)
                    order = self._placed(replace(like, original=name, target=target, in_batch=True))
                    self._warm(interpreter).ask(Execute(order=order, pace=Pace(max_steps=room_for(original))))
                    replayed = self._read(order)
            except InspectorError as error:
                if order:
                    self._discard(order)
                yield Skipped(name, f"{error.cause} {error.next_step}".strip())
                continue
            report = replayed.report
            if not (report.difference or report.tally.live or report.is_partial):
                self._discard(order)
                replayed = replayed._replace(is_kept=False)
            yield replayed

    def _placed(self, order: Replay) -> Replay:
        name = order.original
        self._thread(self._source, name).require_runnable()
        if not self.is_beside:
            open_for_writing(self.place.address).close()
            with open_database(self.place.address) as home:
                name = f"{name}-{secrets.token_hex(2)}" if name in home.threads() else name
            copy_thread(self._source, order.original, self.place.address, as_thread=name)
        return replace(order, db=self.place.address, thread=replay_name(name), original=name, thread_id=order.original)

    def _read(self, order: Replay) -> Replayed:
        with open_database(order.db) as database:
            thread = self._thread(database, order.thread)
            report = thread.replay_report()
            if report is None:
                raise NotFoundError("The replay stored no step.", "Try again.")
            return Replayed(
                replace(report, copied_from=order.thread_id * (not self.is_beside)), thread.state().values, True
            )

    def _discard(self, order: Replay, *, original_only: bool = False) -> None:
        with closing(open_for_writing(order.db)) as writer:
            if not original_only:
                writer.delete(order.thread)
            if not self.is_beside:
                writer.delete(order.original)

    def _thread(self, database: Database, name: str) -> OpenThread:
        return OpenThread(AnalysedThread(database, name), show_secrets=self._show_secrets)

    def _warm(self, interpreter: Interpreter) -> Worker:
        self._served += 1
        if self._worker:
            used, worker = self._worker
            if used.path == interpreter.path and worker.alive and self._served % _RUNS_A_WORKER:
                return worker
            worker.close()
        self._worker = interpreter, Worker(interpreter=interpreter)
        return self._worker[1]


def _takes_runs(database: Database) -> bool:
    """Whether we record into it. An export is a file without a WAL, and may well be under version control."""
    with database.reading() as (connection, layout):
        if database.dialect != "sqlite" or not layout.trace:
            return layout.trace and not database.losses
        is_in_use = connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
    return is_in_use and os.access(database.location, os.W_OK)
