"""The shadow of a part of an object: an item, an attribute, a slice, or one turn of iterating over it."""

from collections.abc import Hashable, Iterable, Mapping
from types import BuiltinFunctionType, MethodType, MethodWrapperType
from typing import Any

from ...model.paths import format_path
from ...model.values import MISSING
from ..static import inert
from .origins import Key, Origin, join
from .shadows import Elements, Seen, Shadow, TrackedObject, copy_of, record_of
from .trace_session import TraceSession

_BOUND = (MethodType, BuiltinFunctionType, MethodWrapperType)
_MAX_KEYS = 64


def part(
    session: TraceSession, owner: Shadow, key: Hashable, value: Any, label: str = "", size: int | None = None
) -> Shadow:
    """The shadow of `value`, found at a plain `key` in `owner`. `value` is MISSING if nothing was there."""
    thing = owner.thing
    found = None if thing is None else _known_part(session, thing, key, value, label, size)
    if thing is None or found is None:
        return derived(session, consume(session, [(owner, None)], label or "a lookup"), value)
    for keys, origin in (thing.doubts or {}).items():
        if keys[0] == key and len(keys) > 1 and found.thing is not None:
            found.thing.doubt(keys[1:], origin)
        elif keys[0] == key:
            found = found.also(origin)
    return found.also(join(owner.via, owner.spare, thing.shift))


def _known_part(
    session: TraceSession, thing: TrackedObject, key: Any, value: Any, label: str, size: int | None
) -> Shadow | None:
    if thing.path is not None:
        return _state_part(session, thing, key, value, label)
    position = key + size if size is not None and type(key) is int and key < 0 else key
    if (known := thing.parts.get(position)) is not None and not _is_stale(known, thing, value):
        return known
    if thing.label is not None:
        label = label or thing.label + (format_path(("_", key))[1:] if type(key) in (str, int) else "[…]")
        found = session.outside(label, None if value is MISSING else value, shared=thing.shared)
        if key is not inert.UNSEEN and thing.shared and not inert.is_atom(value):
            thing.parts[position] = found
        return found
    if thing.elements is not None and type(position) is int and position >= 0:
        return thing.elements(position, value)
    if thing.base is None:
        return Shadow(thing.extent) if value is MISSING else None
    if thing.positions is None:
        return part(session, thing.base, key, value, label, size)
    if type(key) is int and -len(thing.positions) <= key < len(thing.positions):
        at = thing.positions[key]
        return part(session, thing.base, at, value, label, thing.base_size)
    return None


def _is_stale(known: Shadow, holder: TrackedObject, value: Any) -> bool:
    thing = known.thing
    return holder.shared and thing is not None and thing.shared and thing.mark != inert.mark_of(value)


def _state_part(session: TraceSession, thing: TrackedObject, key: Any, value: Any, label: str) -> Shadow | None:
    if type(key) not in (str, int) or (thing.value is not MISSING and inert.is_atom(thing.value)):
        return None
    if thing.value is MISSING and value is not MISSING:
        return part(session, thing.base, key, value, label).also(thing.read) if thing.base else None
    known = thing.parts.get(key)
    if known is not None and (known.thing is None or known.thing.holder is not thing or known.thing.key != key):
        return known  # stored during this call
    # `value` may belong to a copy, so the state itself is asked what it holds.
    stored = inert.peek(thing.value, key)
    if stored is inert.UNSEEN:
        if not inert.is_a(thing.value, Mapping):
            return None
        stored = value
    elif stored is MISSING and value is not MISSING and not inert.is_a(thing.value, dict):
        return None
    if known is None or known.thing is None or known.thing.value is not stored:
        known = thing.parts[key] = Shadow(None, session.read(thing, key, stored))
    return known


def item(session: TraceSession, owner: Seen, index: Seen, value: Any, label: str) -> Shadow:
    """The shadow of `owner[index]`."""
    (shadow, holder), (index_shadow, key) = owner, index
    chosen_by = index_shadow.whole()
    if inert.is_atom(holder):
        return Shadow(join(shadow.whole(), chosen_by))
    size = inert.size(holder) if inert.is_a(holder, inert.SEQUENCES) else None
    if type(key) is slice:
        return _slice(shadow, key, size).also(chosen_by)
    thing = shadow.thing
    if thing is not None and thing.path is None and not thing.holds_state:
        if thing.label is not None and chosen_by is not None and chosen_by.stateful:
            chosen_by = join(chosen_by, thing.origin)  # the table as well as the entry
        elif thing.label is None and size is not None:
            chosen_by = join(chosen_by, thing.extent)
    key = int(key) if type(key) is bool and size is not None else inert.key_of(key)
    return part(session, shadow, key, value, label, size).also(chosen_by)


def _slice(shadow: Shadow, key: slice, size: int | None) -> Shadow:
    if size is None or any(type(bound) not in (int, type(None)) for bound in (key.start, key.stop, key.step)):
        return Shadow(shadow.whole())
    from_end = (key.start or 0) < 0 or (key.start is None and (key.step or 1) < 0)
    return copy_of(shadow, (range(-size, 0) if from_end else range(size))[key], size)


