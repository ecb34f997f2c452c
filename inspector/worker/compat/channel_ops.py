"""Reads and changes channels, which hold a graph's fields and the triggers of its nodes."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Final, TypeAlias, cast

from langgraph._internal import _constants as keys
from langgraph._internal._typing import MISSING
from langgraph.channels import BaseChannel

from .graph_parts import Graph

Channels: TypeAlias = dict[str, BaseChannel[Any, Any, Any]]
Writes: TypeAlias = Sequence[tuple[str, Any]]

SENDS: Final = keys.TASKS
ERROR: Final = keys.ERROR
INTERRUPT: Final = keys.INTERRUPT
RESUME: Final = keys.RESUME
HANDLED: Final = getattr(keys, "ERROR_SOURCE_NODE", "__error_source_node__")  # from LangGraph 1.2
CONTROL: Final = frozenset({ERROR, INTERRUPT, RESUME, HANDLED})
TRIGGER: Final = "branch:to:"
PUBLIC_NAMES: Final = {"_add_messages": "add_messages"}  # of reducers that LangGraph wraps


def reducer_of(channel: Any) -> Callable[..., Any] | None:
    return getattr(channel, "operator", None) or getattr(channel, "reducer", None)


def is_delta(channel: Any) -> bool:
    return any(kind.__name__ == "DeltaChannel" for kind in type(channel).__mro__)


def values_of(channels: Channels, fields: Iterable[str]) -> dict[str, Any]:
    return {name: channels[name].get() for name in fields if name in channels and channels[name].is_available()}


def triggered(graph: Graph, channels: Channels) -> list[str]:
    """The nodes of the next step, one for each task."""
    sends = [send.node for send in values_of(channels, [SENDS]).get(SENDS, ()) if send.node in graph.nodes]
    pulled = (name for name, node in graph.nodes.items() if any(channels[t].is_available() for t in node.triggers))
    return [*sorted(pulled), *sends]


def holding(channel: BaseChannel[Any, Any, Any], value: Any) -> BaseChannel[Any, Any, Any]:
    """A channel like this one that holds `value`, whatever its reducer would have made of it."""
    twin: Any = channel.from_checkpoint(value)
    if not twin.is_available():  # its stored form is not its value
        twin.update([value])
    return cast(BaseChannel[Any, Any, Any], twin)


def emptied(channel: BaseChannel[Any, Any, Any]) -> BaseChannel[Any, Any, Any]:
    return channel.from_checkpoint(MISSING)


def is_pending(channel: BaseChannel[Any, Any, Any]) -> bool:
    """Whether it holds a value. That includes the trigger of a deferred node that is not yet due."""
    return channel.is_available() or (_is_deferred(channel) and channel.checkpoint() is not MISSING)


def is_restored_whole(channel: BaseChannel[Any, Any, Any]) -> bool:
    """Whether a fork must store it anew, edited or not."""
    return is_delta(channel) or _is_deferred(channel)


def _is_deferred(channel: BaseChannel[Any, Any, Any]) -> bool:
    return hasattr(channel, "finished")


def prune_joins(channels: Channels, ran: Sequence[str]) -> None:
    """LangGraph saves in the background by default, so a stored join may list nodes that only ran later."""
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
