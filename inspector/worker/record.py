"""`record(graph)`: the same recorder, inside the user's own program."""

import asyncio
import copy
import functools
import os
import sys
import threading
import uuid
import warnings
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, aclosing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.errors import GraphBubbleUp
from langgraph.pregel import Pregel
from langgraph.types import Command

from ..errors import InputError
from ..locations import workspace_database
from ..model.previews import preview
from ..model.topology import Topology
from ..store import locate
from . import internals
from .destination import Destination
from .failures import failure_of, summary
from .instrument import instrument_nodes, recording_copy
from .internals import Graph, PregelNode
from .mirror import MirrorSaver
from .origin import Origin
from .output import capturing_output
from .recorder import RECORDER, RECORDER_PREFIX, Recorder, new_launch
from .topology import topology_of

G = TypeVar("G", bound=Graph)

_INPUT_BUDGET = 20_000
_ADDRESS_KEYS = ("thread_id", "checkpoint_id", "checkpoint_ns", "checkpoint_map", "run_id")


@dataclass(frozen=True)
class RecordedRun:
    db: str
    thread: str


on_finished: list[Callable[[RecordedRun], None]] = []
"""Called in the caller's thread whenever a call of a recorded graph has ended and is stored."""


class RecordingWarning(UserWarning):
    """A run went on, but was not recorded in full."""


