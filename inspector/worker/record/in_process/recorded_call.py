"""One call of a recorded graph, from the start of its stream to the end."""

import asyncio
import contextvars
import functools
import os
import threading
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, aclosing
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from ....debug_log import log_caught
from ....model.previews import preview
from ....model.trace import Stop
from ...compat import task_config
from ...compat.graph_parts import Graph
from ...compat.run_loop import outside_its_task
from ...failures import failure_of
from ..instrumented_graph import recording_copy
from ..output_capture import capturing_output
from ..recorder import RECORDER, RECORDER_PREFIX, Recorder, new_launch
from ..saving.delivery import Delivery
from ..saving.mirror_saver import MirrorSaver
from .deletions import follow_deletions
from .graph_session import GraphSession, RecordedRun

_INPUT_BUDGET = 20_000
_ADDRESS_KEYS = ("thread_id", "checkpoint_id", "checkpoint_ns", "checkpoint_map", "run_id")


class RecordedCall:
    """`_begin` swaps in a recording graph and config. If it fails, the call goes ahead unrecorded."""

    def __init__(
        self, session: GraphSession, graph: Graph, input: Any, config: RunnableConfig | None, options: dict[str, Any]
    ) -> None:
        self.session = session
        self.graph = graph
        self.input = input
        self.config = config
        self.options = options
        self._recorder: Recorder | None = None
        self._delivery: Delivery | None = None
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._ended = False
        self._open = ExitStack()

    def stream(self, stream: Callable[..., Any]) -> Iterator[Any]:
        ending: BaseException | None = None
        try:
            self._begin()
            yield from stream(self.graph, self.input, self.config, **self.options)
        except BaseException as error:
            ending = error
            raise
        finally:
            self._end(ending)
            del ending  # its traceback holds this frame
            if self._delivery:
                self._delivery.wait(is_last=True)
                self._delivery.when_stored(self._announce)

    async def astream(self, astream: Callable[..., Any]) -> AsyncIterator[Any]:
        ending: BaseException | None = None
        try:
            await _off_the_loop(self._begin)
            async with aclosing(astream(self.graph, self.input, self.config, **self.options)) as chunks:
                async for chunk in chunks:
                    yield chunk
        except BaseException as error:
            ending = error
            raise
        finally:
            try:
                await _off_the_loop(self._end, ending)
                if self._delivery:
                    await self._delivery.await_(is_last=True)
            finally:
                self._end(ending)  # when cancelled again, or when the event loop is shutting down
                del ending
                if self._delivery:
                    self._delivery.when_stored(self._announce)

    def _begin(self) -> None:
        with self._lock:
            try:
                if not self._ended:
                    self._start_recording()
            except Exception as error:
                self._fail(error)

    def _start_recording(self) -> None:
        graph, input = self.graph, self.input
        configurable = task_config.ensure_config(graph.config, self.config)["configurable"]
        if task_config.TASK_ID in configurable:
            if not any(key.startswith(RECORDER_PREFIX) for key in configurable):
                self.session.outlet.warn("It was called as a subgraph: pass the outermost graph to record().")
            return
        theirs = None if graph.checkpointer is False else configurable.get(task_config.CHECKPOINTER, graph.checkpointer)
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
        outlet = self.session.outlet
        follow_deletions(theirs, outlet)
        delivery = Delivery(outlet.outbox(), launch, outlet.on_fault, is_sampled=outlet.is_sampled(launch.thread))
        recorder = Recorder(delivery, launch, topology, outlet.on_fault, self.session.flush_rate)
        saver = MirrorSaver(recorder, delivery, theirs)
        twin = recording_copy(graph, nodes, recorder)
        twin.checkpointer = saver
        ours = {RECORDER: recorder} | (
            {task_config.CHECKPOINTER: saver} if task_config.CHECKPOINTER in configurable else {}
        )
        recorder.begin()
        if theirs is None:
            delivery.proceed()
        self._recorder, self._delivery = recorder, delivery
        self._open.enter_context(capturing_output())
        self.graph = twin
        self.config = {**(self.config or {}), "configurable": {**configurable, **ours}}
        durability = self.options.get("durability") or configurable.get(task_config.DURABILITY)
        if "checkpoint_during" not in self.options and (durability != "exit" or theirs is None):
            self.options = {**self.options, "durability": "sync"}
        self.session.latest = delivery

    def _end(self, ending: BaseException | None) -> None:
        if self._pid != os.getpid():
            return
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
                    recorder.set_status("paused", Stop("request", "The program stopped the run."), ended=True)
            except Exception as error:
                self._fail(error)

    def _fail(self, error: Exception) -> None:
        log_caught("recording a call")
        (self._delivery.cut if self._delivery else self.session.outlet.on_fault)(error)

    def _announce(self) -> None:
        if self._recorder:
            outlet = self.session.outlet
            outlet.keep(self._recorder.launch.thread)
            try:
                outlet.on_stored(RecordedRun(outlet.db, self._recorder.launch.thread))
            except Exception as error:
                log_caught("announcing a stored run")
                outlet.on_fault(error)


def config_of_call(config: RunnableConfig | None) -> RunnableConfig | None:
    """A process that a recorded task forked inherits the task's config, but its calls are runs of its own."""
    inherited = var_child_runnable_config.get()
    if inherited and _is_of_another_process(inherited):
        var_child_runnable_config.set(outside_its_task(inherited))
    return outside_its_task(config) if config and _is_of_another_process(config) else config


def _is_of_another_process(config: RunnableConfig) -> bool:
    recorder = (config.get("configurable") or {}).get(RECORDER)
    return recorder is not None and recorder.launch.pid != os.getpid()


@functools.cache
def _executor(pid: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(2, "graph-inspector")


async def _off_the_loop(work: Callable[..., None], *arguments: Any) -> None:
    """For work that reads source files. It never takes a thread from the program's own executor."""
    try:
        done = _executor(os.getpid()).submit(contextvars.copy_context().run, work, *arguments)
    except RuntimeError:  # the interpreter is shutting down
        work(*arguments)
    else:
        await asyncio.wrap_future(done)


def _plain_values(configurable: dict[str, Any]) -> dict[str, Any]:
    """The settings that survive as JSON, so that a resume can be given them again. A client or a model does not."""
    own = {key: value for key, value in configurable.items() if key not in _ADDRESS_KEYS and key[:2] != "__"}
    previews = {key: preview(value, _INPUT_BUDGET) for key, value in own.items() if type(value) in _JSON_TYPES}
    return {key: value for key, value in previews.items() if value == own[key]}


_JSON_TYPES = (str, int, float, bool, list, dict, type(None))
