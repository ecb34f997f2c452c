"""Summaries of the built-in functions that iterate: which item of their result is which item of their input.

return any(check["failed"] for check in state["checks"])
# {"checks": [{"failed": False}, {"failed": True}, {"failed": True}]} -> driven by checks[1].failed
"""

import types
from collections.abc import Callable
from itertools import islice
from typing import Any, TypeAlias

from ..provenance import lookups
from ..provenance.comparisons import judged, settle
from ..provenance.containers import merged
from ..provenance.origins import join
from ..provenance.shadows import NOTHING, Elements, Seen, Shadow, TrackedObject, copy_of, record_of
from ..static import inert
from .observed_call import ObservedCall

Summary: TypeAlias = Callable[[ObservedCall, Any], Shadow | None]

_MAX_ITEMS = 200


class SummaryTable(dict[str, Summary]):
    def of(self, *names: str) -> Callable[[Summary], Summary]:
        """Register a summary for functions, named with their package, and for methods, named with a leading dot."""

        def register(summary: Summary) -> Summary:
            self.update(dict.fromkeys(names, summary))
            return summary

        return register


SUMMARIES = SummaryTable()


@SUMMARIES.of(
    "builtins.list", "builtins.tuple", "builtins.iter", "builtins.reversed", "builtins.set", "builtins.frozenset"
)
def _sequence(call: ObservedCall, result: Any) -> Shadow | None:
    (shadow, value), *rest = call.arguments.positional
    name, size = call.identity.name, inert.size(value)
    if rest or shadow.tracked is None:
        return None
    if shadow.holds_state and (inert.is_a(value, dict) or shadow.tracked.is_keys):
        return _keys(call, result)
    is_ordered = inert.is_a(value, inert.SEQUENCES) or shadow.tracked.elements or shadow.tracked.last
    if name.endswith("set") or not is_ordered:
        return None
    if size is None:
        return None if name == "reversed" or shadow.tracked.taken else shadow if name == "iter" else copy_of(shadow)
    if name == "reversed":
        return copy_of(shadow, range(-1, -size - 1, -1), size)
    return copy_of(shadow, range(size), size) if name == "iter" else copy_of(shadow)


def _iterator(elements: Elements, *sources: Shadow) -> TrackedObject:
    tracked = TrackedObject(join(*map(Shadow.whole, sources)), join(*map(Shadow.extent, sources)))
    tracked.elements, tracked.holds_state = elements, any(source.holds_state for source in sources)
    return tracked


@SUMMARIES.of(".keys")
def _keys(call: ObservedCall, result: Any) -> Shadow | None:
    shadow, session = call.arguments.positional[0][0], call.session
    if shadow.tracked is None:
        return None
    keys = _iterator(lambda _, key: lookups.key_shadow(session, shadow, key), shadow)
    keys.is_keys, keys.base = True, shadow
    return Shadow(None, keys)


@SUMMARIES.of(".items", ".values")
def _entries(call: ObservedCall, result: Any) -> Shadow | None:
    (shadow, mapping), session = call.arguments.positional[0], call.session
    if not inert.is_a(mapping, dict) or shadow.tracked is None:
        return None
    keys = list(map(inert.key_of, islice(dict.keys(mapping), _MAX_ITEMS)))

    def value_at(position: int, value: Any) -> Shadow:
        return lookups.part(session, shadow, keys[position] if position < len(keys) else inert.UNSEEN, value)

    def entry_at(position: int, entry: Any) -> Shadow:
        if type(entry) is not tuple or len(entry) != 2:
            entry = keys[position] if position < len(keys) else inert.UNSEEN, inert.UNSEEN
        return lookups.entry(session, shadow, *entry)

    view = _iterator(value_at if call.identity.name == "values" else entry_at, shadow)
    view.entries_of = shadow if call.identity.name == "items" else None
    return Shadow(None, view)


