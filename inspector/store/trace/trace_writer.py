"""Writes the trace tables. It is the only part of the store that changes a database."""

import hashlib
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from msgspec.structs import replace

from ...model.decisions import Decision
from ...model.previews import clean_text
from ...model.topology import Source, Topology
from ...model.trace import Attempt, Launch
from ...model.values import Json
from ..checkpoints.saver_queries import POSTGRES_WRITES, SQLITE_WRITES
from ..connections import Connections
from ..location import Location, locate
from ..long_term import delete_items
from ..schema import ATTEMPTS, FORMAT, FORMAT_VERSION, LAUNCHES, TEXT_USES, TEXTS, THREADS, TRACE, read_layout
from ..tending import TEXTS_LOCK, delete_threads
from .claims import refuse_rivals
from .shared_values import referring
from .trace_format import SHARED, dump, dump_decisions
from .trace_reader import TraceReader

_CREATION_LOCK = 0x696E7370  # any number that other users of Postgres's advisory locks are unlikely to pick
_ADD_ATTEMPTS = ATTEMPTS.insert().inline()


def _upsert(table: sa.Table, columns: str, otherwise: str = "NOTHING") -> sa.TextClause:
    """Both databases spell this alike, but SQLAlchemy has it only in each dialect's own module."""
    key = ", ".join(column.name for column in table.primary_key)
    values = ", ".join(f":{column}" for column in columns.split(", "))
    return sa.text(f"INSERT INTO {table.name} ({columns}) VALUES ({values}) ON CONFLICT ({key}) DO {otherwise}")


_ADD_LAUNCH = _upsert(LAUNCHES, "thread_id, launch_id, topology, started, ended, status, data")  # claim() may have
_ADD_TEXT = _upsert(TEXTS, "hash, data")
_ADD_USE = _upsert(TEXT_USES, "thread_id, hash")
_USES = sa.select(TEXT_USES.c.hash).where(TEXT_USES.c.thread_id == sa.bindparam("thread_id"))
_RECALLED = "recalled"  # among a thread's stored texts, once those of its earlier launches have been read
_TOUCH = _upsert(THREADS, "thread_id", f"UPDATE SET revision = {THREADS.name}.revision + 1")


class TraceRows:
    """Adds one thread's trace rows within a transaction."""

    def __init__(self, connection: sa.Connection, thread: str, stored: dict[Source | str, str]) -> None:
        self.connection = connection
        self.thread = thread
        self.stored = stored
        self._unsent: dict[str, str] = {}  # by hash, the shared values of the attempts being added

    def add_launch(self, launch: Launch, topology: Topology | None) -> None:
        row = {"thread_id": self.thread, "launch_id": launch.id, "topology": self.add_text(topology)}
        self.connection.execute(_ADD_LAUNCH, row | _launch_columns(launch))

    def add_attempts(self, attempts: Sequence[Attempt]) -> None:
        rows = [
            {
                "thread_id": self.thread,
                "task_id": attempt.task_id,
                "decisions": self.decisions_text(attempt.decisions),
                "data": dump(replace(attempt, decisions=(), calls=tuple(referring(it, self) for it in attempt.calls))),
            }
            for attempt in attempts
        ]
        self._add_texts(self._unsent)
        self._unsent = {}
        if rows:
            self.connection.execute(_ADD_ATTEMPTS, rows)

    def add_text(self, record: object) -> str:
        data = dump(record)
        self._add_texts({_hash(data): data})
        return _hash(data)

    def share(self, value: Json, stand_in: Callable[[], Json] | None = None) -> str:
        data = dump(value)
        key = SHARED + _hash(data)
        if stand_in and _RECALLED not in self.stored:
            self._recall()
        if key not in self.stored:
            self.stored[key] = key
            self._unsent[key] = dump(stand_in()) if stand_in else data
        return key

    def decisions_text(self, decisions: Sequence[Decision]) -> str | None:
        return dump_decisions(decisions, self._intern) if decisions else None

    def change_launch(self, launch: Launch, **columns: Any) -> None:
        is_it = (LAUNCHES.c.thread_id == self.thread) & (LAUNCHES.c.launch_id == launch.id)
        self.connection.execute(LAUNCHES.update().where(is_it).values(columns))
        self.touch()

    def annotate(self, name: str | None, note: str | None) -> None:
        self.touch()
        given = {"name": name, "note": note}
        if texts := {key: clean_text(text).replace("\0", "") for key, text in given.items() if text is not None}:
            self.connection.execute(THREADS.update().where(THREADS.c.thread_id == self.thread).values(texts))

    def touch(self) -> None:
        self.connection.execute(_TOUCH, {"thread_id": self.thread})

    def _recall(self) -> None:
        """What earlier launches stored. Without it, each turn of a conversation would send every message again."""
        keys = self.connection.scalars(_USES, {"thread_id": self.thread}).all()
        self.stored.update({key: key for key in (*keys, _RECALLED)})

    def _add_texts(self, texts: dict[str, str]) -> None:
        if keys := sorted(texts):  # in one order, or two Postgres writers could deadlock
            if self.connection.dialect.name == "postgresql":
                self.connection.execute(sa.select(sa.func.pg_advisory_xact_lock_shared(TEXTS_LOCK)))
            self.connection.execute(_ADD_TEXT, [{"hash": key, "data": texts[key]} for key in keys])
            self.connection.execute(_ADD_USE, [{"thread_id": self.thread, "hash": key} for key in keys])

    def _intern(self, source: Source) -> str:
        if source not in self.stored:
            self.stored[source] = self.add_text(source)
        return self.stored[source]


