"""The database that a run is recorded in: our trace tables, and LangGraph's own saver beside them."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from ....errors import DatabaseError, InspectorError, postgres_missing
from ....store import Connections, Location, locate, open_for_writing, waiting_for_lock
from ...compat import checkpoint_ops
from .channel_versions import next_version
from .serializer import ForgivingSerializer

_SETUP_LOCK = 0x6C677370


class Destination:
    def __init__(self, db: str | Path) -> None:
        self.location = locate(db)
        self.serializer = ForgivingSerializer()
        self._storing = threading.Lock()
        self._lock_timeout: int | None = None
        with ExitStack() as stack:
            self.writer = open_for_writing(db)
            stack.callback(self.writer.close)
            self._connection = stack.enter_context(_connection(self.location, writable=True))
            self.saver = _saver(self.location, self._connection, self.serializer)
            self._lock = vars(self.saver)["lock"]
            with explained(self.location), waiting_for_lock(self.location):
                self._set_up()
            self.close = weakref.finalize(self, _close, stack.pop_all(), os.getpid())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def storing(self) -> Iterator[BaseCheckpointSaver[Any]]:
        """The saver, for one write. Writes take turns, so that only the first waits long for a locked database."""
        with self._storing, explained(self.location), waiting_for_lock(self.location) as milliseconds:
            if milliseconds != self._lock_timeout:
                setting = "PRAGMA busy_timeout" if self.location.dialect == "sqlite" else "SET lock_timeout"
                with self._lock:
                    self._connection.execute(f"{setting} = {milliseconds}")
                self._lock_timeout = milliseconds
            yield self.saver

    def freeze(self) -> None:
        """Let no further checkpoint in. For a process that is about to end."""
        self._lock.acquire(timeout=1)

    def holds(self, thread: str, checkpoint_id: str) -> bool:
        mark = "?" if self.location.dialect == "sqlite" else "%s"
        query = f"SELECT 1 FROM checkpoints WHERE thread_id = {mark} AND checkpoint_id = {mark}"
        with self._lock:
            return bool(self._connection.execute(query, (thread, checkpoint_id)).fetchall())

    def postgres_versions(self, config: RunnableConfig) -> dict[str, Any]:
        """The channel versions of a stored checkpoint, read without building its values."""
        keys = ("thread_id", "checkpoint_ns", "checkpoint_id")
        query = f"SELECT checkpoint -> 'channel_versions' FROM checkpoints WHERE ({', '.join(keys)}) = (%s, %s, %s)"
        with self._lock:
            row = self._connection.execute(query, [config["configurable"][key] for key in keys]).fetchone()
        return dict(row[0]) if row else {}

    def _set_up(self) -> None:
        saver: Any = self.saver
        if self.location.dialect == "sqlite":
            saver.setup()
            self._connection.isolation_level = "IMMEDIATE"  # a task's writes are one transaction
            return
        # Migrations race between processes, and a session that waits for a lock would deadlock their indexing.
        while not self._connection.execute("SELECT pg_try_advisory_lock(%s)", (_SETUP_LOCK,)).fetchone()[0]:
            time.sleep(0.05)
        try:
            saver.setup()
        finally:
            self._connection.execute("SELECT pg_advisory_unlock(%s)", (_SETUP_LOCK,))


def _close(opened: ExitStack, owner: int) -> None:
    if os.getpid() == owner:  # a forked process must leave its parent's connections open
        with suppress(InspectorError):
            opened.close()


@contextmanager
def read_only_saver(db: str) -> Iterator[BaseCheckpointSaver[Any]]:
    """Gives stored state as live objects, and leaves the database as it is."""
    location = locate(db)
    with _connection(location, writable=False) as connection:
        saver = _saver(location, connection, ForgivingSerializer())
        if isinstance(saver, SqliteSaver):
            checkpoint_ops.skip_setup(saver)
        vars(saver)["get_next_version"] = next_version  # a fork is planned with it, and its thread may count in numbers
        yield saver


@contextmanager
def explained(location: Location) -> Iterator[None]:
    """Give a driver's error as one of ours."""
    try:
        yield
    except InspectorError:
        raise
    except Exception as error:
        if not isinstance(error, sqlite3.Error) and not type(error).__module__.startswith("psycopg"):
            raise
        message = location.scrub(str(error)).strip().partition("\n")[0].rstrip(".")
        raise DatabaseError(
            f"A checkpoint could not be stored in or read from {location.label}: {message}.",
            "The steps before it are kept. Once the database works again, resume the run.",
        ) from None


@contextmanager
def _connection(location: Location, *, writable: bool) -> Iterator[Any]:
    connections = Connections(location, writable=writable)
    stack = ExitStack()
    try:
        yield stack.enter_context(connections.raw())
    finally:  # closed without the caller's exception, which need not be the database's
        stack.close()
        connections.close()


def _saver(location: Location, connection: Any, serializer: ForgivingSerializer) -> BaseCheckpointSaver[Any]:
    if location.dialect == "sqlite":
        return SqliteSaver(connection, serde=serializer)
    try:
        from langgraph.checkpoint.postgres import PostgresSaver
    except ImportError:
        raise postgres_missing() from None
    return PostgresSaver(connection, serde=serializer)
