"""Stored state as inert data: dicts, lists and scalars, with a few subclasses that remember the original type."""

import base64
import enum
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Final, TypeAlias

Value: TypeAlias = Any
"""None, bool, int, float, str, bytes, list, dict, or one of the classes below."""

Json: TypeAlias = Any
"""What strict JSON can hold."""


class _Missing(enum.Enum):
    MISSING = "not set"

    def __repr__(self) -> str:
        return "not set"


MISSING: Final = _Missing.MISSING


class Object(dict[Any, Value]):
    """A message, Pydantic model or dataclass, as its fields."""

    __slots__ = ("kind", "module")

    def __init__(self, kind: str = "", fields: Any = (), module: str = "") -> None:
        super().__init__(fields)
        self.kind = kind
        self.module = module


class Typed(str):
    """A date, UUID, Decimal, SecretStr or the like, as its text."""

    kind: str

    def __new__(cls, text: str, kind: str = "") -> "Typed":
        self = super().__new__(cls, text)
        self.kind = kind
        return self


class Unordered(list[Value]):
    """A set. Its items are sorted, so that equal sets compare equal."""

    __slots__ = ()

    def __init__(self, items: Iterable[Value] = ()) -> None:
        super().__init__(sorted(items, key=repr))


@dataclass(frozen=True, slots=True)
class Opaque:
    """A value that cannot be read safely or was never stored."""

    reason: str
    fingerprint: str = ""  # tells two unreadable values apart
    is_stand_in: bool = False  # the checkpoint holds this label, since the value could not be stored

    def __repr__(self) -> str:
        return f"<{self.reason}>"


MESSAGE_TYPES: Final = frozenset({"human", "ai", "system", "tool", "function", "chat", "remove", "AIMessageChunk"})


def is_message(value: Value) -> bool:
    """Whether this is a LangChain message, or a dict in the OpenAI style."""
    if not isinstance(value, dict) or "content" not in value:
        return False
    kind = value.get("type")
    return isinstance(value.get("role"), str) or (isinstance(kind, str) and kind in MESSAGE_TYPES)


def same(left: Value, right: Value) -> bool:
    """Equality as a reader of a diff expects it: NaN equals NaN, and True is not 1."""
    if left is right:
        return True
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(item, right[key]) for key, item in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    if isinstance(left, bool) != isinstance(right, bool):
        return False
    return bool(left == right or (left != left and right != right))


def to_json(value: Value) -> Json:
    """The whole value as strict JSON."""
    if isinstance(value, str):
        return str(value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, dict):
        return {_key_text(key, value): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    return None if value is MISSING else repr(value)


def _key_text(key: Value, mapping: dict[Value, Value]) -> str:
    """A key that is not text gains its type where its text is a key too, as in {1: ..., "1": ...}."""
    text = str(key)
    return f"{text} ({type(key).__name__})" if not isinstance(key, str) and text in mapping else text
