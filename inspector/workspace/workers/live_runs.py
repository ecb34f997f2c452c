"""The live runs of the workspace. They belong to the server, so a reload or a second tab finds the same ones."""

import threading
from collections.abc import Iterable

from msgspec.structs import replace

from ...errors import InputError
from ...model.protocol.control import Breakpoint, Order, Pace
from .breakpoints import Breakpoints
from .interpreters import Interpreter
from .live_run import LiveRun

_HELD_WORKERS = 4  # beyond these, the oldest paused worker ends; its run can still be resumed


class Driver:
    def __init__(self, breakpoints: Breakpoints) -> None:
        self._runs: dict[str, tuple[str, LiveRun]] = {}  # by thread, with the graph's target
        self._breakpoints = breakpoints
        self._lock = threading.Lock()

    def live(self, thread: str) -> LiveRun | None:
        """The thread's worker, while it is alive."""
        _, run = self._runs.get(thread, ("", None))
        return run if run and run.progress.alive else None

    def launch(self, order: Order, pace: Pace, interpreter: Interpreter) -> LiveRun:
        """Returns once the first checkpoint is stored. A thread has one worker at a time."""
        with self._lock:
            earlier = self.live(order.thread)
            if earlier and earlier.progress.status == "running":
                raise InputError("This run is still going.", "Pause or stop it first.")
            self._runs = {thread: entry for thread, entry in self._runs.items() if entry[1].progress.alive}
            held = [run for _, run in self._runs.values() if run.progress.status != "running"]
            _end({*held[:-_HELD_WORKERS], *([earlier] if earlier else [])})
            run = LiveRun(order, replace(pace, hold=True, breakpoints=self.breakpoints(order.target)), interpreter)
            self._runs[order.thread] = order.target, run
        run.started()
        return run

    def breakpoints(self, target: str) -> tuple[Breakpoint, ...]:
        return self._breakpoints.of(target)

    def toggle(self, target: str, point: Breakpoint) -> None:
        self._breakpoints.toggle(target, point)
        for its, run in list(self._runs.values()):
            if its == target and run.progress.alive:
                run.set_breakpoints(self.breakpoints(target))

    def end(self, thread: str) -> None:
        if run := self.live(thread):
            _end([run])

    def close(self) -> None:
        _end(run for _, run in self._runs.values() if run.progress.alive)


def _end(runs: Iterable[LiveRun]) -> None:
    for run in runs:
        run.stop()
