"""A copy of a graph that reports every task to a recorder. The user's own graph objects are never changed."""

import copy
import functools
import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, cast

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config

from ...model.paths import field_of
from ...model.previews import Preview, clean_text, preview
from ...model.topology import START
from ...model.trace import Caller
from ...model.values import Json
from ..compat import graph_parts, node_parts, task_config, timeouts
from ..compat.graph_parts import Graph
from ..compat.memory_store import store_of
from ..compat.node_parts import PregelNode
from ..compat.runnable_parts import first_function
from .attempt_draft import CURRENT, Draft
from .call_log import CALL_LOG, HANDLER
from .decision_capture import WatchedRouter, note_commands, note_hook, routers_of
from .interrupt_watch import watching_interrupts
from .provenance_capture import note_provenance
from .recorder import RECORDER, Recorder, StoredResult
from .reducer_watch import watched_channels
from .store_calls import watch_store
from .task_observer import OBSERVER, Observer, watched
from .tool_watch import watch_tools
from .whole_values import Whole

_CACHED_SUBGRAPHS = 64
_ARGUMENT_BUDGET = 4_000


def instrument_nodes(graph: Graph) -> dict[str, PregelNode]:
    """They find their recorder in the config, so one set serves any number of runs."""
    _intercept()
    watch_tools()
    return {name: _RecordingTask(graph, name).node for name in graph.nodes}


def recording_copy(graph: Graph, nodes: dict[str, PregelNode], recorder: Recorder) -> Graph:
    twin = copy.copy(graph)
    twin.nodes = nodes
    twin.channels = watched_channels(graph.channels, recorder.note_reducer)
    return twin


