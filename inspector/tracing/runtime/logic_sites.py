"""Comparisons, `and`, `or`, `not` and conditional expressions, and which of their operands settled them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...model.values import MISSING
from ..provenance import inert, lookups
from ..provenance.origins import Checks, ComparisonOrigin, Given, OperandOrigin, Origin, Snapshot, join
from ..provenance.shadows import NOTHING, Seen, Shadow
from ..rewrite.static_writes import StaticWrite
from .frames import Frame
from .sites import Arithmetic, NameSite, Site, Transparent

MAX_CHECKS = 8


def side(source: str, seen: Seen, origin: Origin | None, *, constant: bool = False) -> OperandOrigin:
    shadow, value = seen
    thing = shadow.thing
    if thing is not None and thing.read is not None:
        thing.read.used = True
        if thing.read.missing:
            return OperandOrigin(source, Snapshot(value), origin, thing.read)
        if thing.origin is thing.read or inert.is_atom(value):
            return OperandOrigin(source, thing.read.snapshot, origin, thing.read)
    if thing is not None and thing.path == ():
        value = inert.fields(value) or value  # a state need not have fields
    elif thing is not None and isinstance(thing.origin, Given):
        return OperandOrigin(source, thing.origin.snapshot, origin)
    return OperandOrigin(source, Snapshot(value), origin, None, constant)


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


@dataclass(eq=False)
class Binary(Arithmetic):
    stops_on: bool | None  # True for `|` and False for `&`

    def combine(self, frame: Frame, operands: list[Seen], value: Any) -> Shadow:
        named = [(site.source, seen) for site, seen in zip(self.operands, operands, strict=True)]
        return bitwise(named, self.stops_on) or super().combine(frame, operands, value)


class Truth(Site):
    """An operand of a condition. It reports the bool that Python made of it, so `__bool__` is called only once."""

    def observe(self, frame: Frame, value: Any) -> Shadow:
        operand = self.operands[0]
        seen = operand.take(frame)
        return NOTHING if operand.literal else judged(operand.source, seen, value)


class Not(Site):
    def observe(self, frame: Frame, value: Any) -> Shadow:
        return judged(self.operands[0].source, self.operands[0].take(frame), not value)


@dataclass(eq=False)
class Either(Transparent):
    """`or` when `stops_on` is True, `and` when it is False."""

    stops_on: bool
    writes: Sequence[StaticWrite] = ()  # made by its later operands, as in `urgent and targets.append(...)`

    def take(self, frame: Frame) -> Seen:
        *before, (site, (shadow, value)) = [(site, site.take(frame)) for site in self.operands if site.ran(frame)]
        earlier = [judged(site.source, seen, not self.stops_on) for site, seen in before if not site.literal]
        reached_end = site is self.operands[-1]
        result = inert.truth(value) if reached_end else self.stops_on
        last = shadow if site.literal or result is None else judged(site.source, (shadow, value), result)
        if self.writes and (deciding := join(*(part.via for part in earlier), None if reached_end else last.via)):
            frame.doubt(self.writes, deciding)
        if type(value) is bool and not (site.literal and reached_end):
            return settle(earlier, last, result == self.stops_on), value
        # The value matters and not only its truth. To fall through to the end, as in `route or "default"`,
        # is to fail a test on each operand before it.
        passed_over = join(*(operand.via for operand in earlier))
        by_last = result == self.stops_on and not site.literal
        via = shadow.via if by_last else join(shadow.via, passed_over)
        spare = join(shadow.spare, passed_over if reached_end else None)
        return Shadow(via, shadow.thing, settle(earlier, last, by_last).checks, spare), value


@dataclass(eq=False)
class Choice(Transparent):
    """`a if test else b`"""

    matters: bool  # False if both sides are the same route

    def take(self, frame: Frame) -> Seen:
        test, first, second = self.operands
        outcome, held = test.take(frame)
        chosen = first if held else second
        shadow, value = chosen.take(frame) if chosen.ran(frame) else (NOTHING, None)
        return shadow.also(outcome.via) if self.matters else shadow, value


@dataclass(eq=False)
class Compare(Site):
    operator: str
    passes_on: int | None = None  # in a chain, the site that uses the right operand again

    def observe(self, frame: Frame, value: Any) -> Shadow:
        left, right = self.take_all(frame)
        if self.passes_on is not None:
            frame.scratch[self.passes_on] = right[0]
        result = inert.truth(value)
        if self.passes_on is not None and result is False:
            frame.kept(self.passes_on)  # the chain ends here, and its middle is let go
        found = self._membership(frame, left, right, bool(result)) if self.operator.endswith("in") else None
        if found is not None:
            origins = [left[0].whole(), found]
        elif left[0].holds_state or right[0].holds_state:
            by_identity = self.operator.startswith("is")
            origins = [None, None if by_identity else lookups.consume(frame.session, (left, right), self.source)]
        elif self.operator.startswith("is") and (left[1] is None or right[1] is None or type(right[1]) is bool):
            origins = [presence(left[0]), presence(right[0])]
        else:
            origins = [self._origin(site, seen) for site, seen in zip(self.operands, (left, right), strict=True)]
        if result is None:
            return Shadow(join(*origins))
        first, second = self.operands
        counts_items = first.source.startswith("len(") and type(left[1]) is int and type(right[1]) is int
        filled = counts_items and left[1] > 0 and (right[1] == 0 or (right[1] == 1 and self.operator in (">=", "<")))
        sides = side(first.source, left, origins[0], constant=first.literal)
        other = side(second.source, right, origins[1], constant=second.literal)
        return checked(ComparisonOrigin(sides, self.operator, other, result, filled=filled))

    def _origin(self, site: Site, seen: Seen) -> Origin | None:
        shadow, value = seen
        origin = shadow.whole()
        if origin is None and isinstance(site, NameSite) and shadow.spelling and type(value) in (int, float, str):
            return Given(site.source, Snapshot(value))  # a constant that was named in the function itself
        return origin

    def _membership(self, frame: Frame, left: Seen, right: Seen, result: bool) -> Origin | None:
        """Looking for a key blames that key and not the whole mapping."""
        (shadow, holder), key = right, inert.key_of(left[1])
        thing = shadow.thing
        if thing is None or type(key) not in (str, int) or not (thing.is_keys or inert.is_a(holder, Mapping)):
            return None
        if thing.label is not None and not thing.parts and inert.size(holder) is not None:
            return None
        if thing.is_keys:
            while thing.is_keys and thing.base is not None and thing.base.thing is not None:
                thing = thing.base.thing
            shadow, holder = Shadow(shadow.choice(), thing), thing.value
        value = inert.peek(holder, key) if result == (self.operator == "in") else MISSING
        if thing.label is not None:
            return frame.session.outside(self.source, result).whole()
        return presence(lookups.part(frame.session, shadow, key, None if value is inert.UNSEEN else value)) or Origin()


def presence(shadow: Shadow) -> Origin | None:
    """What decided that a value is there, which for an object built in the call is not what was put into it."""
    thing = shadow.thing
    built = thing is not None and thing.read is None and thing.label is None
    return shadow.choice() if built else shadow.whole()


class Again(Site):
    """The middle of a chained comparison, as the left operand of the next link."""

    def observe(self, frame: Frame, value: Any) -> Shadow:
        shadow: Shadow = frame.scratch.pop(self.index)
        return shadow
