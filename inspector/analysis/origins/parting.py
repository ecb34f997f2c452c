"""From a value that differs between two runs, back to the first of its origins that differs."""

from collections import Counter, deque
from collections.abc import Hashable

from ...model.derivations import Link
from ...model.record import Record
from ...model.values import Value, is_message
from ..state.identity import identical
from .call_links import said_in
from .chain import Mask, masked_link
from .leads import Lead, Waypoint

_MAX_PAIRS = 300

_Way = tuple[tuple[Waypoint, Waypoint], ...]


class Parting(Record, frozen=True, kw_only=True):
    way: tuple[tuple[Link, Link], ...]  # left and right, from the value that was asked about to where they part
    is_certain: bool  # the origins of the last pair are all known, and the same on both sides


def parting_of(starts: list[tuple[Waypoint, Waypoint]], mask: Mask) -> Parting | None:
    """Follows both chains in step, through the origins that have the same name and another value."""
    queue: deque[_Way] = deque((pair,) for pair in starts if _differ(*pair))
    seen: set[Hashable] = set()
    ends: list[tuple[_Way, bool]] = []
    while queue:
        way = queue.popleft()
        if len(seen) >= _MAX_PAIRS:
            ends.append((way, False))
            continue
        (ours, is_ours_whole), (theirs, is_theirs_whole) = map(_named_origins, way[-1])
        differing = [(one, theirs[name]) for name, one in ours.items() if name in theirs and _differ(one, theirs[name])]
        if not differing:
            ends.append((way, is_ours_whole and is_theirs_whole and ours.keys() == theirs.keys()))
        for left, right in differing:
            if (left.key, right.key) not in seen:
                seen.add((left.key, right.key))
                queue.append((*way, (left, right)))
    if not ends:
        return None
    way, is_certain = min(ends, key=lambda end: end[0][-1][0].time)
    links = tuple((masked_link(left, mask), masked_link(right, mask)) for left, right in way)
    return Parting(way=links, is_certain=is_certain)


def _named_origins(waypoint: Waypoint) -> tuple[dict[Hashable, Waypoint], bool]:
    """By names that mean the same in another run, and whether that is all of them."""
    named: dict[Hashable, Waypoint] = {}
    times: Counter[Hashable] = Counter()
    causes = list(waypoint.causes())
    for lead in causes:
        if isinstance(lead, Lead):
            link = lead.waypoint.link
            name = (link.path, link.is_size, link.is_unmerged) if link.path else (link.kind, link.name)
            times[name] += 1
            named[name, times[name]] = lead.waypoint
    return named, len(named) == len(causes) and not waypoint.link.gap


def _differ(left: Waypoint, right: Waypoint) -> bool:
    if left.link.is_size and isinstance(left.value, list | dict) and isinstance(right.value, list | dict):
        return len(left.value) != len(right.value)
    return not identical(_substance(left.value), _substance(right.value))


def _substance(value: Value) -> Value:
    """Without the ids that are made up anew in every run."""
    if isinstance(value, list):
        return list(map(_substance, value))
    if isinstance(value, dict) and "args" in value:
        return {key: item for key, item in value.items() if key != "id"}
    return said_in(value) if is_message(value) else value
