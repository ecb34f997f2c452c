"""An attempt while it is being recorded."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand

from ...debug_log import log_caught
from ...model.decisions import Decision
from ...model.derivations import Provenance
from ...model.previews import CUT, Preview, clean_text, preview
from ...model.runs import scope_of
from ...model.topology import Scope
from ...model.trace import Attempt, Call, Caller, Effect, Failure, Mutation, Swallowed
from ...model.values import Json
from ..compat.graph_parts import Graph
from ..failures import failure_of, summary
from .task_observer import WatchedCall

_MAX_OUTPUT = 50_000
QUESTION_BUDGET = 20_000

CURRENT: ContextVar["Draft | None"] = ContextVar("attempt", default=None)
"""The attempt whose code is running. LangGraph carries it into the threads and asyncio tasks that it starts."""


class Halt(BaseException):
    """Stops a replayed task before a call or a connection. It is no Exception, so no `except` or retry takes it."""


@dataclass(eq=False, slots=True)
class Draft:
    graph: Graph
    task_id: str
    namespace: str
    node: str
    step: int
    caller: "Draft | None" = None  # in a subgraph, the task that called it
    called_by: Caller | None = None  # of a `@task` function
    arguments: dict[str, Json] | None = None
    started: float = field(default_factory=time.time)
    seconds: float = 0
    outcome: Literal["finished", "failed", "interrupted", "stopped"] = "finished"
    reads: tuple[str, ...] | None = None
    reads_complete: bool = True
    update: dict[str, Any] = field(default_factory=dict)  # as returned, dropped keys included
    dropped: dict[str, Preview] = field(default_factory=dict)
    decisions: list[Decision] = field(default_factory=list)
    calls: dict[str, Call] = field(default_factory=dict)
    result_ids: dict[str, int] = field(default_factory=dict)  # by call, the id() of what it returned
    senders: list[WatchedCall | None] = field(default_factory=list)  # the routers that made Sends, until it ends
    provenance: Provenance | None = None
    output: list[str] = field(default_factory=list)
    output_size: int = 0
    streamed: list[str] = field(default_factory=list)
    error: Failure | None = None
    original: str = ""
    blocked: Effect | None = None
    questions: tuple[Json, ...] = ()
    answers: tuple[Json, ...] = ()
    swallowed: list[Swallowed] = field(default_factory=list)
    mutations: list[Mutation] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    unserialisable: dict[str, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    plumbing: list[Any] = field(default_factory=list)  # inputs of LangGraph's own chain runs, which are not logged

    @property
    def scope(self) -> Scope:
        return scope_of(self.namespace)

    @contextmanager
    def capturing(self, what: str) -> Iterator[None]:
        """A fault of the recorder's is noted, and never reaches the run."""
        try:
            yield
        except Exception as error:
            log_caught(f"recording {what.lower()}")
            self.lacks(f"{what} could not be recorded ({summary(error)}).")

    def lacks(self, words: str) -> None:
        if words not in self.missing:
            self.missing.append(words)

    def print(self, text: str) -> None:
        room = _MAX_OUTPUT - self.output_size
        self.output_size += len(text)
        if room > 0:
            self.output.append(text[:room])

    def end_with(self, error: BaseException) -> None:
        if self.error:
            return  # it timed out, and this is the cancellation that follows
        if isinstance(error, ParentCommand):
            return  # how a node hands over to its parent graph
        if isinstance(error, GraphInterrupt) and error.args[0]:
            self.outcome = "interrupted"
            self.questions = tuple(preview(asked.value, QUESTION_BUDGET) for asked in error.args[0])
        elif isinstance(error, GraphBubbleUp) or not isinstance(error, Exception | SystemExit):
            self.outcome = "stopped"
        else:
            self.outcome = "failed"
            self.error = failure_of(error)

    def finished(self, launch: str) -> Attempt:
        cut = self.output_size - _MAX_OUTPUT
        return Attempt(
            launch=launch,
            namespace=self.namespace,
            task_id=self.task_id,
            node=self.node,
            step=self.step,
            started=self.started,
            seconds=self.seconds,
            outcome=self.outcome,
            caller=self.called_by,
            arguments=self.arguments,
            reads=self.reads,
            reads_complete=self.reads_complete,
            returned=tuple(self.update),
            dropped={key: shown.value for key, shown in self.dropped.items()},
            dropped_cut=tuple(key for key, shown in self.dropped.items() if shown.cut),
            decisions=tuple(self.decisions),
            calls=tuple(self.calls.values()),
            output=clean_text("".join(self.output)) + (f"{CUT} {cut} more characters" if cut > 0 else ""),
            error=self.error,
            original=self.original,
            blocked=self.blocked,
            questions=self.questions,
            answers=self.answers,
            swallowed=tuple(self.swallowed),
            provenance=self.provenance,
            mutations=tuple(dict.fromkeys(self.mutations)),
            effects=tuple(dict.fromkeys(self.effects)),
            unserialisable=self.unserialisable,
            missing=tuple(self.missing),
        )