class TraceWriter:
    """Safe across threads, and beside other processes that write to the same database."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self._connections = Connections(location, writable=True)
        self._lock = threading.Lock()
        self._stored: dict[str, dict[Source | str, str]] = {}  # by running thread, the texts that it has stored
        try:
            self._create_tables()
        except BaseException:
            self.close()
            raise

    def claim(self, launch: Launch, topology: Topology, seen: Collection[str]) -> None:
        """Store the launch, unless the thread has one that is not in `seen`. Of two that claim at once, one raises."""
        with self.rows(launch.thread) as rows:
            rows.touch()  # on Postgres this locks the thread's row; SQLite has locked the whole file
            trace = TraceReader(rows.connection, read_layout(rows.connection, self.location.label))
            refuse_rivals([it.launch for it in trace.launches([launch.thread]).get(launch.thread, ())], seen)
            rows.add_launch(launch, topology)

    def begin(self, launch: Launch, topology: Topology) -> None:
        with self.rows(launch.thread) as rows:
            rows.stored.clear()  # another process may have deleted the thread since
            rows.add_launch(launch, topology)

    def update(self, launch: Launch) -> None:
        with self.rows(launch.thread) as rows:
            rows.change_launch(launch, **_launch_columns(launch))
            if launch.ended is not None:
                rows.stored.clear()

    def set_topology(self, launch: Launch, topology: Topology) -> None:
        with self.rows(launch.thread) as rows:
            rows.change_launch(launch, topology=rows.add_text(topology))

    def add(self, thread: str, attempts: Sequence[Attempt]) -> None:
        with self.rows(thread) as rows:
            rows.add_attempts(attempts)

    def add_alternatives(self, thread: str, task_id: str, decisions: Sequence[Decision]) -> None:
        """Replace the task's recorded decisions by the same ones with their alternatives."""
        a = ATTEMPTS.c
        last = sa.select(sa.func.max(a.id)).where(a.thread_id == thread, a.task_id == task_id, a.decisions.is_not(None))
        with self.rows(thread) as rows:
            if decisions and (row := rows.connection.scalar(last)) is not None:
                text = rows.decisions_text(decisions)
                rows.connection.execute(ATTEMPTS.update().where(a.id == row).values(decisions=text))
                rows.touch()

    def annotate(self, thread: str, *, name: str | None = None, note: str | None = None) -> None:
        with self.rows(thread) as rows:
            rows.annotate(name, note)

    def forget_output(self, thread: str, task_ids: Collection[str]) -> None:
        """Remove what unfinished tasks returned, which a saver would keep in place of what they return next."""
        with self.rows(thread) as rows:
            table = POSTGRES_WRITES if self.location.dialect == "postgresql" else SQLITE_WRITES
            # Errors, questions and answers have negative indexes.
            is_output = (table.c.thread_id == thread, table.c.task_id.in_(task_ids), table.c.idx >= 0)
            rows.connection.execute(table.delete().where(*is_output))
            rows.touch()

    def delete(self, thread: str) -> None:
        """Remove a thread's checkpoints and its trace."""
        delete_threads(self, [thread], with_checkpoints=[thread])

    def clear_store(self) -> None:
        """Remove every item of the long-term store."""
        with self.transaction() as connection:
            delete_items(connection)

    @contextmanager
    def transaction(self, forgetting: Collection[str] = ()) -> Iterator[sa.Connection]:
        """On several threads. The texts that those in `forgetting` have stored must be stored again."""
        with self._lock, self._connections.transaction() as connection:
            for thread in forgetting:
                self._stored.pop(thread, None)
            yield connection

    def raw(self) -> AbstractContextManager[Any]:
        """A driver's connection in autocommit mode."""
        return self._connections.raw()

    def close(self) -> None:
        self._connections.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def rows(self, thread: str) -> Iterator[TraceRows]:
        """One transaction on a thread."""
        with self._lock:
            stored = self._stored.pop(thread, {})  # forgotten unless the transaction commits
            with self._connections.transaction() as connection:
                yield TraceRows(connection, thread, stored)
            if stored:
                self._stored[thread] = stored

    def _create_tables(self) -> None:
        with self._connections.transaction() as connection:
            if self.location.dialect == "postgresql":
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_CREATION_LOCK)))
            if not read_layout(connection, self.location.label).trace:
                TRACE.create_all(connection)
                connection.execute(FORMAT.insert(), {"version": FORMAT_VERSION})
        if self.location.dialect == "sqlite":
            self._connections.use_wal()


def open_for_writing(location: str | Path) -> TraceWriter:
    """Creates the file, its folder and the trace tables as needed. A newer trace format is refused."""
    return TraceWriter(locate(location))


def _hash(data: str) -> str:
    return hashlib.sha256(data.encode()).hexdigest()[:24]


def _launch_columns(launch: Launch) -> dict[str, Any]:
    return {"started": launch.started, "ended": launch.ended, "status": launch.status, "data": dump(launch)}
