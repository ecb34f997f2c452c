"""Walks back from a value through its origins, keeping what drove it and leaving the guards that were passed."""

from dataclasses import dataclass, field

from .origins import ComparisonOrigin, KeyOrigin, Origin, Outcome, OutsideValue, StateRead, UnknownOrigin

_NEVER = 1 << 62


@dataclass(slots=True)
class Blame:
    reads: list[StateRead] = field(default_factory=list)
    given: list[OutsideValue] = field(default_factory=list)
    unknown: list[UnknownOrigin] = field(default_factory=list)
    outcomes: set[Outcome] = field(default_factory=set)
    comparisons: list[ComparisonOrigin] = field(default_factory=list)


def blame(start: Origin | None) -> Blame:
    """Among the tests behind one value, those that held count, and those that failed after the last of them.

    The operands of a test are values too, so the same rule then applies afresh to the tests behind each operand.
    """
    found = Blame()
    if start is None:
        return found
    order = _parts_first(start)
    last_held: dict[Origin, int] = {}
    for origin in order:
        if type(origin) is Outcome:
            last_held[origin] = origin.time if origin.held else 0
        elif type(origin) is not ComparisonOrigin and origin.parts:
            last_held[origin] = max(last_held.get(part, 0) for part in origin.parts)

    # A failed test counts if it came after the `since` of some value that it is behind.
    since = {start: last_held.get(start, 0)}
    wanted = {start}  # reached other than through a comparison that came out against it
    for origin in reversed(order):
        if (limit := since.get(origin)) is None:
            continue
        is_wanted = origin in wanted
        if isinstance(origin, Outcome):
            if origin.held is False and origin.time < limit:
                continue
            found.outcomes.add(origin)
            limit = max((last_held.get(part, 0) for part in origin.parts), default=0)
        elif isinstance(origin, ComparisonOrigin):
            found.comparisons.append(origin)
            is_wanted = origin.result != (origin.operator in ("!=", "not in", "is not"))
            for side in (origin.left, origin.right):
                if side is not None and side.origin is not None:
                    held = last_held.get(side.origin, 0)
                    _reach(since, wanted, side.origin, _NEVER if origin.filled and held else held, is_wanted)
            continue
        elif isinstance(origin, KeyOrigin) and not is_wanted:
            continue
        elif isinstance(origin, StateRead):
            found.reads.append(origin)
        elif isinstance(origin, OutsideValue):
            found.given.append(origin)
        elif isinstance(origin, UnknownOrigin):
            found.unknown.append(origin)
        for part in origin.parts:
            _reach(since, wanted, part, limit, is_wanted)
    found.given.reverse()
    return found


def _reach(since: dict[Origin, int], wanted: set[Origin], origin: Origin, limit: int, is_wanted: bool) -> None:
    since[origin] = min(limit, since.get(origin, _NEVER))
    if is_wanted:
        wanted.add(origin)


def _parts_first(start: Origin) -> list[Origin]:
    """Every origin behind `start`, each after its parts. A loop can make the graph too deep to recurse through."""
    order: list[Origin] = []
    seen = {start}
    stack = [(start, iter(start.parts))]
    while stack:
        origin, parts = stack[-1]
        for part in parts:
            if part not in seen:
                seen.add(part)
                stack.append((part, iter(part.parts)))
                break
        else:
            order.append(origin)
            stack.pop()
    return order