@SUMMARIES.of("builtins.enumerate", "builtins.zip")
def _in_step(call: ObservedCall, result: Any) -> Shadow:
    given, session = call.arguments, call.session
    sources = given.positional if call.identity.name == "zip" else given.positional[:1]
    columns = [lookups.elements(session, *source) for source in sources]
    if call.identity.name == "enumerate":
        start = (given.get(1, "start") or (NOTHING, 0))[0]
        columns.insert(0, lambda *_: start)

    def row_at(position: int, row: Any) -> Shadow:
        cells = row if type(row) is tuple and len(row) == len(columns) else [inert.UNSEEN] * len(columns)
        return record_of({at: column(position, cells[at]) for at, column in enumerate(columns)})

    rows = _iterator(row_at, *(shadow for shadow, _ in sources))
    sizes = [len(value) if type(value) is str else inert.size(value) for _, value in sources]
    if None not in sizes:
        rows.length = min(size or 0 for size in sizes)
    return Shadow(None, rows)


def dict_of_pairs(call: ObservedCall, pairs: Seen, result: dict[Any, Any]) -> Shadow | None:
    """Each entry comes from the pair in the same position, provided that no key came twice."""
    shadow, value = pairs
    if (tracked := shadow.tracked) is None or tracked.taken or len(result) > _MAX_ITEMS:
        return None
    is_generated = tracked.last is not None and tracked.shift is None
    length = len(tracked.parts) if is_generated else tracked.length or inert.size(value)
    if length != len(result):
        return None
    session, nth = call.session, lookups.elements(call.session, shadow, value, start=0)
    entries: list[tuple[Seen | None, Seen]] = []
    for position, (key, item) in enumerate(result.items()):
        pair = nth(position, (key, item))
        entries.append(((lookups.part(session, pair, 0, key), key), (lookups.part(session, pair, 1, item), item)))
    table = merged(session, entries)
    assert table.tracked is not None
    table.tracked.resize(shadow.extent())
    return table


@SUMMARIES.of("builtins.next")
def _next(call: ObservedCall, result: Any) -> Shadow | None:
    (shadow, source), *default = call.arguments.positional
    tracked = shadow.tracked
    if shadow.is_outside:
        call.session.changed(shadow, source, call.site)
        return call.session.outside(call.site.source, result, shared=False).also(shadow.via)
    if tracked is None:
        return None
    ended = bool(default) and result is default[0][1]
    if ended and (type(source) is not types.GeneratorType or source.gi_frame is None):
        return default[0][0].also(shadow.extent())
    if tracked.last is not None:
        return tracked.last.also(join(shadow.via, tracked.extent))
    found = lookups.elements(call.session, shadow, source)(0, result)
    tracked.taken += 1
    return found


@SUMMARIES.of("builtins.any", "builtins.all")
def _any_or_all(call: ObservedCall, result: Any) -> Shadow | None:
    shadow, items = call.arguments.positional[0]
    tracked, source = shadow.tracked, call.site.source
    stops_on = call.identity.name == "any"
    stopped = result == stops_on
    if tracked is None:
        return None
    if tracked.last is not None:
        if stopped:
            return _truth(tracked.last, result).also(shadow.via)
        parts = [_truth(part, result) for part in tracked.parts.values()]
        return settle(parts[:-1], parts[-1] if parts else NOTHING, False).also(join(shadow.extent(), tracked.shift))
    if not (type(items) in (list, tuple) or type(items).__name__ == "dict_values") or len(items) > _MAX_ITEMS:
        return None
    nth, judgements = lookups.elements(call.session, shadow, items), []
    for position, item in enumerate(items):
        if (truth := inert.truth(item)) is None:
            return None
        judgements.append(judged(source, (nth(position, item), item), truth))
        if truth == stops_on:
            break
    settled = settle(judgements[:-1], judgements[-1] if judgements else NOTHING, stopped)
    return settled if stopped else settled.also(shadow.extent())


def _truth(shadow: Shadow, result: bool) -> Shadow:
    read = shadow.tracked.read if shadow.tracked else None
    if read is None:
        return Shadow(shadow.truth(), None, shadow.checks)
    return judged(read.source(), (shadow, result), result)


@SUMMARIES.of("builtins.sorted")
def _sorted(call: ObservedCall, result: Any) -> Shadow | None:
    """A loop over `sorted(state)` reads a field only when it uses that key, like a loop over `state`."""
    shadow, value = call.arguments.positional[0]
    if shadow.tracked is None or not shadow.holds_state:
        return None
    if shadow.tracked.entries_of is not None:
        return shadow
    return _keys(call, result) if inert.is_a(value, dict) or shadow.tracked.is_keys else None
