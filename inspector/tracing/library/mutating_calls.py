"""Calls that change their first argument in place."""

from typing import Any

from ...model.values import MISSING
from ..provenance import lookups
from ..provenance.containers import known_items, note_joined, rearrange, spread_into, store
from ..provenance.origins import Origin, join
from ..provenance.shadows import NOTHING, Seen, Shadow, TrackedObject, record_of
from ..static import inert, known_code
from .observed_call import ObservedCall

_SETS_ONE = ("setattr", "setitem")
_DROPS_ONE = ("delattr", "delitem")


def arrange(call: ObservedCall) -> None:
    """Look at the object before it changes, and set `call.finish` to record the change afterwards."""
    owner, *rest = call.arguments.positional
    target, name = owner[1], call.identity.name.strip("_")
    if inert.is_atom(target) or call.caller is None:
        return
    if inert.size(target) is None and name not in (*_SETS_ONE, *_DROPS_ONE):
        if call.session.guard:
            call.session.guard.check_change(target, call.site.source)
        return
    found: Shadow | None = None
    is_there = True
    if name in ("pop", "popleft", "setdefault") and not inert.is_a(target, set):
        index = rest[0] if rest else (NOTHING, 0 if name == "popleft" else -1)
        value = inert.peek(target, inert.key_of(index[1]))
        found, is_there = lookups.item(call.session, owner, index, value, call.site.source), value is not MISSING
        if not is_there:
            found = lookups.with_default(found, *(rest[1] if len(rest) > 1 else (NOTHING, None)))
        if is_there == (name == "setdefault"):
            call.finish = lambda _: found or NOTHING
            return
    call.session.before_change(target, call.site)

    def finish(result: Any) -> Shadow:
        _apply(call, name, owner, rest, found)
        return found or (NOTHING if result is None else lookups.derived(call.session, owner[0].whole(), result))

    call.finish = finish


def _apply(call: ObservedCall, name: str, owner: Seen, rest: list[Seen], found: Shadow | None) -> None:
    frame, site, session = call.caller, call.site, call.session
    assert frame is not None
    shadow, target = owner
    is_dict = inert.is_a(target, dict)
    if name in _SETS_ONE:
        store(frame, site, owner, rest[0], rest[1][0])
    elif name == "setdefault" and found is not None:
        default = rest[1][0] if len(rest) > 1 else NOTHING
        store(frame, site, owner, rest[0], found if shadow.holds_state else default)
    elif name in _DROPS_ONE or (name == "pop" and is_dict):
        store(frame, site, owner, rest[0], None)
    elif name == "update" and is_dict and shadow.tracked is not None and shadow.tracked.path is not None:
        for key in [*call.target.kwargs, *(key for _, given in rest if type(given) is dict for key in given)] or [None]:
            session.changed(shadow, target, site, key)
        _grow(call, shadow.tracked, name, target, rest)
    else:
        session.changed(shadow, target, site)
        if shadow.tracked is not None:
            _grow(call, shadow.tracked, name, target, rest)


def _grow(call: ObservedCall, tracked: TrackedObject, name: str, target: Any, rest: list[Seen]) -> None:
    frame, session = call.caller, call.session
    assert frame is not None
    control: Origin | None = join(frame.control(call.site.controls), frame.context)
    before = known_items(tracked) if name == "extend" or (name == "append" and tracked.path is not None) else None
    if name == "append" and tracked.path is None:
        tracked.resize(control)
        tracked.base = None
        tracked.put((inert.size(target) or 0) - 1, rest[0][0].also(control))
    elif name == "update" and type(target) is dict and all(type(value) is dict for _, value in rest):
        keywords = call.arguments.keywords(session), call.target.kwargs
        for shadow, value in (*rest, keywords):
            spread_into(session, tracked, (shadow.also(control), value))
    elif name == "extend" and tracked.path is None:
        rearrange(tracked, join(control, rest[0][0].extent()))
        tracked.absorb(rest[0][0].whole())
    else:
        chance = None if known_code.is_pure(call.identity) else session.outside(call.site.source, target, shared=False)
        given = lookups.consume(session, call.arguments.all()[1:], call.site.source)
        rearrange(tracked, join(control, given, chance.whole() if chance else None))
    if before is not None and type(target) is list:
        shadow, items = (record_of({0: rest[0][0]}), [None]) if name == "append" else rest[0]
        size = inert.size(items)
        note_joined(tracked, before, None if size is None else len(target) - size, (shadow.also(control), items))
