"""Fold the repeated turns of a loop into one entry of a list of visits."""

from collections.abc import Callable, Sequence
from itertools import groupby, pairwise

from ..model.record import Record
from ..model.timeline import Visit

# A turn may pass through its first node several times, so that many returns to it are tried as the turn's end.
_RETURNS_TRIED = 6


class Loop(Record, frozen=True, kw_only=True):
    """Whole turns through the same nodes. `first` and `last` are the indices of its first and last visits."""

    first: int
    last: int
    nodes: tuple[str, ...]  # of one turn
    turns: int


def fold(
    visits: Sequence[Visit], min_turns: int = 3, name: Callable[[Visit], str] = lambda visit: visit.task.node
) -> list[Visit | Loop]:
    """Every visit is either listed or inside exactly one listed loop. Visits of the same `name` count as alike."""
    steps = _steps(visits)
    shapes = [tuple(dict.fromkeys(name(v) for v in step if v.depth == step[0].depth)) for step in steps]
    returns = _next_returns(shapes)
    folded: list[Visit | Loop] = []
    at = 0
    while at < len(steps):
        period, turns = _longest_repeat(shapes, returns, at, min_turns)
        if turns:
            nodes = tuple(node for shape in shapes[at : at + period] for node in shape)
            last = steps[at + period * turns - 1][-1]
            folded.append(Loop(first=steps[at][0].index, last=last.index, nodes=nodes, turns=turns))
        else:
            folded += _with_subgraphs_folded(steps[at], min_turns, name)
        at += period * turns or 1
    return folded


def _steps(visits: Sequence[Visit]) -> list[Sequence[Visit]]:
    """The visits of each outermost step, with those of the subgraphs that it called."""
    starts: list[int] = []
    for at, visit in enumerate(visits):
        if not starts or (visit.depth <= visits[0].depth and visit.step is not visits[starts[-1]].step):
            starts.append(at)
    return [visits[start:end] for start, end in pairwise([*starts, len(visits)])]


def _with_subgraphs_folded(step: Sequence[Visit], min_turns: int, name: Callable[[Visit], str]) -> list[Visit | Loop]:
    if len(step) == 1:
        return [step[0]]
    tasks = [at for at, visit in enumerate(step) if visit.depth == step[0].depth]
    return [
        entry
        for start, end in pairwise([*tasks, len(step)])
        for entry in (
            step[start],
            *(it for call in _calls(step[start + 1 : end]) for it in fold(call, min_turns, name)),
        )
    ]


def _calls(inner: Sequence[Visit]) -> list[Sequence[Visit]]:
    """Split by subgraph call. Several calls are not the turns of a loop, and may have run at once."""
    outermost = (at for at, visit in enumerate(inner) if visit.depth == inner[0].depth)
    starts = [next(call) for _, call in groupby(outermost, lambda at: inner[at].step.namespace)]
    return [inner[start:end] for start, end in pairwise([*starts, len(inner)])]


def _next_returns(shapes: Sequence[tuple[str, ...]]) -> list[int | None]:
    latest: dict[tuple[str, ...], int] = {}
    returns: list[int | None] = [None] * len(shapes)
    for at in reversed(range(len(shapes))):
        returns[at], latest[shapes[at]] = latest.get(shapes[at]), at
    return returns


def _longest_repeat(
    shapes: Sequence[tuple[str, ...]], returns: Sequence[int | None], start: int, min_turns: int
) -> tuple[int, int]:
    """The period and turns of the loop at `start` that covers most steps, or zeros."""
    best = (0, 0)
    again = returns[start]
    for _ in range(_RETURNS_TRIED):
        if again is None:
            break
        period, end = again - start, again
        if start + period * min_turns > len(shapes):
            break
        while end < len(shapes) and shapes[end] == shapes[end - period]:
            end += 1
        turns = (end - start) // period
        if turns >= min_turns and period * turns > best[0] * best[1]:
            best = (period, turns)
        again = returns[again]
    return best
