"""Turns stored bytes into the objects that a router saw. The data can name only classes that are already imported."""

import collections
import dataclasses
import datetime
import decimal
import enum
import ipaddress
import pathlib
import re
import sys
import uuid
import zoneinfo
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import msgspec
from langchain_core import documents, messages
from langchain_core.runnables import Runnable
from langgraph.types import Send
from pydantic import BaseModel, SecretBytes, SecretStr

from ...debug_log import log_caught
from ...store.checkpoints import decoding
from ..compat.backports import validated_by_name
from ..compat.graph_parts import Graph, builder_of
from ..failures import is_users
from ..load.field_types import classes_within, is_enum, is_model
from ..record.saving.serializer import PLACEHOLDER

_KEPT_MESSAGES = 20_000
_SCALARS = (str, int, float, bool)
_ADDRESSES = [getattr(ipaddress, f"IPv{v}{kind}") for v in (4, 6) for kind in ("Address", "Interface", "Network")]
_PLAIN: dict[tuple[str, str], Callable[..., Any]] = {
    **{
        (kind.__module__.partition(".")[0], kind.__name__): kind
        for kind in (
            *(set, frozenset, collections.deque, uuid.UUID, decimal.Decimal, zoneinfo.ZoneInfo, *_ADDRESSES),
            *(datetime.date, datetime.time, datetime.timedelta, datetime.timezone, SecretStr, SecretBytes),
        )
    },
    **{("pathlib", name): pathlib.Path for name in ("Path", "PosixPath", "WindowsPath")},
    ("datetime", "datetime"): datetime.datetime.fromisoformat,
    ("re", "compile"): re.compile,
    ("langgraph", "Send"): lambda node, argument, *_: Send(node, argument),
}


class UnreadableError(Exception):
    """Its text completes "The field NAME ...", as in "is untracked, so it is never stored"."""


class Reviver:
    """Call it under `sealed()`: building a model runs its validators."""

    def __init__(self, graphs: Iterable[Graph]) -> None:
        self._schemas = [schema for builder in map(builder_of, graphs) if builder for schema in builder.schemas]
        # Every checkpoint repeats the whole conversation, so without this a long run would be built many times over.
        self._messages: dict[bytes, Any] = {}
        self._decoder = msgspec.msgpack.Decoder(ext_hook=self._extension)
        self._sharing = msgspec.msgpack.Decoder(ext_hook=self._shared_extension)

    def revive(self, tag: str | None, data: Any, *, shared: bool = False) -> Any:
        """With `shared`, a message may be the very object that an earlier call returned."""
        if tag == "null":
            return None
        data = decoding.as_bytes(data)
        if tag in ("bytes", "bytearray"):
            return data if tag == "bytes" else bytearray(data)
        if tag != "msgpack":
            raise UnreadableError("is " + ("stored as JSON" if tag == "json" else decoding.why_unreadable(tag)))
        if PLACEHOLDER.encode() in data:
            raise UnreadableError("held something that could not be stored")
        try:
            msgspec.msgpack.decode(data, type=msgspec.Raw)  # proves the lengths before memory is set aside for them
            return (self._sharing if shared else self._decoder).decode(data)
        except UnreadableError:
            raise
        except Exception as error:
            log_caught("rebuilding a stored value")
            raise UnreadableError(f"cannot be rebuilt from what is stored ({type(error).__name__})") from None

    def forget(self) -> None:
        self._messages.clear()

    def _shared_extension(self, code: int, data: memoryview) -> Any:
        key = bytes(data)
        if (value := self._messages.get(key)) is not None:
            return value
        if code == decoding.SNAPSHOT:
            return self._sharing.decode(data)
        value = self._extension(code, data)
        if isinstance(value, messages.BaseMessage) and value.id:  # add_messages would give it an id in place
            if len(self._messages) >= _KEPT_MESSAGES:
                self._messages.clear()
            self._messages[key] = value
        return value

    def _extension(self, code: int, data: memoryview) -> Any:
        payload = self._decoder.decode(data)
        if code == decoding.SNAPSHOT:
            return payload
        if code == decoding.ARRAY:
            return _array(*payload)
        if code == decoding.TRANSCRIPT:
            raise UnreadableError("is kept in a transcript outside the checkpoint")
        module, name, content = payload[:3]
        if build := _PLAIN.get((module.partition(".")[0], name)):
            if code == decoding.KEYWORDS:
                return build(**content)
            return build(*content) if code == decoding.ARGUMENTS else build(content)
        kind = _class_in(module, name) or self._by_name.get(name)
        if kind is None:
            raise UnreadableError(f"holds a {str(name)[:80]}, a class that today's code does not define")
        return _instance(kind, content)

    @cached_property
    def _by_name(self) -> dict[str, type]:
        """A class that was stored as `__main__`'s, or under the name of a file that has been renamed since."""
        files = ((getattr(module, "__dict__", {}).get("__file__"), module) for module in list(sys.modules.values()))
        own = [value for file, module in files if file and is_users(file) for value in vars(module).values()]
        common = [documents.Document, *(getattr(messages, name) for name in messages.__all__ if "Message" in name)]
        return {kind.__name__: kind for kind in (*common, *own, *classes_within(self._schemas)) if holds_data(kind)}


def _class_in(module: str, name: str) -> type | None:
    kind = getattr(sys.modules.get(module), "__dict__", {}).get(name)  # a module's __getattr__ could import
    return kind if holds_data(kind) else None


def holds_data(kind: Any) -> bool:
    if not issubclass(type(kind), type) or issubclass(kind, Runnable):
        return False
    is_named_tuple = issubclass(kind, tuple) and hasattr(kind, "_fields")
    return is_model(kind) or is_enum(kind) or is_named_tuple


def _instance(kind: Any, content: Any) -> Any:
    """The stored values have been through the validators once already, so they win over a second pass."""
    if issubclass(kind, enum.Enum):
        return kind(tuple(content) if isinstance(content, list) else content)
    if issubclass(kind, tuple):
        return kind(**content)
    if issubclass(kind, BaseModel):
        return _model(kind, content)
    fields = [field for field in dataclasses.fields(kind) if field.name in content]
    value = kind(**{field.name: content[field.name] for field in fields if field.init})
    for field in fields:
        object.__setattr__(value, field.name, content[field.name])
    return value


def _model(kind: type[BaseModel], content: Any) -> BaseModel:
    try:
        model = validated_by_name(kind, content)  # nested models are stored as dicts
    except ValueError:
        return kind.model_construct(**content)
    if isinstance(content, dict):
        held = vars(model)
        held.update({key: item for key, item in content.items() if type(item) is type(held.get(key)) in _SCALARS})
    return model


def _array(dtype: str, shape: list[int], order: str, data: bytes) -> Any:
    if (numpy := sys.modules.get("numpy")) is None:
        raise UnreadableError("holds a numpy array, and today's code does not import numpy")
    return numpy.frombuffer(data, dtype=numpy.dtype(dtype)).reshape(shape, order=order)
