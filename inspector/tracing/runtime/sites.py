"""A site is one expression or statement of a rewritten function. It works out a shadow from those of its operands.

    return state["a"] + state["b"]
    # {"a": 1, "b": 2, "c": 3} -> driven by a, b

The two lookups leave their shadows in the frame's slots. The site of `+` takes them out, and leaves its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..provenance import lookups
from ..provenance.origins import Origin, Outcome, join
from ..provenance.shadows import Seen, Shadow, TrackedObject
from ..static import inert
from ..static.control_flow import Guarding
from ..static.static_writes import StaticWrite
from .frames import Frame, HookTarget


class Site(HookTarget):
    """By default, a value that is computed from the whole of each operand."""

    index: int
    operands: Sequence["Site"] = ()
    parent: "Site | None" = None
    attempt: "TrySite | None" = None  # the `try` around it
    literal = False

    def observe(self, frame: Frame, value: Any) -> Shadow | None:
        origin = lookups.consume(frame.session, self.take_all(frame), self.source)
        return Shadow(origin, None if inert.is_atom(value) else TrackedObject())

    def ran(self, frame: Frame) -> bool:
        return self.index in frame.slots

    def take(self, frame: Frame) -> Seen:
        """Hand the value on, and let go of it so that it lives no longer than it would unwatched."""
        return frame.slots.pop(self.index)

    def is_caught(self, frame: Frame) -> bool:
        """Whether an exception here may lead to another result, through a `try` of this function or of a caller."""
        attempt = self.attempt
        while attempt is not None and (attempt.guarding or not (attempt.steers or attempt.writes)):
            attempt = attempt.attempt
        return attempt is not None or frame.is_caught

    def take_all(self, frame: Frame) -> list[Seen]:
        return [operand.take(frame) for operand in self.operands]

    def blame(self, frame: Frame, error: BaseException) -> Shadow:
        return self.parent.failure(frame, error) if self.parent else Shadow(self.take(frame)[0].whole())

    def failure(self, frame: Frame, error: BaseException) -> Shadow:
        """What made this operation raise `error`."""
        return Shadow(join(*(operand.take(frame)[0].whole() for operand in self.operands if operand.ran(frame))))


class TransparentSite(Site):
    """An expression that has no hook of its own, and is worked out from its operands when its value is used."""

    def ran(self, frame: Frame) -> bool:
        return self.operands[0].ran(frame)

    def failure(self, frame: Frame, error: BaseException) -> Shadow:
        return self.parent.failure(frame, error) if self.parent else super().failure(frame, error)


@dataclass(eq=False)
class BranchPoint(Site):
    """A point where the code can go more than one way."""

    steers: bool = False  # it can change which `return` or `raise` is reached
    writes: Sequence[StaticWrite] = ()  # what one way changes and another may not
    guarding: Guarding = field(default=None, kw_only=True)

    def decide(self, frame: Frame, outcome: Origin) -> None:
        is_sole_way = self.guarding == "one way" and not self.is_caught(frame)
        # In `if a: ... elif b: ... else: raise`, b picks the last of several arms, so it is more than a guard.
        is_arm = is_sole_way and isinstance(outcome, Outcome) and bool(outcome.held)
        if not is_sole_way or (is_arm and (frame.passed or frame.control(self.controls))):
            frame.latest[self.index] = outcome
            frame.doubt(self.writes, outcome)
        if is_arm and frame.passed:
            frame.passed = join(frame.passed, outcome)
        elif self.steers:
            self.steered(frame, outcome)

    def steered(self, frame: Frame, outcome: Origin) -> None:
        if self.guarding and not self.is_caught(frame):
            frame.guards = join(frame.guards, outcome)
        else:
            frame.passed = join(frame.passed, outcome)


@dataclass(eq=False)
class TrySite(BranchPoint):
    """A `try`, whose test is whether its body raises."""

    catches_lookups: bool = False
    catches_arithmetic: bool = False
    catches_others: bool = False

    def survived(self, frame: Frame, origin: Origin | None) -> None:
        """Note an operation that would have been caught, had the state been otherwise."""
        if origin is not None and origin.stateful and (self.steers or self.writes):
            outcome = frame.session.test(self, origin, False)
            earlier = frame.latest.get(self.index)
            self.decide(frame, outcome)
            frame.latest[self.index] = join(earlier, frame.latest.get(self.index))
