"""LangGraph's serializer, except that a value it refuses is stored as a labelled placeholder."""

import dataclasses
import threading
from collections import deque
from collections.abc import Collection, Sequence
from typing import Any, cast

from langgraph.checkpoint.base import Checkpoint
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Interrupt, Send
from pydantic import BaseModel

from ....debug_log import log_caught
from ....model.paths import StatePath, format_path
from ....model.previews import clean_text
from ...compat.backports import Overwrite
from ...compat.stored_values import is_snapshot

PLACEHOLDER = "__unserialisable__"
_MAX_DEPTH = 100


class Packed(dict[str, Any]):
    """A value that is serialised already. It is a dict so that it can pass for a checkpoint, which has an id."""

    def __init__(self, typed: tuple[str, bytes], **visible: Any) -> None:
        super().__init__(visible)
        self.typed = typed[0], bytes(typed[1])  # a bytearray is handed back as it is, and could still change


class ForgivingSerializer(JsonPlusSerializer):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._thread = threading.local()

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        if isinstance(packed := obj.value if is_snapshot(obj) else obj, Packed):
            return packed.typed
        try:
            return super().dumps_typed(obj)
        except Exception:  # serialising runs the value's own code, which may raise anything
            log_caught("serialising a value")
            refused: dict[StatePath, str] = {}
            stand_in = self._storable(obj, (), set(), refused)
            if (found := getattr(self._thread, "found", None)) is not None:
                found[id(obj)] = refused
            return super().dumps_typed(stand_in)

    def collect(self) -> dict[int, dict[StatePath, str]]:
        """A dict that later dumps in this thread fill: for the id of a value, the type refused at each path in it."""
        found: dict[int, dict[StatePath, str]] = {}
        self._thread.found = found
        return found

    def _fits(self, value: Any) -> bool:
        try:
            super().dumps_typed([value])
        except Exception:  # `dumps_typed` has logged it for the whole value
            return False
        return True

    def _storable(self, value: Any, path: StatePath, above: set[int], refused: dict[StatePath, str]) -> Any:
        """`value` with only the parts that cannot be stored replaced. An object that holds one becomes its fields."""

        def inner(item: Any, *keys: str | int) -> Any:
            return self._storable(item, (*path, *keys), above | {id(value)}, refused)

        kind = type(value).__name__
        if id(value) in above:
            kind = f"circular {kind}"
        elif path and len(path) < _MAX_DEPTH and self._fits(value) and _is_shallow(value, len(path)):
            return value
        elif isinstance(value, str):
            return clean_text(value)
        elif len(path) < _MAX_DEPTH:
            if isinstance(value, Send):
                return Send(value.node, inner(value.arg))
            if isinstance(value, Overwrite):
                return Overwrite(inner(value.value))
            if isinstance(value, Interrupt):
                return dataclasses.replace(value, value=inner(value.value))
            if isinstance(value, list | tuple | set | frozenset | deque):
                return [inner(item, index) for index, item in enumerate(value)]
            if (fields := _fields(value)) is not None:
                keys = (key if self._fits({key: None}) else clean_text(_key_text(key)) for key in fields)
                return {key: inner(item, _step(key)) for key, item in zip(keys, fields.values(), strict=True)}
            if self._fits(value):
                return value
        refused[path] = kind
        if type(value).__module__ == "numpy" and getattr(value, "shape", None) == () and self._fits(value.item()):
            return value.item()  # a score from numpy is as good as a float to a resume
        return {PLACEHOLDER: kind}


def refused_paths(writes: Sequence[tuple[str, Any]], refused: dict[int, dict[StatePath, str]]) -> dict[str, str]:
    """The type at each state path of `writes` that got a placeholder. `refused` is from `collect`."""
    return {
        format_path((channel, *path)): kind
        for channel, value in (writes if refused else ())
        for path, kind in refused.get(id(value), {}).items()
    }


def packed_writes(
    serializer: ForgivingSerializer, writes: Sequence[tuple[str, Any]]
) -> tuple[list[tuple[str, Packed]], int]:
    """Writes that a saver can store later, whatever becomes of their values, and their size in bytes."""
    packed = [(channel, Packed(serializer.dumps_typed(value))) for channel, value in writes]
    return packed, sum(len(value.typed[1]) for _, value in packed)


def packed_checkpoint(
    serializer: ForgivingSerializer, checkpoint: Checkpoint, apart: Collection[str] | None
) -> tuple[Checkpoint, int]:
    """As `packed_writes`. SQLite's saver serialises a checkpoint whole, Postgres's each channel named in `apart`."""
    if apart is None:
        whole = Packed(serializer.dumps_typed(checkpoint), id=checkpoint["id"])
        return cast(Checkpoint, whole), len(whole.typed[1])
    values: dict[str, Any] = {}
    size = 0
    for name, value in checkpoint["channel_values"].items():
        if value is None or isinstance(value, str | int | float):  # these are kept in the checkpoint's own row
            values[name] = value
            size += len(value) if isinstance(value, str) else 0
        else:
            packed = Packed(serializer.dumps_typed(value if name in apart else None))
            values[name] = type(value)(packed) if is_snapshot(value) else packed
            size += len(packed.typed[1])
    return {**checkpoint, "channel_values": values}, size


def _is_shallow(value: Any, depth: int) -> bool:
    """The serializer's limit on nesting counts from the top, so deep down a container cannot be tried alone."""
    return not isinstance(value, dict | list | tuple) or _nesting(value) + depth < _MAX_DEPTH * 2


def _nesting(value: Any) -> int:
    level, depth = [value], 0
    while level:
        items = (item for holder in level for item in (holder.values() if isinstance(holder, dict) else holder))
        level, depth = [item for item in items if isinstance(item, dict | list | tuple)], depth + 1
    return depth


def _fields(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, dict):
        return value
    if isinstance(value, BaseModel):
        return dict(vars(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return None


def _key_text(key: Any) -> str:
    """Equal keys should get the same text at each step, or a diff would show them as replaced."""
    try:
        return key if isinstance(key, str) else repr(key)
    except Exception:  # such as an integer of thousands of digits
        log_caught("spelling a key")
        return hex(key) if isinstance(key, int) else object.__repr__(key)


def _step(key: Any) -> str | int:
    return key if isinstance(key, str | int) else str(key)
