"""`record(graph)`: the same recorder, inside the user's own program."""

import copy
import functools
import sys
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

from langchain_core.runnables import RunnableConfig
from langgraph.pregel import Pregel

from ....debug_log import log_caught
from ....errors import InputError
from ....locations import workspace_database
from ...compat import graph_parts, task_config
from ...compat.graph_parts import Graph
from ..recorder import RECORDER_PREFIX
from .deletions import follow_deletions
from .graph_session import GraphSession, Outlet, RecordedRun
from .graph_source import GraphSource
from .recorded_call import RecordedCall, config_of_call

__all__ = ["RecordedRun", "last_run", "on_finished", "record", "record_every_graph"]

G = TypeVar("G", bound=Graph)

on_finished: list[Callable[[RecordedRun], None]] = []
"""Called whenever a call of a recorded graph has ended and is stored.

That is in the caller's thread, or later and in ours if the database was locked or slow when the call ended.
"""


def record(
    graph: G, db: str | Path | None = None, *, name: str | None = None, target: str | None = None, sample: float = 1.0
) -> G:
    """A graph that behaves like `graph`, and whose runs are stored in `db`, by default the workspace.

    `name` is what its runs are listed as. `target` loads it again for a resume or fork, and is usually worked out.
    `sample` is the share of threads to keep. A call that fails is always kept.
    """
    if not isinstance(graph, Pregel):
        advice = "Compile it first: record(builder.compile())." if hasattr(graph, "compile") else "Pass it a graph."
        raise InputError(f"record() takes a compiled graph, not a {type(graph).__name__}.", advice)
    if type(sample) not in (int, float) or not 0 <= sample <= 1:
        raise InputError(f"sample is {sample!r}.", "Give a share from 0 to 1, such as 0.1.")
    plain = graph_parts.unrecorded(graph)
    original = type(plain)
    session = GraphSession(
        Outlet(db or workspace_database(), _announce, sample), GraphSource(plain, sys._getframe(1), name, target)
    )
    follow_deletions(plain.checkpointer, session.outlet)

    def stream(self: Graph, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        call = RecordedCall(session, graph_parts.unrecorded(self), input, config_of_call(config), options)
        return call.stream(original.stream)

    def astream(self: Graph, input: Any, config: RunnableConfig | None = None, **options: Any) -> AsyncIterator[Any]:
        call = RecordedCall(session, graph_parts.unrecorded(self), input, config_of_call(config), options)
        return call.astream(original.astream)

    # A subclass, because with_config() and copy() build a new graph of the same class.
    members = {"stream": stream, "astream": astream, graph_parts.ORIGINAL: original, "_inspector": session}
    recorded = copy.copy(plain)
    recorded.__class__ = type(original.__name__, (original,), members)
    return cast(G, recorded)


def record_every_graph(db: str, on_loss: Callable[[str], None] | None = None, sample: float = 1.0) -> None:
    """From now on, record each outermost call of any graph in this process, unless `record()` already does."""
    outlet = Outlet(db, _announce, sample)
    outlet.on_loss = on_loss
    # Weak, since a session would keep its graph alive. Its cycle in `kept` makes it last until the next collection.
    sessions: weakref.WeakValueDictionary[tuple[int, ...], GraphSession] = weakref.WeakValueDictionary()

    def session_for(graph: Graph, config: RunnableConfig | None) -> GraphSession | None:
        configurable = task_config.ensure_config(graph.config, config)["configurable"]
        if task_config.TASK_ID in configurable or any(key.startswith(RECORDER_PREFIX) for key in configurable):
            return None
        key = tuple(map(id, graph.nodes.values()))
        if (session := sessions.get(key)) is None:
            session = sessions[key] = GraphSession(outlet, GraphSource(graph, sys._getframe(2), None, None))
            session.kept = session, tuple(graph.nodes.values())
        return session

    def recording(stream: Callable[..., Any], streamed: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(stream)
        def call(self: Graph, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
            try:
                config = config_of_call(config)
                session = session_for(self, config)
            except Exception as error:
                log_caught("preparing to record a graph")
                session = None
                outlet.on_fault(error)
            if session is None:
                return stream(self, input, config, **options)
            return streamed(RecordedCall(session, self, input, config, options), stream)

        return call

    # Every other way to call a graph is built on these two.
    for name, streamed in (("stream", RecordedCall.stream), ("astream", RecordedCall.astream)):
        setattr(Pregel, name, recording(getattr(Pregel, name), streamed))
    validate = Pregel.validate

    @functools.wraps(validate)
    def compiled(self: Graph) -> Graph:
        follow_deletions(self.checkpointer, outlet)  # a program may delete a thread before it calls any graph
        return validate(self)

    Pregel.validate = compiled  # type: ignore[method-assign, assignment]


def last_run(graph: Graph) -> RecordedRun | None:
    """Where the latest call of a recorded graph is stored."""
    session: GraphSession | None = getattr(graph, "_inspector", None)
    if session and session.latest and not session.latest.is_lost:
        return RecordedRun(session.outlet.db, session.latest.launch.thread)
    return None


def _announce(run: RecordedRun) -> None:
    for hook in on_finished:
        hook(run)
