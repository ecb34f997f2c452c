"""Tells when more turns of a loop or a recursion could show nothing new about the state, so that they need no watching.

    total = state["start"]
    for n in range(1_000_000): total += n
    return "high" if total > 5 else "low"
    # {"start": 1, "note": ""} -> driven by start

The loop can reach one number of the state, and `total` depends on that already.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .origins import ComparisonOrigin, Origin, Outcome, SizeOrigin, SkippedTurns, StateRead, UnknownOrigin
from .shadows import Shadow


class Numbers(NamedTuple):
    """The state behind some values, where that is nothing but numbers."""

    reads: dict[StateRead | SizeOrigin, None]
    is_tested: bool  # some test looked at them
    controls: Sequence[Origin]  # the tests that led to the repetition, which may have looked at anything

    def are_all_behind(self, shadows: Iterable[Shadow]) -> bool:
        """Whether each of `shadows` depends on every one of them."""
        found = (numbers_behind([shadow], self.controls) for shadow in shadows)
        return all(own is not None and own.reads == self.reads for own in found)

    def skipped_turns(self) -> Origin:
        """The origin of what unwatched turns make of them."""
        parts = [*self.controls, *self.reads]
        return SkippedTurns(parts, any(part.stateful for part in parts))


def numbers_behind(shadows: Iterable[Shadow], controls: Sequence[Origin] = ()) -> Numbers | None:
    """None if they hold other state too. Texts and collections are searched, and what is found is worth seeing."""
    stack: list[Origin] = []
    for shadow in shadows:
        is_lazy = shadow.tracked and (shadow.tracked.last or shadow.tracked.frame)  # it has yet to do its reading
        if shadow.holds_state or (is_lazy and shadow.stateful):
            return None
        stack += filter(None, [shadow.content()])
    reads: dict[StateRead | SizeOrigin, None] = {}
    is_tested, seen = False, {control for control in controls if type(control) is not StateRead}
    while stack:
        if not (origin := stack.pop()).stateful or origin in seen:
            continue
        seen.add(origin)
        if type(origin) is SizeOrigin or (type(origin) is StateRead and (origin.missing or origin.snapshot.is_number)):
            reads[origin] = None
        elif type(origin) in (StateRead, UnknownOrigin):
            return None
        else:
            is_tested = is_tested or type(origin) in (Outcome, ComparisonOrigin)
            stack += origin.parts
    return Numbers(reads, is_tested, controls)
