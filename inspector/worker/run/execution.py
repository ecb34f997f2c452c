"""Runs a launch in the worker, and keeps the parent told."""

import sys
import threading
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from typing import Any

from msgspec.structs import replace

from ...debug_log import log_caught
from ...model.previews import clean_text
from ...model.protocol.control import STOPPED, Pace, Progress
from ...model.protocol.wire import Report, Signal
from ...model.trace import NO_STOP, Failure, Launch, Status, Stop
from ..compat.async_detection import needs_async
from ..failures import failure_of, summary
from ..lifetime import run_async
from ..load.graph_loader import LoadedGraph
from ..load.graph_shape import topology_of
from ..parent_line import ParentLine, tell
from ..rebuild.rebuilt_task import config_of
from ..rebuild.reviver import Reviver
from ..record.instrumented_graph import instrument_nodes, recording_copy
from ..record.output_capture import capturing_output
from ..record.recorder import RECORDER, Recorder
from ..record.saving.destination import Destination
from ..record.saving.recording_saver import WorkerSaver
from ..replay.supplier import NO_REPLY, Supplier
from .fork_plan import Branching
from .gate import Gate
from .plans import Plan

_REPORT_EVERY = 0.05
_STREAMED = 20_000
_REPLAYED = Stop("replayed", "The original went no further.")
_STATIC_INTERRUPT = Stop("static_interrupt", "At one of the graph's own interrupt_before or interrupt_after.")


class Launcher:
    """Runs the launches of one order, one after another."""

    loaded: LoadedGraph  # of the latest
    last: Launch  # as it ended

    def __init__(self, db: str, pace: Pace, parent: ParentLine) -> None:
        self._db, self._pace, self._parent = db, pace, parent
        self._releases = 0

    def launch(
        self, planned: Plan | Branching, supplier: Supplier | None = None, seen: Collection[str] | None = None
    ) -> Progress:
        """With `seen`, it is refused if the thread has any other launch."""
        plan, branching = (planned, None) if isinstance(planned, Plan) else (planned.plan, planned)
        plan.launch = replace(plan.launch, reuse=supplier and supplier.reuse)
        for warning in plan.warnings:
            tell(warning)
        with Destination(self._db) as destination:
            run = _Run(plan, self._pace, self._parent, destination, supplier)
            run.gate.releases = self._releases
            if seen is not None:
                destination.writer.claim(plan.launch, run.topology, seen)
            with supplier.serving(Reviver([plan.loaded.graph])) if supplier else nullcontext():
                last = run.carry_out(branching)
        self.loaded, self.last, self._releases = plan.loaded, run.recorder.launch, run.gate.releases
        self._pace = replace(self._pace, paused=False, breakpoints=run.breakpoints)
        return last


def _tell_of_fault(error: Exception) -> None:
    tell(f"Part of the trace could not be stored. {summary(error)}")