class _RecordingTask(Runnable[Any, Any]):
    """Takes the place of all that LangGraph runs for a node: its function, its writes and its routers."""

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph = graph
        self.name = self.key = name
        self.fields = frozenset(graph_parts.state_fields(graph))
        self.routers = routers_of(graph, name)
        original = graph.nodes[name]
        self.bound = original.bound
        self.gated = name != START
        writers = {id(router.branch.writer): self._reporting(router) for router in self.routers}
        flat = [writers.get(id(writer), writer) for writer in original.flat_writers]
        if flat and graph_parts.builder_of(graph):
            flat[0] = node_parts.with_functions(flat[0], *self._noting(flat[0]))
        self.node, self.sequence = node_parts.rebuilt(original, watched(self.bound), flat, self)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        recorder, config = _recorder(config), cast(RunnableConfig, config)
        if recorder is None:
            return self.sequence.invoke(input, config, **kwargs)
        if recorder.gate and self.gated:
            recorder.gate.enter(self.graph, config)
        with self._attempt(recorder, input, config) as (draft, config):
            if stored := recorder.stored_results.pop(draft.task_id, None):
                for router in self._hand_in(stored, draft, config):
                    router.route(draft, draft.update, config)
                return None
            return self.sequence.invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        recorder, config = _recorder(config), cast(RunnableConfig, config)
        if recorder is None:
            return await self.sequence.ainvoke(input, config, **kwargs)
        if recorder.gate and self.gated:
            await recorder.gate.aenter(self.graph, config)
        with self._attempt(recorder, input, config) as (draft, config):
            if stored := recorder.stored_results.pop(draft.task_id, None):
                for router in self._hand_in(stored, draft, config):
                    await router.aroute(draft, draft.update, config)
                return None
            return await self.sequence.ainvoke(input, config, **kwargs)

    async def astream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AsyncIterator[Any]:
        """Used under astream_events. LangGraph discards the chunks, so the task can run to its end first."""
        recorder, config = _recorder(config), cast(RunnableConfig, config)
        if recorder is None:
            chunks = [chunk async for chunk in self.sequence.astream(input, config, **kwargs)]
        elif recorder.gate:
            chunks = [await self.ainvoke(input, config, **kwargs)]
        else:
            with self._attempt(recorder, input, config) as (_, config):
                chunks = [chunk async for chunk in self.sequence.astream(input, config, **kwargs)]
        for chunk in chunks:
            yield chunk

    @contextmanager
    def _attempt(
        self, recorder: Recorder, state: Any, config: RunnableConfig
    ) -> Iterator[tuple[Draft, RunnableConfig]]:
        observer = Observer(state)
        with _recording(recorder, self.graph, self.key, config, observer) as draft:
            observer.heard = draft.calls
            if self.sequence is not self.bound:
                draft.plumbing.append(state)
            try:
                if not self.fields:
                    with draft.capturing("The input"):
                        draft.arguments = {_input_name(self.bound): preview(state, _ARGUMENT_BUDGET)}
                heard = task_config.hearing_writes(config, functools.partial(CALL_LOG.note_writes, draft))
                yield draft, _recording_tasks(recorder, draft, heard)
            finally:
                with draft.capturing("What the node read"):
                    self._note_watches(draft, observer, config)
                with draft.capturing("What drove the middleware"):
                    note_hook(draft, observer)
                with draft.capturing("Where its values came from"):
                    has_fields = self.fields and graph_parts.ROOT not in self.fields
                    note_provenance(draft, observer.only_call(self.bound) if has_fields else None, observer.tools)

    def _note_watches(self, draft: Draft, observer: Observer, config: RunnableConfig) -> None:
        watches = [call.watch for call in observer.on_state()]
        draft.mutations[:0] = (change for watch in watches for change in watch.mutations)
        draft.effects[:0] = (effect for call in observer.calls for effect in call.watch.effects)
        if watches and all(watch.watched for watch in watches):
            reads = dict.fromkeys(path for watch in watches for path in watch.reads)
            if reads and task_config.was_sent(config):  # it read a Send's argument, which need not be state
                reads = {path: None for path in reads if field_of(path) in self.fields}
            draft.reads = tuple(reads)
            draft.reads_complete = all(watch.reads_complete for watch in watches)

    def _noting(self, writer: Any) -> tuple[Callable[..., Any], Callable[..., Any]]:
        """The first writer is handed exactly what the node returned."""

        def write(result: Any, config: RunnableConfig) -> Any:
            self._note_result(result, config)
            return writer.func(result, config)

        async def awrite(result: Any, config: RunnableConfig) -> Any:
            self._note_result(result, config)
            return await writer.afunc(result, config)

        return write, awrite

    def _note_result(self, result: Any, config: RunnableConfig) -> None:
        if (draft := _draft(config)) is None:
            return
        with draft.capturing("What the node returned"):
            if self.fields == {graph_parts.ROOT}:
                draft.update = {} if result is None else {graph_parts.ROOT: result}
            else:
                draft.update = {clean_text(str(key)): value for key, value in node_parts.updates_in(result)}
                known = self.fields if self.gated else graph_parts.input_fields(self.graph)
                draft.dropped = {key: Preview(value) for key, value in draft.update.items() if key not in known}
            if not isinstance(result, dict) and CURRENT.get() is draft and (observer := OBSERVER.get()):
                note_commands(draft, result, observer, self.bound)

    def _reporting(self, router: WatchedRouter) -> Runnable[Any, Any]:
        plain: Any = router.branch.writer

        def route(input: Any, config: RunnableConfig, **plumbing: Any) -> Any:
            draft = _draft(config)
            return router.route(draft, input, config) if draft else plain.func(input, config, **plumbing)

        async def aroute(input: Any, config: RunnableConfig, **plumbing: Any) -> Any:
            draft = _draft(config)
            return await (router.aroute(draft, input, config) if draft else plain.afunc(input, config, **plumbing))

        return node_parts.with_functions(plain, route, aroute)

    def _hand_in(self, stored: StoredResult, draft: Draft, config: RunnableConfig) -> list[WatchedRouter]:
        """Hand in the stored result of a node whose router failed, and return the routers still to be evaluated."""
        task_config.write(config, stored.writes)
        draft.update = {name: value for name, value in stored.writes if name in self.fields}
        draft.decisions += stored.decisions
        draft.plumbing.clear()
        done = {decision.router for decision in stored.decisions if decision.kind == "router"}
        return [router for router in self.routers if router.name not in done]


def _recorder(config: RunnableConfig | None) -> Recorder | None:
    return cast(Recorder | None, config.get("configurable", {}).get(RECORDER)) if config else None


def _draft(config: RunnableConfig) -> Draft | None:
    """Found by task rather than by context: after Command.PARENT, a task's writers run when it has already ended."""
    recorder = _recorder(config)
    return recorder.draft(config["configurable"].get(task_config.TASK_ID, "")) if recorder else None


