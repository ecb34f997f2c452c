"""The one place where databases are opened, and where a driver's errors become ours."""

import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from ..errors import DatabaseError, postgres_missing
from .location import Location

READ_WAIT_SECONDS = 5.0
WRITE_WAIT_SECONDS = 30.0
CONNECT_SECONDS = 10
_RETRY_SECONDS = 0.2

_locked: set[str] = set()  # the databases whose lock outlasted the last wait for it

_LOCKED = ("is locked by another program", "Try again when that program has finished its transaction.")
_DISK_FULL = ("cannot be written because the disk is full", "Free some space, then resume the run.")
_FAULTS = {
    "SQLITE_BUSY": _LOCKED,
    "SQLITE_NOTADB": ("is not a SQLite database, or is encrypted", "Give the file that SqliteSaver writes."),
    "SQLITE_CORRUPT": ("is damaged or cut short", "Copy it again, with its -wal file if it has one."),
    "SQLITE_FULL": _DISK_FULL,
    "SQLITE_IOERR": ("met a disk error", "Check that the disk is not full."),
    "SQLITE_READONLY": ("is read-only", "Check its permissions and its folder's, or choose another with --db."),
    "SQLITE_CANTOPEN": ("cannot be opened", "Check its permissions and its folder's."),
    "53100": _DISK_FULL,
    "55P03": _LOCKED,
    "25006": ("is read-only", "Choose another with --db."),
}


@dataclass
class LockWaits:
    seconds: float
    timed_out: bool = False


_brief: ContextVar[LockWaits | None] = ContextVar("brief_lock_waits", default=None)


@contextmanager
def brief_lock_waits(seconds: float) -> Iterator[LockWaits]:
    """For a caller that tries again itself, and so needs to know soon that a write failed for a lock."""
    waits = LockWaits(seconds)
    token = _brief.set(waits)
    try:
        yield waits
    finally:
        _brief.reset(token)


def _write_wait() -> float:
    return waits.seconds if (waits := _brief.get()) else WRITE_WAIT_SECONDS


@contextmanager
def waiting_for_lock(location: Location) -> Iterator[int]:
    """How many milliseconds the write inside may wait. After one has waited in vain, the next hardly wait at all."""
    try:
        yield int(1000 * (_RETRY_SECONDS if location.address in _locked else _write_wait()))
    except Exception as error:
        if _FAULTS.get(_code(getattr(error, "orig", error))) is _LOCKED:
            _locked.add(location.address)
            if waits := _brief.get():
                waits.timed_out = True
        raise
    _locked.discard(location.address)


