"""Turns stored bytes into inert values. Nothing that the data names is imported or called."""

import datetime
import json
import math
import re
import struct
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any, Final

import msgspec
import ormsgpack
from xxhash import xxh3_64_hexdigest

from ...model.paths import StatePath
from ...model.secret_names import SECRET_TYPES
from ...model.values import Object, Opaque, Typed, Unordered, Value

MAX_BYTES = 512 * 2**20
MAX_DEPTH = 255  # LangGraph's serializer stops at the same depth
MAX_OBJECT_DEPTH = 64
MAX_ARRAY_ITEMS = 100_000

UNSERIALISABLE: Final = "__unserialisable__"
_MARKER = UNSERIALISABLE.encode()

ONE_ARGUMENT, ARGUMENTS, KEYWORDS, METHOD, PYDANTIC_1, PYDANTIC_2, ARRAY, SNAPSHOT, TRANSCRIPT = range(9)

DAMAGE: Final = (msgspec.MsgspecError, ValueError, TypeError, LookupError, ArithmeticError, RecursionError)
"""What reading damaged data can raise."""

_TEXT_MODULES = frozenset({"decimal", "ipaddress", "zoneinfo"})
_ARRAY_FORMATS = {"b1": "?", "i1": "b", "u1": "B", "i2": "h", "u2": "H", "i4": "i", "u4": "I", "i8": "q", "u8": "Q"}
_ARRAY_FORMATS |= {"f2": "e", "f4": "f", "f8": "d"}
_JSON_MESSAGE = re.compile(r"(Human|AI|System|Tool|Function|Chat|Remove)Message(?:Chunk)?")
_skip = msgspec.msgpack.Decoder(msgspec.Raw).decode


class _Duration(Typed):
    """It keeps its length, since a time zone is stored as one."""

    length: datetime.timedelta

    @classmethod
    def of(cls, length: datetime.timedelta) -> "_Duration":
        self = cls(str(length), "timedelta")
        self.length = length
        return self


def decode(tag: str | None, data: Any) -> Value:
    """The value behind one of the saver's (type, bytes) pairs. It never raises: what cannot be read is Opaque."""
    if tag == "null":
        return None
    data = as_bytes(data)
    if tag in ("bytes", "bytearray"):
        return data
    if len(data) > MAX_BYTES:
        return _opaque(f"larger than the limit of {MAX_BYTES // 2**20} MB", data)
    if tag not in ("msgpack", "json"):
        return _opaque(why_unreadable(tag), data)
    try:
        value = _unpack(data, 0) if tag == "msgpack" else json.loads(data, object_hook=_from_envelope)
        return value if _MARKER not in data and _is_tidy(value) else _tidy(value, 0)
    except DAMAGE:
        return _opaque("damaged", data)


def why_unreadable(tag: str | None) -> str:
    if tag == "pickle":
        return "pickled, and loading a pickle would run code"
    if tag in ("msgpack", "json", None):
        return "damaged"
    return "encrypted" if "+" in str(tag) else f"stored in the unknown format {str(tag)[:40]!r}"


def as_bytes(data: Any) -> bytes:
    """SQLite lets any column hold any type."""
    if isinstance(data, bytes | bytearray | memoryview | msgspec.Raw):
        return bytes(data)
    return b"" if data is None else str(data).encode()


def _opaque(reason: str, data: bytes | memoryview) -> Opaque:
    return Opaque(reason, xxh3_64_hexdigest(data))


def _unpack(data: bytes | memoryview, depth: int) -> Value:
    _skip(data)  # proves the lengths in the headers before memory is set aside for them
    return _DECODERS[depth](data)


def _decoder(depth: int) -> Callable[[bytes | memoryview], Value]:
    def extension(code: int, data: memoryview) -> Value:
        if depth == MAX_OBJECT_DEPTH:
            return _opaque(f"objects nested more than {MAX_OBJECT_DEPTH} deep", data)
        try:
            return _from_extension(code, _unpack(data, depth + 1))
        except (*DAMAGE, struct.error):
            return _opaque("damaged", data)

    return msgspec.msgpack.Decoder(ext_hook=extension).decode


_DECODERS = [_decoder(depth) for depth in range(MAX_OBJECT_DEPTH + 1)]


def _from_extension(code: int, payload: Any) -> Value:
    if code == SNAPSHOT:
        return payload
    if code == ARRAY:
        return _array(*payload)
    if code == TRANSCRIPT:
        return Opaque("kept in a transcript outside the checkpoint", repr(payload))
    module, kind, content = payload[:3]
    if not (0 <= code <= PYDANTIC_2 and isinstance(module, str) and isinstance(kind, str)):
        raise ValueError(code)
    if code == ONE_ARGUMENT:
        return _from_argument(module, kind, content)
    if code == ARGUMENTS:
        return _from_arguments(module, kind, content)
    if code == METHOD:
        return Typed(str(content), kind)
    if module == "datetime":
        clock = datetime.time(content["hour"], content["minute"], content["second"], content["microsecond"])
        return Typed(f"{clock} {content['tzinfo'] or ''}".strip(), kind)
    # A root model dumps to its bare value.
    return Object(kind, content, module) if isinstance(content, dict) else content


