"""Walks back from a value through its origins to find what drove it.

    if state["spam"]: return "drop"
    if state["score"] > 3: return "send"
    # {"spam": False, "score": 5} -> driven by score
    # {"spam": False, "score": 1} -> driven by spam, score

A test that held always counts. One that failed counts only if none held after it; otherwise it was a guard that the
code passed on its way. The rule applies afresh to the tests behind each operand of a test.
"""

from dataclasses import dataclass, field

from .origins import (
    ComparisonOrigin,
    DefaultOrigin,
    EarlierTurns,
    KeyOrigin,
    Origin,
    Outcome,
    OutsideValue,
    PayloadOrigin,
    SkippedTurns,
    StateRead,
    UnknownOrigin,
)

_NEVER = 1 << 62
_JUDGED_APART = frozenset({ComparisonOrigin, PayloadOrigin, EarlierTurns})


@dataclass(slots=True)
class Blame:
    reads: list[StateRead] = field(default_factory=list)
    given: list[OutsideValue] = field(default_factory=list)
    unknown: list[UnknownOrigin] = field(default_factory=list)
    outcomes: set[Outcome] = field(default_factory=set)
    passed_over: set[Outcome] = field(default_factory=set)  # the guards
    comparisons: list[ComparisonOrigin] = field(default_factory=list)
    defaults: list[DefaultOrigin] = field(default_factory=list)  # the last to be applied comes first
    has_payloads: bool = False
    has_skipped_turns: bool = False


def blame(start: Origin | None, *, payloads: bool = True) -> Blame:
    found = Blame()
    if start is None:
        return found
    order = _parts_first(start)
    last_held: dict[Origin, int] = {}  # the time of the last test that held, among those behind each origin
    for origin in order:
        if type(origin) is Outcome:
            last_held[origin] = origin.time if origin.held else 0
        elif type(origin) not in _JUDGED_APART:
            last_held[origin] = max([last_held.get(part, 0) for part in origin.parts]) if origin.parts else 0

    # A failed test before its cutoff is a guard. An origin that is reached by several ways has the earliest cutoff.
    cutoffs = {start: last_held.get(start, 0)}
    wanted = {start}  # origins reached other than by a mismatch, such as an `==` that was false
    for origin in reversed(order):
        if (limit := cutoffs.get(origin)) is None:
            continue
        is_wanted = origin in wanted
        if type(origin) is Origin:  # by far the most common
            pass
        elif isinstance(origin, Outcome):
            if origin.held is False and origin.time < limit:
                if limit != _NEVER:  # one more item in a list that is not empty would change nothing
                    found.passed_over.add(origin)
                continue
            found.outcomes.add(origin)
            limit = max((last_held.get(part, 0) for part in origin.parts), default=0)
        elif isinstance(origin, ComparisonOrigin):
            found.comparisons.append(origin)
            is_wanted = origin.result != (origin.operator in ("!=", "not in", "is not"))
            for side in (origin.left, origin.right):
                if side is not None and side.origin is not None:
                    held = last_held.get(side.origin, 0)
                    _reach(cutoffs, wanted, side.origin, _NEVER if origin.filled and held else held, is_wanted)
            continue
        elif isinstance(origin, EarlierTurns) or (isinstance(origin, KeyOrigin) and not is_wanted):
            continue
        elif isinstance(origin, PayloadOrigin):
            if not payloads:
                continue
            found.has_payloads = True
            limit = max(limit, *(last_held.get(part, 0) for part in origin.parts))
        elif isinstance(origin, DefaultOrigin):
            found.defaults.append(origin)
        elif isinstance(origin, StateRead):
            found.reads.append(origin)
        elif isinstance(origin, OutsideValue):
            found.given.append(origin)
        elif isinstance(origin, UnknownOrigin):
            found.unknown.append(origin)
        elif isinstance(origin, SkippedTurns):
            found.has_skipped_turns = True
        for part in origin.parts:
            _reach(cutoffs, wanted, part, limit, is_wanted)
    found.given.reverse()
    return found


def _reach(cutoffs: dict[Origin, int], wanted: set[Origin], origin: Origin, limit: int, is_wanted: bool) -> None:
    if limit <= cutoffs.get(origin, _NEVER):
        cutoffs[origin] = limit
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
