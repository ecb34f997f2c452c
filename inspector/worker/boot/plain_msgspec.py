"""The parts of msgspec that a worker uses, for a Python that our copy of it was not compiled for.

It is built on dataclasses, `json` and ormsgpack, which every LangGraph project has. `tests/worker/boot` holds it
against the real library.
"""

import copy
import dataclasses
import functools
import json as _json
import math
import types
import typing
from collections.abc import Callable
from typing import Any, ClassVar

import ormsgpack

_Hook = Callable[[Any], Any] | None


class MsgspecError(Exception):
    pass


class ValidationError(MsgspecError):
    pass


class Raw(bytes):
    """A msgpack value that is still packed."""


class Struct:
    __struct_fields__: ClassVar[tuple[str, ...]] = ()
    _options: ClassVar[dict[str, bool]] = {}

    def __init_subclass__(cls, *, kw_only: bool = False, **options: bool) -> None:
        cls._options = cls._options | options
        for name, default in list(vars(cls).items()):
            if isinstance(default, list | dict | set) and name != "_options" and not name.startswith("__"):
                setattr(cls, name, dataclasses.field(default_factory=functools.partial(copy.copy, default)))
        dataclasses.dataclass(cls, frozen=cls._options.get("frozen", False), kw_only=kw_only)
        cls.__struct_fields__ = tuple(field.name for field in dataclasses.fields(cls))  # type: ignore[arg-type]

    def __class_getitem__(cls, item: Any) -> Any:
        return cls


@functools.cache
def _defaults(kind: Any) -> dict[str, Any]:
    fields = dataclasses.fields(kind)
    return {it.name: it.default_factory() if callable(it.default_factory) else it.default for it in fields}


def to_builtins(value: Any, *, enc_hook: _Hook = None) -> Any:
    kind: Any = type(value)
    if value is None or kind in (str, int, float, bool):
        return value
    if isinstance(value, Struct):
        plain = {"type": kind.__name__} if value._options.get("tag") else {}
        for name, default in _defaults(kind).items():
            item = getattr(value, name)
            if not (value._options.get("omit_defaults") and type(item) is type(default) and item == default):
                plain[name] = to_builtins(item, enc_hook=enc_hook)
        return plain
    if isinstance(value, dict):
        return {to_builtins(k, enc_hook=enc_hook): to_builtins(v, enc_hook=enc_hook) for k, v in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        items = [to_builtins(item, enc_hook=enc_hook) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if hasattr(kind, "__dataclass_fields__"):
        return to_builtins({name: getattr(value, name) for name in _defaults(kind)}, enc_hook=enc_hook)
    if enc_hook is None:
        raise TypeError(f"Encoding objects of type {kind.__name__} is unsupported")
    return to_builtins(enc_hook(value), enc_hook=enc_hook)


_hints = functools.cache(typing.get_type_hints)


def convert(value: Any, type: Any) -> Any:
    origin, arguments = typing.get_origin(type) or type, typing.get_args(type)
    if origin is Any:
        return value
    if origin is Raw:
        return Raw(_pack(value))
    if origin in (typing.Union, types.UnionType):
        for option in arguments:
            try:
                return convert(value, option)
            except ValidationError:
                continue
    elif origin is typing.Literal:
        if value in arguments:
            return value
    elif issubclass(origin, Struct):
        if isinstance(value, dict) and (not origin._options.get("tag") or value.get("type") == origin.__name__):
            return _struct(origin, value)
    elif origin is dict:
        if isinstance(value, dict):
            return {key: convert(item, arguments[1]) for key, item in value.items()} if arguments else value
    elif origin in (list, tuple, set, frozenset):
        if isinstance(value, list | tuple):
            is_fixed = origin is tuple and arguments and arguments[-1] is not ...
            kinds = arguments if is_fixed else (arguments or (Any,))[:1] * len(value)
            if len(kinds) == len(value):
                return origin(map(convert, value, kinds))
    elif value.__class__ is origin or (origin is float and value.__class__ is int):
        return float(value) if origin is float else value
    raise ValidationError(f"Expected {type}, got {value.__class__.__name__}")


def _struct(kind: Any, value: dict[str, Any]) -> Any:
    hints = _hints(kind)
    fields = {name: convert(value[name], hints[name]) for name in kind.__struct_fields__ if name in value}
    try:
        return kind(**fields)
    except TypeError as error:  # a required field is missing
        raise ValidationError(str(error)) from None


def _without_nan(plain: Any) -> Any:
    if isinstance(plain, dict):
        return {key: _without_nan(item) for key, item in plain.items()}
    if isinstance(plain, list | tuple):
        return [_without_nan(item) for item in plain]
    return None if isinstance(plain, float) and not math.isfinite(plain) else plain


def _encode_json(value: Any, *, enc_hook: _Hook = None) -> bytes:
    plain = _without_nan(to_builtins(value, enc_hook=enc_hook))
    return _json.dumps(plain, ensure_ascii=False, separators=(",", ":")).encode()


def _decode_json(data: bytes | str, *, type: Any = Any) -> Any:
    return convert(_json.loads(data), type)


def _pack(value: Any, *, enc_hook: _Hook = None) -> bytes:
    def default(item: Any) -> Any:
        if isinstance(item, Raw):
            return _unpack(item)
        if enc_hook is None:
            raise TypeError(f"Encoding objects of type {type(item).__name__} is unsupported")
        return enc_hook(item)

    options = ormsgpack.OPT_NON_STR_KEYS | ormsgpack.OPT_PASSTHROUGH_SUBCLASS
    return ormsgpack.packb(value, default=default, option=options)


def _unpack(data: Any, *, type: Any = Any, ext_hook: Callable[[int, Any], Any] = ormsgpack.Ext) -> Any:
    if type is Raw:  # callers ask for it only to validate lengths, which ormsgpack does while unpacking
        return Raw(data)
    return convert(ormsgpack.unpackb(bytes(data), ext_hook=ext_hook, option=ormsgpack.OPT_NON_STR_KEYS), type)


def _codec(encode: Callable[..., bytes], decode: Callable[..., Any]) -> types.SimpleNamespace:
    return types.SimpleNamespace(
        encode=encode,
        decode=decode,
        Encoder=lambda **options: types.SimpleNamespace(encode=functools.partial(encode, **options)),
        Decoder=lambda type=Any, **options: types.SimpleNamespace(
            decode=functools.partial(decode, type=type, **options)
        ),
        Ext=ormsgpack.Ext,
    )


json = _codec(_encode_json, _decode_json)
msgpack = _codec(_pack, _unpack)
structs = types.SimpleNamespace(replace=dataclasses.replace)
