"""Small, bounded views of a value of any size, live or stored. Making one runs none of the value's own code."""

import dataclasses
import datetime
import decimal
import enum
import fractions
import hashlib
import json
import math
import pathlib
import uuid
from collections import deque
from collections.abc import Mapping
from itertools import islice
from typing import Any, Final, TypeVar

from .messages import media_in
from .record import Record
from .secret_names import SECRET_TYPES
from .values import MISSING, Json, Opaque, Typed, Value

T = TypeVar("T")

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
_MAX_INT_BITS = 4096
_FILE = "file:"


class Cut(Record, frozen=True, kw_only=True):
    """What a preview lacks. The `CUT` in its text is only for people: a model writes that character too."""

    kept: int = 0  # how many of the leading characters or items are shown; an item may itself be cut
    size: int | None = None  # how many the whole has, if that is known

    @property
    def is_name_only(self) -> bool:
        """Whether the preview only names the value's type, as `<Lock>` does."""
        return not self.kept and self.size is None


class Previewed(Record, frozen=True, kw_only=True):
    """The base of a record that holds the preview of one value."""

    value: Json = None
    cut: Cut | None = None

    @property
    def intact(self) -> Json:
        """The value without the marks of a cut, and without the item of a list in which the cut may fall."""
        if self.cut is None or self.cut.is_name_only:
            return self.value
        if isinstance(self.value, dict):
            return dict(islice(self.value.items(), self.cut.kept))
        return self.value[: max(self.cut.kept - isinstance(self.value, list), 0)]


def preview(value: Any, budget: int = 600) -> Json:
    """For a preview that is only shown. Whatever reasons about one needs the `cut` of a Preview."""
    return Preview(value, budget).value


def literal(value: Value, width: int = 80) -> str:
    """`value` on one line, spelled as in Python."""
    return shortened("not set" if value is MISSING else _spell(preview(value, width * 2)), width)


def fits(value: Value, width: int) -> bool:
    """Whether `literal` spells all of `value`."""
    shown = Preview(value, width * 2)
    return shown.cut is None and len(_spell(shown.value)) <= width


def shortened(text: str, width: int) -> str:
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


