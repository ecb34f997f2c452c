"""What LangGraph passes to a running task under the private keys of its config."""

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, Final, cast

from langchain_core.runnables import RunnableConfig
from langgraph._internal import _constants as keys
from langgraph._internal._config import ensure_config
from langgraph.channels import BaseChannel
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand
from langgraph.runtime import Runtime
from langgraph.types import Command

from .channel_ops import Channels, Writes
from .graph_parts import Graph

__all__ = ["ensure_config"]

PRIVATE: Final = "__pregel_"  # LangGraph keeps config keys with this prefix out of checkpoints
CHECKPOINTER: Final = keys.CONFIG_KEY_CHECKPOINTER
RESUMING: Final = keys.CONFIG_KEY_RESUMING
TASK_ID: Final = keys.CONFIG_KEY_TASK_ID
CALL: Final = keys.CONFIG_KEY_CALL
DURABILITY: Final = keys.CONFIG_KEY_DURABILITY


def task_address(config: RunnableConfig) -> tuple[str, str, int]:
    """The task's id, the namespace of its graph, and its step."""
    configurable = config["configurable"]
    namespace = configurable["checkpoint_ns"].rpartition("|")[0]
    if "node_error_handler" in config["metadata"]["langgraph_path"][2:]:  # named as if inside the task that failed
        namespace = namespace.rpartition("|")[0]
    return configurable[TASK_ID], namespace, _scratchpad(config).step


def call_index(config: RunnableConfig) -> int:
    """Of a `@task` function: how many calls its caller had made before."""
    return int(config["metadata"]["langgraph_path"][2])


def index_among_siblings(config: RunnableConfig) -> int | None:
    """The place of the Send, or of the `@task` call, that started a task. None for a task that an edge started."""
    kind, sent, *rest = config["metadata"]["langgraph_path"]
    if kind != keys.PUSH or "node_error_handler" in rest:
        return None
    return sent if isinstance(sent, int) else call_index(config)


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


def hearing_writes(config: RunnableConfig, hear: Callable[[Writes], None]) -> RunnableConfig:
    send = config["configurable"][keys.CONFIG_KEY_SEND]

    def heard(writes: Writes) -> None:
        send(writes := list(writes))
        hear(writes)

    return {**config, "configurable": {**config["configurable"], keys.CONFIG_KEY_SEND: heard}}


def _scratchpad(config: RunnableConfig) -> Any:
    return config["configurable"][keys.CONFIG_KEY_SCRATCHPAD]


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

    config["configurable"] |= {
        keys.CONFIG_KEY_READ: read,
        keys.CONFIG_KEY_SEND: writes.extend,
        keys.CONFIG_KEY_RUNTIME: Runtime(context=context, store=graph.store),
    }
    return config