class Connections:
    """A pool of connections to one database. Safe across threads."""

    def __init__(self, location: Location, *, writable: bool = False) -> None:
        self.location = location
        self._writable = writable
        self._file = _ReadOnlyFile(location.path) if location.dialect == "sqlite" and not writable else None
        self._driver_error: type[Exception] = sqlite3.Error
        if location.dialect == "postgresql":
            self.engine = self._postgres_engine()
        else:
            connect = self._file.connect if self._file else lambda: _connect_for_writing(location.path)
            self.engine = sa.create_engine("sqlite://", creator=connect, poolclass=sa.QueuePool, max_overflow=-1)

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """One consistent view. Keep it short: an open reader stops a writer's WAL from being recycled."""
        with self._explained():
            if self._file and self._file.has_moved_on():
                self.engine.dispose()
            waiting = waiting_for_lock(self.location) if self._writable else nullcontext(int(READ_WAIT_SECONDS * 1000))
            with waiting as milliseconds, self.engine.begin() as connection:
                if self.location.dialect == "postgresql":
                    # A setting of the session would reach other clients of a pooler such as PgBouncer.
                    connection.exec_driver_sql(f"SET LOCAL lock_timeout = {milliseconds}")
                elif self._writable:
                    connection.exec_driver_sql(f"PRAGMA busy_timeout = {milliseconds}")
                    connection.exec_driver_sql("BEGIN IMMEDIATE")  # SQLite does not wait to upgrade a read lock
                else:
                    connection.exec_driver_sql("BEGIN")
                yield connection

    @contextmanager
    def raw(self) -> Iterator[Any]:
        """A driver's connection of the caller's own. A writable one is in autocommit mode."""
        with self._explained():
            pooled = self.engine.raw_connection()
            connection: Any = pooled.driver_connection
            pooled.detach()
            try:
                if self.location.dialect == "postgresql" and self._writable:
                    connection.autocommit = True
                yield connection
            finally:
                pooled.invalidate()  # close() would first roll back, and log a traceback if the server has gone
                connection.close()

    def use_wal(self) -> None:
        """Let readers and a writer work at once. SQLite does not apply its busy timeout to this switch."""
        deadline = time.monotonic() + _write_wait()
        with self.raw() as connection, waiting_for_lock(self.location):
            while True:
                try:
                    connection.execute("PRAGMA journal_mode=WAL").fetchall()
                    return
                except sqlite3.OperationalError as error:
                    if _code(error) != "SQLITE_BUSY" or time.monotonic() > deadline:
                        raise
                    time.sleep(0.02)

    def close(self) -> None:
        self.engine.dispose()
        if self._file:
            self._file.discard_copy()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            raise self._explain(error.orig or error) from None
        except (self._driver_error, OSError, UnicodeError) as error:
            raise self._explain(error) from None

    def _explain(self, error: BaseException) -> DatabaseError:
        label = self.location.label
        if fault := _FAULTS.get(_code(error)):
            if fault is _LOCKED and (waits := _brief.get()):  # even connecting can meet one
                waits.timed_out = True
            return DatabaseError(f"{label} {fault[0]}.", fault[1])
        message = self.location.scrub(str(error)).strip().partition("\n")[0].rstrip(".")
        if self.location.dialect == "sqlite":
            return DatabaseError(f"{label} cannot be used: {message}.", "Check the file and its folder.")
        return DatabaseError(f"{label} cannot be used: {message}.", "Check the URL and the server, then try again.")

    def _postgres_engine(self) -> sa.Engine:
        try:
            import psycopg
        except ImportError:
            raise postgres_missing() from None
        self._driver_error = psycopg.Error

        def connect() -> Any:
            timeout: Any = {} if "connect_timeout=" in self.location.address else {"connect_timeout": CONNECT_SECONDS}
            # Prepared statements do not survive a pooler such as PgBouncer.
            connection = psycopg.connect(self.location.address, prepare_threshold=None, **timeout)
            if not self._writable:
                connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
                connection.read_only = True
            return connection

        creator: Callable[[], Any] = connect
        return sa.create_engine(
            "postgresql+psycopg://", creator=creator, pool_pre_ping=True, max_overflow=-1, use_native_hstore=False
        )


class _ReadOnlyFile:
    """Opens a SQLite file without changing it, also where its folder cannot be written."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._wal = Path(f"{path}-wal")
        self._frozen = False  # whether connections are blind to later writes
        self._opened: Hashable = None
        self._copy: tempfile.TemporaryDirectory[str] | None = None

    def connect(self) -> sqlite3.Connection:
        try:
            connection = _connect_for_reading(self._path, "mode=ro")
            self._frozen = False
        except sqlite3.OperationalError as error:
            if _code(error) not in ("SQLITE_CANTOPEN", "SQLITE_READONLY"):
                raise
            connection = self._connect_without_shared_memory()
            self._frozen = True
        self._opened = self._stamp()
        return connection

    def has_moved_on(self) -> bool:
        """Whether open connections would show stale data."""
        if self._stamp() == self._opened:
            return False
        self.discard_copy()
        return True

    def discard_copy(self) -> None:
        if self._copy:
            self._copy.cleanup()
            self._copy = None

    def _connect_without_shared_memory(self) -> sqlite3.Connection:
        # `immutable` ignores the WAL, so it is right only when there is none.
        if not self._wal.exists() or not self._wal.stat().st_size:
            return _connect_for_reading(self._path, "mode=ro&immutable=1")
        if self._copy is None:
            copy = tempfile.TemporaryDirectory(prefix="graph-inspector-", ignore_cleanup_errors=True)
            for file in (self._path, self._wal):
                shutil.copyfile(file, Path(copy.name, file.name))
            self._copy = copy
        return _connect_for_reading(Path(self._copy.name, self._path.name), "mode=ro")

    def _stamp(self) -> Hashable:
        if not self._frozen:
            return self._path.stat().st_ino
        stats = [file.stat() for file in (self._path, self._wal) if file.exists()]
        return tuple((stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in stats)


def _connect_for_reading(path: Path, options: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{path.as_uri()}?{options}", uri=True, timeout=READ_WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _connect_for_writing(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path, timeout=_write_wait(), isolation_level=None, check_same_thread=False)
    # In WAL mode this survives a killed process without waiting for the disk at each commit.
    connection.execute("PRAGMA synchronous=NORMAL")
    return connection


def _code(error: BaseException) -> str:
    """SQLite's primary result code, or Postgres's SQLSTATE."""
    if name := getattr(error, "sqlite_errorname", None):
        return "_".join(name.split("_")[:2])
    return getattr(error, "sqlstate", None) or ""
