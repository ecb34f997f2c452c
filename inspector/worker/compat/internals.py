"""Everything that leans on private parts of LangGraph or LangChain. Check this file against each new release."""

import copy
import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Final, TypeAlias, cast

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import run_in_executor
from langgraph._internal import _constants as keys
from langgraph._internal._config import ensure_config
from langgraph._internal._fields import get_cached_annotated_keys, get_update_as_tuples
from langgraph._internal._runnable import RunnableCallable, RunnableSeq
from langgraph._internal._typing import MISSING
from langgraph.channels import BaseChannel
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointTuple
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand
from langgraph.graph import StateGraph
from langgraph.graph._branch import BranchSpec
from langgraph.pregel import Pregel
from langgraph.pregel._algo import prepare_next_tasks
from langgraph.pregel._checkpoint import channels_from_checkpoint, create_checkpoint
from langgraph.pregel._read import DEFAULT_BOUND, PregelNode
from langgraph.pregel._utils import find_subgraph_pregel
from langgraph.runtime import Runtime
from langgraph.types import Command, PregelTask, Send

__all__ = ["BranchSpec", "Pregel", "PregelNode", "RunnableCallable", "ensure_config"]

Graph: TypeAlias = Pregel[Any, Any, Any, Any]
Channels: TypeAlias = dict[str, BaseChannel[Any, Any, Any]]
Writes: TypeAlias = Sequence[tuple[str, Any]]

CHECKPOINTER: Final = keys.CONFIG_KEY_CHECKPOINTER
RESUMING: Final = keys.CONFIG_KEY_RESUMING
TASK_ID: Final = keys.CONFIG_KEY_TASK_ID
CALL: Final = keys.CONFIG_KEY_CALL
DURABILITY: Final = keys.CONFIG_KEY_DURABILITY
SENDS: Final = keys.TASKS
ERROR: Final = keys.ERROR
INTERRUPT: Final = keys.INTERRUPT
RESUME: Final = keys.RESUME
HANDLED: Final = getattr(keys, "ERROR_SOURCE_NODE", "__error_source_node__")  # from LangGraph 1.2
CONTROL: Final = frozenset({ERROR, INTERRUPT, RESUME, HANDLED})
ROOT: Final = "__root__"  # the one field of a state that is not a mapping
TRIGGER: Final = "branch:to:"
ORIGINAL: Final = "_inspector_original"

_HAS_DELTAS: Final = "channels_to_snapshot" in inspect.signature(create_checkpoint).parameters  # from LangGraph 1.2


# Graphs


def unrecorded(graph: Any) -> Any:
    """`graph` as it was before `record()`, which may have come from another copy of this package."""
    original = getattr(type(graph), ORIGINAL, None)
    if original is None:
        return graph
    plain = copy.copy(graph)
    plain.__class__ = original
    return plain


def builder_of(graph: Graph) -> StateGraph[Any, Any, Any, Any] | None:
    """None for a functional entrypoint or a hand-made Pregel."""
    return getattr(graph, "builder", None)


def given_name(graph: Graph) -> str:
    return "" if graph.name in (None, "LangGraph") else str(graph.name)


def subgraph_of(node: PregelNode) -> Graph | None:
    """The graph that a node is, or that its function names."""
    return next((graph for graph in (*node.subgraphs[:1], node.bound) if isinstance(graph, Pregel)), None)


def graphs_within(graph: Graph | StateGraph[Any, Any, Any, Any]) -> list[Graph]:
    if isinstance(graph, StateGraph):
        runnables = [cast(Runnable[Any, Any], spec.runnable) for spec in graph.nodes.values()]
        found = [it if isinstance(it, Pregel) else find_subgraph_pregel(it) for it in runnables]
    else:
        found = [subgraph_of(node) for node in graph.nodes.values()]
    return [part for part in found if isinstance(part, Pregel)]


def state_fields(graph: Graph) -> list[str]:
    builder = builder_of(graph)
    return list(builder.channels) if builder else []


def input_fields(graph: Graph) -> list[str]:
    builder = builder_of(graph)
    return [name for name in builder.schemas[builder.input_schema] if name in builder.channels] if builder else []


