"""An Agent Server in the place of a database."""

import heapq
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import chain, islice, takewhile
from pathlib import Path

from msgspec.structs import replace

from ...model.recording import Recording
from ...model.runs import SERVER_LOSSES, RunSummary, Served
from ...model.timeline import Timeline
from ...model.topology import Topology
from ...model.trace import Status
from ..checkpoints.saver_queries import CHECKPOINTS, SQLITE_WRITES
from ..connections import Connections
from ..database import Database
from ..location import locate
from ..stored_recording import StoredRecording
from ..thread_copy import SAVER_TABLES
from ..thread_listing import NEEDS_ATTENTION
from ..thread_loader import Given, Thread, given_as, load_threads
from .address import server_address
from .api_client import PARALLEL_REQUESTS, THREADS_PER_PAGE, ApiClient, RefusedRequestError
from .checkpoint_rows import add_open_questions, checkpoint_row, settle_tasks, write_rows
from .drawn_graph import topology_of
from .inferred_hops import InferredRoutes
from .replies import ServerThread
from .snapshots import Download

_INPUTS_LISTED = 100  # each takes a request
_PULSE_THREADS = 10
_REVISION_SECONDS = 1.0  # a page asks many times as it is drawn


class ServerDatabase(Database):
    """Lists come from the server. A thread that is opened is copied to a temporary file, which `location` names."""

    def __init__(self, url: str) -> None:
        address = server_address(url)
        with ExitStack() as stack:
            self._client = stack.enter_context(closing(ApiClient(address)))
            self._client.greet()
            folder = tempfile.TemporaryDirectory(prefix="graph-inspector-", ignore_cleanup_errors=True)
            copy = locate(Path(stack.enter_context(folder), "threads.sqlite"))
            self._writer = stack.enter_context(closing(Connections(copy, writable=True)))
            self._writer.use_wal()
            with self._writer.transaction() as connection:
                for statement in SAVER_TABLES:
                    connection.exec_driver_sql(statement)
            super().__init__(copy)
            self._resources = stack.pop_all()
        self.label = address.url
        self.losses = SERVER_LOSSES
        self._copying = threading.Lock()
        self._copied: dict[str, Hashable] = {}  # by thread, the revision
        self._asked: dict[str, tuple[float, Hashable]] = {}
        self._inputs: dict[str, Given] = {}

    def count(self) -> int:
        return self._client.count()

    def threads(
        self,
        *,
        statuses: Collection[str] = (),
        since: float | None = None,
        until: float | None = None,
        attention_first: bool = False,
    ) -> list[str]:
        runs: Iterable[RunSummary] = self._listed(None, THREADS_PER_PAGE, statuses, since, until)
        if attention_first:
            runs = sorted(runs, key=lambda run: run.status not in NEEDS_ATTENTION)
        return [run.thread for run in runs]

    def newest_first(
        self, statuses: Collection[str] = (), since: float | None = None, until: float | None = None
    ) -> Iterator[str]:
        return (run.thread for run in self._listed(None, THREADS_PER_PAGE, statuses, since, until))

    def stamps(self) -> dict[str, Hashable]:
        return {it.thread_id: (it.status, it.updated_at) for it in self._client.threads(None, THREADS_PER_PAGE)}

    def pulse(self) -> Hashable:
        """The server lists the threads that changed last first, so two requests tell."""
        newest = islice(self._client.threads(None, _PULSE_THREADS), _PULSE_THREADS)
        return self.count(), tuple((it.thread_id, it.status, it.updated_at) for it in newest)

    def runs(
        self,
        offset: int = 0,
        limit: int | None = None,
        *,
        statuses: Collection[str] = (),
        since: float | None = None,
        until: float | None = None,
        attention_first: bool = False,
        look_inside: Callable[[Recording], None] | None = None,
    ) -> list[RunSummary]:
        """Without steps and paths, which only a thread's whole history tells. No thread is loaded to look inside."""
        end = None if limit is None else offset + limit

        def listed(server_status: str | None) -> Iterator[RunSummary]:
            return self._listed(server_status, end or THREADS_PER_PAGE, statuses, since, until)

        found: Iterable[RunSummary] = listed(None)
        if attention_first:
            stuck = heapq.merge(listed("error"), listed("interrupted"), key=lambda run: -(run.updated or 0))
            found = chain(
                (run for run in stuck if run.status in NEEDS_ATTENTION),
                (run for run in found if run.status not in NEEDS_ATTENTION),
            )
        return self._with_inputs(list(islice(found, offset, end)))

    def newest_but(
        self, thread: str, limit: int, look_inside: Callable[[Recording], None] | None = None
    ) -> list[RunSummary]:
        return [run for run in self.runs(limit=limit) if run.thread != thread]

    def runs_of(self, names: Sequence[str], look_inside: Callable[[Recording], None] | None = None) -> list[RunSummary]:
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            # As in a list, without the error: it may quote a secret that only the thread's history shows to be one.
            return self._with_inputs([_run(replace(it, error=None)) for it in pool.map(self._find, names) if it])

    def _with_inputs(self, runs: list[RunSummary]) -> list[RunSummary]:
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            return [*pool.map(self._with_input, runs[:_INPUTS_LISTED]), *runs[_INPUTS_LISTED:]]

    def recording(self, thread: str) -> Recording:
        with self._copying:
            if (found := self._find(thread)) is None:
                raise self._not_found(thread)
            if self._copied.get(thread) != (revision := self._revision_of(found)):
                self._copy(found)
                self._copied[thread] = revision
        listed = _run(found)
        with self.reading() as (connection, layout):
            stored = load_threads(connection, layout, [thread]).get(thread)
        empty = Thread(replace(listed, steps=0), Timeline(()), [], [], {}, {})
        recording = StoredRecording(self._connections, layout, stored or empty)
        if listed.status == "running":
            recording.run = replace(recording.run, status="running", reason="")
        return recording

    def recordings(self, threads: Iterable[str]) -> Iterator[Recording]:
        return map(self.recording, threads)

    def fetch_all(self) -> None:
        for thread in self.threads():
            self.recording(thread)

    def revision(self, thread: str) -> Hashable:
        when, revision = self._asked.get(thread, (None, None))
        if when is None or time.monotonic() - when > _REVISION_SECONDS:
            found = self._find(thread)
            revision = found and self._revision_of(found)
            self._asked[thread] = time.monotonic(), revision
        return revision

    def close(self) -> None:
        super().close()
        self._resources.close()

    def _listed(
        self, server_status: str | None, page: int, statuses: Collection[str], since: float | None, until: float | None
    ) -> Iterator[RunSummary]:
        runs = map(_run, self._client.threads(server_status, page))
        for run in takewhile(lambda run: since is None or (run.updated or 0) >= since, runs):
            if (until is None or (run.updated or 0) <= until) and (not statuses or run.status in statuses):
                yield run

    def _with_input(self, run: RunSummary) -> RunSummary:
        if self._inputs.get(run.thread, Given()).input is None and run.started != run.updated:
            try:
                self._inputs[run.thread] = given_as(self._client.first_input(run.thread))
            except RefusedRequestError:  # deleted meanwhile, or the key may not read runs
                return run
        return replace(run, **self._inputs.get(run.thread, Given())._asdict())

    def _find(self, thread: str) -> ServerThread | None:
        try:
            if str(uuid.UUID(thread)) != thread:  # the id becomes part of a URL
                return None
        except ValueError:
            return None
        try:
            return self._client.thread(thread)
        except RefusedRequestError as error:
            if error.status == 404:
                return None
            raise

    def _revision_of(self, thread: ServerThread) -> Hashable:
        """A thread's time stands still during a run."""
        head = next(self._client.history(thread.thread_id, page=1), None) if thread.status == "busy" else None
        return thread.status, thread.updated_at, head and head.id

    def _copy(self, thread: ServerThread) -> None:
        download = Download(self._client, thread.thread_id)
        download.fetch()
        snapshots = download.snapshots
        settle_tasks(snapshots)
        routes = InferredRoutes(snapshots.values(), self._drawing(thread) if snapshots else None)
        head = max((id_ for id_, snapshot in snapshots.items() if not snapshot.namespace), default=None)
        if head:
            add_open_questions(snapshots[head], thread, routes)
        served = Served(
            graph=thread.named("graph_id"),
            drawing=routes.topology(),
            failure=thread.failure,
            possible_hops={task: tuple(dict.fromkeys(hops)) for task, hops in routes.possible.items() if hops},
            unlisted_tasks=tuple(sorted(routes.unlisted)),
            has_hidden_subgraphs=download.has_hidden_subgraphs,
            unsearched_tasks=download.unsearched,
        )
        with self._writer.transaction() as connection:
            for table in (CHECKPOINTS, SQLITE_WRITES):
                connection.execute(table.delete().where(table.c.thread_id == thread.thread_id))
            for snapshot in snapshots.values():
                checkpoint = checkpoint_row(snapshot, served if snapshot.id == head else None)
                writes = list(write_rows(snapshot, routes, has_failed=bool(thread.failure)))
                for table, rows in ((CHECKPOINTS, [checkpoint]), (SQLITE_WRITES, writes)):
                    if rows:
                        named = [dict(zip(table.c.keys(), (thread.thread_id, *row), strict=True)) for row in rows]
                        connection.execute(table.insert(), named)

    def _drawing(self, thread: ServerThread) -> Topology | None:
        name = thread.named("graph_id")
        for assistant in filter(None, (thread.named("assistant_id"), name)):  # the assistant may have been deleted
            try:
                plain = self._client.drawing(assistant, with_subgraphs=False)
                return topology_of(name, plain, self._client.drawing(assistant, with_subgraphs=True))
            except RefusedRequestError:
                continue
        return None


def _run(thread: ServerThread) -> RunSummary:
    status, reason = _standing(thread)
    graph = thread.named("graph_id")
    return RunSummary(
        thread=thread.thread_id,
        status=status,
        steps=None,
        graph=graph,
        started=thread.created_at.timestamp(),
        updated=thread.updated_at.timestamp(),
        reason=reason,
    )


def _standing(thread: ServerThread) -> tuple[Status, str]:
    if thread.status == "busy":
        return "running", ""
    if thread.status == "error":
        return "failed", thread.failure
    if thread.status == "interrupted" and any((thread.interrupts or {}).values()):
        return "interrupted", "Waiting for an answer."
    if thread.status == "interrupted":
        return "unfinished", "Stopped with nodes still to run."
    return ("unfinished", "Nothing has run on it.") if thread.updated_at == thread.created_at else ("finished", "")
