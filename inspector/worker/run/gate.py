"""Where a live run waits between steps. Nothing is restarted, so a stepped run is the same as an unbroken one."""

import asyncio
import threading
import time
from dataclasses import dataclass, field

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt

from ...model.protocol.control import Pace
from ...model.protocol.wire import Signal
from ...model.runs import scope_of
from ...model.trace import NO_STOP, Stop
from ..compat import channel_ops, task_config
from ..compat.graph_parts import Graph
from ..compat.timeouts import exclude_held_time
from ..record.attempt_draft import CURRENT, Draft
from ..stopwatch import time_stopped
from .tripwires import Tripwires

_POLL = 0.01


@dataclass(eq=False)
class Ticket:
    """One step of one graph. Its tasks pass together."""

    step: int
    caller: Draft | None = None
    nodes: tuple[str, ...] = ()  # known only for a step that waits
    admitted: bool = False
    opened: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True)
class Standstill:
    stop: Stop
    nodes: tuple[str, ...]


def _limit_reached(steps: int) -> Stop:
    return Stop("step_limit", f"Reached the limit of {steps} {'step' if steps == 1 else 'steps'}.")


class Gate:
    """Each task asks here before it runs, and waits while the run is paused.

    A step is counted as it begins. A subgraph's first step is the step of the node that called it.
    """

    def __init__(self, pace: Pace, *, resuming: bool, last_step: int | None = None) -> None:
        self.releases = 0
        self.is_past_last_step = False  # of the root graph, where the run that is being replayed went no further
        self._last_step = last_step
        self.seconds_held = 0.0
        self.stirred = threading.Event()  # set whenever the run may have come to a standstill, or left one
        self.lock = threading.RLock()
        self._pace = pace
        self._tripwires = Tripwires(pace.breakpoints)
        self._skip_breakpoints = resuming  # or it would stop again at the one that it is resumed from
        self._stop = Stop("request", "Started paused.") if pace.paused else None
        self._steps = 0
        self._owed = 0  # steps asked for while one was still running
        self._held_since: float | None = None
        self._tickets: dict[Draft | None, dict[str, Ticket]] = {}  # by caller and namespace, the latest
        self._waiting: list[Ticket] = []
        if pace.hold:
            exclude_held_time()

    def enter(self, graph: Graph, config: RunnableConfig) -> None:
        ticket = self._ticket(graph, config)
        if not ticket.admitted:
            with time_stopped():
                ticket.opened.wait()

    async def aenter(self, graph: Graph, config: RunnableConfig) -> None:
        ticket = self._ticket(graph, config)
        if not ticket.admitted:
            with time_stopped():
                while not ticket.admitted:  # a waiting thread for each task could starve those that still run
                    await asyncio.sleep(_POLL)

    def leave(self, draft: Draft) -> None:
        with self.lock:
            self._tickets.pop(draft, None)
            self._tripwires.note(draft)
            if self._waiting:
                self.stirred.set()

    def hold(self, stop: Stop, nodes: tuple[str, ...]) -> None:
        """Wait at a pause that LangGraph itself has made."""
        ticket = Ticket(0, nodes=nodes)
        with self.lock:
            self._stop = stop
            self._wait(ticket)
        ticket.opened.wait()
        with self.lock:
            self._tickets.clear()
            self._skip_breakpoints, self._steps = True, 0
            self._owed += bool(self._stop)  # the step that was asked for has not been taken yet

    def hear(self, signal: Signal) -> None:
        with self.lock:
            if signal.action == "breakpoints":
                self._tripwires.set(signal.breakpoints)
            elif signal.action == "pause":
                self._stop, self._owed = self._stop or Stop("request", "Paused on request."), 0
            elif signal.action in ("step", "proceed"):
                self.releases += 1
                stepping = signal.action == "step"
                self._owed = self._owed + bool(self._stop and not self._waiting) if stepping else 0
                self._stop = Stop("request", "Stepped.") if stepping else None
                self._steps = len(self._waiting)
                self._release()
            self.stirred.set()

    def standstill(self, running: list[Draft]) -> Standstill | None:
        """Set once every task that has not ended is only waiting for its subgraph, which is waiting here."""
        with self.lock:
            blocked: set[Draft] = set()
            for ticket in self._waiting:
                caller = ticket.caller
                while caller:
                    blocked.add(caller)
                    caller = caller.caller
            if not self._waiting or not blocked.issuperset(running):
                return None
            self._held_since = self._held_since or time.perf_counter()
            return Standstill(self._stop or NO_STOP, tuple(node for ticket in self._waiting for node in ticket.nodes))

    def _ticket(self, graph: Graph, config: RunnableConfig) -> Ticket:
        _, namespace, step = task_config.task_address(config)
        if not namespace and self._last_step is not None and step > self._last_step:
            self.is_past_last_step = True
            raise GraphInterrupt(())
        caller = CURRENT.get() if namespace else None
        with self.lock:
            tickets = self._tickets.setdefault(caller, {})
            ticket = tickets.get(namespace)
            if ticket is None or ticket.step != step:
                counted = caller is None or bool(tickets)
                ticket = tickets[namespace] = Ticket(step, caller)
                self._judge(ticket, graph, config, namespace, counted=counted)
        if not ticket.admitted and not self._pace.hold:
            raise GraphInterrupt(())  # as at a static interrupt: nothing is written, and a resume starts here
        return ticket

    def _judge(self, ticket: Ticket, graph: Graph, config: RunnableConfig, namespace: str, *, counted: bool) -> None:
        channels = task_config.live_channels(config)
        hit = self._tripwires.check(graph, channels, namespace, scope_of(namespace))
        if counted and self._steps:
            self._skip_breakpoints = False
        if self._skip_breakpoints:
            hit = ""
        if counted and not hit and self._owed:
            self._owed -= 1
        elif hit or (counted and (self._stop or self._steps >= self._pace.max_steps)):
            self._stop = Stop("breakpoint", hit) if hit else self._stop or _limit_reached(self._pace.max_steps)
            self._owed = 0
            ticket.nodes = tuple(channel_ops.triggered(graph, channels))
            self._wait(ticket)
            return
        self._steps += counted
        ticket.admitted = True

    def _wait(self, ticket: Ticket) -> None:
        self._waiting.append(ticket)
        self.stirred.set()

    def _release(self) -> None:
        if self._held_since:
            self.seconds_held += time.perf_counter() - self._held_since
            self._held_since = None
        for ticket in self._waiting:
            ticket.admitted = True
            ticket.opened.set()
        self._waiting.clear()
