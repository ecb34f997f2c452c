"""A loop that repeats while what decides its exit stays the same."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from ....model.decisions import Cause, Decision, Operand
from ....model.findings import Severity
from ....model.paths import field_of, parse_path, value_at
from ....model.runs import EDIT
from ....model.timeline import Visit
from ....model.topology import START
from ....model.values import MISSING, Value
from ...loop_folding import Loop, fold
from ...routing.clauses import paths_of, state_first
from ...state.identity import identical
from ...state.state_diff import diff_step
from ..check_input import At, CheckInput, Fault, listed, place_of_decision, quoted, reducer_of, router_of
from .step_limits import can_leave, left_in_loop, limit_hit, out_of_steps, still_looping

_TURNS_AT_LIMIT = 3
_TURNS_OTHERWISE = 10  # a loop that was merely paused, or is still running, may be polling
_EMPTY: tuple[Value, ...] = ([], {}, "", 0, None)


class LoopTurn(NamedTuple):
    visit: Visit
    decision: Decision


class Series(NamedTuple):
    """One router's decisions, with no new input, edit or human answer between them."""

    turns: list[LoopTurn]
    visits: Sequence[Visit]  # of the whole branch

    @property
    def last_lap(self) -> Sequence[Visit]:
        """The tasks of the router's own graph between its last two decisions."""
        before, last = self.turns[-2].visit, self.turns[-1].visit
        lap = self.visits[before.index + 1 : last.index + 1]
        return [visit for visit in lap if visit.step.namespace == last.step.namespace]

    @property
    def is_going(self) -> bool:
        """Whether the branch ends before the router's next turn was due."""
        before, last = self.turns[-2].visit, self.turns[-1].visit
        if len(self.visits) - last.index > 2 * (last.index - before.index) + 1:
            return False
        after = (visit.step for visit in self.visits[last.index + 1 :] if visit.step.namespace == last.step.namespace)
        went_on = any(turn.decision.targets == self.turns[-1].decision.targets for turn in self.turns[:-1])
        return went_on and any(step.source == "pending" for step in after)


def stuck_loop(case: CheckInput) -> Iterator[Fault]:
    for visits in case.branches:
        yield from _stuck_at_end(case, visits)
        # A later input does not undo that an earlier turn ran into the limit.
        for visit, following in pairwise(visits):
            is_overtaken = following.task.node == START and not following.depth and visit.step.source == "pending"
            if is_overtaken and limit_hit(case, visits[: following.index]):
                yield from _stuck_at_end(case, visits[: following.index])
    yield from out_of_steps(case)


def _stuck_at_end(case: CheckInput, visits: Sequence[Visit]) -> Iterator[Fault]:
    going: dict[str, list[Series]] = defaultdict(list)
    unfinished = _is_unfinished(visits)
    for series in _series(case, visits):
        if unfinished and series.is_going:
            going[series.turns[-1].visit.step.namespace].append(series)
        else:
            yield from _never_cleared(case, series)
    limit = limit_hit(case, visits)
    faults = [fault for routers in going.values() for fault in _without_progress(case, routers, bool(limit))]
    if unfinished and not going:
        faults += _without_known_exit(case, visits, bool(limit))
    if limit and not faults:
        faults += still_looping(case, visits, limit)
    elif unfinished and not faults and visits is case.branches[0]:
        faults += left_in_loop(case, visits)
    yield from (replace(fault, severity="error") if limit == "error" else fault for fault in faults)


def _series(case: CheckInput, visits: Sequence[Visit]) -> Iterator[Series]:
    open_series: dict[tuple[str, str, str], list[LoopTurn]] = defaultdict(list)
    closed: list[list[LoopTurn]] = []
    for visit in visits:
        if _brings_news(visit):
            closed += open_series.values()
            open_series.clear()
        for decision in case.decisions_of(visit.task):
            open_series[visit.step.namespace, decision.node, decision.router].append(LoopTurn(visit, decision))
    every = (*closed, *open_series.values())
    by_step = (list({turn.visit.step.id: turn for turn in turns}.values()) for turns in every)
    return (Series(turns, visits) for turns in by_step if len(turns) >= _TURNS_AT_LIMIT)


def _brings_news(visit: Visit) -> bool:
    return visit.task.node == EDIT or bool(visit.task.interrupts) or (visit.task.node == START and not visit.depth)


def _is_unfinished(visits: Sequence[Visit]) -> bool:
    last = next((visit for visit in reversed(visits) if not visit.depth), None)
    return last is not None and last.step.source == "pending" and not last.task.interrupts