class Preview:
    """`value` as JSON of about `budget` characters at most. `cut` is None when it fits."""

    max_depth = 8
    cost_of_part = 4

    def __init__(self, value: Any, budget: int = 600, wider: "Preview | None" = None) -> None:
        self._left = budget
        self._lacks_something: bool = wider is not None and wider._lacks_something
        # By id, each part that is cut. The part is held so that its id is not reused.
        self._cuts: dict[int, tuple[Json, Cut]] = dict(wider._cuts) if wider else {}
        self.value = self._of(value, 0)
        self._spent = budget - self._left
        self.cut = self._cut_of(self.value)
        if self.cut is None and self._lacks_something:
            self.cut = Cut(kept=len(self.value), size=len(self.value))

    @property
    def is_cut(self) -> bool:
        """Whether it ran out of room. An object that is only named does not count."""
        return self._lacks_something

    def narrowed(self, budget: int) -> "Preview":
        """A smaller preview, whose counts are still those of the original value."""
        is_final = self.cut.is_name_only if self.cut else self._spent < budget
        return self if is_final else Preview(self.value, budget, self)

    def _of(self, value: Any, depth: int) -> Json:
        self._left -= self.cost_of_part
        kind = type(value)
        if kind is str:  # first, since recording a step is mostly this
            if len(value) <= self._left and value.isascii() and id(value) not in self._cuts:
                self._left -= len(value)
                return value
            return self._text(value)
        if value is None or kind is bool:
            return value
        if (kind is dict or kind is list) and depth < self.max_depth:
            return self._composite(value, depth + 1)
        if value is MISSING or kind is Opaque:
            return self._named(repr(value))
        if issubclass(kind, enum.Enum):
            return self._of(value._value_, depth + 1)
        if kind.__name__ in SECRET_TYPES or (kind is Typed and value.kind in SECRET_TYPES):
            return MASK
        if issubclass(kind, str):
            return self._text(str.__str__(value))
        if issubclass(kind, int):
            bits = int.bit_length(value)
            return int.__int__(value) if bits <= _MAX_INT_BITS else self._named(f"<integer of {bits} bits>")
        if issubclass(kind, float):
            number = float.__float__(value)
            return number if math.isfinite(number) else str(number)
        if issubclass(kind, bytes | bytearray):
            start = bytes(value[: max(self._left, 24) + 1])
            return self._text(repr(start), unread=len(value) - len(start))
        if issubclass(kind, _PRINTABLE):
            return self._text(str(value))
        if depth >= self.max_depth:
            self._lacks_something = True
            return CUT
        return self._composite(value, depth + 1)

    def _composite(self, value: Any, depth: int) -> Json:
        kind = type(value)
        if issubclass(kind, dict):
            return self._mapping(dict.items(value), *self._extent(value, dict.__len__(value)), depth)
        for base in _SEQUENCES:
            if issubclass(kind, base):
                return self._sequence(base.__iter__(value), *self._extent(value, base.__len__(value)), depth)
        if kind.__module__ == "numpy" and hasattr(kind, "tolist"):
            is_small = value.size <= 64
            return self._of(value.tolist(), depth) if is_small else self._named(f"<array of shape {value.shape}>")
        if (fields := _fields(value)) is not None:
            return self._mapping(fields.items(), len(fields), len(fields), depth)
        return self._named(f"<class {value.__name__}>" if issubclass(kind, type) else f"<{kind.__name__}>")

    def _text(self, text: str, unread: int = 0) -> str:
        there, size = self._extent(text, len(text))
        kept = min(there, max(self._left, 24))
        self._left -= kept
        return clean_text(text) if kept == size else self._marked(clean_text(text[:kept]) + CUT, kept, size + unread)

    def _sequence(self, items: Any, there: int, size: int, depth: int) -> Json:
        shown: list[Json] = []
        for item in islice(items, there):
            if self._left <= 0:
                break
            shown.append(self._of(item, depth))
        kept = len(shown)
        return shown if kept == size else self._marked([*shown, f"{CUT} {size - kept} more"], kept, size)

    def _mapping(self, items: Any, there: int, size: int, depth: int) -> Json:
        shown: dict[str, Json] = {}
        kept = 0
        for key, item in islice(items, there):
            if self._left <= 0:
                break
            name = self._of(key, depth)
            shown[name if isinstance(name, str) else _spell(name)] = self._of(item, depth)
            kept += 1
        return shown if kept == size else self._marked({**shown, CUT: f"{size - kept} more"}, kept, size)

    def _marked(self, part: T, kept: int, size: int) -> T:
        self._cuts[id(part)], self._lacks_something = (part, Cut(kept=kept, size=size)), True
        return part

    def _named(self, name: str) -> str:
        self._cuts[id(name)] = name, Cut()
        return name

    def _cut_of(self, part: Any) -> Cut | None:
        return known[1] if (known := self._cuts.get(id(part))) else None

    def _extent(self, part: Any, length: int) -> tuple[int, int]:
        """How many characters or items are there, and how many the whole has. They differ in a wider preview."""
        cut = self._cut_of(part)
        return (cut.kept, cut.size) if cut and cut.size else (length, length)


class PreviewWithFiles(Preview):
    """An image or other file takes none of the budget: it is put in `files`, and its name there takes its place."""

    def __init__(self, value: Any, budget: int, files: dict[str, Json]) -> None:
        self._files = files
        super().__init__(value, budget)

    def _of(self, value: Any, depth: int) -> Json:
        if type(value) in (str, bytes) and (media := media_in(value)):
            name = f"{_FILE}{hashlib.sha256(media.data.encode()).hexdigest()[:24]}"
            self._files[name] = value if isinstance(value, str) else media.data
            return name
        return super()._of(value, depth)


def with_files(value: Json, files: Mapping[str, Json]) -> Json:
    """The inverse of PreviewWithFiles."""
    if not any(name.startswith(_FILE) for name in files):
        return value
    if isinstance(value, dict):
        return {key: with_files(item, files) for key, item in value.items()}
    if isinstance(value, list):
        return [with_files(item, files) for item in value]
    return files.get(value, value) if isinstance(value, str) and value.startswith(_FILE) else value


def _fields(value: Any) -> dict[str, Any] | None:
    """The fields of a Pydantic model or dataclass. A message leads with its type and drops its empty extras."""
    kind = type(value)
    if hasattr(kind, "__pydantic_fields_set__") and not dataclasses.is_dataclass(kind):
        fields: dict[str, Any] = vars(value)
        if kind.__module__.startswith("langchain_core.messages"):
            extras = {name: item for name, item in fields.items() if item}
            return {"type": fields.get("type"), "content": fields.get("content")} | extras
        return fields
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name, MISSING) for field in dataclasses.fields(kind)}
    return None