@contextmanager
def _recording(
    recorder: Recorder,
    graph: Graph,
    node: str,
    config: RunnableConfig,
    observer: Observer | None,
    called_by: Draft | None = None,
) -> Iterator[Draft]:
    task_id, namespace, step = task_config.task_address(config)
    caller = CURRENT.get() if namespace else None
    draft = Draft(graph, task_id, namespace, node, step, caller)
    recorder.open(draft)
    with draft.capturing("The store's calls"):
        watch_store(store_of(config))
    tokens = CURRENT.set(draft), OBSERVER.set(observer), HANDLER.set(CALL_LOG)
    ending: BaseException | None = None
    try:
        supplier, given = recorder.supplier, observer and observer.state
        with (
            watching_interrupts(draft),
            supplier.task(draft, called_by or caller, config, given) if supplier else nullcontext(),
        ):
            yield draft
    except BaseException as error:
        ending = error
        with draft.capturing("How the task ended"):
            draft.end_with(error)
        raise
    finally:
        for token in tokens:
            token.var.reset(token)  # type: ignore[arg-type]
        if answers := task_config.answers_given(config):
            with draft.capturing("The answers"):
                draft.answers = tuple(Whole(answer).value for answer in answers)
        recorder.close(draft, writes_follow=task_config.writes_follow(ending, config))


def _recording_tasks(recorder: Recorder, caller: Draft, config: RunnableConfig) -> RunnableConfig:
    """The @task functions that a task calls are no nodes, so each is wrapped as it is called."""
    call = config["configurable"].get(task_config.CALL)
    if call is None:
        return config

    def recorded_call(function: Callable[..., Any], given: Any, /, *details: Any, **options: Any) -> Any:
        @contextmanager
        def attempt() -> Iterator[None]:
            own = cast(RunnableConfig, var_child_runnable_config.get())
            with _recording(recorder, caller.graph, own["metadata"]["langgraph_node"], own, None, caller) as draft:
                draft.namespace = caller.namespace
                with draft.capturing("The arguments"):
                    index = task_config.call_index(own)
                    draft.called_by = Caller(task_id=caller.task_id, node=caller.node, index=index)
                    draft.arguments = _arguments(function, *given)  # without those that LangGraph adds
                token = var_child_runnable_config.set(_recording_tasks(recorder, draft, own))
                try:
                    yield
                finally:
                    var_child_runnable_config.reset(token)

        def run(*args: Any, **kwargs: Any) -> Any:
            with attempt():
                return function(*args, **kwargs)

        async def arun(*args: Any, **kwargs: Any) -> Any:
            with attempt():
                return await function(*args, **kwargs)

        if not inspect.isfunction(function):
            return call(function, given, *details, **options)
        wrapper = arun if inspect.iscoroutinefunction(function) else run
        return call(functools.wraps(function)(wrapper), given, *details, **options)

    return {**config, "configurable": {**config["configurable"], task_config.CALL: recorded_call}}


def _input_name(entrypoint: Runnable[Any, Any]) -> str:
    function = first_function(entrypoint)
    return next(iter(inspect.signature(function).parameters), "input") if inspect.isfunction(function) else "input"


def _arguments(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Json]:
    given = inspect.signature(function).bind_partial(*args, **kwargs).arguments
    return {name: preview(value, _ARGUMENT_BUDGET) for name, value in given.items()}


@functools.cache
def _intercept() -> None:
    graph_parts.intercept_streams(_as_subgraph)
    timeouts.report_timeouts(_note_timeout)


def _note_timeout(config: RunnableConfig, error: Exception) -> None:
    if (draft := _draft(config)) and draft.error is None:
        with draft.capturing("How the task ended"):
            draft.end_with(error)


def _as_subgraph(graph: Graph, config: RunnableConfig | None) -> tuple[Graph, RunnableConfig | None]:
    """Swap in a recording copy of a graph that a recorded task calls. Every other call passes unchanged."""
    if not (_recorder(config) or _recorder(var_child_runnable_config.get())):
        return graph, config
    effective = task_config.ensure_config(graph.config, config)
    recorder, caller = _recorder(effective), _draft(effective)
    if recorder is None or caller is None:
        return graph, config
    with caller.capturing("The subgraph"):
        key = tuple(graph.nodes.values())
        if (nodes := recorder.subgraphs.get(key)) is None:
            if len(recorder.subgraphs) >= _CACHED_SUBGRAPHS:  # a node that compiles a graph on every visit
                recorder.subgraphs.clear()
            nodes = recorder.subgraphs[key] = instrument_nodes(graph)
        recorder.note_subgraph(caller, graph)
        twin = recording_copy(graph, nodes, recorder)
        configurable = effective["configurable"]
        if graph.checkpointer is False:
            twin.checkpointer = None
            recorder.forgetful.add(configurable["checkpoint_ns"])
        elif graph.checkpointer is True and recorder.is_first_call(caller, effective):
            # With RESUMING set, the subgraph would resume its previous call and ignore the new input.
            config = {**effective, "configurable": {**configurable, task_config.RESUMING: False}}
        return twin, config
    return graph, config
