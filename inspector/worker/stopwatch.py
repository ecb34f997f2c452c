"""Keeps the time that a run spends held at a breakpoint from counting against its timeouts.

Each task has a stopwatch. A task that waits at the gate stops its own and those of the tasks that called it, while a
parallel branch keeps its time. A timer runs on the stopwatch of the task that set it:

    async with asyncio.timeout(5):      # five seconds of running,
        await subgraph.ainvoke(state)   # however long the subgraph is held
"""

import asyncio
import concurrent.futures
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar
from typing import Any

_LOOK_AGAIN = 0.01  # so that a timer that was stopped just short of its end does not spin


class Stopwatch:
    def __init__(self, caller: "Stopwatch | None") -> None:
        self.caller = caller
        self._lock = threading.Lock()
        self._holds = 0
        self._stopped_at = 0.0
        self._behind: float = time.monotonic() - caller.read() if caller else 0.0

    def read(self) -> float:
        with self._lock:
            return (self._stopped_at if self._holds else time.monotonic()) - self._behind

    def stop(self) -> None:
        with self._lock:
            if not self._holds:
                self._stopped_at = time.monotonic()
            self._holds += 1

    def restart(self) -> None:
        with self._lock:
            self._holds -= 1
            if not self._holds:
                self._behind += time.monotonic() - self._stopped_at


STOPWATCH: ContextVar[Stopwatch | None] = ContextVar("stopwatch", default=None)


def running_time() -> float:
    """`time.monotonic`, without the time that the current task was held."""
    return stopwatch.read() if (stopwatch := STOPWATCH.get()) else time.monotonic()


@contextmanager
def own_stopwatch() -> Iterator[None]:
    token = STOPWATCH.set(Stopwatch(STOPWATCH.get()))
    try:
        yield
    finally:
        STOPWATCH.reset(token)


@contextmanager
def time_stopped() -> Iterator[None]:
    """For the current task and its callers. Timers that are set inside the block run on the real clock."""
    stopped = []
    stopwatch = STOPWATCH.get()
    while stopwatch:
        stopwatch.stop()
        stopped.append(stopwatch)
        stopwatch = stopwatch.caller
    token = STOPWATCH.set(None)
    try:
        yield
    finally:
        for stopwatch in stopped:
            stopwatch.restart()
        STOPWATCH.reset(token)


def put_timers_on_stopwatches() -> None:
    """Changes asyncio and concurrent.futures for the whole process, so it is only for a worker."""
    real_call_at, real_wait = asyncio.BaseEventLoop.call_at, concurrent.futures.wait

    def call_at(
        loop: asyncio.BaseEventLoop,
        when: float,
        callback: Callable[..., object],
        *args: Any,
        context: Context | None = None,
    ) -> asyncio.TimerHandle:
        if (stopwatch := STOPWATCH.get()) is None:
            return real_call_at(loop, when, callback, *args, context=context)
        end = when - loop.time() + stopwatch.read()

        def ring(*args: Any) -> None:
            if handle.cancelled():
                return
            if (left := end - stopwatch.read()) > 0:
                real_call_at(loop, loop.time() + max(left, _LOOK_AGAIN), ring, *args, context=context)
            else:
                callback(*args)

        handle = real_call_at(loop, when, ring, *args, context=context)
        return handle

    def wait(fs: Any, timeout: float | None = None, return_when: str = concurrent.futures.ALL_COMPLETED) -> Any:
        if timeout is None:
            return real_wait(fs, None, return_when)
        futures, end = set(fs), running_time() + timeout
        while True:
            began = time.monotonic()
            found = real_wait(futures, timeout, return_when)
            if time.monotonic() - began < timeout or (left := end - running_time()) <= 0:
                return found
            timeout = max(left, _LOOK_AGAIN)

    asyncio.BaseEventLoop.call_at = call_at  # type: ignore[method-assign, assignment]
    concurrent.futures.wait = wait
