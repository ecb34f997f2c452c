"""Writes to a database from a thread of its own, so that a recorded program never waits long for that database.

While the database answers, the program waits for its writes. While it is locked or silent, they are held in memory.
"""

import asyncio
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from concurrent import futures
from dataclasses import dataclass, field, replace
from multiprocessing.util import Finalize
from pathlib import Path

from ....debug_log import carrying_on, log_caught
from ....errors import DatabaseError
from ....store.connections import brief_lock_waits
from .destination import Destination

MAX_HELD_BYTES = 64 * 2**20
STEP_SECONDS = 1.0  # the longest that a step waits for its checkpoint
END_SECONDS = 10.0  # the longest that a call waits at its end
LOCK_SECONDS = 1.0  # a database that stays locked for longer counts as stuck
SILENT_SECONDS = 5.0  # a write that takes longer is not waited for
EXIT_SECONDS = 2.0  # at exit, the longest wait for the next write
_DRAIN_SECONDS = 15.0  # and for all of them
_POLL_SECONDS = 0.05
_IDLE_SECONDS = 1.0
_OVERHEAD_BYTES = 2_000


@dataclass
class QueuedWrite:
    """One write. It must be safe to try again."""

    write: Callable[[Destination], None]
    on_error: Callable[[Exception], None]
    size: int = 0
    persistent: bool = False  # kept and tried again for as long as the database is out of reach
    done: futures.Future[None] = field(default_factory=futures.Future)


