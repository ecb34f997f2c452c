"""A run in progress: start it, follow it and steer it."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from ...analysis.state.conditions import Condition
from ...errors import InspectorError, WorkerError
from ...model.paths import parse_path
from ...model.protocol.control import STOPPED, Breakpoint, Fork, Order, Pace, Progress
from ...model.protocol.requests import Execute
from ...model.protocol.wire import Report, Signal
from ...model.trace import Failure, Launch
from ...store import open_for_writing
from ...store.trace.claims import launches_of, settled
from .interpreters import OURS, Interpreter
from .worker_process import Worker

_STOP_GRACE = 3.0
_UNBROKEN = Pace()


class LiveRun:
    """Starts at once and returns without waiting. Safe to share between threads."""

    def __init__(
        self,
        order: Order,
        pace: Pace = _UNBROKEN,
        interpreter: Interpreter = OURS,
        *,
        on_output: Callable[[str], None] | None = None,
    ) -> None:
        self.order = order
        self.progress = Progress()
        self.breakpoints = _checked(pace.breakpoints)
        self._launch: Launch | None = None
        self._refusal: InspectorError | None = None
        self._stopping = False
        self._sent = 0
        self._changed = threading.Condition()
        self._worker = Worker(interpreter=interpreter, on_output=on_output, on_report=self._hear)
        threading.Thread(target=self._run, args=(pace,), daemon=True).start()

    def started(self, timeout: float | None = None) -> None:
        """Wait until the launch and its first checkpoint are stored. Raises whatever kept it from starting."""
        if not self._until(lambda: self.progress.revision > 0, timeout):
            raise WorkerError(f"The run has not started after {timeout:g} seconds.", "Wait longer, or stop it.")

    def wait(self, timeout: float | None = None) -> Progress:
        """Wait until it is held at a pause or has ended. After `timeout` the progress is returned as it is."""
        self._until(lambda: self.progress.status == "paused" and self.progress.held, timeout)
        return self.progress

    def step(self) -> None:
        self._steer(Signal(action="step"))

    def proceed(self) -> None:
        self._steer(Signal(action="proceed"))

    def pause(self) -> None:
        """Takes effect before the next step: the nodes that are running finish first."""
        self._steer(Signal(action="pause"))

    def set_breakpoints(self, breakpoints: Iterable[Breakpoint]) -> None:
        self.breakpoints = _checked(breakpoints)
        self._steer(Signal(action="breakpoints", breakpoints=self.breakpoints))

    def stop(self) -> None:
        """End the worker now, whatever it is doing, and wait for that. The run can be resumed."""
        self._stopping = True
        self._steer(Signal(action="stop"))
        with self._changed:
            if self._changed.wait_for(lambda: not self.progress.alive, _STOP_GRACE):
                return
        self._worker.kill()
        with self._changed:
            self._changed.wait_for(lambda: not self.progress.alive)

    def _steer(self, signal: Signal) -> None:
        with self._changed:
            if not self.progress.alive:
                return
            if signal.action in ("step", "proceed"):
                self._sent += 1
                self.progress = replace(self.progress, status="running", held=False, reason="")
            self._worker.send(signal)

    def _until(self, reached: Callable[[], bool], timeout: float | None) -> bool:
        with self._changed:
            in_time = self._changed.wait_for(lambda: reached() or not self.progress.alive, timeout)
        if self._refusal:
            raise self._refusal
        return in_time

    def _hear(self, report: Report) -> None:
        with self._changed:
            self._launch = report.launch or self._launch
            progress = report.progress
            if report.releases < self._sent:  # a pause that a signal still on its way will end
                progress = replace(progress, status="running", held=False, reason="")
            self.progress = progress
            self._changed.notify_all()

    def _run(self, pace: Pace) -> None:
        order = self.order
        try:
            if not isinstance(order, Fork) and order.seen is None:  # now: a rival may be done before the worker is up
                order = replace(order, seen=settled(launches_of(order.db, order.thread)))
            last = self._worker.ask(Execute(order=order, pace=pace))
        except InspectorError as error:
            self._worker.close()
            last = self._cut_short(error)
        self._worker.close()
        with self._changed:
            self.progress = replace(last, alive=False, held=False, revision=self.progress.revision + 1)
            self._changed.notify_all()

    def _cut_short(self, error: InspectorError) -> Progress:
        """Say how the run ended, and store that, for a worker that could not."""
        if self._launch and self._launch.ended:
            return self.progress
        if self._stopping:
            last = Progress(status="paused", reason=STOPPED.reason, nodes=self.progress.nodes)
        else:
            failure = Failure(kind=type(error).__name__, message=str(error), traceback=error.detail)
            last = Progress(status="failed", error=failure)
            if self._launch is None:
                self._refusal = error
        if self._launch:
            ended = replace(self._launch, status=last.status, reason=last.reason, error=last.error, ended=time.time())
            with contextlib.suppress(InspectorError), contextlib.closing(open_for_writing(self.order.db)) as writer:
                writer.update(replace(ended, stop=STOPPED.code if self._stopping else None))
        return last


def _checked(breakpoints: Iterable[Breakpoint]) -> tuple[Breakpoint, ...]:
    """Raises InputError here, where the user can mend it, rather than in the middle of the run."""
    breakpoints = tuple(breakpoints)
    for point in breakpoints:
        if point.kind == "condition":
            Condition(point.subject)
        elif point.kind == "change":
            parse_path(point.subject)
    return breakpoints
