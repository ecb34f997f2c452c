"""Takes secrets and redacted values out of every stored copy of them, without loading any object."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Final, TypeVar

from msgspec.structs import asdict, replace

from ..model.decisions import Alternative, Cause, Operand
from ..model.paths import overlaps, parse_path, value_at
from ..model.previews import CUT, MASK
from ..model.record import Record
from ..model.values import Value
from .channels import is_field
from .decoding import ARGUMENTS, ARRAY, DAMAGE, SECRET_KINDS, SNAPSHOT, UNSERIALISABLE
from .trees import Extension, blanked, pack, unpack

R = TypeVar("R", bound=Record)

LEFT_OUT: Final = {UNSERIALISABLE: "A value left out of this copy"}

_DISTINCTIVE = 4  # characters: a shorter value is too likely to be found in other text by chance
_DISTINCTIVE_PREFIX = 8
_MESSAGE_KEYS = ("type", "role")
_NAMES = {"id", "parent", "launch", "namespace", "task_id", "node", "name", "router", "graph", "kind", "by", "field"}
_STRUCTURE = _NAMES | {"status", "outcome", "evidence", "precision", "fault", "operator", "targets", "waits_for"}
"""Fields of trace records that hold names and codes, never a value from the state."""


@dataclass(frozen=True)
class Rewrite:
    """What to take out of a copy. SecretStr values always go, and so does whatever cannot be read."""

    text: Callable[[str], str] | None = None  # applied to every string
    is_secret: Callable[[str, Any], bool] | None = None  # given a dict's key and scalar value: whether to blank it
    paths: Sequence[str] = ()  # state paths to blank, whatever they hold


class Rewriter:
    """Show it a thread's values with `learn`, so that it knows them elsewhere too. Then rewrite the rows."""

    def __init__(self, rewrite: Rewrite) -> None:
        self._rewrite = rewrite
        self._paths = [path for path in map(parse_path, rewrite.paths) if path]
        self._texts: set[str] = set()
        self._numbers: set[float] = set()
        self._pattern: re.Pattern[str] | None = None
        self._done: dict[str, str] = {}  # a growing state repeats its strings in every checkpoint

    def learn(self, values: dict[str, Value], *, whole: bool = True) -> None:
        """Note what a state holds at the paths, and its secrets. A write is not `whole`: its indexes differ."""
        for path in self._paths:
            if whole or all(isinstance(key, str) for key in path):
                self._note(value_at(values, path))
        self._note_secrets(values)

    def text(self, text: str) -> str:
        if text not in self._done:
            self._done[text] = self._without_known(text)
            if self._rewrite.text:
                self._done[text] = self._rewrite.text(self._done[text])
        return self._done[text]

    def blob(self, tag: str | None, data: bytes | None, channel: str) -> tuple[str, bytes]:
        """One write."""
        if tag == "null" or not (is_field(channel) or channel.startswith("__")):
            return tag or "null", data or b""
        try:
            tree = data if tag in ("bytes", "bytearray") else unpack(tag, data or b"")
            return pack(tag, self._channel(channel, tree, whole=False))
        except DAMAGE:
            return pack("msgpack", LEFT_OUT)

    def checkpoint(self, tag: str | None, data: bytes) -> tuple[str, bytes]:
        try:
            body = unpack(tag, data)
            values = body["channel_values"].items()
            body["channel_values"] = {name: self._channel(name, value, whole=True) for name, value in values}
            if body.get("pending_sends"):
                body["pending_sends"] = self._value(body["pending_sends"])
            return pack(tag, body)
        except (*DAMAGE, AttributeError):
            return "left out", b""

    def metadata(self, data: bytes) -> bytes:
        try:
            metadata = json.loads(data)
            kept = ("source", "step", "parents", "counters_since_delta_snapshot")
            # Older releases repeat each write here, in envelopes that a path would not see through.
            rest = {key: value for key, value in metadata.items() if key not in (*kept, "writes")}
            return json.dumps(self._value(rest) | {key: metadata[key] for key in kept if key in metadata}).encode()
        except (*DAMAGE, AttributeError):
            return b"{}"

    def record(self, record: R) -> R:
        """A trace record, with all those inside it."""
        fields = {name: self._field(value) for name, value in asdict(record).items() if name not in _STRUCTURE}
        if isinstance(record, Cause | Operand):
            paths = [record.path, *getattr(record, "paths", ())]
            fields["path"], fields["value"] = record.path, self._seen_at(list(filter(None, paths)), record.value)
        elif isinstance(record, Alternative):
            fields["change"] = {path: self._seen_at([path], value) for path, value in record.change.items()}
        return replace(record, **fields)

    def _field(self, value: Any) -> Any:
        if isinstance(value, Record):
            return self.record(value)
        if isinstance(value, tuple):
            return tuple(map(self._field, value))
        return value if isinstance(value, int | float) else self._value(value)

    def _seen_at(self, paths: list[str], value: Any) -> Any:
        """A value that a router read from, or computed from, some state paths."""
        for path in map(parse_path, paths):
            keys = [key for key in path if isinstance(key, str)]
            # Indexes are left out, since the same item is [-1] to a router and [3] to the user.
            is_redacted = any(overlaps(tuple(keys), tuple(k for k in own if isinstance(k, str))) for own in self._paths)
            if is_redacted or (keys and self._is_secret(keys[-1], value)):
                return MASK
        return self._value(value)

    def _channel(self, name: str, tree: Any, *, whole: bool) -> Any:
        if not (is_field(name) or name.startswith("__")) or tree == name:
            return tree  # routing, which holds only the names of nodes
        for path in self._paths:
            if path[0] == name and (whole or all(isinstance(key, str) for key in path)):
                tree = blanked(tree, path[1:])
        return MASK if self._is_secret(name, tree) else self._value(tree)

    def _value(self, tree: Any) -> Any:
        if isinstance(tree, str):
            return self.text(tree)
        if isinstance(tree, dict):
            for path in self._paths:  # any dict may be a copy of the state, such as an input or a Send's argument
                tree = blanked(tree, path)
            return {
                self.text(key) if isinstance(key, str) else key: self._entry(key, item) for key, item in tree.items()
            }
        if isinstance(tree, list):
            return [self._value(item) for item in tree]
        if isinstance(tree, Extension):
            return self._extension(tree)
        if isinstance(tree, bytes):
            return self.text(tree.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        return MASK if type(tree) in (int, float) and tree in self._numbers else tree

    def _entry(self, key: Any, item: Any) -> Any:
        return MASK if isinstance(key, str) and self._is_secret(key, item) else self._value(item)

    def _extension(self, tree: Extension) -> Any:
        if tree.code == SNAPSHOT:
            return Extension(tree.code, self._value(tree.payload))
        if tree.code >= ARRAY:
            return tree
        module, kind, content, *rest = tree.payload
        if kind in SECRET_KINDS:
            content = MASK if isinstance(content, str) else MASK.encode()
        elif kind == "Send" and tree.code == ARGUMENTS:
            content = [content[0], *self._value(content[1:])]
        else:
            content = self._value(content)
        return Extension(tree.code, [module, kind, content, *rest])

    def _is_secret(self, key: str, value: Any) -> bool:
        is_secret = self._rewrite.is_secret
        return is_secret is not None and isinstance(value, str | int | float | bytes) and is_secret(key, value)

    def _note_secrets(self, value: Value) -> None:
        if isinstance(value, dict):
            for key, item in value.items():
                if isinstance(key, str) and self._is_secret(key, item):
                    self._note(item)
                self._note_secrets(item)
        elif isinstance(value, list):
            for item in value:
                self._note_secrets(item)
        elif getattr(value, "kind", None) in SECRET_KINDS and isinstance(value, str):
            self._note(value)

    def _note(self, value: Value) -> None:
        for leaf in _leaves(value):
            text = leaf.decode(errors="surrogateescape") if isinstance(leaf, bytes) else str(leaf)
            if len(text) >= _DISTINCTIVE and text not in self._texts:
                self._texts |= {text, repr(text)[1:-1], json.dumps(text)[1:-1]}  # as printed, too
                self._pattern = None
                if isinstance(leaf, int | float):
                    self._numbers.add(leaf)

    def _without_known(self, text: str) -> str:
        if not self._texts:
            return text
        if self._pattern is None:
            self._pattern = re.compile("|".join(map(re.escape, sorted(self._texts, key=len, reverse=True))))
        if text.endswith(CUT):  # a preview may end part of the way through a value
            for known in self._texts:
                at = text.find(known[:_DISTINCTIVE_PREFIX])
                while at >= 0 and not known.startswith(text[at:-1]):
                    at = text.find(known[:_DISTINCTIVE_PREFIX], at + 1)
                if at >= 0:
                    text = text[:at] + MASK + CUT
        return self._pattern.sub(MASK, text)


def _leaves(value: Value) -> Iterator[str | bytes | float]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in _MESSAGE_KEYS:
                yield from _leaves(item)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item)
    elif isinstance(value, str | bytes | int | float) and not isinstance(value, bool):
        yield value
