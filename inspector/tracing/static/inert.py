"""Questions about a live value that are answered without running any of its own code."""

import datetime
import decimal
import enum
import pathlib
import uuid
from collections import deque
from collections.abc import Hashable
from types import BuiltinFunctionType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, Final

from ...model.values import MISSING

UNSEEN: Final = object()
"""A value that cannot be looked at safely."""

SCALARS: Final = frozenset({type(None), bool, int, float, str, bytes})
SEQUENCES: Final = (list, tuple, deque)
COLLECTIONS: Final = (list, tuple, deque, dict, set, frozenset)
CODE: Final = (type, ModuleType, FunctionType, BuiltinFunctionType, MethodType)
NAMESPACES: Final = (type, ModuleType, FunctionType)

_ATOMS = (
    *(str, bytes, int, float, complex, type(None), enum.Enum),
    *(datetime.date, datetime.time, datetime.timedelta, decimal.Decimal, uuid.UUID, pathlib.PurePath),
)


def is_a(value: Any, kinds: Any) -> bool:
    """`isinstance`, without asking the value for its `__class__`."""
    return issubclass(type(value), kinds)


def is_atom(value: Any) -> bool:
    """Whether `value` has no parts that a state path could name, as a string or a date has none."""
    return issubclass(type(value), _ATOMS)


def mark_of(value: Any) -> Hashable:
    """Tells `value` from other objects without holding it. Even a weak reference would stop `ndarray.resize`."""
    return id(value), value if type(value) in SCALARS else id(type(value))  # a freed number's address is soon reused


def class_attribute(kind: type, name: str) -> Any:
    for base in kind.__mro__:
        if name in base.__dict__:
            return base.__dict__[name]
    return MISSING


def attributes(value: Any) -> dict[str, Any]:
    try:
        found = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return found if type(found) is dict else {}


def size(value: Any) -> int | None:
    kind = type(value)
    if kind not in SCALARS:
        for base in COLLECTIONS:
            if issubclass(kind, base):
                return base.__len__(value)
    return None


def is_bool(value: Any) -> bool:
    kind = type(value)
    return kind is bool or (kind.__module__ == "numpy" and kind.__name__.startswith("bool"))


def truth(value: Any) -> bool | None:
    kind = type(value)
    if kind in SCALARS or kind in COLLECTIONS or is_bool(value):
        return bool(value)
    if class_attribute(kind, "__bool__") is MISSING and class_attribute(kind, "__len__") is MISSING:
        return True
    return None


def key_of(key: Any) -> Hashable:
    """`key` in a form that is safe to hash and keep, or UNSEEN."""
    kind = type(key)
    if kind in SCALARS:
        return key  # type: ignore[no-any-return]
    if issubclass(kind, str):
        return str.__str__(key)
    if issubclass(kind, enum.Enum):
        return kind, key._name_
    if kind is tuple and len(key) <= 8:
        parts = tuple(map(key_of, key))
        return UNSEEN if UNSEEN in parts else parts
    return UNSEEN


def peek(holder: Any, key: Any) -> Any:
    """The item or stored attribute of `holder` at a plain `key`: MISSING if there is none, UNSEEN if code would run."""
    kind = type(holder)
    if holder is MISSING:
        return MISSING
    if issubclass(kind, dict):
        return dict.get(holder, key, MISSING) if type(key) in SCALARS else UNSEEN
    if type(key) is int:
        for base in SEQUENCES:
            if issubclass(kind, base):
                length = base.__len__(holder)
                return base.__getitem__(holder, key) if -length <= key < length else MISSING
    return stored_attribute(holder, key) if type(key) is str else UNSEEN


def stored_attribute(holder: Any, name: str) -> Any:
    kind = type(holder)
    declared = class_attribute(kind, name)
    if is_a(declared, property):
        return UNSEEN
    if name in (own := attributes(holder)):
        return own[name]
    if type(declared) is MemberDescriptorType or type(declared).__name__ == "_tuplegetter":
        try:
            return declared.__get__(holder)
        except AttributeError:
            return MISSING
    if declared is not MISSING:
        return UNSEEN
    if type(extras := class_attribute(kind, "__pydantic_extra__")) is MemberDescriptorType:
        extra = stored_attribute(holder, extras.__name__)
        return extra.get(name, MISSING) if type(extra) is dict and not name.startswith("_") else MISSING
    dynamic = any(class_attribute(kind, hook) is not MISSING for hook in ("__getattr__", "__getitem__"))
    return UNSEEN if dynamic else MISSING


def fields(holder: Any) -> list[str]:
    """The names of a state's top-level fields."""
    if is_a(holder, dict):
        return [key for key in dict.keys(holder) if type(key) is str]
    names = attributes(holder) or getattr(type(holder), "__dataclass_fields__", {})
    return [name for name in names if not name.startswith("_")]


def static_attribute(holder: Any, name: str) -> Any:
    """A constant of a module, class or enum, or UNSEEN."""
    if holder is UNSEEN:
        return UNSEEN
    if is_a(holder, enum.EnumType):
        return holder._member_map_.get(name, UNSEEN)
    if is_a(holder, enum.Enum) and name == "value":
        return holder._value_
    found = class_attribute(holder, name) if is_a(holder, type) else stored_attribute(holder, name)
    return UNSEEN if found is MISSING else found
