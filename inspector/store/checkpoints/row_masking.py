"""Applies a mask to stored rows without loading any object.

A value is decoded, masked as the pages would mask it, and the result grafted onto its stored form. So whatever the
mask leaves alone keeps its class, and stock LangGraph can still load the copy.
"""

import json
from typing import Any, Final, Protocol, TypeVar

import msgspec

from ...model.paths import StatePath
from ...model.recording import Recording
from ...model.secret_names import SECRET_TYPES
from ...model.values import Opaque, Typed, Unordered, Value, to_json
from .channels import INTERRUPT, OVERWRITE, SENDS, hop_of, is_field, unwrap_overwrite
from .decoding import ARGUMENTS, ARRAY, DAMAGE, SNAPSHOT, UNSERIALISABLE, decode
from .rows import Metadata

R = TypeVar("R", bound=msgspec.Struct)

LEFT_OUT: Final = {UNSERIALISABLE: "An unreadable value"}


class Rewrite(Protocol):
    """What a copy takes out. Each method returns its argument itself when there is nothing to hide in it."""

    def learn(self, recording: Recording) -> None:
        """Called first, so that values can be recognised wherever else they appear."""

    def value(self, value: Value, path: StatePath, /) -> Value:
        """`value`, which the state holds at `path`. A dict or list that stays one must keep its length and order."""

    def record(self, record: R, /) -> R:
        """A launch, topology or attempt."""

    def text(self, text: str, /) -> str:
        """A run's name or note."""


class _Extension:
    """A stored object. It is no dataclass, which msgspec would pack as a dict."""

    def __init__(self, code: int, data: memoryview) -> None:
        self.code = code
        self.data = bytes(data)


def rewrite_value(rewrite: Rewrite, channel: str, tag: str | None, data: bytes) -> tuple[str, bytes]:
    """A write, or one channel of a checkpoint. What cannot be read cannot be checked, so it is left out."""
    before = decode(tag, data)
    after = _masked(rewrite, channel, before)
    if tag == "null":
        return tag, b""
    if tag in ("bytes", "bytearray") and isinstance(after, bytes):
        return tag, after
    try:
        tree = _unpack(data) if tag == "msgpack" and not isinstance(before, Opaque) else None
        return "msgpack", _pack(_graft(tree, before, after))
    except DAMAGE:
        return "msgpack", _pack(LEFT_OUT)


def rewrite_checkpoint(rewrite: Rewrite, tag: str | None, data: bytes) -> tuple[str, bytes]:
    def rewritten(channel: str, raw: msgspec.Raw) -> msgspec.Raw:
        return msgspec.Raw(rewrite_value(rewrite, channel, "msgpack", bytes(raw))[1])

    try:
        if tag == "json":
            tag, data = "msgpack", _pack(to_json(decode(tag, data)))
        if tag == "msgpack":
            body: dict[str, Any] = msgspec.msgpack.decode(data, type=dict[str, msgspec.Raw])
            values = msgspec.msgpack.decode(body["channel_values"], type=dict[str, msgspec.Raw])
            body["channel_values"] = {channel: rewritten(channel, raw) for channel, raw in values.items()}
            if "pending_sends" in body:
                body["pending_sends"] = rewritten(SENDS, body["pending_sends"])
            return tag, _pack(body)
    except DAMAGE:
        pass
    return tag or "msgpack", b""  # the tag still says why it is unreadable


def rewrite_metadata(rewrite: Rewrite, data: bytes) -> bytes:
    metadata = decode("json", data)
    if not isinstance(metadata, dict):
        return b"{}"
    own = {key: metadata.pop(key) for key in Metadata.__struct_fields__ if key in metadata}
    metadata.pop("writes", None)  # older releases repeat every write here, and nothing reads it
    return json.dumps(to_json(rewrite.value(metadata, ()) | own)).encode()


def _masked(rewrite: Rewrite, channel: str, value: Value) -> Value:
    """Inputs, the arguments of Sends, questions and answers are taken for copies of the state."""
    if hop_of(channel) or (isinstance(value, str) and value == channel):
        return value  # routing holds only the names of nodes
    if channel in (SENDS, INTERRUPT):
        if isinstance(value, list):
            return [_masked(rewrite, channel, item) for item in value]
        if isinstance(value, dict):
            return value | {key: rewrite.value(value[key], ()) for key in ("arg", "args", "value") if key in value}
    if not is_field(channel):
        return rewrite.value(value, ())
    inner, is_overwrite = unwrap_overwrite(value)
    masked = rewrite.value(inner, (channel,))
    return value | {OVERWRITE if OVERWRITE in value else "value": masked} if is_overwrite else masked


def _graft(tree: Any, before: Value, after: Value) -> Any:
    """`tree`, which decodes to `before`, changed to decode to `after`."""
    if isinstance(after, Opaque):
        return tree if isinstance(tree, dict) and UNSERIALISABLE in tree else LEFT_OUT
    if isinstance(tree, _Extension):
        return _graft_object(tree, before, after)
    if isinstance(tree, dict) and isinstance(after, dict):
        parts = zip(tree.values(), before.values(), after.items(), strict=True)
        return {key: _graft(branch, old, new) for branch, old, (key, new) in parts}
    if isinstance(tree, list) and isinstance(after, list):
        return [_graft(*parts) for parts in zip(tree, before, after, strict=True)]
    return after if isinstance(after, bytes | float) else to_json(after)


def _graft_object(tree: _Extension, before: Value, after: Value) -> Any:
    if after is before and (isinstance(before, Typed) or tree.code == ARRAY):
        return msgspec.msgpack.Ext(tree.code, tree.data)
    payload = _unpack(tree.data)
    if tree.code == SNAPSHOT:
        return msgspec.msgpack.Ext(tree.code, _pack(_graft(payload, before, after)))
    if tree.code == ARRAY:
        return to_json(after)
    module, kind, content, *rest = payload
    if kind in SECRET_TYPES:
        content = str(after).encode() if isinstance(content, bytes) else str(after)
    elif isinstance(before, Unordered) and isinstance(after, list):
        content = to_json(after)
    elif isinstance(before, Typed) or isinstance(before, dict | list) != isinstance(after, dict | list):
        return to_json(after)
    elif tree.code == ARGUMENTS and kind == "Send":
        content[1] = _graft(content[1], before["arg"], after["arg"])
    elif tree.code == ARGUMENTS:
        content = _graft(content, before["args"], after["args"])
    else:
        content = _graft(content, before, after)
    return msgspec.msgpack.Ext(tree.code, _pack([module, kind, content, *rest]))


_unpack = msgspec.msgpack.Decoder(ext_hook=_Extension).decode


def _pack(tree: Any) -> bytes:
    return msgspec.msgpack.encode(tree, enc_hook=lambda kept: msgspec.msgpack.Ext(kept.code, kept.data))
