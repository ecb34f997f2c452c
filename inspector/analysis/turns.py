"""The turns of a branch: a thread is given an input, runs, and may then be given another."""

from ..model.runs import Step
from ..model.timeline import Timeline, Visit


def turn_starts(timeline: Timeline, leaf: Step | None = None) -> list[Visit]:
    """The first visit of each turn, in order. A resume or a fork goes on with the turn that it is in."""
    return [
        visit
        for visit in timeline.walk(leaf)
        if not visit.index or (not visit.depth and _follows_input(timeline, visit))
    ]


def _follows_input(timeline: Timeline, visit: Visit) -> bool:
    before = timeline.parent(visit.step)
    is_first = not visit.step.tasks or visit.task is visit.step.tasks[0]
    return is_first and before is not None and before.source == "input"
