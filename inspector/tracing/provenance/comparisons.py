"""The shadows of truth values: the comparisons behind each, and which of them settled it."""

from collections.abc import Sequence

from ..static import inert
from .origins import Checks, ComparisonOrigin, OperandOrigin, Origin, OutsideValue, ValueSnapshot, join
from .shadows import Seen, Shadow

MAX_CHECKS = 8


def side(source: str, seen: Seen, origin: Origin | None, *, constant: bool = False) -> OperandOrigin:
    """`seen` as one operand of a comparison."""
    shadow, value = seen
    tracked = shadow.tracked
    if tracked is not None and tracked.read is not None:
        tracked.read.used = True
        if tracked.read.missing:
            return OperandOrigin(source, ValueSnapshot(value), origin, tracked.read)
        if tracked.origin is tracked.read or inert.is_atom(value):
            return OperandOrigin(source, tracked.read.snapshot, origin, tracked.read)
    if tracked is not None and tracked.path == ():
        value = inert.fields(value) or value  # a state need not have fields
    elif tracked is not None and isinstance(tracked.origin, OutsideValue):
        return OperandOrigin(source, tracked.origin.snapshot, origin)
    return OperandOrigin(source, ValueSnapshot(value), origin, None, constant)


def checked(comparison: ComparisonOrigin) -> Shadow:
    return Shadow(comparison, None, ((comparison, True),))


def judged(source: str, seen: Seen, result: bool) -> Shadow:
    """The shadow of the truth of a value, which is `result`."""
    shadow, value = seen
    if shadow.checks:
        return Shadow(shadow.truth(), None, shadow.checks)
    filled = result and inert.size(value) is not None
    return checked(ComparisonOrigin(side(source, seen, shadow.truth()), "", None, result, filled=filled))


def settle(earlier: Sequence[Shadow], last: Shadow, by_last: bool) -> Shadow:
    """The truth of a series of operands: settled by the last one alone, or else by them all."""
    before = tuple((check, settled and not by_last) for shadow in earlier for check, settled in shadow.checks)
    checks: Checks = (before + last.checks)[-MAX_CHECKS:]
    return Shadow(last.via if by_last else join(*(shadow.via for shadow in earlier), last.via), None, checks)


def bitwise(operands: Sequence[tuple[str, Seen]], stops_on: bool | None) -> Shadow | None:
    """On bools, `|` is settled as `or` is and `&` as `and` is. None for any other operation."""
    if stops_on is None or not all(inert.is_bool(value) for _, (_, value) in operands):
        return None
    earlier: list[Shadow] = []
    for source, seen in operands:
        if bool(seen[1]) == stops_on:
            return settle(earlier, judged(source, seen, stops_on), True)
        earlier.append(judged(source, seen, not stops_on))
    return settle(earlier[:-1], earlier[-1], False)


def presence(shadow: Shadow) -> Origin | None:
    """What an `is None` test depends on. For an object built in the call, that leaves out its contents."""
    tracked = shadow.tracked
    built = tracked is not None and tracked.read is None and tracked.label is None
    return shadow.choice() if built else shadow.whole()


def absent(source: str, shadow: Shadow) -> Shadow:
    """A lookup that raised, as a test of the missing part that came out false."""
    read = shadow.tracked.read if shadow.tracked else None
    return checked(ComparisonOrigin(OperandOrigin(source, ValueSnapshot(None), shadow.whole(), read), "", None, False))
