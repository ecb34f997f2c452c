"""The places in a rewritten function that report a value, and the shadow that each kind of expression gives it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import TYPE_CHECKING, Any

from ...model.values import MISSING
from ..provenance import inert, lookups
from ..provenance.origins import ComparisonOrigin, OperandOrigin, Snapshot, join
from ..provenance.shadows import NOTHING, Seen, Shadow, TrackedObject, awaited, copy_of
from ..provenance.trace_session import Closure, TraceSession
from .frames import Frame

if TYPE_CHECKING:
    from ..rewrite.function_source import Definition
    from .branch_sites import TrySite


class Site:
    """By default, a value that is computed from the whole of each operand."""

    index: int
    source: str
    file: str
    line: int
    definition: "Definition"
    operands: Sequence["Site"] = ()
    parent: "Site | None" = None
    controls: tuple[int, ...] = ()  # the tests that decide whether it is reached
    attempt: "TrySite | None" = None  # the `try` around it
    callee_source = "self"  # of a call
    literal = False

    def observe(self, frame: Frame, value: Any) -> Shadow | None:
        """The shadow of `value`, or None if nothing is waiting for it."""
        origin = lookups.consume(frame.session, self.take_all(frame), self.source)
        return Shadow(origin, None if inert.is_atom(value) else TrackedObject())

    def ran(self, frame: Frame) -> bool:
        return self.index in frame.slots

    def take(self, frame: Frame) -> Seen:
        """Hand the value on, and let go of it so that it lives no longer than it would unwatched."""
        return frame.slots.pop(self.index)

    def take_all(self, frame: Frame) -> list[Seen]:
        return [operand.take(frame) for operand in self.operands]

    def blame(self, frame: Frame, error: BaseException) -> Shadow:
        """What caused `error`, given that this was the last site to report."""
        return self.parent.failure(frame, error) if self.parent else Shadow(self.take(frame)[0].whole())

    def failure(self, frame: Frame, error: BaseException) -> Shadow:
        """What made this operation raise `error`."""
        if self.parent and isinstance(self, Transparent):
            return self.parent.failure(frame, error)
        return Shadow(join(*(operand.take(frame)[0].whole() for operand in self.operands if operand.ran(frame))))

    def stand_in(self, frame: Frame, value: Any) -> Any:
        raise NotImplementedError

    def prepare(self, frame: Frame, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[], Any]:
        raise NotImplementedError

    def turn(self, frame: Frame, item: Any) -> bool:
        raise NotImplementedError


class Transparent(Site):
    """An expression that has no hook of its own, and is worked out from its operands when its value is used."""

    def ran(self, frame: Frame) -> bool:
        return self.operands[0].ran(frame)


@dataclass(eq=False)
class Constant(Site):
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


class Arithmetic(Site):
    def observe(self, frame: Frame, value: Any) -> Shadow:
        return self.combine(frame, self.take_all(frame), value)

    def combine(self, frame: Frame, operands: list[Seen], value: Any) -> Shadow:
        if type(value) is dict and all(type(operand) is dict for _, operand in operands):
            return merged(frame.session, [(None, operand) for operand in operands])
        origin = lookups.consume(frame.session, operands, self.source)
        if self.attempt and self.attempt.catches_arithmetic:
            self.attempt.survived(frame, origin)
        if type(value) in (list, tuple) and all(type(operand) is type(value) for _, operand in operands):
            return Shadow(None, TrackedObject(origin, join(*(shadow.extent() for shadow, _ in operands))))
        return Shadow(origin, None if inert.is_atom(value) else TrackedObject())


class Lookup(Site):
    def found(self, frame: Frame, shadow: Shadow) -> Shadow:
        if self.attempt and self.attempt.catches_lookups and shadow.thing and shadow.thing.read:
            self.attempt.survived(frame, shadow.truth())
        return shadow


def absent(source: str, shadow: Shadow) -> Shadow:
    """The test that a failed lookup amounts to."""
    read = shadow.thing.read if shadow.thing else None
    check = ComparisonOrigin(OperandOrigin(source, Snapshot(None), shadow.whole(), read), "", None, False)
    return Shadow(check, None, ((check, True),))


class ItemSite(Lookup):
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


class Display(Site):
    """A list, tuple or set written out."""

    def observe(self, frame: Frame, value: Any) -> Shadow:
        thing = TrackedObject()
        in_place = type(value) is not set
        for position, operand in enumerate(self.operands):
            shadow, _ = operand.take(frame)
            if isinstance(operand, SpreadSite):
                in_place = False
                thing.resize(shadow.extent())
            thing.put(position if in_place else inert.UNSEEN, shadow)
        if type(value) is set:
            thing.extent = thing.origin
        return Shadow(None, thing)


class SpreadSite(Transparent):
    """`*items`"""

    def take(self, frame: Frame) -> Seen:
        return self.operands[0].take(frame)


@dataclass(eq=False)
class Dictionary(Site):
    entries: Sequence[tuple[Site | None, Site]]

    def observe(self, frame: Frame, value: Any) -> Shadow:
        return merged(
            frame.session, [(key.take(frame) if key else None, item.take(frame)) for key, item in self.entries]
        )


def merged(session: TraceSession, entries: Sequence[tuple[Seen | None, Seen]]) -> Shadow:
    """A new dict. An entry without a key is a mapping that is spread into it."""
    thing = TrackedObject()
    for key, (shadow, value) in entries:
        if key is not None:
            thing.resize(key[0].whole())
            thing.put(inert.key_of(key[1]), shadow.also(key[0].whole()))
        else:
            spread_into(session, thing, (shadow, value))
    return Shadow(None, thing)


def spread_into(session: TraceSession, thing: TrackedObject, mapping: Seen) -> None:
    shadow, value = mapping
    thing.resize(shadow.extent())
    thing.absorb(shadow.whole())
    keys = list(dict.keys(value)) if inert.is_a(value, dict) else None
    on_state = shadow.thing is not None and (shadow.holds_state or shadow.thing.path is not None)
    if keys is not None and len(keys) <= 64 and (thing.path is not None or thing.holds_state or not on_state):
        for key in map(inert.key_of, keys):
            thing.put(key, lookups.part(session, shadow, key, inert.peek(value, key)))
        return
    # State is not read by being copied, so its fields are looked up only when they are used.
    for key, default in list(thing.parts.items()):
        if keys is None or key in keys:
            del thing.parts[key]
        else:
            thing.parts[key] = default.also(lookups.part(session, shadow, key, MISSING).whole())
    if thing.base is not None:
        thing.shift = join(thing.shift, thing.base.whole())
    thing.base, thing.holds_state = copy_of(shadow), thing.holds_state or shadow.holds_state


@dataclass(eq=False)
class Function(Site):
    """A lambda or nested function. It is left as written, and rewritten in its turn if it is called."""

    scope: dict[str, str]  # the comprehension variables in sight
    parameters: Sequence[str]  # those that have a default, which are its operands

    def observe(self, frame: Frame, value: Any) -> Shadow | None:
        defaults = {name: shadow for name, (shadow, _) in zip(self.parameters, self.take_all(frame), strict=True)}
        assert isinstance(value, FunctionType)
        variables = {name: frame.variable(self.scope.get(name, name)) for name in value.__code__.co_freevars}
        frame.session.made(value, Closure(variables, defaults))
        captured = [*defaults.values(), *(variable.shadow for variable in variables.values() if variable.shadow)]
        thing = TrackedObject(join(*(shadow.content() for shadow in captured)))
        thing.holds_state = any(shadow.holds_state for shadow in captured)
        return Shadow(None, thing)


class Await(Site):
    def observe(self, frame: Frame, value: Any) -> Shadow:
        shadow, _ = self.operands[0].take(frame)
        if (result := awaited(shadow)) is not None:
            return result
        if shadow.thing is not None and shadow.thing.label is not None:
            return frame.session.outside(self.source, value, shared=False).also(shadow.via)
        return lookups.derived(frame.session, shadow.whole(), value)

    def failure(self, frame: Frame, error: BaseException) -> Shadow:
        shadow, _ = self.operands[0].take(frame)
        if (inner := shadow.thing.frame if shadow.thing else None) is None:
            return Shadow(shadow.whole())
        return inner.failure(error).also(inner.passed)


@dataclass(eq=False)
class Yield(Site):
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


class Discard(Site):
    """A value that nothing uses."""

    def observe(self, frame: Frame, value: Any) -> None:
        self.take_all(frame)
