"""Turns a checkpoint into channels and tasks, and channels into a checkpoint, as LangGraph's loop does."""

import inspect
from collections.abc import Callable
from typing import Any, Final, cast

from langchain_core.runnables import RunnableConfig
from langgraph._internal._typing import MISSING
from langgraph.channels import BaseChannel
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointTuple
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.pregel._algo import prepare_next_tasks
from langgraph.pregel._checkpoint import channels_from_checkpoint, create_checkpoint
from langgraph.types import PregelTask

from .channel_ops import SENDS, Channels, is_delta, triggered
from .graph_parts import Graph

_HAS_DELTAS: Final = "channels_to_snapshot" in inspect.signature(create_checkpoint).parameters  # from LangGraph 1.2


def skip_setup(saver: SqliteSaver) -> None:
    """SqliteSaver.setup() creates tables on first use, even for a read."""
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