class Outbox:
    """One for each database and process. Writes are made in the order that they were posted."""

    def __init__(self, db: str) -> None:
        self.db = db
        self.is_postgres = db.startswith("postgresql://")
        self.pid = os.getpid()
        self.is_behind = False  # a wait was given up, and the backlog has not been cleared since
        self._queue: deque[QueuedWrite] = deque()
        self._to_retry: deque[QueuedWrite] = deque()  # persistent writes that have failed
        self._held = 0
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._destination: Destination | None = None
        self._in_use = threading.Lock()  # guards the destination
        self._turnstile = threading.Lock()  # held during os.fork(), so that no new write starts
        self._is_locked = False
        self._was_stuck = False  # since the backlog was last cleared
        self._writing_since: float | None = None

    @property
    def is_stuck(self) -> bool:
        since = self._writing_since
        return self._is_locked or (since is not None and time.monotonic() - since > SILENT_SECONDS)

    @property
    def is_full(self) -> bool:
        return self._held > MAX_HELD_BYTES and self.is_stuck

    def post(self, queued: QueuedWrite) -> None:
        queued.done.set_running_or_notify_cancel()  # a waiter that is cancelled must not cancel it
        with self._changed:
            if self._thread is None:
                thread = threading.Thread(target=self._work, name="graph-inspector-outbox", daemon=True)
                thread.start()
                self._thread = thread
            self._queue.append(queued)
            self._held += queued.size + _OVERHEAD_BYTES
            self._changed.notify()

    # The program's side

    def wait(self, queued: QueuedWrite, *, is_last: bool) -> None:
        for seconds in self._wait_slices(queued, is_last):
            futures.wait([queued.done], seconds)

    async def await_(self, queued: QueuedWrite, *, is_last: bool) -> None:
        done = asyncio.wrap_future(queued.done)
        try:
            for seconds in self._wait_slices(queued, is_last):
                await asyncio.wait([done], timeout=seconds)
        finally:
            done.cancel()

    def _wait_slices(self, queued: QueuedWrite, is_last: bool) -> Iterator[float]:
        """Short timeouts to wait in, until the write is done, its time is up or the database is stuck."""
        if is_last or self._held > MAX_HELD_BYTES:
            seconds = STEP_SECONDS if self._was_stuck else END_SECONDS
        else:
            seconds = 0 if self.is_behind else STEP_SECONDS
        deadline = time.monotonic() + seconds
        while not queued.done.done():
            if self.is_stuck or time.monotonic() >= deadline:
                self.is_behind = True
                self._was_stuck |= self.is_stuck
                return
            yield _POLL_SECONDS

    def drain(self) -> None:
        """At exit: write what is held, unless the database stays stuck."""
        deadline = time.monotonic() + _DRAIN_SECONDS
        with self._changed:
            writes = [*self._queue, *self._to_retry]
            self._changed.notify()
        for queued in writes:
            if futures.wait([queued.done], min(EXIT_SECONDS, deadline - time.monotonic())).not_done:
                cause = "The program ended while the database was locked or out of reach."
                for lost in (it for it in writes if not it.done.done()):
                    lost.on_error(DatabaseError(cause, "Its last runs are missing or incomplete."))
                return
        if self._in_use.acquire(timeout=_POLL_SECONDS):
            self._disconnect()
            self._in_use.release()

    def pause(self) -> Callable[[], None]:
        """Before a fork. A child that inherits an open SQLite file believes that it holds its parent's locks."""
        self._turnstile.acquire()
        if not self.is_postgres and self._in_use.acquire(timeout=2 * LOCK_SECONDS):
            self._disconnect()
            self._in_use.release()
        return self._turnstile.release

    # The writing thread

    def _work(self) -> None:
        while True:
            with self._changed:
                if not self._queue:
                    self.is_behind = self._was_stuck = False
                    self._changed.wait(_IDLE_SECONDS)
                if not self._queue and not self._to_retry:
                    self._thread = None
                    return
                queued = self._queue[0] if self._queue else None
            if queued is None:
                self._retry()
                continue
            error = self._write(queued)
            if isinstance(error, DatabaseError) and queued.persistent:
                self._to_retry.append(replace(queued, done=futures.Future()))
                queued.done.set_result(None)
            else:
                self._finish(queued, error)
            with self._changed:
                self._queue.popleft()
                self._held -= queued.size + _OVERHEAD_BYTES
            if self._destination:
                self._retry()
            del queued, error  # or they would be kept alive while this thread idles

    def _retry(self) -> None:
        for _ in range(len(self._to_retry)):
            error = self._write(self._to_retry[0])
            if isinstance(error, DatabaseError):
                return
            with self._changed:
                queued = self._to_retry.popleft()
            self._finish(queued, error)

    def _finish(self, queued: QueuedWrite, error: Exception | None) -> None:
        if error:
            with carrying_on("reporting a failed write"):  # the other writes must still be written
                queued.on_error(error)
        queued.done.set_result(None)

    def _write(self, queued: QueuedWrite) -> Exception | None:
        """Retries for as long as the database is locked. If an open connection fails, a new one is tried once."""
        self._writing_since = time.monotonic()
        try:
            while True:
                with self._turnstile:
                    self._in_use.acquire()
                was_open = self._destination is not None
                with brief_lock_waits(LOCK_SECONDS) as waits:
                    try:
                        queued.write(self._connected())
                        return None
                    except DatabaseError as error:
                        if not waits.timed_out:
                            self._disconnect()
                            if not was_open:
                                return error
                    except Exception as error:
                        log_caught("writing to the database")
                        return error
                    finally:
                        self._in_use.release()
                self._is_locked = waits.timed_out
                time.sleep(0.01)
        finally:
            self._is_locked, self._writing_since = False, None

    def _connected(self) -> Destination:
        if not self.is_postgres and not Path(self.db).exists():
            self._disconnect()
        if self._destination is None:
            self._destination = Destination(self.db)
            self._destination.close.atexit = False  # `drain` still needs it
        return self._destination

    def _disconnect(self) -> None:
        destination, self._destination = self._destination, None
        if destination:
            destination.close()


class _Outboxes:
    """Those of this process. A forked child starts with none, and leaves what is held to its parent."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.open: weakref.WeakValueDictionary[str, Outbox] = weakref.WeakValueDictionary()
        self.resumes: list[Callable[[], None]] = []
        self.at_exit: object = None

    def before_fork(self) -> None:
        self.lock.acquire()
        self.resumes = [outbox.pause() for outbox in list(self.open.values())]

    def after_fork(self) -> None:
        while self.resumes:
            self.resumes.pop()()
        self.lock.release()

    def in_child(self) -> None:
        self.after_fork()
        self.open.clear()
        self.at_exit = None

    def drain(self) -> None:
        for outbox in list(self.open.values()):
            outbox.drain()


_outboxes = _Outboxes()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_outboxes.before_fork, after_in_parent=_outboxes.after_fork, after_in_child=_outboxes.in_child
    )


def outbox_for(db: str) -> Outbox:
    """It lasts as long as it is referred to, or has something to write."""
    with _outboxes.lock:
        # Unlike atexit, this also runs when a child of multiprocessing ends.
        _outboxes.at_exit = _outboxes.at_exit or Finalize(None, _outboxes.drain, exitpriority=0)
        return _outboxes.open.get(db) or _outboxes.open.setdefault(db, Outbox(db))
