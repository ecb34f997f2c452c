"""Loops and comprehensions.

    for x in xs: pass    becomes    for x in while_warm(1, iterate(see(1, see(0, xs)), None)): ...

Its `else` is the loop as it was written, over the items that are left once it has gone "cold". That happens when more
turns could show nothing new about the state, or when the budget is used up. Then what it writes is marked as not known.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..provenance import lookups, repetition
from ..provenance.origins import EarlierTurns, GrowingOrigin, Origin, Outcome, SkippedTurns, join
from ..provenance.shadows import NOTHING, Elements, Shadow, TrackedObject
from ..provenance.trace_session import FREE_TURNS
from ..static import inert
from .assignment_sites import Target
from .frames import Frame
from .sites import BranchPoint, Site

_HOPELESS_TURNS = 50_000  # the budget would cover too small a share of so many to be worth spending


@dataclass(slots=True)
class LoopProgress:
    elements: Elements | None = None
    extent: Origin | None = None
    outcome: Outcome | None = None
    went_on: Origin | None = None
    turns: int = 0
    length: int = 0  # where that is known
    is_count: bool = True  # state can only have said how many turns there are, and not what each is about
    calls_before: int = 0


@dataclass(eq=False)
class LoopSite(BranchPoint):
    """Reports once before the first turn, with the iterable if there is one."""

    target: Target | None = None
    words: frozenset[str] = frozenset()  # the strings and attribute names in its text
    reached: Sequence[tuple[str, ...]] = ()  # the variables that its turns load, each with its constant keys
    breaks: Sequence[int] = ()  # the tests in its body that may `break`
    condition: int | None = None  # the test of a `while`
    has_exit: bool = False  # it may return, raise or yield
    stops_early: bool = False  # it may end before its items do
    own_names: frozenset[str] = frozenset()  # the variables that only its `for` binds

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
        progress = frame.scratch[self.index] = LoopProgress(calls_before=len(frame.session.heard))
        if shadow is not None:
            progress.elements, progress.extent = lookups.elements(frame.session, shadow, iterable), shadow.extent()
            progress.is_count = type(iterable) is range or not shadow.stateful
            progress.length = len(iterable[:_HOPELESS_TURNS]) if type(iterable) is range else inert.size(iterable) or 0
        return progress

    def turn(self, frame: Frame, item: Any) -> bool:
        progress: LoopProgress = frame.scratch[self.index]
        session = frame.session
        session.turns -= 1
        if session.guard:
            session.guard.step()
        elif (rest := self._skipped(frame, progress) or self._given_up(frame, progress)) is not None:
            self.cool(frame, rest)
            return False
        if progress.turns and (tests := join(progress.went_on, frame.control(self.breaks))):
            progress.went_on = EarlierTurns((tests,), tests.stateful)
            frame.latest[self.index] = join(progress.extent, progress.went_on)
        if self.target is not None and progress.elements is not None:
            self.target.assign(frame, self, progress.elements(progress.turns, item).also(progress.went_on), item)
        progress.turns += 1
        return True

    def _skipped(self, frame: Frame, progress: LoopProgress) -> Origin | None:
        """Stands for the remaining turns, if they can show nothing new."""
        session = frame.session
        if progress.turns < (1 if self in session.skippable else FREE_TURNS) or not session.may_skip(self):
            return None
        is_plain = progress.is_count and not self.has_exit and len(session.heard) == progress.calls_before
        numbers = self._numbers(frame, progress) if is_plain else None
        session.skippable[self] = numbers is not None
        return None if numbers is None else numbers.skipped_turns()

    def _numbers(self, frame: Frame, progress: LoopProgress) -> repetition.Numbers | None:
        """All the state that the loop can reach, if that is numbers which all that it writes depends on already."""
        session = frame.session
        tests = Shadow(join(progress.extent, frame.control(self._tests)))
        shared = (variable.shadow for variable in session.shared.values() if variable.shadow)
        reached = [tests, *shared, *(_shadow_at(frame, names) for names in self.reached)]
        numbers = repetition.numbers_behind(reached, list(filter(None, map(frame.latest.get, self.controls))))
        if numbers is None:
            return None
        # A helper may come by the state in a way of its own, such as `request.state`.
        if self.words.intersection(inert.fields(session.root.value)) - {path[0] for path in session.reads}:
            return None
        if numbers.are_all_behind([tests]):
            return numbers
        return numbers if not numbers.is_tested and numbers.are_all_behind(self.written(frame)) else None

    @property
    def _tests(self) -> Sequence[int]:
        return self.breaks if self.condition is None else (*self.breaks, self.condition)

    def written(self, frame: Frame) -> list[Shadow]:
        names = {write.name for write in self.writes if write.helper is None} - self.own_names
        handed = (_shadow_at(frame, (write.name,)) for write in self.writes if write.helper is not None)
        objects = (it for it in handed if it.tracked and it.tracked.path is None and it.tracked.label is None)
        return [*(_shadow_at(frame, (name,)) for name in names), *objects]

    def _given_up(self, frame: Frame, progress: LoopProgress) -> Origin | None:
        """Stands for the remaining turns if there are too many. They may read any field that the loop names."""
        session = frame.session
        is_hopeless = progress.length >= _HOPELESS_TURNS and not self.stops_early
        if progress.turns < FREE_TURNS or not (session.turns < 0 or (is_hopeless and self in session.skippable)):
            return None
        for name in self.words.intersection(inert.fields(session.root.value)):
            lookups.state_field(session, name)
        return session.unknown(f"The loop at line {self.line} ran too long to be watched to its end.")

    def cool(self, frame: Frame, rest: Origin) -> None:
        frame.cold.add(self.index)
        self.decide(frame, rest)
        is_skipped = type(rest) is SkippedTurns  # then nothing of an earlier turn may pass for the last one's
        if is_skipped:
            frame.latest.update(dict.fromkeys(self._tests, rest))
        if frame.later is not None and frame.stream is not None:
            frame.later.add(rest)
            frame.stream.shift, frame.stream.last = frame.later, Shadow(frame.later)
        for write in self.writes:
            if write.keys is None and not (variable := frame.variable(write.name)).shared:
                variable.shadow = Shadow(rest if is_skipped else join(rest, (variable.shadow or NOTHING).whole()))


def _shadow_at(frame: Frame, names: Sequence[str]) -> Shadow:
    """Of a variable, or of a piece of the state in it that has been read."""
    variable = frame.variables.get(names[0])
    shadow = (variable and variable.shadow) or NOTHING
    for key in names[1:]:
        if shadow.tracked is None or shadow.tracked.path is None or key not in shadow.tracked.parts:
            break
        shadow = shadow.tracked.parts[key].also(shadow.via)
    return shadow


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

    def written(self, frame: Frame) -> list[Shadow]:
        return [Shadow(frame.scratch[self.owner.index].content), *super().written(frame)]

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
