"""Comparisons, `and`, `or`, `not` and conditional expressions, and which of their operands settled them.

return "human" if state["angry"] or state["total"] > 500 else "bot"
# {"angry": False, "total": 900} -> driven by total
# {"angry": False, "total": 100} -> driven by angry, total
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...model.values import MISSING
from ..provenance import lookups
from ..provenance.comparisons import bitwise, checked, judged, presence, settle, side
from ..provenance.origins import ComparisonOrigin, DefaultOrigin, Origin, OutsideValue, ValueSnapshot, join
from ..provenance.shadows import NOTHING, Seen, Shadow
from ..static import inert
from ..static.static_writes import StaticWrite
from .frames import Frame
from .sites import Site, TransparentSite
from .value_sites import ArithmeticSite, NameSite


@dataclass(eq=False)
class BinarySite(ArithmeticSite):
    stops_on: bool | None  # True for `|` and False for `&`

    def combine(self, frame: Frame, operands: list[Seen], value: Any) -> Shadow:
        named = [(site.source, seen) for site, seen in zip(self.operands, operands, strict=True)]
        return bitwise(named, self.stops_on) or super().combine(frame, operands, value)


class TruthSite(Site):
    """An operand of a condition. It reports the bool that Python made of it, so `__bool__` is called only once."""

    def observe(self, frame: Frame, value: Any) -> Shadow:
        operand = self.operands[0]
        seen = operand.take(frame)
        return NOTHING if operand.literal else judged(operand.source, seen, value)


class NotSite(Site):
    def observe(self, frame: Frame, value: Any) -> Shadow:
        return judged(self.operands[0].source, self.operands[0].take(frame), not value)


@dataclass(eq=False)
class BoolOpSite(TransparentSite):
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
        # The value is used, and not only its truth. When `route or "default"` gives "default", that depends on `route`.
        passed_over = join(*(operand.via for operand in earlier))
        by_last = result == self.stops_on and not site.literal
        via = shadow.via if by_last else join(shadow.via, passed_over)
        spare = join(shadow.spare, passed_over if reached_end else None)
        if self.stops_on and not shadow.stateful:
            reads = (seen[0].tracked.read for _, seen in before if seen[0].tracked)
            spare = join(spare, *(DefaultOrigin(it, ValueSnapshot(value), None) for it in reads if it and it.missing))
        return Shadow(via, shadow.tracked, settle(earlier, last, by_last).checks, spare), value


@dataclass(eq=False)
class IfExpSite(TransparentSite):
    """`a if test else b`"""

    matters: bool  # False if both sides are the same route

    def take(self, frame: Frame) -> Seen:
        test, first, second = self.operands
        outcome, held = test.take(frame)
        chosen = first if held else second
        shadow, value = chosen.take(frame) if chosen.ran(frame) else (NOTHING, None)
        return shadow.also(outcome.via) if self.matters else shadow, value


@dataclass(eq=False)
class CompareSite(Site):
    operator: str
    passes_on: int | None = None  # in a chain, the site that uses the right operand again

    def observe(self, frame: Frame, value: Any) -> Shadow:
        left, right = self.take_all(frame)
        if self.passes_on is not None:
            frame.scratch[self.passes_on] = right[0]
        result = inert.truth(value)
        if self.passes_on is not None and result is False:
            frame.kept(self.passes_on)  # the chain short-circuits, so drop the operand kept for its next link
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
            return OutsideValue(site.source, ValueSnapshot(value))  # a constant that was named in the function itself
        return origin

    def _membership(self, frame: Frame, left: Seen, right: Seen, result: bool) -> Origin | None:
        """Looking for a key blames that key and not the whole mapping."""
        (shadow, holder), key = right, inert.key_of(left[1])
        tracked = shadow.tracked
        if tracked is None or type(key) not in (str, int) or not (tracked.is_keys or inert.is_a(holder, Mapping)):
            return None
        if tracked.label is not None and not tracked.parts and inert.size(holder) is not None:
            return None
        if tracked.is_keys:
            while tracked.is_keys and tracked.base is not None and tracked.base.tracked is not None:
                tracked = tracked.base.tracked
            shadow, holder = Shadow(shadow.choice(), tracked), tracked.value
        value = inert.peek(holder, key) if result == (self.operator == "in") else MISSING
        if tracked.label is not None:
            return frame.session.outside(self.source, result).whole()
        return presence(lookups.part(frame.session, shadow, key, None if value is inert.UNSEEN else value)) or Origin()


class ChainLinkSite(Site):
    """The middle of a chained comparison, as the left operand of the next link."""

    def observe(self, frame: Frame, value: Any) -> Shadow:
        shadow: Shadow = frame.scratch.pop(self.index)
        return shadow
