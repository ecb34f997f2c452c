"""Loops and comprehensions.

    for x in xs: pass    becomes    for x in see(1, see(0, xs)): if 1 not in cold and turn(1, x): ...

The body is compiled twice, watched and plain. Once the budget of turns is used up the loop goes "cold": it runs the
plain body, and what that writes is marked as not known.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..provenance import lookups
from ..provenance.origins import EarlierTurns, GrowingOrigin, Origin, Outcome, join
from ..provenance.shadows import NOTHING, Elements, Shadow, TrackedObject
from ..provenance.trace_session import FREE_TURNS
from ..static import inert
from .assignment_sites import Target
from .frames import Frame
from .sites import BranchPoint, Site


@dataclass(slots=True)
class LoopProgress:
    elements: Elements | None = None
    extent: Origin | None = None
    outcome: Outcome | None = None
    went_on: Origin | None = None
    turns: int = 0


@dataclass(eq=False)
class LoopSite(BranchPoint):
    """Reports once before the first turn, with the iterable if there is one."""

    target: Target | None = None
    words: frozenset[str] = frozenset()  # the strings and attribute names in its text
    breaks: Sequence[int] = ()  # the tests in its body that may `break`

    def observe(self, frame: Frame, value: Any) -> None:
        progress = self.begin(frame, self.operands[0].take(frame)[0] if self.operands else None, value)
        frame.cold.discard(self.index)
        frame.latest[self.index] = progress.extent
        if progress.extent is not None:
            frame.doubt(self.writes, progress.extent)
            if self.steers:
                progress.outcome = Outcome(self, progress.extent, False, (), 0)
                progress.outcome.held = None
                self.steered(frame, progress.outcome)

    def begin(self, frame: Frame, shadow: Shadow | None, iterable: Any) -> LoopProgress:
        progress = frame.scratch[self.index] = LoopProgress()
        if shadow is not None:
            progress.elements, progress.extent = lookups.elements(frame.session, shadow, iterable), shadow.extent()
        return progress

    def turn(self, frame: Frame, item: Any) -> bool:
        progress: LoopProgress = frame.scratch[self.index]
        session = frame.session
        session.turns -= 1
        if session.guard:
            session.guard.step()
        elif session.turns < 0 and progress.turns >= FREE_TURNS:
            self.cool(frame, self._rest(frame))
            return False
        if progress.turns and (tests := join(progress.went_on, frame.control(self.breaks))):
            progress.went_on = EarlierTurns((tests,), tests.stateful)
            frame.latest[self.index] = join(progress.extent, progress.went_on)
        if self.target is not None and progress.elements is not None:
            self.target.assign(frame, self, progress.elements(progress.turns, item).also(progress.went_on), item)
        progress.turns += 1
        return True

    def _rest(self, frame: Frame) -> Origin:
        """Stands for the turns that will not be watched, which may read any field that the loop names."""
        session = frame.session
        for name in self.words.intersection(inert.fields(session.root.value)):
            lookups.state_field(session, name)
        return session.unknown(f"The loop at line {self.line} ran too long to be watched to its end.")

    def cool(self, frame: Frame, rest: Origin) -> None:
        frame.cold.add(self.index)
        self.decide(frame, rest)
        if frame.later is not None and frame.stream is not None:
            frame.later.add(rest)
            frame.stream.shift, frame.stream.last = frame.later, Shadow(frame.later)
        for write in self.writes:
            if write.keys is None and not (variable := frame.variable(write.name)).shared:
                variable.shadow = Shadow(join(rest, (variable.shadow or NOTHING).whole()))


@dataclass(eq=False)
class LoopEndSite(Site):
    """A `for` loop ran out of items, which is a test that failed."""

    loop: LoopSite

    def observe(self, frame: Frame, value: Any) -> None:
        if (outcome := frame.scratch[self.loop.index].outcome) is not None:
            outcome.held, outcome.time = False, next(frame.session.clock)
            if outcome.stateful and frame.scratch[self.loop.index].turns == 0:
                frame.session.outcomes.append(outcome)  # else the tests in its body say more


@dataclass(slots=True)
class ComprehensionResult:
    tracked: TrackedObject
    content: GrowingOrigin
    extent: GrowingOrigin


class ComprehensionSite(Site):
    """Reports the finished collection, or the generator before it has run."""

    def observe(self, frame: Frame, value: Any) -> Shadow:
        output: ComprehensionResult = frame.scratch[self.index]
        if type(value) is set:
            output.tracked.extent = output.content
        if type(value) in (list, set, dict):
            output.tracked.last = None
        return Shadow(None, output.tracked)


@dataclass(eq=False, kw_only=True)
class ClauseSite(LoopSite):
    """One `for` of a comprehension."""

    owner: ComprehensionSite
    first: bool
    keeps_keys: bool = False  # as in {key: ... for key, value in mapping.items()}

    def observe(self, frame: Frame, value: Any) -> None:
        if self.first:
            content, extent = GrowingOrigin(False), GrowingOrigin(False)
            content.add(extent)
            frame.scratch[self.owner.index] = ComprehensionResult(TrackedObject(content, extent), content, extent)
            frame.scratch[self.owner.index].tracked.last = Shadow(content)
            frame.cold.discard(self.owner.index)
        output: ComprehensionResult = frame.scratch[self.owner.index]
        source = self.operands[0].take(frame)[0]
        if self.keeps_keys and source.tracked is not None and source.holds_state:
            output.tracked.base = source.tracked.entries_of  # a key that is not in the copy is down to that field alone
        output.extent.add(self.begin(frame, source, value).extent)
        output.content.stateful = output.content.stateful or output.extent.stateful

    def cool(self, frame: Frame, rest: Origin) -> None:
        frame.cold.add(self.owner.index)
        frame.doubt(self.writes, rest)
        output: ComprehensionResult = frame.scratch[self.owner.index]
        output.extent.add(rest)
        output.content.add(rest)
        output.tracked.shift, output.tracked.last = rest, Shadow(output.content)


@dataclass(eq=False)
class FilterSite(Site):
    """One `if` of a comprehension."""

    owner: ComprehensionSite

    def observe(self, frame: Frame, value: Any) -> None:
        outcome = frame.latest[self.index] = self.operands[0].take(frame)[0].via
        output: ComprehensionResult = frame.scratch[self.owner.index]
        output.extent.add(outcome)
        output.content.stateful = output.content.stateful or output.extent.stateful


@dataclass(eq=False)
class ElementSite(Site):
    """One item of a comprehension. Its operands are the key, if it has one, and the value."""

    owner: ComprehensionSite
    filters: Sequence[int]

    def observe(self, frame: Frame, value: Any) -> None:
        *keys, (shadow, _) = self.take_all(frame)
        output: ComprehensionResult = frame.scratch[self.owner.index]
        tracked = output.tracked
        shadow = shadow.also(frame.control(self.filters))
        output.content.add(shadow.whole())
        tracked.holds_state = tracked.holds_state or shadow.holds_state
        for key_shadow, key in keys:
            output.extent.add(key_shadow.whole())
            tracked.parts[inert.key_of(key)] = shadow
            tracked.parts.pop(inert.UNSEEN, None)
            tracked.added = tracked.added or {}
            tracked.added[inert.key_of(key)] = shadow.also(key_shadow.content())
        if not keys:
            tracked.last = tracked.parts[len(tracked.parts)] = shadow
