"""What building or changing a container does to the provenance of its parts.

    pair = {"first": state["a"]}
    pair["second"] = state["b"]
    return pair["first"]
    # {"a": "x", "b": "y"} -> driven by a

Each part keeps its own origin until a change such as `sort()` leaves it unknown which part is where.
"""

from collections.abc import Hashable, Mapping, Sequence
from itertools import islice

from ...model.values import MISSING
from ..static import inert
from . import lookups
from .activation import Activation
from .origins import CodeLocation, Origin, join
from .shadows import NOTHING, Seen, Shadow, TrackedObject, copy_of
from .trace_session import TraceSession

_MAX_JOINED = 24


def merged(session: TraceSession, entries: Sequence[tuple[Seen | None, Seen]]) -> Shadow:
    """A new dict. An entry without a key is a mapping that is spread into it."""
    tracked = TrackedObject()
    for key, (shadow, value) in entries:
        if key is not None:
            tracked.resize(key[0].whole())
            tracked.put(inert.key_of(key[1]), shadow.also(key[0].whole()))
        else:
            spread_into(session, tracked, (shadow, value))
    return Shadow(None, tracked)


def spread_into(session: TraceSession, tracked: TrackedObject, mapping: Seen) -> None:
    shadow, value = mapping
    tracked.resize(shadow.extent())
    tracked.absorb(shadow.whole())
    tracked.keeps += shadow.tracked.kept_paths() if shadow.tracked else ()
    keys = list(dict.keys(value)) if inert.is_a(value, dict) else None
    on_state = shadow.tracked is not None and (shadow.holds_state or shadow.tracked.path is not None)
    if keys is not None and len(keys) <= 64 and (tracked.path is not None or tracked.holds_state or not on_state):
        for key in map(inert.key_of, keys):
            tracked.put(key, lookups.part(session, shadow, key, inert.peek(value, key)))
        return
    # State is not read by being copied, so its fields are looked up only when they are used.
    for key, default in list(tracked.parts.items()):
        if keys is None or key in keys:
            del tracked.parts[key]
        else:
            tracked.parts[key] = default.also(lookups.part(session, shadow, key, MISSING).whole())
    if tracked.base is not None:
        tracked.shift = join(tracked.shift, tracked.base.whole())
    tracked.base, tracked.holds_state = copy_of(shadow), tracked.holds_state or shadow.holds_state


def store(frame: Activation, site: CodeLocation, owner: Seen, index: Seen, shadow: Shadow | None) -> None:
    """Note that a part of an object was set, or deleted if `shadow` is None."""
    (holder, target), key = owner, inert.key_of(index[1])
    frame.session.changed(holder, target, site, key)
    if (tracked := holder.tracked) is None:
        return
    control = join(frame.control(site.controls), frame.context, index[0].whole())
    if inert.is_a(target, inert.SEQUENCES) and (shadow is None or type(key) is not int or key < 0):
        rearrange(tracked, join(control, (shadow or NOTHING).whole()))
        return
    if tracked.path is None:
        tracked.resize(control)
    if key is inert.UNSEEN:
        tracked.shift = join(tracked.shift, control, (shadow or NOTHING).whole())
    elif (chosen_by := index[0].whole()) is not None and chosen_by.stateful and not tracked.holds_state:
        tracked.shift = join(tracked.shift, chosen_by)
    tracked.put(key, (shadow or NOTHING).also(control))
    tracked.made_at(key, site)


def note_joined(tracked: TrackedObject, before: Mapping[Hashable, Shadow] | None, at: int | None, items: Seen) -> None:
    """Note that the items of one list went into another from position `at`, after those that were `added` before."""
    shadow, value = items
    source, size = shadow.tracked, inert.size(value)
    tracked.added = dict(before or {})
    tracked.keeps += source.kept_paths() if source else ()
    if at is None or size is None or not inert.is_a(value, inert.SEQUENCES):
        return
    known = known_items(source) if source else {}
    for position in range(max(size - _MAX_JOINED, 0), size):
        if position in known:
            tracked.added[at + position] = known[position].also(shadow.choice())
        elif source is None or not source.kept_paths():
            tracked.added[at + position] = Shadow(shadow.content())


def known_items(tracked: TrackedObject) -> dict[Hashable, Shadow]:
    """The last items that the call put into a list, by position."""
    own = tracked.parts if tracked.path is None and not tracked.doubts else {}
    items = {at: part.also(tracked.shift) for at, part in islice(reversed(own.items()), _MAX_JOINED)}
    return items | dict(islice(reversed((tracked.added or {}).items()), _MAX_JOINED))


def rearrange(tracked: TrackedObject, origin: Origin | None) -> None:
    """Note a change after which it is not known which part is where."""
    tracked.resize(origin)
    tracked.shift, tracked.added, tracked.is_rearranged = join(tracked.shift, origin), None, True
    if not tracked.holds_state:
        tracked.parts.clear()
        tracked.base = None
