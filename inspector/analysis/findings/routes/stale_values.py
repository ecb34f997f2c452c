"""A route that was decided by what a node had left in the state in an earlier turn.

Remembering is what a thread is for, so age alone is no fault. Something must also show that the value was meant
for one turn: the same router tested it in the turn that wrote it, or what it was made from has changed since.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....model.decisions import Cause, Check, Decision
from ....model.findings import Severity
from ....model.messages import as_message, role_of
from ....model.paths import field_of, parse_path, value_at
from ....model.runs import Step
from ....model.timeline import Visit
from ....model.topology import END, START
from ....model.values import MISSING
from ...origins.makings import Makings
from ...routing.clauses import name_of, state_first
from ...state.identity import identical
from ...state.message_lists import message_paths, messages_at
from ...state.task_input import input_of
from ...turns import turn_starts
from ..check_input import (
    SAMPLED_VISITS,
    At,
    CheckInput,
    Fault,
    is_library_router,
    listed,
    place_of_decision,
    quoted,
    router_of,
)

_DECISIONS_A_TURN = 3  # of one router: what is left over shows on its first laps


class Made(NamedTuple):
    at: At
    decision: Decision


class Turn(NamedTuple):
    number: int
    visits: Sequence[Visit]
    routers: dict[object, list[Made]]


def stale_value(case: CheckInput) -> Iterator[Fault]:
    makings = Makings(case.recording, case.decisions.lineage)
    for leaf in reversed(case.timeline.leaves) if case.made else ():
        visits, starts = case.timeline.walk(leaf), [visit.index for visit in turn_starts(case.timeline, leaf)]
        bounds = list(zip(starts, [*starts[1:], len(visits)], strict=True))[:SAMPLED_VISITS] if starts[1:] else []
        turns = [_turn(case, number, visits[start:end]) for number, (start, end) in enumerate(bounds, 1)]
        for turn in turns[1:]:
            for router, made in turn.routers.items():
                for one in made[:_DECISIONS_A_TURN]:
                    yield from _left_over(case, makings, turns, turn, router, one)
                yield from _count_carried(case, turns, turn, router, made[-1])


def _turn(case: CheckInput, number: int, visits: Sequence[Visit]) -> Turn:
    routers: dict[object, list[Made]] = defaultdict(list)
    for visit in visits:
        for decision in case.decisions_of(visit.task):
            if not is_library_router(decision):
                routers[visit.step.scope, decision.node, decision.router].append(
                    Made(At(visit.step, visit.task), decision)
                )
    return Turn(number, visits, dict(routers))


def _left_over(
    case: CheckInput, makings: Makings, turns: Sequence[Turn], turn: Turn, router: object, made: Made
) -> Iterator[Fault]:
    found = list(makings.behind(made.decision, lambda value, _: value))
    fresh = {making.writes[-1].node for making in found if not making.left_from_turn}
    for making in (making for making in found if making.left_from_turn):
        # A node's result may be a plain copy of its input, and the way back then ends at that.
        results = (link for link in reversed(making.writes) if link.kind == "state" and link.node != START)
        if (write := next(results, None)) is None or (writer := case.timeline.find_task(write.task_id)) is None:
            continue
        then = next((one for one in reversed(turns) if one.visits[0].step.id <= writer[0].id), turn)
        cause = next((one for one in made.decision.explanation.driven_by if one.path == making.path), None)
        if cause is None or then.number >= turn.number or write.node in fresh:
            continue  # a node that has just set one deciding field and left another is collecting them
        tested = (one for one in then.routers.get(router, ()) if one.at.step.id >= writer[0].id)
        is_signal = any(cause.field in one.decision.explanation.fields_read for one in tested)
        if evidence := _outdated(case, At(*writer), turn, made, cause, is_signal=is_signal):
            severity, words = evidence
            yield Fault(
                severity=severity,
                message=f"In turn {turn.number}, {router_of(made.decision)} went to {_targets(made.decision)} because "
                f"{cause.path} was {quoted(cause.value, cause.path)}, which {write.node} had written in turn "
                f"{then.number}. {words}",
                fix=f"Reset {cause.field} in the input or the first node of each turn, or have {write.node} always "
                "write it. A thread keeps every field from turn to turn.",
                at=made.at,
                node=made.decision.node,
                field=cause.field,
                location=place_of_decision(made.decision),
            )


def _outdated(
    case: CheckInput, writer: At, turn: Turn, made: Made, cause: Cause, *, is_signal: bool
) -> tuple[Severity, str] | None:
    """What shows that the value was not meant to last. `is_signal` says that its own turn was routed by it too."""
    node = (writer.step.scope, writer.task.node)
    so_far = [visit for visit in turn.visits if visit.step.id <= made.at.step.id]
    reruns = [visit for visit in so_far if (visit.step.scope, visit.task.node) == node]
    is_routing_node = made.decision.kind == "command" and node == (made.at.step.scope, made.at.task.node)
    if not is_routing_node and any(_keeps_on_purpose(case, visit, cause.field) for visit in reruns):
        return None
    if not cause.value and not (cause.value is False and reruns):
        return None  # that is how a field is reset for the next turn
    if made.decision.targets == (END,) and _went_unanswered(case, turn):
        unanswered = "The turn ended without a reply to its message."
        return "warning", _changed_source(case, writer, so_far, made, cause)[1] or unanswered
    if made.decision.node == START and not made.at.step.namespace:
        return None  # an entry router can only be asking where the last turn left off
    source, changed = _changed_source(case, writer, so_far, made, cause)
    if changed:
        return "warning" if is_signal or source not in so_far[0].task.wrote else "note", changed
    if reruns:
        return "note", f"{writer.task.node} ran again in this turn, and left it as it was."
    if is_signal and source:
        return "note", f"{writer.task.node} has not run on this turn's {source}."
    return None


def _changed_source(case: CheckInput, writer: At, visits: Sequence[Visit], made: Made, cause: Cause) -> tuple[str, str]:
    """A field that the writer read and this turn has replaced, and that in words. Else a conversation that it read."""
    then, now = input_of(case.recording, *writer), case.decisions.seen(*made.at, made.decision)
    chats = {path[0] for path in message_paths(now)}
    read = {field_of(path) for attempt in case.attempts(writer.task) for path in attempt.reads or ()}
    renewed = sorted((read & {field for visit in visits for field in visit.task.wrote}) - {cause.field})
    for field in (field for field in renewed if field not in chats):
        declared = case.field(writer.step, field)
        old, new = then.get(field, MISSING), now.get(field, MISSING)
        is_result = field in writer.task.wrote or (declared and declared.reducer)
        if not is_result and MISSING not in (old, new) and not identical(old, new):
            return field, f"It had read {field} = {quoted(old, field)}, which is now {quoted(new, field)}."
    return next((field for field in renewed if field in chats), ""), ""


def _keeps_on_purpose(case: CheckInput, visit: Visit, field: str) -> bool:
    """As in `if state.get("user"): return {}`. The writer looked at the old value, and let it stand."""
    return any(field_of(path) == field for attempt in case.attempts(visit.task) for path in attempt.reads or ())


def _went_unanswered(case: CheckInput, turn: Turn) -> bool:
    last = next(visit.step for visit in reversed(turn.visits) if not visit.depth)
    state, given = case.recording.state(last).values, turn.visits[0].task.wrote
    ends = (messages_at(state, path)[-1] for path in message_paths(state) if path[0] in given)
    is_silent = not any(visit.task.wrote for visit in turn.visits[1:] if not visit.depth)
    return last.source != "pending" and (is_silent or any(role_of(as_message(end)) == "human" for end in ends))


def _count_carried(case: CheckInput, turns: Sequence[Turn], turn: Turn, router: object, made: Made) -> Iterator[Fault]:
    """A count of a loop's laps that reached its limit only because it went on from the last turn's."""
    tests = (test for test in made.decision.explanation.tests if test.deciding)
    for check in (state_first(check) for test in tests for check in test.checks if check.settled):
        path, limit = _counted(check), check.right.value if check.right else None
        if not path or type(limit) is not int or made.at.step.namespace:
            continue
        start = turn.visits[0]
        carried = _count_after(case, start.step, path)
        if carried is None or carried <= 0 or field_of(path) in start.task.wrote:
            continue
        if not _is_reached(check, check.left.value, limit) or _is_reached(check, check.left.value - carried, limit):
            continue
        steps = [v.step for v in turn.visits if not v.depth and field_of(path) in v.task.wrote]
        counts = [carried, *(_count_after(case, step, path) or 0 for step in steps[:SAMPLED_VISITS])]
        is_kept = counts == sorted(counts) and (len(counts) == 1 or counts[1] > carried)
        if is_kept and any(_counts_laps(earlier.routers.get(router, ()), path) for earlier in turns[: turn.number - 1]):
            yield Fault(
                severity="warning",
                message=f"In turn {turn.number}, {router_of(made.decision)} went to {_targets(made.decision)} because "
                f"{name_of(check.left)} was {check.left.value}, against a limit of {limit}. The turn began with "
                f"{carried} left from earlier turns, and had not reached the limit by itself.",
                fix=f"Reset {field_of(path)} in the input or the first node of each turn, unless the limit is meant "
                "for the whole thread.",
                at=made.at,
                node=made.decision.node,
                field=field_of(path),
                location=place_of_decision(made.decision),
            )


def _counted(check: Check) -> str | None:
    """The path of the whole number, or of the list whose length, was tested."""
    left = check.left
    is_length = left.call is not None and left.call.name == "len" and len(left.paths) == 1
    return (left.paths[0] if is_length else left.path) if type(left.value) is int else None


def _count_after(case: CheckInput, step: Step, path: str) -> int | None:
    """None for a conversation, which is meant to grow from turn to turn."""
    value = value_at(case.recording.state(step).values, parse_path(path))
    if isinstance(value, list):
        return None if () in message_paths(value) else len(value)
    return value if type(value) is int else None


def _is_reached(check: Check, count: int, limit: int) -> bool:
    return count >= limit if check.operator in (">=", "<") else count > limit and check.operator in (">", "<=")


def _counts_laps(made: Sequence[Made], path: str) -> bool:
    """Whether a router that tests the count ran several times in one turn. A count of turns is tested once in each."""
    checks = (state_first(it) for one in made for test in one.decision.explanation.tests for it in test.checks)
    return len(made) > 1 and any(_counted(check) == path for check in checks)


def _targets(decision: Decision) -> str:
    return listed("END" if target == END else target for target in decision.targets or ["no node"])
