"""What the savers' rows hold, in one shape for SQLite and Postgres."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import msgspec

from ...model.values import Opaque, Value
from .channels import NOT_NODES, ROUTING_PREFIXES, SENDS, hop_of, is_ready, send_parts
from .decoding import DAMAGE, as_bytes, decode, why_unreadable

_UUID_EPOCH = 0x01B21DD213814000  # 100 ns ticks from 1582 to 1970
_SHORT = 300  # bytes: enough for a node's name

UNREAD = Opaque("not read")
SERVED = "inspector_served"
"""The key under which a checkpoint's metadata marks a thread that came from an Agent Server, also in an export."""


class Metadata(msgspec.Struct, gc=False):
    """Every key is optional, and a user's config can put anything under a name that LangGraph left out."""

    source: Any = None
    step: Any = None
    parents: Any = None
    counters_since_delta_snapshot: Any = None
    inspector_served: Any = None
    edited_fields: Any = None  # set by a fork of ours, which records its decisions

    @property
    def delta_fields(self) -> Sequence[str]:
        """The delta channels that have no snapshot at this checkpoint."""
        counters = self.counters_since_delta_snapshot
        return list(counters) if isinstance(counters, dict) else ()


class Header(msgspec.Struct, gc=False):
    """A checkpoint without its state."""

    namespace: str
    id: str
    parent_id: str | None
    metadata: Metadata


class TaskRows(msgspec.Struct, gc=False):
    """The write rows of one task, without the values of state fields."""

    id: str
    path: str  # empty before SQLite saver 3.1.2
    channels: tuple[str, ...]
    signals: tuple[tuple[str, Value], ...] = ()  # errors, interrupts and the targets of Sends


class ThreadOutline(msgspec.Struct):
    """A thread without its state."""

    headers: list[Header] = []  # oldest first
    tasks: dict[str, list[TaskRows]] = {}  # by the checkpoint that they started from
    edits: dict[str, list[TaskRows]] = {}  # likewise, the rows that update_state wrote


class WriteRow(NamedTuple):
    checkpoint_id: str
    task_id: str
    task_path: str
    channel: str
    tag: str | None
    data: bytes | None


Key: TypeAlias = tuple[str, str, str]
"""Thread, namespace and checkpoint id."""


class Checkpoint(msgspec.Struct, gc=False):
    """A checkpoint's body. Read for routing only, its `channel_values` lack the state's large values."""

    v: int = 4
    channel_values: dict[str, Any] = {}
    channel_versions: dict[str, Any] = {}
    versions_seen: dict[str, dict[str, Any]] = {}
    pending_sends: Any = None
    unreadable: str = ""
    ts: Any = None

    @property
    def is_javascript(self) -> bool:
        """Python ends a time with its offset."""
        return isinstance(self.ts, str) and self.ts.endswith("Z")

    @property
    def sends(self) -> list[Value]:
        sends = self.channel_values.get(SENDS) or self.pending_sends
        return sends if isinstance(sends, list) else []

    def send_targets(self) -> list[str | None]:
        return [send_parts(send)[0] for send in self.sends]

    def triggered(self) -> dict[str, list[str]]:
        """The nodes that routing channels start next, each with the channels that do."""
        nodes: dict[str, list[str]] = {}
        for channel, value in self.channel_values.items():
            if (hop := hop_of(channel)) and is_ready(channel, value) and self.is_news(channel, hop.target):
                nodes.setdefault(hop.target, []).append(channel)
        for channel in self.node_channels():
            for node, seen in self.versions_seen.items():
                if node not in NOT_NODES and channel in seen and self.is_news(channel, node):
                    nodes.setdefault(node, []).append(channel)
        return nodes

    def is_news(self, channel: str, node: str) -> bool:
        seen = self.versions_seen.get(node, {}).get(channel)
        return seen is None or seen != self.channel_versions.get(channel)

    def node_channels(self) -> list[str]:
        """Formats 1 and 2 announce that a node has run in a channel that holds its own name."""
        return [name for name, value in self.channel_values.items() if value == name] if self.v < 3 else []


class _Packed(Checkpoint):
    channel_values: dict[str, msgspec.Raw] = {}
    pending_sends: msgspec.Raw = msgspec.Raw(b"\x90")


_unpack_checkpoint = msgspec.msgpack.Decoder(_Packed).decode
_parse_metadata = msgspec.json.Decoder(Metadata).decode


def read_checkpoint(tag: str | None, data: Any, *, routing_only: bool) -> Checkpoint:
    """A SQLite checkpoint. Each channel is decoded apart, so one that is damaged spoils no other."""
    try:
        if tag == "json":
            return msgspec.convert(decode(tag, data), Checkpoint)
        if tag == "msgpack":
            packed = _unpack_checkpoint(data)
            values = {
                channel: decode(tag, raw)
                if not routing_only or channel.startswith(ROUTING_PREFIXES) or (packed.v < 3 and len(raw) < _SHORT)
                else UNREAD
                for channel, raw in packed.channel_values.items()
            }
            sends = decode(tag, packed.pending_sends) if packed.v < 4 else None
            return Checkpoint(packed.v, values, packed.channel_versions, packed.versions_seen, sends)
    except DAMAGE:
        pass
    return Checkpoint(unreadable=why_unreadable(tag))


def read_metadata(data: Any) -> Metadata:
    try:
        return _parse_metadata(data)
    except DAMAGE:
        try:  # Python's own parser allows the NaN that older savers wrote
            return msgspec.convert(json.loads(as_bytes(data)), Metadata)
        except DAMAGE:
            return Metadata()


def time_of(checkpoint_id: str) -> float | None:
    """The time that a version 6 UUID embeds, in seconds since the epoch."""
    if checkpoint_id[14:15] != "6":
        return None
    try:
        return (int(checkpoint_id[:8] + checkpoint_id[9:13] + checkpoint_id[15:18], 16) - _UUID_EPOCH) / 1e7
    except ValueError:
        return None