def declared_gotos(graph: Graph, node: str) -> list[str]:
    builder = builder_of(graph)
    return list(builder.nodes[node].ends or ()) if builder and node in builder.nodes else []


def static_targets(graph: Graph, node: str, *, joins: bool = True) -> list[str]:
    """Where a node's plain edges and joins lead."""
    builder = builder_of(graph)
    if builder is None:
        return []
    joined = (target for sources, target in builder.waiting_edges if joins and node in sources)
    return [*(target for source, target in builder.edges if source == node), *joined]


def reducer_of(channel: Any) -> Callable[..., Any] | None:
    return getattr(channel, "operator", None) or getattr(channel, "reducer", None)


def is_delta(channel: Any) -> bool:
    return any(kind.__name__ == "DeltaChannel" for kind in type(channel).__mro__)


def intercept_streams(
    substitute: Callable[[Graph, RunnableConfig | None], tuple[Graph, RunnableConfig | None]],
) -> None:
    """Let `substitute` swap the graph and config of every call. Nothing else reaches a graph called inside a node."""

    def intercepted(stream: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(stream)
        def call(self: Graph, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
            graph, config = substitute(self, config)
            return stream(graph, input, config, **options)

        return call

    for name in ("stream", "astream"):
        setattr(Pregel, name, intercepted(getattr(Pregel, name)))


# Nodes and routers


@dataclass(frozen=True)
class Branch:
    """One set of conditional edges, as compiled into its node."""

    name: str
    spec: BranchSpec
    writer: RunnableCallable

    def route(self, path: Any, input: Any, config: RunnableConfig) -> Any:
        return self.spec._replace(path=path)._route(input, config, **self.writer.kwargs)

    async def aroute(self, path: Any, input: Any, config: RunnableConfig) -> Any:
        return await self.spec._replace(path=path)._aroute(input, config, **self.writer.kwargs)


def branches_of(graph: Graph, node: str) -> list[Branch]:
    builder = builder_of(graph)
    names = {id(spec): name for name, spec in builder.branches.get(node, {}).items()} if builder else {}
    owners = (
        (writer, getattr(getattr(writer, "func", None), "__self__", None)) for writer in graph.nodes[node].writers
    )
    return [
        Branch(names.get(id(spec), "condition"), spec, cast(RunnableCallable, writer))
        for writer, spec in owners
        if isinstance(spec, BranchSpec)
    ]


def runs_nothing(node: PregelNode) -> bool:
    return node.bound is DEFAULT_BOUND


def with_functions(writer: Any, func: Callable[..., Any], afunc: Callable[..., Any]) -> Runnable[Any, Any]:
    """A copy of a node's writer that calls these instead, with the same arguments."""
    twin = copy.copy(writer)
    twin.func, twin.afunc = func, afunc
    return cast(Runnable[Any, Any], twin)


def rebuilt(
    node: PregelNode, bound: Runnable[Any, Any], writers: list[Runnable[Any, Any]], task: Runnable[Any, Any]
) -> tuple[PregelNode, Runnable[Any, Any]]:
    """A copy of `node` for which LangGraph runs `task`, and what it would have run with these parts.

    The copy keeps its own `bound`, since cache keys are made from that.
    """
    twin = copy.copy(node)
    vars(twin).update(node=task, flat_writers=writers)
    steps = writers if runs_nothing(node) else [bound, *writers]
    options: dict[str, Any] = {"trace_policy": node.trace_policy} if getattr(node, "trace_policy", None) else {}
    return twin, RunnableSeq(*steps, **options) if len(steps) > 1 else next(iter(steps), bound)


def wraps_sync(afunc: Any) -> bool:
    """Whether this is only LangGraph's way to run a plain function from async code."""
    return isinstance(afunc, functools.partial) and afunc.func is run_in_executor


def updates_in(result: Any) -> Iterator[tuple[Any, Any]]:
    """Every key and value that a node returned, before LangGraph drops those that are not in the schema."""
    if isinstance(result, dict):
        yield from result.items()
    elif isinstance(result, Command):
        if result.graph != Command.PARENT:
            yield from result._update_as_tuples()
    elif isinstance(result, list | tuple):
        if any(isinstance(item, Command) for item in result):
            for item in result:
                yield from updates_in(item)
    elif result is not None and not isinstance(result, Send) and (names := get_cached_annotated_keys(type(result))):
        yield from get_update_as_tuples(result, names)


# A running task


def task_address(config: RunnableConfig) -> tuple[str, str, int]:
    """The task's id, the namespace of its graph, and its step."""
    configurable = config["configurable"]
    return configurable[TASK_ID], configurable["checkpoint_ns"].rpartition("|")[0], _scratchpad(config).step


def was_sent(config: RunnableConfig) -> bool:
    return bool(config["metadata"]["langgraph_path"][0] == keys.PUSH)


def writes_follow(ending: BaseException | None, config: RunnableConfig) -> bool:
    """Whether LangGraph will store writes for a task that ended in this way."""
    if config["configurable"].get(DURABILITY) == "exit":
        return False
    if isinstance(ending, GraphInterrupt):
        return bool(ending.args[0])
    if isinstance(ending, ParentCommand):
        return ending.args[0].graph != Command.PARENT
    return ending is None or (isinstance(ending, Exception) and not isinstance(ending, GraphBubbleUp))


def answers_given(config: RunnableConfig) -> list[Any]:
    return list(_scratchpad(config).resume)


def live_channels(config: RunnableConfig) -> Channels:
    return cast(Channels, config["configurable"][keys.CONFIG_KEY_READ].args[1])


def write(config: RunnableConfig, writes: Writes) -> None:
    config["configurable"][keys.CONFIG_KEY_SEND](writes)


def _scratchpad(config: RunnableConfig) -> Any:
    return config["configurable"][keys.CONFIG_KEY_SCRATCHPAD]


def values_of(channels: Channels, fields: Iterable[str]) -> dict[str, Any]:
    return {name: channels[name].get() for name in fields if name in channels and channels[name].is_available()}


def triggered(graph: Graph, channels: Channels) -> list[str]:
    """The nodes of the next step, one for each task."""
    sends = [send.node for send in values_of(channels, [SENDS]).get(SENDS, ()) if send.node in graph.nodes]
    pulled = (name for name, node in graph.nodes.items() if any(channels[t].is_available() for t in node.triggers))
    return [*sorted(pulled), *sends]


def router_config(
    graph: Graph, values: Mapping[str, Any], step: int, base: RunnableConfig, context: Any, writes: list[Any]
) -> RunnableConfig:
    """A config under which a router's writer sees `values` and adds its route to `writes`, outside any run."""
    config = ensure_config(graph.config, base)
    clock = SimpleNamespace(step=step, stop=config["recursion_limit"])  # counted as in a thread's first run
    managed = {name: it.get(cast(Any, clock)) for name, it in graph.channels.items() if not isinstance(it, BaseChannel)}

    def read(select: str | list[str], fresh: bool = False) -> Any:
        known = {**values, **managed}
        return known.get(select) if isinstance(select, str) else {key: known[key] for key in select if key in known}

    schema = graph.context_schema
    if isinstance(context, dict) and isinstance(schema, type) and not issubclass(schema, dict):
        context = schema(**context)
    config["configurable"] |= {
        keys.CONFIG_KEY_READ: read,
        keys.CONFIG_KEY_SEND: writes.extend,
        keys.CONFIG_KEY_RUNTIME: Runtime(context=context, store=graph.store),
    }
    return config


# Checkpoints


def skip_setup(saver: SqliteSaver) -> None:
    """Its setup writes, even before a read."""
    columns = [row[1] for row in saver.conn.execute("PRAGMA table_info(writes)")]
    vars(saver).update(is_setup=True, _has_task_path="task_path" in columns)


def open_channels(graph: Graph, saver: BaseCheckpointSaver[Any], saved: CheckpointTuple) -> Channels:
    graph._migrate_checkpoint(saved.checkpoint)
    history: dict[str, Any] = {"saver": saver, "config": saved.config} if _HAS_DELTAS else {}
    return dict(channels_from_checkpoint(graph.channels, saved.checkpoint, **history)[0])


def checkpoint_of(base: Checkpoint, channels: Channels, step: int, next_version: Callable[..., Any]) -> Checkpoint:
    """A new checkpoint of `channels`. Delta fields are stored whole, or another branch's writes would replay."""
    whole = {name for name, channel in channels.items() if is_delta(channel) and name in base["channel_versions"]}
    ready = {name for name, channel in channels.items() if channel.is_available()}
    deltas: dict[str, Any] = {"get_next_version": next_version, "channels_to_snapshot": whole} if _HAS_DELTAS else {}
    return create_checkpoint(base, channels, step, updated_channels=ready, **deltas)


def waiting_nodes(graph: Graph, checkpoint: Checkpoint) -> list[str]:
    """The nodes that a checkpoint leaves to run, found without the values of its fields."""
    routing = {SENDS, *(trigger for node in graph.nodes.values() for trigger in node.triggers)}
    values = checkpoint["channel_values"]
    channels = {name: cast(Any, graph.channels[name]).from_checkpoint(values.get(name, MISSING)) for name in routing}
    return triggered(graph, channels)


def next_tasks(graph: Graph, checkpoint: Checkpoint, channels: Channels, namespace: str, step: int) -> list[PregelTask]:
    managed = {name: spec for name, spec in graph.channels.items() if not isinstance(spec, BaseChannel)}
    config: RunnableConfig = {"configurable": {"checkpoint_ns": namespace}}
    tasks = prepare_next_tasks(
        checkpoint, [], graph.nodes, channels, managed, config, step, step + 2, for_execution=False
    )
    return list(tasks.values())


def holding(channel: BaseChannel[Any, Any, Any], value: Any) -> BaseChannel[Any, Any, Any]:
    """A channel like this one that holds `value`, whatever its reducer would have made of it."""
    twin: Any = channel.from_checkpoint(value)
    if not twin.is_available():  # its stored form is not its value
        twin.update([value])
    return cast(BaseChannel[Any, Any, Any], twin)


def emptied(channel: BaseChannel[Any, Any, Any]) -> BaseChannel[Any, Any, Any]:
    return channel.from_checkpoint(MISSING)


def detached(channel: BaseChannel[Any, Any, Any]) -> BaseChannel[Any, Any, Any]:
    """A copy that a reducer may change in place."""
    return holding(channel, copy.deepcopy(channel.get())) if channel.is_available() else channel.copy()


def is_pending(channel: BaseChannel[Any, Any, Any]) -> bool:
    """Whether it holds something, be it a deferred node's trigger that is not yet due."""
    return channel.is_available() or (_is_deferred(channel) and channel.checkpoint() is not MISSING)


def is_restored_whole(channel: BaseChannel[Any, Any, Any]) -> bool:
    """Whether a fork must store it anew, edited or not."""
    return is_delta(channel) or _is_deferred(channel)


def _is_deferred(channel: BaseChannel[Any, Any, Any]) -> bool:
    return hasattr(channel, "finished")


def prune_joins(channels: Channels, ran: Sequence[str]) -> None:
    """Stock saving is in the background, so a join may have been stored with arrivals from later steps."""
    for name, channel in channels.items():
        seen = getattr(channel, "seen", None)
        if name.startswith("join:") and seen and not seen.issubset(ran):
            channels[name] = channel.copy()
            cast(Any, channels[name]).seen = seen.intersection(ran)


def settle_deferred(graph: Graph, channels: Channels) -> None:
    """A deferred node becomes due when, and only when, nothing else is."""
    waiting = [channel for channel in channels.values() if _is_deferred(channel)]
    for channel in waiting:
        cast(Any, channel).finished = False
    if not triggered(graph, channels):
        for channel in waiting:
            channel.finish()


# LangChain


def calling_locals(depth: int = 14) -> Iterator[Mapping[str, Any]]:
    """The locals of the Runnables' methods that fired a callback, which is not told what object it is about."""
    frame = sys._getframe(1).f_back
    while frame and depth:
        if frame.f_code.co_varnames[:1] == ("self",) and isinstance(frame.f_locals.get("self"), Runnable):
            yield frame.f_locals
        frame, depth = frame.f_back, depth - 1
