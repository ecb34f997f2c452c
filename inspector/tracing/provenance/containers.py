"""What building or changing a container does to the provenance of its parts."""

from collections.abc import Sequence

from ...model.values import MISSING
from ..static import inert
from . import lookups
from .activation import Activation
from .origins import CodeLocation, Origin, join
from .shadows import NOTHING, Seen, Shadow, TrackedObject, copy_of
from .trace_session import TraceSession


def merged(session: TraceSession, entries: Sequence[tuple[Seen | None, Seen]]) -> Shadow:
    """A new dict. An entry without a key is a mapping that is spread into it."""
    thing = TrackedObject()
    for key, (shadow, value) in entries:
        if key is not None:
            thing.resize(key[0].whole())
            thing.put(inert.key_of(key[1]), shadow.also(key[0].whole()))
        else:
            spread_into(session, thing, (shadow, value))
    return Shadow(None, thing)


def spread_into(session: TraceSession, thing: TrackedObject, mapping: Seen) -> None:
    shadow, value = mapping
    thing.resize(shadow.extent())
    thing.absorb(shadow.whole())
    keys = list(dict.keys(value)) if inert.is_a(value, dict) else None
    on_state = shadow.thing is not None and (shadow.holds_state or shadow.thing.path is not None)
    if keys is not None and len(keys) <= 64 and (thing.path is not None or thing.holds_state or not on_state):
        for key in map(inert.key_of, keys):
            thing.put(key, lookups.part(session, shadow, key, inert.peek(value, key)))
        return
    # State is not read by being copied, so its fields are looked up only when they are used.
    for key, default in list(thing.parts.items()):
        if keys is None or key in keys:
            del thing.parts[key]
        else:
            thing.parts[key] = default.also(lookups.part(session, shadow, key, MISSING).whole())
    if thing.base is not None:
        thing.shift = join(thing.shift, thing.base.whole())
    thing.base, thing.holds_state = copy_of(shadow), thing.holds_state or shadow.holds_state


def store(frame: Activation, site: CodeLocation, owner: Seen, index: Seen, shadow: Shadow | None) -> None:
    """Note that a part of an object was set, or deleted if `shadow` is None."""
    (holder, target), key = owner, inert.key_of(index[1])
    frame.session.changed(holder, target, site, key)
    if (thing := holder.thing) is None:
        return
    control = join(frame.control(site.controls), frame.context, index[0].whole())
    if inert.is_a(target, inert.SEQUENCES) and (shadow is None or type(key) is not int or key < 0):
        rearrange(thing, join(control, (shadow or NOTHING).whole()))
        return
    if thing.path is None:
        thing.resize(control)
    if key is inert.UNSEEN:
        thing.shift = join(thing.shift, control, (shadow or NOTHING).whole())
    elif (chosen_by := index[0].whole()) is not None and chosen_by.stateful and not thing.holds_state:
        thing.shift = join(thing.shift, chosen_by)
    thing.put(key, (shadow or NOTHING).also(control))


def rearrange(thing: TrackedObject, origin: Origin | None) -> None:
    """Note a change after which it is not known which part is where."""
    thing.resize(origin)
    thing.shift = join(thing.shift, origin)
    if not thing.holds_state:
        thing.parts.clear()
        thing.base = None
