"""The channel names that LangGraph reserves, and what the routing ones mean."""

from functools import lru_cache
from typing import Final

from ...model.runs import RETURN, Hop
from ...model.topology import START
from ...model.values import MISSING, Object, Value

ERROR: Final = "__error__"
HANDLED: Final = "__error_source_node__"
INTERRUPT: Final = "__interrupt__"
RESUME: Final = "__resume__"
SENDS: Final = "__pregel_tasks"
OVERWRITE: Final = "__overwrite__"

COMMAND_TASK: Final = "00000000-0000-0000-0000-000000000000"
"""The task id under which the input of a Command is stored."""

NOT_NODES: Final = frozenset({"__input__", INTERRUPT, "__snapshot_bumps__"})
"""The other keys of `versions_seen`."""

NOT_OUTPUT: Final = frozenset({ERROR, HANDLED, INTERRUPT, RESUME, "__scheduled__"})
_RESERVED = NOT_OUTPUT | {START, RETURN, "__no_writes__"}
ROUTING_PREFIXES: Final = ("branch:", "join:", "start:", "__pregel_")


def is_field(channel: str) -> bool:
    return channel not in _RESERVED and not channel.startswith(ROUTING_PREFIXES)


@lru_cache(maxsize=4096)
def hop_of(channel: str) -> Hop | None:
    """Where a write to `channel` leads. A node's name cannot hold a colon."""
    if not channel.startswith(("branch:", "join:", "start:")) or channel.endswith("::then"):
        return None
    return Hop(target=channel.rpartition(":")[2], via="join" if channel.startswith("join:") else "edge")


def is_ready(channel: str, value: Value) -> bool:
    """Whether a routing channel that holds `value` starts its node."""
    if isinstance(value, list) and len(value) == 2 and isinstance(value[1], bool):
        value, released = value  # a deferred node waits for the rest of the graph
        if not released:
            return False
    if not channel.startswith("join:"):
        return True
    awaited = channel.removeprefix("join:").rpartition(":")[0]
    return isinstance(value, list) and set("+".join(map(str, value)).split("+")) == set(awaited.split("+"))


def send_parts(send: Value) -> tuple[str | None, Value]:
    """The node and argument of a stored Send."""
    if isinstance(send, dict) and isinstance(send.get("node"), str):
        return send["node"], send.get("arg", send.get("args"))  # LangGraph.js says `args`
    return None, MISSING


def unwrap_overwrite(value: Value) -> tuple[Value, bool]:
    """A written value, and whether it bypasses the reducer."""
    if isinstance(value, dict):
        if len(value) == 1 and OVERWRITE in value:
            return value[OVERWRITE], True
        is_overwrite = value.get("type") == OVERWRITE or (isinstance(value, Object) and value.kind == "Overwrite")
        if is_overwrite and "value" in value:
            return value["value"], True
    return value, False
