"""Small, bounded views of a value of any size, live or stored. Making one runs none of the value's own code."""

import dataclasses
import datetime
import decimal
import enum
import fractions
import json
import math
import pathlib
import uuid
from collections import deque
from itertools import islice
from typing import Any, Final

from .values import MISSING, Json, Opaque, Typed, Value

MASK: Final = "••••••"
CUT: Final = "…"

_PRINTABLE = (
    datetime.date,
    datetime.time,
    datetime.timedelta,
    decimal.Decimal,
    fractions.Fraction,
    pathlib.PurePath,
    uuid.UUID,
    complex,
    range,
)
_SEQUENCES = (list, tuple, set, frozenset, deque)
_SECRET_TYPES = ("SecretStr", "SecretBytes")
_MAX_DEPTH = 8
_MAX_INT_BITS = 4096


def preview(value: Any, budget: int = 600) -> Json:
    """`value` as JSON of about `budget` characters at most. A value that fits is exact; a cut is marked with `CUT`."""
    return _Preview(budget).of(value, 0)


def literal(value: Value, width: int = 80) -> str:
    """`value` on one line, spelled as in Python."""
    text = "not set" if value is MISSING else _spell(preview(value, width * 2))
    return text if len(text) <= width else text[: width - 1] + CUT


def clean_text(text: str) -> str:
    """`text` without lone surrogates, which no JSON encoder or database accepts."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def _spell(value: Json) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, list):
        return "[" + ", ".join(map(_spell, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_spell(key)}: {_spell(item)}" for key, item in value.items()) + "}"
    return repr(value)


class _Preview:
    def __init__(self, budget: int) -> None:
        self.left = budget

    def of(self, value: Any, depth: int) -> Json:
        self.left -= 4
        kind = type(value)
        if value is None or kind is bool:
            return value
        if value is MISSING or kind is Opaque:
            return repr(value)
        if issubclass(kind, enum.Enum):
            return self.of(value._value_, depth + 1)
        if kind.__name__ in _SECRET_TYPES or (kind is Typed and value.kind in _SECRET_TYPES):
            return MASK
        if issubclass(kind, str):
            return self._text(str.__str__(value))
        if issubclass(kind, int):
            bits = int.bit_length(value)
            return int.__int__(value) if bits <= _MAX_INT_BITS else f"<integer of {bits} bits>"
        if issubclass(kind, float):
            number = float.__float__(value)
            return number if math.isfinite(number) else str(number)
        if issubclass(kind, bytes | bytearray):
            return self._text(repr(bytes(value[: max(self.left, 24) + 1])))
        if issubclass(kind, _PRINTABLE):
            return self._text(str(value))
        if depth >= _MAX_DEPTH:
            return CUT
        return self._composite(value, depth + 1)

    def _composite(self, value: Any, depth: int) -> Json:
        kind = type(value)
        if issubclass(kind, dict):
            return self._mapping(dict.items(value), dict.__len__(value), depth)
        for base in _SEQUENCES:
            if issubclass(kind, base):
                return self._sequence(base.__iter__(value), base.__len__(value), depth)
        if kind.__module__ == "numpy" and hasattr(kind, "tolist"):
            return self.of(value.tolist(), depth) if value.size <= 64 else f"<array of shape {value.shape}>"
        if (fields := _fields(value)) is not None:
            return self._mapping(fields.items(), len(fields), depth)
        if issubclass(kind, type):
            return f"<class {value.__name__}>"
        return f"<{kind.__name__}>"

    def _text(self, text: str) -> str:
        room = max(self.left, 24)
        self.left -= min(len(text), room)
        return clean_text(text if len(text) <= room else text[:room] + CUT)

    def _sequence(self, items: Any, size: int, depth: int) -> list[Json]:
        shown: list[Json] = []
        for item in islice(items, max(self.left, 0)):
            if self.left <= 0:
                break
            shown.append(self.of(item, depth))
        return shown if len(shown) == size else [*shown, f"{CUT} {size - len(shown)} more"]

    def _mapping(self, items: Any, size: int, depth: int) -> dict[str, Json]:
        shown: dict[str, Json] = {}
        for count, (key, item) in enumerate(items):
            if self.left <= 0:
                shown[CUT] = f"{size - count} more"
                break
            name = self.of(key, depth)
            shown[name if isinstance(name, str) else _spell(name)] = self.of(item, depth)
        return shown


def _fields(value: Any) -> dict[str, Any] | None:
    """The fields of a Pydantic model or dataclass. A message leads with its type and drops its empty extras."""
    kind = type(value)
    if hasattr(kind, "__pydantic_fields__") and not dataclasses.is_dataclass(kind):
        fields: dict[str, Any] = vars(value)
        if kind.__module__.startswith("langchain_core.messages"):
            extras = {name: item for name, item in fields.items() if item}
            return {"type": fields.get("type"), "content": fields.get("content")} | extras
        return fields
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name, MISSING) for field in dataclasses.fields(kind)}
    return None