def _from_argument(module: str, kind: str, argument: Value) -> Value:
    if kind in ("set", "frozenset"):
        return Unordered(argument)
    if kind == "UUID":
        return Typed(str(uuid.UUID(str(argument))), kind)
    if kind in SECRET_TYPES or module in _TEXT_MODULES:
        return Typed(argument.decode(errors="replace") if isinstance(argument, bytes) else str(argument), kind)
    return argument  # an enum's value or a deque's items


def _from_arguments(module: str, kind: str, arguments: list[Value]) -> Value:
    if kind == "Send":
        return Object(kind, {"node": arguments[0], "arg": arguments[1]}, module)
    if module.startswith("pathlib"):
        return Typed(str((PureWindowsPath if "Windows" in kind else PurePosixPath)(*arguments)), kind)
    if module == "re":
        return Typed(str(arguments[0]), "Pattern")
    if kind == "date":
        return Typed(datetime.date(*arguments).isoformat(), kind)
    if kind == "timedelta":
        return _Duration.of(datetime.timedelta(*arguments))
    if kind == "timezone":
        if not isinstance(arguments[0], _Duration):
            raise ValueError(kind)
        return Typed(str(datetime.timezone(arguments[0].length, *arguments[1:])), kind)
    return Object(kind, {"args": arguments}, module)


def _array(dtype: str, shape: list[int], order: str, data: bytes) -> Value:
    """A numpy array as nested lists."""
    if len(shape) > 64 or not all(type(length) is int and length >= 0 for length in shape):
        raise ValueError(shape)
    letter = _ARRAY_FORMATS.get(dtype[1:])
    if not letter or math.prod(max(length, 1) for length in shape) > MAX_ARRAY_ITEMS:
        return _opaque(f"array of {dtype} with shape {tuple(shape)}", data)
    flat = struct.unpack(f"{'>' if dtype[0] == '>' else '<'}{math.prod(shape)}{letter}", data)
    strides = [math.prod(shape[:axis] if order == "F" else shape[axis + 1 :]) for axis in range(len(shape))]

    def nest(axis: int, offset: int) -> Value:
        if axis == len(shape):
            return flat[offset]
        return [nest(axis + 1, offset + index * strides[axis]) for index in range(shape[axis])]

    return nest(0, 0)


def _from_envelope(item: dict[str, Any]) -> Value:
    """An object as the JSON serializers of LangGraph.js and early LangGraph wrap it."""
    name = item.get("id")
    if item.get("lc") == 2 and item.get("type") == "undefined":
        return None
    if "lc" not in item or item.get("type") != "constructor" or not isinstance(name, list) or not name:
        return item
    module, kind, fields = ".".join(map(str, name[:-1])), str(name[-1]), item.get("kwargs")
    if isinstance(fields, dict) and fields:
        message = _JSON_MESSAGE.fullmatch(kind)
        return Object(kind, {"type": message[1].lower(), "content": ""} | fields if message else fields, module)
    match item.get("args"):
        case [list(items)] if kind.lower() in ("set", "frozenset"):
            return Unordered(items)
        case list(arguments) if module.startswith("pathlib") or kind in ("date", "timedelta", "timezone"):
            with suppress(*DAMAGE):
                return _from_arguments(module, kind, arguments)
        case [list(pairs)] if kind == "Map":
            with suppress(*DAMAGE):  # a key may be an object
                return Object(kind, pairs)
        case [list(items)] if kind == "Uint8Array":
            with suppress(*DAMAGE):
                return bytes(items)
        case [str(pattern), str(flags)] if kind == "RegExp":
            return Typed(f"/{pattern}/{flags}", kind)
        case [str(text)]:
            return Typed(text, kind)
    return item


def _is_tidy(value: Value) -> bool:
    """Whether `value` is plain data within MAX_DEPTH. Packing it finds that out much faster than a walk."""
    if not isinstance(value, dict | list):
        return value is None or isinstance(value, int | float | bytes)
    try:
        ormsgpack.packb(value, option=ormsgpack.OPT_NON_STR_KEYS | ormsgpack.OPT_PASSTHROUGH_DATETIME)
    except TypeError:
        return False
    return True


def placeholders(value: Value, path: StatePath = ()) -> Iterator[StatePath]:
    """Where decoded state has a label in place of a value that could not be stored."""
    if isinstance(value, Opaque) and value.is_stand_in:
        yield path
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from placeholders(item, (*path, key if isinstance(key, str | int) else str(key)))


def _tidy(value: Value, depth: int) -> Value:
    if isinstance(value, dict | list) and depth >= MAX_DEPTH:
        return Opaque(f"nested more than {MAX_DEPTH} deep")
    if isinstance(value, dict):
        if len(value) == 1 and UNSERIALISABLE in value:
            return Opaque(f"{value[UNSERIALISABLE]}, which could not be stored", is_stand_in=True)
        for key, item in value.items():
            value[key] = _tidy(item, depth + 1)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            value[index] = _tidy(item, depth + 1)
    elif isinstance(value, datetime.datetime):
        return Typed(value.isoformat(), "datetime")
    elif type(value) is str and not value.isascii():
        return value.encode(errors="replace").decode()  # JSON can spell a lone surrogate
    return value