def record(graph: G, db: str | Path | None = None, *, name: str | None = None, target: str | None = None) -> G:
    """A graph that behaves like `graph`, and whose runs are stored in `db`, by default the workspace.

    `name` is what its runs are listed as. `target` loads it again for a resume or fork, and is usually worked out.
    """
    if not isinstance(graph, Pregel):
        advice = "Compile it first: record(builder.compile())." if hasattr(graph, "compile") else "Pass it a graph."
        raise InputError(f"record() takes a compiled graph, not a {type(graph).__name__}.", advice)
    plain = internals.unrecorded(graph)
    original = type(plain)
    session = Session(Outlet(db or workspace_database()), Origin(plain, sys._getframe(1), name, target))

    def stream(self: Graph, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        return _streamed(original.stream, _Call(session, internals.unrecorded(self), input, config, options))

    def astream(self: Graph, input: Any, config: RunnableConfig | None = None, **options: Any) -> AsyncIterator[Any]:
        return _astreamed(original.astream, _Call(session, internals.unrecorded(self), input, config, options))

    # A subclass, because with_config() and copy() build a new graph of the same class.
    members = {"stream": stream, "astream": astream, internals.ORIGINAL: original, "_inspector": session}
    recorded = copy.copy(plain)
    recorded.__class__ = type(original.__name__, (original,), members)
    return cast(G, recorded)


def record_every_graph(db: str) -> None:
    """From now on, record each outermost call of any graph in this process, unless `record()` already does."""
    outlet = Outlet(db)
    # A session holds its graph's nodes, and through them often the graph. It is kept only until it is collected.
    sessions: weakref.WeakValueDictionary[tuple[int, ...], Session] = weakref.WeakValueDictionary()

    def session_for(graph: Graph, config: RunnableConfig | None) -> Session | None:
        configurable = internals.ensure_config(graph.config, config)["configurable"]
        if internals.TASK_ID in configurable or any(key.startswith(RECORDER_PREFIX) for key in configurable):
            return None
        key = tuple(map(id, graph.nodes.values()))
        if (session := sessions.get(key)) is None:
            session = sessions[key] = Session(outlet, Origin(graph, sys._getframe(2), None, None))
            session.keeps = session, tuple(graph.nodes.values())
        return session

    def recording(stream: Callable[..., Any], streamed: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(stream)
        def call(self: Graph, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
            try:
                session = session_for(self, config)
            except Exception as error:
                session = None
                outlet.warn(summary(error))
            if session is None:
                return stream(self, input, config, **options)
            return streamed(stream, _Call(session, self, input, config, options))

        return call

    # Every other way to call a graph is built on these two.
    for name, streamed in (("stream", _streamed), ("astream", _astreamed)):
        setattr(Pregel, name, recording(getattr(Pregel, name), streamed))


def _streamed(stream: Callable[..., Any], call: "_Call") -> Iterator[Any]:
    call.begin()
    ending: BaseException | None = None
    try:
        yield from stream(call.graph, call.input, call.config, **call.options)
    except BaseException as error:
        ending = error
        raise
    finally:
        call.end(ending)
        call.announce()


async def _astreamed(astream: Callable[..., Any], call: "_Call") -> AsyncIterator[Any]:
    ending: BaseException | None = None
    try:
        await asyncio.to_thread(call.begin)
        async with aclosing(astream(call.graph, call.input, call.config, **call.options)) as chunks:
            async for chunk in chunks:
                yield chunk
    except BaseException as error:
        ending = error
        raise
    finally:
        try:
            await asyncio.to_thread(call.end, ending)
        finally:
            call.end(ending)  # when cancelled again, or when the event loop is shutting down
        call.announce()


def last_run(graph: Graph) -> RecordedRun | None:
    """Where the latest call of a recorded graph is stored."""
    session: Session | None = getattr(graph, "_inspector", None)
    return RecordedRun(session.outlet.db, session.last_thread) if session and session.last_thread else None


class Session:
    """What the calls of one recorded graph share. It is the graph's `_inspector`."""

    def __init__(self, outlet: "Outlet", origin: Origin) -> None:
        self.outlet = outlet
        self.origin = origin
        self.last_thread: str | None = None
        self.keeps: object = None
        self._lock = threading.Lock()
        self._prepared: tuple[tuple[PregelNode, ...], dict[str, PregelNode], Topology] | None = None

    def prepared(self, graph: Graph) -> tuple[dict[str, PregelNode], Topology]:
        with self._lock:
            nodes = tuple(graph.nodes.values())
            if self._prepared is None or self._prepared[0] != nodes:
                self._prepared = nodes, instrument_nodes(graph), topology_of(graph, self.origin.name)
            return self._prepared[1:]


class Outlet:
    def __init__(self, db: str | Path) -> None:
        self.db = str(db)
        with suppress(Exception):  # reported at the first call
            self.db = locate(db).address
        self._lock = threading.Lock()
        self._destination: tuple[int, Destination] | None = None
        self._warned = False

    def destination(self) -> Destination:
        """Opened again after a fault, in a forked process, and when the file has been deleted."""
        with self._lock:
            if self._destination:
                pid, destination = self._destination
                if pid == os.getpid() and (destination.location.dialect != "sqlite" or Path(self.db).exists()):
                    return destination
            self._destination = os.getpid(), Destination(self.db)
            return self._destination[1]

    def on_fault(self, error: Exception) -> None:
        self._destination = None
        self.warn(summary(error))

    def warn(self, cause: str) -> None:
        if self._warned:
            return
        self._warned = True
        message = f"graph-inspector could not record a run in full. The run itself goes on. {cause}"
        try:
            warnings.warn(message, RecordingWarning, stacklevel=1)
        except RecordingWarning:  # their program turns warnings into errors
            print(message, file=sys.stderr)


class _Call:
    """One call of a recorded graph. Until `begin` succeeds, it stands for the plain call."""

    def __init__(
        self, session: Session, graph: Graph, input: Any, config: RunnableConfig | None, options: dict[str, Any]
    ) -> None:
        self.session = session
        self.graph = graph
        self.input = input
        self.config = config
        self.options = options
        self._recorder: Recorder | None = None
        self._lock = threading.Lock()
        self._ended = False
        self._open = ExitStack()

    def begin(self) -> None:
        with self._lock:
            try:
                if not self._ended:
                    self._begin()
            except Exception as error:
                self.session.outlet.on_fault(error)

    def _begin(self) -> None:
        graph, input = self.graph, self.input
        configurable = internals.ensure_config(graph.config, self.config)["configurable"]
        if internals.TASK_ID in configurable:
            if not any(key.startswith(RECORDER_PREFIX) for key in configurable):
                self.session.outlet.warn("It was called as a subgraph: pass the outermost graph to record().")
            return
        theirs = None if graph.checkpointer is False else configurable.get(internals.CHECKPOINTER, graph.checkpointer)
        is_resume = input is None or isinstance(input, Command)
        thread = configurable.get("thread_id")
        if theirs is None:
            if input is None or (isinstance(input, Command) and input.resume is not None):
                return  # LangGraph refuses this without a checkpointer, and must still do so
            thread = uuid.uuid4().hex[:12] if thread is None else f"{thread}-{uuid.uuid4().hex[:6]}"
        elif not isinstance(theirs, BaseCheckpointSaver) or thread is None:
            return  # likewise
        nodes, topology = self.session.prepared(graph)
        origin = self.session.origin
        launch = new_launch(
            str(thread),
            kind="run" if not is_resume else "fork" if configurable.get("checkpoint_id") else "resume",
            graph=topology.name,
            target=origin.target(),
            folder=str(Path.cwd()),
            input=preview(input.resume if isinstance(input, Command) else input, _INPUT_BUDGET),
            config=_plain_values(configurable),
            context=preview(self.options.get("context"), _INPUT_BUDGET),
            files=origin.files(topology),
        )
        destination = self.session.outlet.destination()
        recorder = Recorder(destination.writer, launch, topology, self.session.outlet.on_fault)
        saver = MirrorSaver(recorder, destination, theirs, self.session.outlet.on_fault)
        twin = recording_copy(graph, nodes, recorder)
        twin.checkpointer = saver
        ours = {RECORDER: recorder} | (
            {internals.CHECKPOINTER: saver} if internals.CHECKPOINTER in configurable else {}
        )
        recorder.begin()
        self._open.enter_context(capturing_output())
        self._recorder, self.graph = recorder, twin
        self.config = {**(self.config or {}), "configurable": {**configurable, **ours}}
        durability = self.options.get("durability") or configurable.get(internals.DURABILITY)
        if "checkpoint_during" not in self.options and (durability != "exit" or theirs is None):
            self.options = {**self.options, "durability": "sync"}
        self.session.last_thread = launch.thread

    def end(self, ending: BaseException | None) -> None:
        with self._lock, self._open:
            recorder, already, self._ended = self._recorder, self._ended, True
            if recorder is None or already:
                return
            try:
                if ending is None:
                    status, _ = recorder.outcome(self.graph)
                    recorder.set_status(status, ended=True)
                elif isinstance(ending, Exception | SystemExit) and not isinstance(ending, GraphBubbleUp):
                    recorder.set_status("failed", error=failure_of(ending), ended=True)
                elif isinstance(ending, GeneratorExit) and recorder.outcome(self.graph)[0] != "paused":
                    recorder.set_status(recorder.outcome(self.graph)[0], ended=True)
                else:
                    recorder.set_status("paused", "The program stopped the run.", ended=True)
            except Exception as error:
                self.session.outlet.on_fault(error)

    def announce(self) -> None:
        for hook in on_finished if self._recorder else ():
            try:
                hook(RecordedRun(self.session.outlet.db, cast(Recorder, self._recorder).launch.thread))
            except Exception as error:
                self.session.outlet.warn(summary(error))


def _plain_values(configurable: dict[str, Any]) -> dict[str, Any]:
    """Those that a resume can be given again. A client or a model cannot be."""
    own = {key: value for key, value in configurable.items() if key not in _ADDRESS_KEYS and key[:2] != "__"}
    previews = {key: preview(value, _INPUT_BUDGET) for key, value in own.items() if type(value) in _JSON_TYPES}
    return {key: value for key, value in previews.items() if value == own[key]}


_JSON_TYPES = (str, int, float, bool, list, dict, type(None))
