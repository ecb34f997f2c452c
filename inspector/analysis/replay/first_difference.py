"""The first place at which a replay did something other than its original."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from ...model.changes import Change
from ...model.record import Record
from ...model.recording import Recording
from ...model.runs import EDIT, Step
from ...model.timeline import Visit
from ...model.topology import END
from ...model.trace import Attempt, Call, Effect, Failure, Supply
from ...model.values import Json, Value
from ..prompt_changes import request_changes
from ..routing.decision_evidence import finishing_order
from ..state.state_diff import diff_values
from .likeness import Likeness, request_of, without_ids
from .recorded_branch import RecordedBranch, calls_made, calls_within


class ReplayDifference(Record, frozen=True, kw_only=True):
    """`before` and `after` are requests for a call, nodes for a route, and a Failure or None for an error."""

    kind: Literal["call", "state", "route", "error"]
    # Of a call, `omitted` or `blocked`. Of state, `merged`: the writes are the same, but not what came of them.
    # Of a route, the task itself: it is `added`, has `skipped` inner ones, now `asks`, `no_longer_asks`, or asks
    # another `question`.
    code: Literal["", "omitted", "blocked", "merged", "question", "added", "asks", "no_longer_asks", "skipped"] = ""
    node: str
    step: int
    namespace: str
    task_id: str
    before: Value = None
    after: Value = None
    changes: tuple[Change, ...] = ()
    call: tuple[str, ...] = ()  # its kind and its name
    supply: Supply | None = None
    blocked: Effect | None = None


def first_difference(original: RecordedBranch, replay: Recording, leaf: Step) -> ReplayDifference | None:
    return _Search(original, replay, leaf).first()


class _Search:
    def __init__(self, original: RecordedBranch, replay: Recording, leaf: Step) -> None:
        self.original, self.replay = original, replay
        self.likeness = Likeness(original.recording)
        self.visits = replay.timeline.walk(leaf)
        attempts = replay.all_attempts()
        self.last = {one.index: tries[-1] for one in self.visits if (tries := attempts.get(one.task.id))}
        self.repeated = {attempt.original for attempt in self.last.values()}

    def first(self) -> ReplayDifference | None:
        steps: dict[str, tuple[Visit, Visit]] = {}  # the root graph's, for as long as nothing differs
        for visit in finishing_order(self.visits):
            if visit.task.node == EDIT or visit.index not in self.last:
                continue
            was = self.original.by_task.get(self.last[visit.index].original)
            if found := next(self._of_task(was, visit), None):
                steps.pop(visit.step.id, None)
                return self._merged([*steps.values()]) or self._earlier_call(visit) or found
            if was and not visit.depth and "pending" not in (was.step.source, visit.step.source):
                steps.setdefault(visit.step.id, (was, visit))
        return self._merged([*steps.values()])

    def _of_task(self, was: Visit | None, now: Visit) -> Iterator[ReplayDifference]:
        attempt = self.last[now.index]
        if was is None:
            yield _at(now, "route", code="added", before=[], after=[now.task.node])
            return
        yield from self._calls(now)
        if attempt.outcome == "stopped" or was.task.status == "waiting":
            return
        tried = next(reversed(self.original.attempts(was.task.id)), None)
        yield from self._errors(was, tried, now)
        # A question that a tool asked is not asked again, and its subagents are not run, since the tool is not.
        skips_tools = any(call.kind == "tool" and call.supply and call.supply.how != "live" for call in attempt.calls)
        answers = len(tried.answers) if tried else 0
        if now.task.status == "interrupted":
            yield from self._question(was, now)
            return
        if was.task.status == "interrupted" or (answers > len(attempt.answers) and not skips_tools):
            yield _at(now, "route", code="no_longer_asks", before=[], after=_route(now))
        yield from self._changed(now, _written(self.original.recording, was), _written(self.replay, now))
        if _route(was) != _route(now):
            yield _at(now, "route", before=_route(was), after=_route(now))
        if tried:
            yield from self._omitted(tried, now)
        inner = (one for one in self.original.inside(was) if one.task.status == "finished")
        skipped = [one.task.node for one in inner if one.task.id not in self.repeated]
        if skipped and tried and not skips_tools:
            yield _at(now, "route", code="skipped", before=list(dict.fromkeys(skipped)), after=[])

    def _question(self, was: Visit, now: Visit) -> Iterator[ReplayDifference]:
        asking = self.last[now.index]
        attempts = self.original.attempts(was.task.id)
        if self.replay.timeline.inside(now.task) or (not attempts and was.task.interrupts):
            return  # it passes on a subgraph's question; or only its last question is stored
        asked = [it for it in attempts if it.questions and len(it.answers) >= len(asking.answers)]
        if not asked:
            yield _at(now, "route", code="asks", before=_route(was), after=[])
        elif not any(self.likeness.same_questions(it, asking) for it in asked):
            before, after = ({"question": it.questions[0]} for it in (asked[0], asking))
            changes = tuple(diff_values(before, self.likeness.aligned(before, after)))
            yield _at(now, "route", code="question", before=_route(was), after=[], changes=changes)

    def _calls(self, now: Visit, until: float | None = None) -> Iterator[ReplayDifference]:
        attempt = self.last[now.index]
        for call in attempt.calls:
            supply = call.supply
            if supply is None or (until is not None and call.started > until):
                continue
            if supply.how == "stopped" or (supply.how == "live" and supply.gap in ("changed", "new")):
                yield self._request(now, call, supply)
        if attempt.blocked and until is None:
            yield _at(now, "call", code="blocked", after=attempt.blocked.source, blocked=attempt.blocked)

    def _request(self, now: Visit, call: Call, supply: Supply) -> ReplayDifference:
        found = self.original.call(supply.task_id, supply.call_id)
        before = request_of(found[1], like=call) if found else None
        after = self.likeness.aligned(before, request_of(call, like=found[1] if found else None))
        changes = request_changes(before, after, is_same_call=True) if before and supply.gap == "changed" else ()
        named = call.kind, call.name
        return _at(now, "call", before=before, after=after, changes=tuple(changes), call=named, supply=supply)

    def _earlier_call(self, inner: Visit) -> ReplayDifference | None:
        """A task's callers end after it, but may have made a call before it began."""
        found, visit = None, inner
        while visit.parent is not None:
            visit = self.visits[visit.parent]
            if visit.index in self.last:
                found = next(self._calls(visit, until=self.last[inner.index].started), found)
        return found

    def _errors(self, was: Visit, tried: Attempt | None, now: Visit) -> Iterator[ReplayDifference]:
        before, after = _failure(was, tried), _failure(now, self.last[now.index])
        if before and after:  # a checkpoint holds only an error's repr, which cannot be held against a Failure
            is_same = not before.kind or self.likeness.holds([before.kind, before.message], [after.kind, after.message])
        else:
            is_same = before is after
        if not is_same:
            yield _at(now, "error", before=before, after=after)

    def _omitted(self, tried: Attempt, now: Visit) -> Iterator[ReplayDifference]:
        made = calls_made(self.last[now.index])
        covered = {call.supply.call_id for call in made if call.supply}
        covered |= {inner.id for call in tried.calls if call.id in covered for inner in calls_within(tried, call)}
        for call in calls_made(tried):
            if call.id not in covered and not any(self.likeness.same_request(call, one) for one in made):
                yield _at(now, "call", code="omitted", before=request_of(call), call=(call.kind, call.name))

    def _merged(self, steps: Sequence[tuple[Visit, Visit]]) -> ReplayDifference | None:
        """Reading every state is slow, so the steps are searched only if the last of them differs."""

        def differing(was: Visit, now: Visit) -> ReplayDifference | None:
            states = self.original.recording.state(was.step).values, self.replay.state(now.step).values
            return next(self._changed(now, *states, code="merged"), None)

        if not steps or not differing(*steps[-1]):
            return None
        return next(filter(None, (differing(*pair) for pair in steps)))

    def _changed(self, now: Visit, before: Json, after: Json, **details: Any) -> Iterator[ReplayDifference]:
        before = {field: without_ids(value) for field, value in before.items()}
        after = self.likeness.aligned(before, {field: without_ids(value) for field, value in after.items()})
        if changes := diff_values(before, after):
            yield _at(now, "state", changes=tuple(changes), **details)


def _at(visit: Visit, kind: Literal["call", "state", "route", "error"], **details: Any) -> ReplayDifference:
    step, task = visit.step, visit.task
    return ReplayDifference(
        kind=kind, node=task.node, step=step.number, namespace=step.namespace, task_id=task.id, **details
    )


def _route(visit: Visit) -> list[str]:
    """Each Send is a task of its own, while a node that is named twice runs once."""
    hops = visit.task.hops
    named = {hop.target for hop in hops if hop.via != "send"}
    return sorted([*named, *(hop.target for hop in hops if hop.via == "send")]) or [END]


def _written(recording: Recording, visit: Visit) -> dict[str, Value]:
    values: dict[str, list[Value]] = {}
    for write in recording.writes(visit.step):
        if write.task_id == visit.task.id:
            values.setdefault(write.field, []).append(write.value)
    return {field: each[0] if len(each) == 1 else each for field, each in values.items()}


def _failure(visit: Visit, attempt: Attempt | None) -> Failure | None:
    if visit.task.status != "failed":
        return None
    return attempt.error if attempt and attempt.error else Failure(kind="", message=visit.task.error)
