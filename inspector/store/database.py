"""A checkpoint database, opened read-only."""

import difflib
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import filterfalse, islice
from pathlib import Path
from typing import Self

import sqlalchemy as sa

from ..errors import DatabaseError, NotFoundError
from ..model.previews import clean_text
from ..model.recording import Recording
from ..model.runs import RunSummary
from .checkpoints.saver_queries import Saver
from .connections import Connections
from .held_rows import HeldRows, HeldSaver, HeldTrace, bytes_to_hold
from .location import DEV_SERVER_FOLDER, Location, is_agent_server, locate
from .schema import Layout, read_layout
from .stored_recording import StoredRecording
from .thread_listing import Listing
from .thread_loader import load_threads
from .thread_status import is_alive
from .trace.trace_reader import TraceReader

_THREADS_AT_ONCE = 500  # bounds the memory and the transaction of a listing without a limit
_FIRST_PAGE = 1000  # threads
_HELD_THREADS = 100
_HELD_BYTES = 8 * 2**20
_NAMES_COMPARED = 2000


class Database:
    """Every call sees the database as it is then. Safe across threads."""

    def __init__(self, location: Location) -> None:
        self.label = location.label
        self.location = location.address
        self.dialect = location.dialect
        self.losses: tuple[str, ...] = ()  # what it cannot tell of any thread
        self._connections = Connections(location)

    def count(self) -> int:
        with self.reading() as (connection, layout):
            return len(Listing(connection, layout))

    def threads(
        self,
        *,
        statuses: Collection[str] = (),
        since: float | None = None,
        until: float | None = None,
        attention_first: bool = False,
    ) -> list[str]:
        """Newest first. `since` and `until` bound the time of the last change, in seconds since the epoch."""
        with self.reading() as (connection, layout):
            return Listing(connection, layout).threads(statuses, since, until, attention_first)

    def newest_first(
        self, statuses: Collection[str] = (), since: float | None = None, until: float | None = None
    ) -> Iterator[str]:
        """As `threads`, for a caller that may want only the first few."""
        if statuses or since is not None or until is not None:
            yield from self.threads(statuses=statuses, since=since, until=until)
            return
        with self.reading() as (connection, layout):
            first = Listing(connection, layout, _FIRST_PAGE).threads()[:_FIRST_PAGE]
        yield from first
        if len(first) == _FIRST_PAGE:
            yield from filterfalse(set(first).__contains__, self.threads())

    def stamps(self) -> dict[str, Hashable]:
        """By thread, something that changes when its row in a list does. No thread is loaded for it."""
        with self.reading() as (connection, layout):
            return Listing(connection, layout).stamps()

    def pulse(self) -> Hashable:
        """Changes when a list of its runs does."""
        return hash(frozenset(self.stamps().items()))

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
        """Newest first, or with failed, interrupted and paused runs ahead of the rest.

        `look_inside` is given each thread that the listing has loaded, which costs far less than opening it again.
        """
        if limit is None or attention_first:
            names = iter(self.threads(statuses=statuses, since=since, until=until, attention_first=attention_first))
        else:
            names = self.newest_first(statuses, since, until)
        return self.runs_of(list(islice(names, offset, limit and offset + limit)), look_inside)

    def newest_but(
        self, thread: str, limit: int, look_inside: Callable[[Recording], None] | None = None
    ) -> list[RunSummary]:
        """As `runs`, without a thread that the caller has loaded already."""
        return self.runs_of([name for name in islice(self.newest_first(), limit) if name != thread], look_inside)

    def runs_of(self, names: Sequence[str], look_inside: Callable[[Recording], None] | None = None) -> list[RunSummary]:
        """In the order of `names`, without those that it does not hold."""
        names, runs = list(filter(self._can_hold, names)), []
        for start in range(0, len(names), _THREADS_AT_ONCE):
            with self.reading() as (connection, layout):
                page = load_threads(connection, layout, names[start : start + _THREADS_AT_ONCE])
            runs += [thread.run for thread in page.values()]
            if look_inside:
                for thread in page.values():
                    look_inside(StoredRecording(self._connections, layout, thread))
        return runs

    def recording(self, thread: str) -> Recording:
        with self.reading() as (connection, layout):
            found = load_threads(connection, layout, [thread]) if self._can_hold(thread) else {}
        if thread not in found:
            raise self._not_found(thread)
        return StoredRecording(self._connections, layout, found[thread])

    def recordings(self, threads: Iterable[str]) -> Iterator[Recording]:
        """As `recording` of each, but several times faster where they are small. Keep none of them for long."""
        waiting = iter(threads)
        while names := list(islice(waiting, _HELD_THREADS)):
            yield from self._held(names)

    def _held(self, names: Sequence[str]) -> Iterator[Recording]:
        if len(names) == 1:
            yield self.recording(names[0])
            return
        known = list(filter(self._can_hold, names))
        with self.reading() as (connection, layout):
            if is_small := bytes_to_hold(connection, layout, known) <= _HELD_BYTES:
                found = load_threads(connection, layout, known)
                held = HeldRows(HeldSaver(connection, layout, known), HeldTrace(connection, layout, known))
        if not is_small:
            yield from self._held(names[: len(names) // 2])
            yield from self._held(names[len(names) // 2 :])
            return
        for name in names:
            if name not in found:
                raise self._not_found(name)
            yield StoredRecording(self._connections, layout, found[name], held=held)

    def fetch_all(self) -> None:
        """Call it before a worker reads every thread at `location`, where a server has only those opened so far."""

    def revision(self, thread: str) -> Hashable:
        """Changes whenever the thread, its trace or its status does."""
        if not self._can_hold(thread):
            return None
        with self.reading() as (connection, layout):
            trace = TraceReader(connection, layout)
            launches = [stored.launch for stored in trace.launches([thread]).get(thread, ())]
            stored = (Saver(connection, layout).revision(thread), trace.revision(thread))
        return stored, tuple((launch.id, launch.ended or is_alive(launch)) for launch in launches)

    def checkpoint_sizes(self, thread: str) -> list[int]:
        """In bytes, as stored. The fields that Postgres keeps in blobs are left out."""
        keys = [(thread, step.namespace, step.id) for step in self.recording(thread).timeline.steps]
        with self.reading() as (connection, layout):
            rows = Saver(connection, layout).bodies(keys, whole=False)
            return [len(row[3 if layout.postgres else 4]) for row in rows]

    @contextmanager
    def reading(self) -> Iterator[tuple[sa.Connection, Layout]]:
        """One transaction, with the tables that it can see."""
        with self._connections.transaction() as connection:
            yield connection, read_layout(connection, self.label)

    def close(self) -> None:
        self._connections.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _can_hold(self, thread: str) -> bool:
        return clean_text(thread) == thread and not (self.dialect == "postgresql" and "\0" in thread)

    def _not_found(self, thread: str) -> NotFoundError:
        names = self.threads()
        near = [name for name in names if thread.casefold() in name.casefold()][:3]
        near = near or difflib.get_close_matches(thread[:200], names[:_NAMES_COMPARED])
        hint = f"Did you mean {' or '.join(map(repr, near))}?" if near else "`runs` lists its threads."
        return NotFoundError(f"{self.label} has no thread {thread!r}.", hint)


def open_database(location: str | Path) -> Database:
    """Open a SQLite file, a Postgres URL or an Agent Server for reading. Nothing is created or changed."""
    if is_agent_server(location):
        from .agent_server import ServerDatabase  # its SDK is slow to import

        return ServerDatabase(str(location))
    place = locate(location)
    if place.dialect == "sqlite":
        _check_file(place.path)
    database = Database(place)
    try:
        with database.reading() as (connection, layout):
            if not layout.checkpoints and not layout.trace:
                raise _no_checkpoints(place, sa.inspect(connection).get_table_names())
    except BaseException:
        database.close()
        raise
    return database


def _check_file(path: Path) -> None:
    try:
        if (path / DEV_SERVER_FOLDER).is_dir():
            locate(path / DEV_SERVER_FOLDER)  # raises, with the way to read it
        if path.is_dir():
            raise DatabaseError(f"{path} is a folder.", "Give the SQLite file in it.")
        if not path.is_file():
            raise DatabaseError(f"There is no database at {path}.", "Check the path.")
    except OSError as error:
        raise DatabaseError(f"{path} cannot be reached: {error.strerror}.", "Check the path.") from None


def _no_checkpoints(place: Location, tables: list[str]) -> DatabaseError:
    if place.dialect == "postgresql":
        hint = "If they are in another schema, add ?options=-csearch_path%3DNAME to the URL."
    elif tables:
        hint = "Give the file that SqliteSaver writes."
    else:
        hint = "If it is a copy of a database in use, copy its -wal file too."
    if not tables:
        return DatabaseError(f"{place.label} is empty.", hint)
    return DatabaseError(f"{place.label} has no LangGraph checkpoints. Its tables are {', '.join(tables[:8])}.", hint)