def _without_progress(case: CheckInput, routers: list[Series], at_limit: bool) -> Iterator[Fault]:
    """A loop is making progress while any router that could end it sees something move."""
    least = _TURNS_AT_LIMIT if at_limit else _TURNS_OTHERWISE
    exits = [series for series in routers if can_leave(case, *series.turns[-1])] or routers
    moving = [any(_streak(case, series, cause) < least for cause in _causes(series)) for series in exits]
    for series, moves in zip(exits, moving, strict=True):
        for cause in _exit_causes(series):
            turns = _streak(case, series, cause)
            futile = _futile_write(case, series.last_lap, cause.field)
            if (turns >= least and (futile or not any(moving))) or (moves and _stays_full(case, series, cause, least)):
                yield _fault(case, series, cause, turns if turns >= least else 0, "error" if at_limit else "warning")
            elif turns >= _TURNS_OTHERWISE and at_limit and cause.value is not None and _is_rewritten(series, cause):
                yield _fault(case, series, cause, turns, "warning")  # only a far limit on tries would have ended it
            elif turns >= _TURNS_OTHERWISE and at_limit and _is_counter(series, cause) and _only_churns(exits):
                yield _fault(case, series, cause, turns, "error")


def _is_counter(series: Series, cause: Cause) -> bool:
    return cause.path in {_path(operand) for operand in _counters(series.turns[-1].decision)}


def _counters(decision: Decision) -> list[Operand]:
    """The whole numbers of the state that were held against a limit."""
    checks = (state_first(check) for test in decision.explanation.tests for check in test.checks)
    compared = (check.left for check in checks if check.operator in ("<", "<=", ">", ">="))
    return [operand for operand in compared if _path(operand) and type(operand.value) is int]


def _path(operand: Operand) -> str:
    """Also of a count that the router has itself added to."""
    return operand.path or (operand.paths[0] if len(operand.paths) == 1 and "(" not in operand.source else "")


def _only_churns(exits: Sequence[Series]) -> bool:
    """Whether the routers see change, as in a new draft on each turn, but no number or length that keeps one course."""
    courses: dict[object, list[float]] = defaultdict(list)
    for decision in (turn.decision for series in exits for turn in series.turns[-_TURNS_OTHERWISE:]):
        checks = (state_first(check) for test in decision.explanation.tests for check in test.checks)
        numbers = {check.left.source: check.left.value for check in checks}
        numbers |= {cause.path: cause.size for cause in decision.explanation.driven_by if cause.size is not None}
        for name, number in numbers.items():
            if type(number) in (int, float):
                courses[decision.node, name].append(number)
    return not any(one[0] != one[-1] and sorted(one) in (one, one[::-1]) for one in courses.values())


def _is_rewritten(series: Series, cause: Cause) -> bool:
    return any(cause.field in visit.task.wrote for visit in series.last_lap)


def _never_cleared(case: CheckInput, series: Series) -> Iterator[Fault]:
    """A loop that ran out of tries because a reducer kept what a node tried to clear."""
    shortened = Series(series.turns[:-1], series.visits)
    if len(shortened.turns) < 2:
        return
    final = {cause.path for cause in _causes(series)} | set(series.turns[-1].decision.explanation.also_read)
    for cause in _causes(shortened):
        if (
            cause.path in final
            and _is_full(series.turns[-1].decision, cause)
            and _stays_full(case, shortened, cause, 2)
        ):
            yield _fault(case, shortened, cause, 0, "warning")


def _stays_full(case: CheckInput, series: Series, cause: Cause, turns: int) -> bool:
    recent = series.turns[-turns:]
    if len(recent) < turns or not all(_is_full(turn.decision, cause) for turn in recent):
        return False
    writers = (visit for visit in series.last_lap if cause.field in visit.task.wrote)
    written = [case.written(At(visit.step, visit.task), cause.field) for visit in writers]
    field = case.field(series.turns[-1].visit.step, cause.field)
    return bool(field and field.reducer) and any(value in _EMPTY for value in written)


def _is_full(decision: Decision, cause: Cause) -> bool:
    """Whether the router asked only if the field is empty, and found that it was not."""
    for test in decision.explanation.tests:
        for check in map(state_first, test.checks):
            if paths_of(check.left) == (cause.field,) and (check.right is None or check.right.value in _EMPTY):
                return bool(check.left.value)
    return False


def _causes(series: Series) -> Sequence[Cause]:
    return series.turns[-1].decision.explanation.driven_by


def _exit_causes(series: Series) -> list[Cause]:
    """What drove the last decision, without the limits that it was compared with, and with any counter passed on the
    way: one that never reaches its limit is as much at fault.
    """
    explanation = series.turns[-1].decision.explanation
    checks = [state_first(check) for test in explanation.tests for check in test.checks]
    subjects = {path for check in checks for path in paths_of(check.left)}
    limits = {path for check in checks if check.right for path in paths_of(check.right)} - subjects
    written = {field for visit in series.last_lap for field in visit.task.wrote}
    causes = {c.path: c for c in explanation.driven_by if c.path not in limits or c.field in written}
    for counter in _counters(series.turns[-1].decision):
        path = _path(counter)
        causes.setdefault(path, Cause(path=path, field=field_of(path), value=counter.value, missing=counter.missing))
    return list(causes.values())


