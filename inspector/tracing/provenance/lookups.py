"""The shadow of a part of an object: an item, an attribute, a slice, or one turn of iterating over it.

    return state["messages"][-2:][1]["role"]
    # {"messages": [{}, {}, {"role": "ai", "text": "Hi"}]} -> driven by messages[-1].role

The slice remembers which positions of the list it holds, so its item is still known by its place in the state.
"""

from collections.abc import Hashable, Iterable, Mapping
from types import BuiltinFunctionType, MethodType, MethodWrapperType
from typing import Any

from ...model.paths import format_path
from ...model.values import MISSING
from ..static import inert
from .origins import DefaultOrigin, KeyOrigin, Origin, ValueSnapshot, join
from .shadows import Elements, Seen, Shadow, TrackedObject, copy_of, record_of
from .trace_session import TraceSession

_BOUND = (MethodType, BuiltinFunctionType, MethodWrapperType)
_MAX_KEYS = 64


def part(
    session: TraceSession, owner: Shadow, key: Hashable, value: Any, label: str = "", size: int | None = None
) -> Shadow:
    """The shadow of `value`, found at a plain `key` in `owner`. `value` is MISSING if nothing was there."""
    tracked = owner.tracked
    found = None if tracked is None else _known_part(session, tracked, key, value, label, size)
    if tracked is None or found is None:
        return derived(session, consume(session, [(owner, None)], label or "a lookup"), value)
    for keys, origin in (tracked.doubts or {}).items():
        if keys[0] == key and len(keys) > 1 and found.tracked is not None:
            found.tracked.doubt(keys[1:], origin)
        elif keys[0] == key:
            found = found.also(origin)
    return found.also(join(owner.via, owner.spare, tracked.shift))


def state_field(session: TraceSession, name: str) -> Shadow:
    """Count a top-level field of the state as read."""
    return part(session, Shadow(None, session.root), name, inert.peek(session.root.value, name))


def _known_part(
    session: TraceSession, tracked: TrackedObject, key: Any, value: Any, label: str, size: int | None
) -> Shadow | None:
    if tracked.path is not None:
        return _state_part(session, tracked, key, value, label)
    position = key + size if size is not None and type(key) is int and key < 0 else key
    if (known := tracked.parts.get(position)) is not None and not _is_stale(known, tracked, value):
        return known
    if tracked.label is not None:
        label = label or tracked.label + (format_path(("_", key))[1:] if type(key) in (str, int) else "[…]")
        behind, keys = (tracked.given.behind, tracked.given.keys) if tracked.given else (None, ())
        keys = (*keys, key) if type(key) in (str, int) else keys
        found = session.outside(
            label, None if value is MISSING else value, shared=tracked.shared, behind=behind, keys=keys
        )
        if tracked.given and found.tracked and found.tracked.given:
            found.tracked.given.is_answer = tracked.given.is_answer
        if key is not inert.UNSEEN and tracked.shared and not inert.is_atom(value):
            tracked.parts[position] = found
        return found
    if tracked.elements is not None and type(position) is int and position >= 0:
        return tracked.elements(position, value)
    if tracked.base is None:
        return Shadow(tracked.extent) if value is MISSING else None
    if tracked.positions is None:
        return part(session, tracked.base, key, value, label, size)
    if type(key) is int and -len(tracked.positions) <= key < len(tracked.positions):
        at = tracked.positions[key]
        return part(session, tracked.base, at, value, label, tracked.base_size)
    return None


def _is_stale(known: Shadow, holder: TrackedObject, value: Any) -> bool:
    tracked = known.tracked
    return holder.shared and tracked is not None and tracked.shared and tracked.mark != inert.mark_of(value)


def _state_part(session: TraceSession, tracked: TrackedObject, key: Any, value: Any, label: str) -> Shadow | None:
    if type(key) not in (str, int) or (tracked.value is not MISSING and inert.is_atom(tracked.value)):
        return None
    if tracked.value is MISSING and value is not MISSING:
        return part(session, tracked.base, key, value, label).also(tracked.read) if tracked.base else None
    known = tracked.parts.get(key)
    if known is not None and (known.tracked is None or known.tracked.holder is not tracked or known.tracked.key != key):
        return known  # stored during this call
    # `value` may belong to a copy, so the state itself is asked what it holds.
    stored = inert.peek(tracked.value, key)
    if stored is inert.UNSEEN:
        if not inert.is_a(tracked.value, Mapping):
            return None
        stored = value
    elif stored is MISSING and value is not MISSING and not inert.is_a(tracked.value, dict):
        return None
    if known is None or known.tracked is None or known.tracked.value is not stored:
        known = tracked.parts[key] = Shadow(None, session.read(tracked, key, stored))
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
    tracked = shadow.tracked
    if tracked is not None and tracked.path is None and not tracked.holds_state:
        if tracked.label is not None and chosen_by is not None and chosen_by.stateful:
            chosen_by = join(chosen_by, tracked.origin)  # the table as well as the entry
        elif tracked.label is None and size is not None:
            chosen_by = join(chosen_by, tracked.extent)
    key = int(key) if type(key) is bool and size is not None else inert.key_of(key)
    return part(session, shadow, key, value, label, size).also(chosen_by)