class _Run:
    def __init__(
        self, plan: Plan, pace: Pace, parent: ParentLine, destination: Destination, supplier: Supplier | None
    ) -> None:
        graph = plan.loaded.graph
        self.plan = plan
        self.pace = pace
        self.parent = parent
        self.topology = topology_of(graph, plan.loaded.name)
        self.recorder = Recorder(destination.writer, plan.launch, self.topology, _tell_of_fault)
        self.gate = self.recorder.gate = Gate(pace, resuming=plan.launch.kind == "resume", last_step=plan.last_step)
        self.supplier = self.recorder.supplier = supplier
        self.breakpoints = pace.breakpoints
        self.recorder.callers = plan.entered
        self.recorder.failed_routes = plan.failed_routes
        self.saver = WorkerSaver(self.recorder, destination, plan.heads)
        self.graph = recording_copy(graph, instrument_nodes(graph), self.recorder)
        self.graph.checkpointer = self.saver
        self._reporting = threading.RLock()
        self._reported = Report(progress=Progress())
        self._over = threading.Event()

    def carry_out(self, branching: Branching | None) -> Progress:
        self.recorder.begin()
        self.parent.send(Report(progress=Progress(), launch=self.plan.launch))
        self.parent.listen(self._hear)
        try:
            if branching:
                branching.store(self.saver)
            self.plan.corrections.store(self.saver.destination, self.plan.launch.thread)
            threading.Thread(target=self._keep_reporting, daemon=True).start()
            with capturing_output():
                status, stop, nodes = self._run_to_a_stop()
        except BaseException as error:
            log_caught("running the graph")
            return self._end("failed", error=failure_of(error))
        return self._end(status, stop, nodes)

    def _run_to_a_stop(self) -> tuple[Status, Stop, Sequence[str]]:
        input = self.plan.input
        while True:
            self._invoke(input)
            status, nodes = self.recorder.outcome(self.graph)
            if self.supplier and self.supplier.is_halted:
                return "paused", NO_REPLY, nodes
            if status != "paused":
                return status, NO_STOP, nodes
            if self.gate.is_past_last_step:
                return status, _REPLAYED, nodes
            if standstill := self.gate.standstill([]):
                return status, standstill.stop, standstill.nodes
            if not self.pace.hold or (self.supplier and self.supplier.reuse.original):  # a replay's script goes on
                return status, _STATIC_INTERRUPT, nodes
            self.gate.hold(_STATIC_INTERRUPT, tuple(nodes))
            input = None

    def _invoke(self, input: Any) -> None:
        config = config_of(self.plan.launch)
        config["configurable"][RECORDER] = self.recorder
        # With "sync" a checkpoint is stored before the next node can change its values in place.
        options: dict[str, Any] = {"context": self.plan.context, "durability": "sync", "stream_mode": []}

        async def consume() -> None:
            async for _ in self.graph.astream(input, config, **options):
                pass

        if self.plan.loaded.from_async or needs_async(self.plan.loaded.graph):
            run_async(consume())
        else:
            for _ in self.graph.stream(input, config, **options):
                pass

    def _hear(self, signal: Signal) -> None:
        if signal.action == "breakpoints":
            self.breakpoints = signal.breakpoints
        if signal.action != "stop":
            self.gate.hear(signal)
            return
        with self._reporting:
            if self._over.is_set():
                return
            running = tuple(draft.node for draft in self.recorder.running())
            self.gate.hear(Signal(action="pause"))
            self.saver.destination.freeze()
            self._end("paused", STOPPED, running or self._reported.progress.nodes)

    def _end(
        self, status: Status, stop: Stop = NO_STOP, nodes: Sequence[str] = (), error: Failure | None = None
    ) -> Progress:
        with self._reporting:
            if not self._over.is_set():
                self._over.set()
                self.recorder.set_status(status, stop, error, ended=True)
                reason = stop.reason
                if self.recorder.fault and not error:
                    reason = f"{reason} The end of its trace could not be stored: {self.recorder.fault}".strip()
                progress = Progress(
                    status=status,
                    revision=self.recorder.revision,
                    reason=reason,
                    nodes=tuple(nodes),
                    error=error,
                    launch=self.plan.launch.id,
                    head=self.saver.heads.get("") or "",
                )
                self._send(Report(progress=progress, launch=self.recorder.launch, releases=sys.maxsize))
            return self._reported.progress

    def _keep_reporting(self) -> None:
        while not self._over.is_set():
            self.gate.stirred.wait(_REPORT_EVERY)
            self.gate.stirred.clear()
            with self._reporting:
                if not self._over.is_set():
                    self._report()

    def _report(self) -> None:
        with self.gate.lock:
            running, releases = self.recorder.running(), self.gate.releases
            standstill = self.gate.standstill(running) if self.pace.hold and self.recorder.settled else None
        status: Status = "paused" if standstill else "running"
        stop, stored = standstill.stop if standstill else NO_STOP, self.recorder.launch
        if (status, stop.reason) != (stored.status, stored.reason) or releases != self._reported.releases:
            self.recorder.set_status(status, stop, ended=False)
        revision = self.recorder.revision if self.recorder.has_checkpoint else 0
        if standstill:
            progress = Progress(status=status, held=True, revision=revision, reason=stop.reason, nodes=standstill.nodes)
        else:
            streamed = "\n".join(filter(None, ("".join(draft.streamed) for draft in running)))
            nodes = tuple(draft.node for draft in running)
            progress = Progress(revision=revision, nodes=nodes, streamed=clean_text(streamed[-_STREAMED:]))
        self._send(Report(progress=progress, releases=releases))

    def _send(self, report: Report) -> None:
        if report != self._reported:
            self._reported = report
            self.parent.send(report)
