"""The sites of expressions that read or build a value, and the shadow that each gives it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from ...model.values import MISSING
from ..provenance import lookups
from ..provenance.comparisons import absent
from ..provenance.containers import merged, note_joined
from ..provenance.origins import join
from ..provenance.shadows import NOTHING, Seen, Shadow, TrackedObject, awaited, record_of
from ..provenance.trace_session import Closure
from ..static import inert
from .frames import Frame
from .sites import Site, TransparentSite


@dataclass(eq=False)
class ConstantSite(Site):
    """Needs no hook, unless it matters whether it was reached."""

    value: Any
    hooked: bool = False
    literal = True

    def observe(self, frame: Frame, value: Any) -> Shadow:
        return NOTHING

    def ran(self, frame: Frame) -> bool:
        return not self.hooked or super().ran(frame)

    def take(self, frame: Frame) -> Seen:
        return super().take(frame) if self.hooked else (NOTHING, self.value)


@dataclass(eq=False)
class NameSite(Site):
    name: str

    def observe(self, frame: Frame, value: Any) -> Shadow:
        variable = frame.variable(self.name)
        if variable.shadow is None or (variable.shared and variable.mark != inert.mark_of(value)):
            shadow = frame.session.outside(self.source, value)
            if variable.shared:
                variable.shadow, variable.mark = shadow, inert.mark_of(value)
            return shadow
        return variable.shadow


class ArithmeticSite(Site):
    def observe(self, frame: Frame, value: Any) -> Shadow:
        return self.combine(frame, self.take_all(frame), value)

    def combine(self, frame: Frame, operands: list[Seen], value: Any) -> Shadow:
        if type(value) is dict and all(type(operand) is dict for _, operand in operands):
            return merged(frame.session, [(None, operand) for operand in operands])
        origin = lookups.consume(frame.session, operands, self.source)
        if self.attempt and self.attempt.catches_arithmetic:
            self.attempt.survived(frame, origin)
        if type(value) in (list, tuple) and all(type(operand) is type(value) for _, operand in operands):
            tracked = TrackedObject(origin, join(*(shadow.extent() for shadow, _ in operands)))
            note_joined(tracked, None, 0, operands[0])
            note_joined(tracked, tracked.added, len(operands[0][1]), operands[1])
            return Shadow(None, tracked)
        return Shadow(origin, None if inert.is_atom(value) else TrackedObject())


class LookupSite(Site):
    def found(self, frame: Frame, shadow: Shadow) -> Shadow:
        if self.attempt and self.attempt.catches_lookups and shadow.tracked and shadow.tracked.read:
            self.attempt.survived(frame, shadow.truth())
        return shadow


class ItemSite(LookupSite):
    def observe(self, frame: Frame, value: Any) -> Shadow:
        owner, index = self.take_all(frame)
        return self.found(frame, lookups.item(frame.session, owner, index, value, self.source))

    def stand_in(self, frame: Frame, value: Any) -> Any:
        guard = frame.session.guard
        if guard and inert.is_a(value, defaultdict):
            guard.check_callback(value.default_factory, self.source)
            if guard.is_outside(value):
                return defaultdict(value.default_factory, value)  # looking up a new key would add it
        return value

    def failure(self, frame: Frame, error: BaseException) -> Shadow:
        if not isinstance(error, LookupError) or not all(operand.ran(frame) for operand in self.operands):
            return super().failure(frame, error)
        owner, index = self.take_all(frame)
        return absent(self.source, lookups.item(frame.session, owner, index, MISSING, self.source))


class DisplaySite(Site):
    """A list, tuple or set written out."""

    def observe(self, frame: Frame, value: Any) -> Shadow:
        tracked = TrackedObject()
        in_place = type(value) is not set
        at: int | None = 0 if in_place else None  # the position, where that is known after a spread too
        for position, operand in enumerate(self.operands):
            shadow, item = operand.take(frame)
            if isinstance(operand, SpreadSite):
                in_place = False
                tracked.resize(shadow.extent())
                note_joined(tracked, tracked.added, at, (shadow, item))
                at = None if at is None or (size := inert.size(item)) is None else at + size
            elif at is not None:
                if tracked.added is not None:
                    tracked.added[at] = shadow
                at += 1
            tracked.put(position if in_place else inert.UNSEEN, shadow)
        if type(value) is set:
            tracked.extent = tracked.origin
        return Shadow(None, tracked)


class SpreadSite(TransparentSite):
    """`*items`"""

    def take(self, frame: Frame) -> Seen:
        return self.operands[0].take(frame)


@dataclass(eq=False)
class DictSite(Site):
    entries: Sequence[tuple[Site | None, Site]]

    def observe(self, frame: Frame, value: Any) -> Shadow:
        entries = [(key.take(frame) if key else None, item.take(frame)) for key, item in self.entries]
        shadow = merged(frame.session, entries)
        for (key, _), (_, item) in zip(entries, self.entries, strict=True):
            if key is not None and shadow.tracked is not None:
                assigned = frame.variable(item.name).site if type(item) is NameSite else None
                shadow.tracked.made_at(inert.key_of(key[1]), assigned or item)
        return shadow


@dataclass(eq=False)
class FunctionSite(Site):
    """A lambda or nested function. It is left as written, and rewritten in its turn if it is called."""

    scope: dict[str, str]  # the comprehension variables in sight
    parameters: Sequence[str]  # those that have a default, which are its operands

    def observe(self, frame: Frame, value: Any) -> Shadow | None:
        defaults = {name: shadow for name, (shadow, _) in zip(self.parameters, self.take_all(frame), strict=True)}
        assert isinstance(value, FunctionType)
        variables = {name: frame.variable(self.scope.get(name, name)) for name in value.__code__.co_freevars}
        frame.session.made(value, Closure(variables, defaults))
        captured = [*defaults.values(), *(variable.shadow for variable in variables.values() if variable.shadow)]
        tracked = TrackedObject(join(*(shadow.content() for shadow in captured)))
        tracked.holds_state = any(shadow.holds_state for shadow in captured)
        return Shadow(None, tracked)


class AwaitSite(Site):
    def observe(self, frame: Frame, value: Any) -> Shadow:
        shadow, _ = self.operands[0].take(frame)
        tracked = shadow.tracked
        if tracked is not None and tracked.gathers and type(value) is list and len(value) == len(tracked.parts):
            return record_of(
                {at: self._result(frame, part, value[at]) for at, part in enumerate(tracked.parts.values())}
            )
        return self._result(frame, shadow, value)

    def _result(self, frame: Frame, shadow: Shadow, value: Any) -> Shadow:
        if (result := awaited(shadow)) is not None:
            return result
        if shadow.is_outside:
            behind = frame.session.arrived(shadow, value)
            return frame.session.outside(self.source, value, shared=False, behind=behind).also(shadow.via)
        return lookups.derived(frame.session, shadow.whole(), value)

    def failure(self, frame: Frame, error: BaseException) -> Shadow:
        shadow, _ = self.operands[0].take(frame)
        if (inner := shadow.tracked.frame if shadow.tracked else None) is None:
            return Shadow(shadow.whole())
        return inner.failure(error).also(join(inner.passed, inner.guards))


@dataclass(eq=False)
class YieldSite(Site):
    delegates: bool  # `yield from`

    def observe(self, frame: Frame, value: Any) -> None:
        shadow, _ = self.operands[0].take(frame)
        if frame.stream is None or frame.later is None:
            return
        origin = join(frame.control(self.controls), frame.passed)
        frame.later.add(join(origin, shadow.whole()))
        if self.delegates or frame.stream.shift is not None:
            frame.stream.shift = frame.later  # positions are no longer known
            frame.stream.last = Shadow(frame.later)
        else:
            frame.stream.last = frame.stream.parts[len(frame.stream.parts)] = shadow.also(origin)


class DiscardSite(Site):
    """A value that nothing uses."""

    def observe(self, frame: Frame, value: Any) -> None:
        self.take_all(frame)