def _streak(case: CheckInput, series: Series, cause: Cause) -> int:
    """For how many of the last turns the router saw the same value there."""

    def seen(decision: Decision) -> object:
        explanation = decision.explanation
        causes = ((_without_call_ids(one.value), one.size) for one in explanation.driven_by if one.path == cause.path)
        operands = (check.left for test in explanation.tests for check in map(state_first, test.checks))
        return decision.targets, next(causes, None) or next((o.value for o in operands if _path(o) == cause.path), None)

    turns, latest = series.turns, seen(series.turns[-1].decision)
    count = next(
        (n for n, turn in enumerate(reversed(turns)) if not identical(seen(turn.decision), latest)), len(turns)
    )
    if count > 1 and isinstance(cause.value, list | dict | str):  # equal previews may hide a change further in
        ends = (case.decisions.seen(t.visit.step, t.visit.task, t.decision) for t in (turns[-count], turns[-1]))
        return count if identical(*(_without_call_ids(value_at(end, parse_path(cause.path))) for end in ends)) else 1
    return count


def _without_call_ids(value: Value) -> Value:
    """A model gives each tool call a new id, even when it asks for the same again."""
    is_calls = isinstance(value, list) and all(
        isinstance(one, dict) and {"name", "args"} <= one.keys() for one in value
    )
    return [{"name": call["name"], "args": call["args"]} for call in value] if is_calls else value


def _futile_write(case: CheckInput, lap: Sequence[Visit], field: str) -> str:
    """In words, a write of another value that left the field as it was."""
    for visit in lap:
        if field in visit.task.wrote and visit.step.source != "pending":
            written = case.written(At(visit.step, visit.task), field)
            result = case.recording.state(visit.step).values.get(field, MISSING)
            unchanged = identical(case.recording.state_before(visit.step).values.get(field, MISSING), result)
            if unchanged and not identical(written, result):
                writers = [v.task.node for v in lap if identical(case.written(At(v.step, v.task), field), written)]
                return f"{listed(writers)} wrote {quoted(written, field)} to it with no effect"
    return ""


def _fault(case: CheckInput, series: Series, cause: Cause, turns: int, severity: Severity) -> Fault:
    visit, decision = series.turns[-1]
    lap, field = series.last_lap, case.field(visit.step, cause.field)
    value = "unset" if cause.missing else quoted(cause.value, cause.path)
    stayed = f"stayed {value} for the last {turns} turns" if turns else f"never became empty: it was {value}"
    writers = [one.task.node for one in lap if cause.field in one.task.wrote]
    dropped = [(a.node, key) for one in lap for a in case.attempts(one.task) for key in a.dropped]
    fix = (
        f"Have a node in the loop change {cause.path}, or give {router_of(decision)} another way out, such as a limit."
    )
    if futile := _futile_write(case, lap, cause.field):
        why = f"{futile}, since its {reducer_of(field)} merges writes"
        fix = f"To reset {cause.field}, return Overwrite(value) for it or remove its reducer."
    elif writers:
        why = f"{listed(writers)} wrote {cause.field} without changing that"
    else:
        why = f"No node in the loop writes {cause.field}"
        why += f"; {dropped[0][0]} returns {dropped[0][1]}, which is not in the schema" if dropped else ""
    return Fault(
        severity=severity,
        message=f"The loop through {listed(one.task.node for one in lap)} repeated while {cause.path}, on which "
        f"{router_of(decision)} decides its exit, {stayed}. {why}.",
        fix=fix,
        at=At(visit.step, visit.task),
        node=decision.node,
        field=cause.field,
        location=place_of_decision(decision),
    )


def _without_known_exit(case: CheckInput, visits: Sequence[Visit], at_limit: bool) -> Iterator[Fault]:
    """A loop with no router in it; or, in a stock thread, one whose whole state has come to a standstill."""
    loop = next((entry for entry in reversed(fold(visits)) if isinstance(entry, Loop)), None)
    if loop is None or loop.turns < (_TURNS_AT_LIMIT if at_limit else _TURNS_OTHERWISE):
        return
    length = (loop.last - loop.first + 1) // loop.turns
    recent = [v for v in visits[loop.first : loop.last + 1] if v.step.source != "pending"][-3 * length :]
    lap = [visit for visit in recent[-length:] if visit.depth == visits[loop.first].depth]
    if not lap or len(visits) - loop.last > length + 1 or any(map(_brings_news, recent)):
        return
    at, through = At(lap[-1].step, lap[-1].task), f"The loop through {listed(loop.nodes)} ran {loop.turns} times"
    if case.attempts(at.task):
        if not any(case.decisions_of(visit.task) for visit in lap):
            yield Fault(
                severity="error",
                message=f"{through} and has no way out: all its edges are static.",
                fix="Replace one of its edges with a conditional edge that can lead to END.",
                at=at,
            )
    elif not any(diff_step(case.recording, v.step).changes for v in recent if v.depth == lap[0].depth):
        fields = dict.fromkeys(field for visit in lap for field in visit.task.wrote)
        futile = next(((field, words) for field in fields if (words := _futile_write(case, lap, field))), None)
        yield Fault(
            severity="warning",
            message=f"{through} without ending, and its last turns changed nothing in the state."
            + (f" Of {futile[0]}: {futile[1]}." if futile else ""),
            fix="Make sure that a node in the loop changes the field on which its exit is decided.",
            at=at,
            node=None,
            field=futile[0] if futile else None,
        )
