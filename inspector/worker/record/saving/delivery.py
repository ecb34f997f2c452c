"""What one recorded call sends to the database, and what is stored about it when that is cut short."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from ....errors import DatabaseError, InspectorError
from ....model.topology import Topology
from ....model.trace import Attempt, Launch
from ....store.trace.trace_format import dump
from ...failures import summary
from .destination import Destination
from .outbox import MAX_HELD_BYTES, Outbox, QueuedWrite


class Delivery:
    """Stands in for a `TraceWriter`. Only `wait` and `await_` wait for the database."""

    def __init__(
        self, outbox: Outbox, launch: Launch, on_fault: Callable[[Exception], None], *, is_sampled: bool = True
    ) -> None:
        """Writes are held in memory until `proceed`. Those of a call outside the sample stay held unless it fails."""
        self.outbox = outbox
        self.owns_checkpoints: bool | None = None  # known once the first is stored
        self._held: list[QueuedWrite] | None = []
        self._is_sampled = is_sampled
        self._held_size = 0
        self.is_cut = False  # nothing more is accepted
        self.is_listed = False  # the launch is in the database
        self._is_broken = False  # a write has failed, so those queued behind it are dropped
        self.launch = launch
        self._on_fault = on_fault
        self._last: QueuedWrite | None = None
        self._sending = threading.RLock()
        self._notice: QueuedWrite | None = None

    def begin(self, launch: Launch, topology: Topology) -> None:
        def write(destination: Destination) -> None:
            destination.writer.begin(launch, topology)
            self.is_listed = True

        if self.outbox.is_full:
            raise _overflow()
        self.send(write)

    def update(self, launch: Launch) -> None:
        if launch.status == "failed" or self._is_sampled:
            self._release()
        self.send(
            lambda it: it.writer.update(replace(launch, owns_checkpoints=self.owns_checkpoints)), is_bounded=False
        )
        if launch.ended and self._held:
            self._held.clear()

    def set_topology(self, launch: Launch, topology: Topology) -> None:
        self.send(lambda it: it.writer.set_topology(launch, topology), on_error=self._on_trace_error)

    def add(self, thread: str, attempts: Sequence[Attempt]) -> None:
        size = sum(len(dump(it)) for it in attempts) if self.outbox.is_behind and not self.is_cut else 0
        self.send(lambda it: it.writer.add(thread, attempts), size, on_error=self._on_trace_error)

    def send(
        self,
        write: Callable[[Destination], None],
        size: int = 0,
        *,
        is_bounded: bool = True,
        on_error: Callable[[Exception], None] | None = None,
    ) -> None:
        if self.is_cut or self._is_inherited:
            return
        if is_bounded and self._last and self.outbox.is_full:
            self.cut(_overflow())
            return
        queued = QueuedWrite(lambda it: None if self._is_broken else write(it), on_error or self._break, size)
        with self._sending:
            if self._held is None:
                self.outbox.post(queued)
                self._last = queued
                return
            self._held.append(queued)
            self._held_size += size
            if self._held_size > MAX_HELD_BYTES:  # too large to hold, and it may yet fail
                self._release()

    def proceed(self) -> None:
        """Call it once the user's checkpointer has answered, and so has set its database up.

        That database may be ours too. A SQLite saver fails at once if another connection is busy with the new file.
        """
        if self._is_sampled and not self._is_inherited:
            self._release()

    def _release(self) -> None:
        with self._sending:
            held, self._held = self._held or [], None
            for queued in held:
                self.outbox.post(queued)
                self._last = queued

    def cut(self, error: Exception) -> None:
        """Stop recording this call. What was sent before is kept, and the run is listed as incomplete."""
        if self.is_cut or self._is_inherited:
            return
        self.proceed()
        self.is_cut = True
        self._on_fault(error)
        cause = error.cause if isinstance(error, InspectorError) else summary(error)
        reason = f"The recording is incomplete: the run went on, but its later steps were not stored. {cause}"
        launch = replace(self.launch, status="unfinished", reason=reason, ended=time.time())

        def write(destination: Destination) -> None:
            if self.is_listed:
                destination.writer.update(launch)

        if not self.is_lost:
            notice = QueuedWrite(write, self._on_fault, persistent=True)
            self.outbox.post(notice)
            self._notice = notice

    def wait(self, *, is_last: bool = False) -> None:
        for queued in self._awaited():
            self.outbox.wait(queued, is_last=is_last)

    async def await_(self, *, is_last: bool = False) -> None:
        for queued in self._awaited():
            await self.outbox.await_(queued, is_last=is_last)

    def _awaited(self) -> Iterator[QueuedWrite]:
        """Lazy, since the last write may fail during the wait, and post the notice that the run is incomplete."""
        if self._last and not self._is_inherited:
            yield self._last
            if self._notice:
                yield self._notice

    def when_stored(self, callback: Callable[[], None]) -> None:
        """Call it at once, or from the writing thread if the database is behind. Never, if nothing gets stored."""
        if (last := self._notice or self._last) and not self._is_inherited:
            last.done.add_done_callback(lambda _: callback() if self.is_listed else None)

    @property
    def is_lost(self) -> bool:
        """Whether nothing of the call is stored, nor will be unless it fails."""
        return self._held is not None or (self._is_broken and not self.is_listed)

    @property
    def _is_inherited(self) -> bool:
        """In a process forked during the call, which is its parent's to record."""
        return self.outbox.pid != os.getpid()

    def _break(self, error: Exception) -> None:
        self._is_broken = True
        self.cut(error)

    def _on_trace_error(self, error: Exception) -> None:
        """An attempt that cannot be encoded is no reason to lose the steps after it."""
        (self._break if isinstance(error, DatabaseError) else self._on_fault)(error)


def _overflow() -> DatabaseError:
    return DatabaseError(
        "The database was locked or silent for longer than its writes could be held in memory.",
        "Calls are recorded again once it answers.",
    )