def with_default(found: Shadow, default: Shadow) -> Shadow:
    """The shadow of a default that stood in for an absent part."""
    absent = found.thing
    if absent is None or absent.read is None:
        return default.also(found.whole())
    thing = TrackedObject(join(absent.read, default.whole()), join(absent.read, default.extent()))
    thing.path, thing.read, thing.base = absent.path, absent.read, default
    return Shadow(found.via, thing)


def attribute(session: TraceSession, owner: Seen, name: str, value: Any, label: str) -> Shadow:
    """The shadow of `owner.name`, where that is not a watched property."""
    shadow, holder = owner
    thing = shadow.thing
    if inert.is_a(value, _BOUND) and (value.__self__ is holder or type(holder) is super):
        method = TrackedObject()
        method.receiver, method.holds_state = shadow, shadow.holds_state
        return Shadow(None, method)
    if name in ("__dict__", "model_extra") or (name in ("value", "_value_") and inert.is_atom(holder)):
        return shadow
    if thing is not None and thing.label is not None and (thing.shared or name in inert.attributes(holder)):
        return part(session, shadow, name, value, label)
    if inert.is_a(holder, inert.NAMESPACES) and not name.startswith("__"):
        return session.outside(label, value).also(shadow.whole())
    if name == "__class__":
        return Shadow(shadow.whole())
    if inert.stored_attribute(holder, name) is inert.UNSEEN and (thing is None or name not in thing.parts):
        declared = inert.class_attribute(type(holder), name)
        if declared is value or type(declared) in (classmethod, staticmethod):
            return session.outside(label, value).also(shadow.choice())
        if name == "text" and (content := inert.stored_attribute(holder, "content")) not in (MISSING, inert.UNSEEN):
            return Shadow(part(session, shadow, "content", content).whole())  # of a chat message
        if declared is not MISSING and (thing is None or thing.label is None):
            return Shadow(consume(session, [owner], label))
    return part(session, shadow, name, value, label)


def elements(session: TraceSession, shadow: Shadow, iterable: Any, start: int | None = None) -> Elements:
    """How to find the shadows of the items of `iterable`, which is not kept."""
    thing = shadow.thing
    if thing is not None and inert.is_a(iterable, dict) and (thing.holds_state or thing.path is not None):
        return lambda _, key: key_shadow(session, shadow, key)
    is_iterator = thing is not None and (thing.elements or thing.last or thing.positions) is not None
    if thing is not None and (is_iterator or inert.is_a(iterable, inert.SEQUENCES)):
        first = start if start is not None else len(thing.parts) if thing.last is not None else thing.taken
        return lambda position, value: part(session, shadow, first + position, value)
    if (
        thing is not None
        and hasattr(type(iterable), "__pydantic_root_model__")
        and not iterable.__pydantic_root_model__
    ):
        return lambda _, pair: entry(session, shadow, *pair) if inert.size(pair) == 2 else Shadow(shadow.whole())
    if inert.is_a(iterable, dict):
        return lambda *_: Shadow(shadow.extent())
    return lambda _, value: derived(session, consume(session, [(shadow, None)], "a loop"), value)


def key_shadow(session: TraceSession, owner: Shadow, key: Any) -> Shadow:
    if not owner.holds_state or type(key) is not str:
        return Shadow(owner.extent())
    field = part(session, owner, key, inert.peek(session.root.value, key)).truth()
    return Shadow(Key((field,), True) if field else None)


def entry(session: TraceSession, owner: Shadow, key: Any, value: Any) -> Shadow:
    return record_of({0: key_shadow(session, owner, key), 1: part(session, owner, inert.key_of(key), value)})


def derived(session: TraceSession, origin: Origin | None, value: Any) -> Shadow:
    """The shadow of a value that was computed, or picked, from `origin` in a way that was not watched."""
    if inert.is_atom(value) or value is MISSING:
        return Shadow(origin)
    known = session.recognise(value) if origin is not None and origin.stateful else None
    return Shadow(origin, known or TrackedObject())


def consume(session: TraceSession, operands: Iterable[Seen], source: str) -> Origin | None:
    """The origin of something computed from the whole of each operand."""
    operands = list(operands)
    origins = []
    for shadow, _ in operands:
        if (thing := shadow.thing) is not None and thing.receiver is not None:
            shadow = thing.receiver
        origins.append(shadow.whole())
        if shadow.holds_state:
            origins.append(_searched(session, shadow, operands, source))
    return join(*origins)


def _searched(session: TraceSession, state: Shadow, operands: list[Seen], source: str) -> Origin | None:
    """A set operation on the state's keys looks only at the keys in its other operand."""
    for other, keys in operands:
        comparable = type(keys) in (set, frozenset) or (state.thing is not None and state.thing.is_keys)
        if comparable and not other.holds_state and type(keys) in inert.COLLECTIONS and len(keys) <= _MAX_KEYS:
            root = Shadow(None, session.root)
            names = sorted(key for key in keys if type(key) is str)
            return join(*(part(session, root, name, inert.peek(session.root.value, name)).truth() for name in names))
    return session.unknown(f"`{source}` uses the whole state.", everything=True)