def _slice(shadow: Shadow, key: slice, size: int | None) -> Shadow:
    if size is None or any(type(bound) not in (int, type(None)) for bound in (key.start, key.stop, key.step)):
        return Shadow(shadow.whole())
    from_end = (key.start or 0) < 0 or (key.start is None and (key.step or 1) < 0)
    return copy_of(shadow, (range(-size, 0) if from_end else range(size))[key], size)


def with_default(found: Shadow, default: Shadow, value: Any) -> Shadow:
    """The shadow of a default that stood in for an absent part."""
    absent = found.tracked
    if absent is None or absent.read is None:
        return default.also(found.whole())
    snapshot = ValueSnapshot(value)
    tracked = TrackedObject(*(DefaultOrigin(absent.read, snapshot, it) for it in (default.whole(), default.extent())))
    tracked.path, tracked.read, tracked.base = absent.path, absent.read, default
    return Shadow(found.via, tracked)


def attribute(session: TraceSession, owner: Seen, name: str, value: Any, label: str) -> Shadow:
    """The shadow of `owner.name`, where that is not a watched property."""
    shadow, holder = owner
    tracked = shadow.tracked
    if inert.is_a(value, _BOUND) and (value.__self__ is holder or type(holder) is super):
        method = TrackedObject()
        method.receiver, method.holds_state = shadow, shadow.holds_state
        return Shadow(None, method)
    if name in ("__dict__", "model_extra") or (name in ("value", "_value_") and inert.is_atom(holder)):
        return shadow
    if tracked is not None and tracked.label is not None and (tracked.shared or name in inert.attributes(holder)):
        return part(session, shadow, name, value, label)
    if inert.is_a(holder, inert.NAMESPACES) and not name.startswith("__"):
        return session.outside(label, value).also(shadow.whole())
    if name == "__class__":
        return Shadow(shadow.whole())
    if inert.stored_attribute(holder, name) is inert.UNSEEN and (tracked is None or name not in tracked.parts):
        declared = inert.class_attribute(type(holder), name)
        if declared is value or type(declared) in (classmethod, staticmethod):
            return session.outside(label, value).also(shadow.choice())
        if name == "text" and (content := inert.stored_attribute(holder, "content")) not in (MISSING, inert.UNSEEN):
            return Shadow(part(session, shadow, "content", content).whole())  # of a chat message
        if declared is not MISSING and (tracked is None or tracked.label is None):
            return Shadow(consume(session, [owner], label))
    return part(session, shadow, name, value, label)


def elements(session: TraceSession, shadow: Shadow, iterable: Any, start: int | None = None) -> Elements:
    """How to find the shadows of the items of `iterable`, which is not kept."""
    tracked = shadow.tracked
    if tracked is not None and inert.is_a(iterable, dict) and (tracked.holds_state or tracked.path is not None):
        return lambda _, key: key_shadow(session, shadow, key)
    is_iterator = tracked is not None and (tracked.elements or tracked.last or tracked.positions) is not None
    if tracked is not None and (is_iterator or inert.is_a(iterable, inert.SEQUENCES)):
        first = start if start is not None else len(tracked.parts) if tracked.last is not None else tracked.taken
        return lambda position, value: part(session, shadow, first + position, value)
    if tracked is not None and getattr(type(iterable), "__pydantic_root_model__", None) is False:
        return lambda _, pair: entry(session, shadow, *pair) if inert.size(pair) == 2 else Shadow(shadow.whole())
    if inert.is_a(iterable, dict):
        return lambda *_: Shadow(shadow.extent())
    return lambda _, value: derived(session, consume(session, [(shadow, None)], "a loop"), value)


def key_shadow(session: TraceSession, owner: Shadow, key: Any) -> Shadow:
    if not owner.holds_state or type(key) is not str:
        return Shadow(owner.extent())
    field = part(session, owner, key, inert.peek(session.root.value, key)).truth()
    return Shadow(KeyOrigin((field,), True) if field else None)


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
        if (tracked := shadow.tracked) is not None and tracked.receiver is not None:
            shadow = tracked.receiver
        origins.append(shadow.whole())
        if shadow.holds_state:
            origins.append(_searched(session, shadow, operands, source))
    return join(*origins)


def _searched(session: TraceSession, state: Shadow, operands: list[Seen], source: str) -> Origin | None:
    """A set operation on the state's keys looks only at the keys in its other operand."""
    for other, keys in operands:
        comparable = type(keys) in (set, frozenset) or (state.tracked is not None and state.tracked.is_keys)
        if comparable and not other.holds_state and type(keys) in inert.COLLECTIONS and len(keys) <= _MAX_KEYS:
            names = sorted(key for key in keys if type(key) is str)
            return join(*(state_field(session, name).truth() for name in names))
    return session.unknown(f"`{source}` uses the whole state.", everything=True)
