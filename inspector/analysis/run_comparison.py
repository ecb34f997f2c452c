"""Two runs or branches side by side, and the first decision on which they differ."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from ..model.changes import Change
from ..model.decisions import Decision
from ..model.paths import parse_path, value_at
from ..model.previews import preview
from ..model.record import Record
from ..model.recording import Recording
from ..model.runs import EDIT, Step
from ..model.timeline import Visit
from ..model.topology import END, START
from ..model.trace import Status
from ..model.values import MISSING, Object, Value, is_message
from ..store.thread_status import stock_standing
from .origins.chain import WHOLE, Mask
from .origins.makings import question_about
from .origins.parting import Parting, parting_of
from .origins.waypoints import Waypoint, Waypoints
from .routing.decision_evidence import Decisions, finishing_order
from .state.alignment import align
from .state.identity import identical
from .state.state_diff import diff_values

_INDEX = re.compile(r"\[-?\d+\]")
_FOLLOWED = 4  # of the values that drove a decision


@dataclass(frozen=True)
class Side:
    """One branch of one thread; with no `leaf`, its newest."""

    recording: Recording
    leaf: Step | None
    decisions: Decisions


class Row(Record, frozen=True, kw_only=True):
    """The same node on both sides, or a visit that only one side made."""

    left: Visit | None = None
    right: Visit | None = None
    shared: bool = False  # the very same task, from before a fork


class Contrast(Record, frozen=True, kw_only=True):
    """A path that drove either side's decision, with a preview of what each router saw there, or MISSING."""

    path: str
    left: Value
    right: Value
    differs: bool


class Divergence(Record, frozen=True, kw_only=True):
    row: int
    left: Decision
    right: Decision
    values: tuple[Contrast, ...]  # those that differ first; empty where no cause is known
    changes: tuple[Change, ...]  # everything in which the two routers' states differed
    parting: Parting | None = None  # where the difference in `values` began


class Ending(Record, frozen=True, kw_only=True):
    """How one side stands."""

    status: Status
    reason: str


class Comparison(Record, frozen=True, kw_only=True):
    """Changes read from left (`before`) to right (`after`), and leave out the random ids of messages."""

    rows: tuple[Row, ...]
    divergence: Divergence | None
    parted_at: int | None  # the first row that only one side has; None when they took the same path
    input_changes: tuple[Change, ...]
    final_changes: tuple[Change, ...]
    endings: tuple[Ending, Ending]


def compare(left: Side, right: Side, mask: Mask = lambda value, _: value) -> Comparison:
    """`mask` is for the values of origins, which are cut short and so cannot be masked afterwards."""
    ours, theirs = _Branch(left), _Branch(right)
    rows = tuple(_rows(ours.visits, theirs.visits))
    return Comparison(
        rows=rows,
        divergence=_divergence(ours, theirs, rows, mask),
        parted_at=next((at for at, row in enumerate(rows) if not (row.left and row.right)), None),
        input_changes=_changes(ours.input(), theirs.input()),
        final_changes=_changes(ours.final_state(), theirs.final_state()),
        endings=(_ending(left), _ending(right)),
    )


def _ending(side: Side) -> Ending:
    leaves = side.recording.timeline.leaves
    stands = side.recording.run if side.leaf is None or side.leaf.id == leaves[-1].id else stock_standing(side.leaf)
    return Ending(status=stands.status, reason=stands.reason)


class _Branch:
    def __init__(self, side: Side) -> None:
        self._side = side
        self.visits = side.recording.timeline.walk(side.leaf)
        self.rerouted: dict[int, Visit] = {}  # by a visit's index, the edit that evaluated its routers again
        latest: dict[Hashable, int] = {}
        for visit in self.visits:
            latest[_name(visit)] = visit.index
            if visit.task.node == EDIT:
                for decision in side.decisions.of(visit.step, visit.task):
                    self.rerouted[latest.get((visit.step.scope, decision.node), -1)] = visit

    def decisions(self, visit: Visit) -> dict[str, tuple[Visit, Decision]]:
        """By router, the decisions that set the course after `visit`, each with the visit that made it."""
        makers = (visit, self.rerouted[visit.index]) if visit.index in self.rerouted else (visit,)
        made = ((one, decision) for one in makers for decision in self._side.decisions.of(one.step, one.task))
        return {d.router: (one, d) for one, d in made if d.node == visit.task.node or visit.task.node == EDIT}

    def seen(self, visit: Visit, decision: Decision) -> dict[str, Value]:
        return self._side.decisions.seen(visit.step, visit.task, decision)

    def defaults(self, visit: Visit) -> dict[str, Value]:
        return dict(self._side.recording.defaults(visit.step))

    def waypoint(self, visit: Visit, decision: Decision, path: str) -> Waypoint:
        """One conversation may be longer than the other, so the decision's own index in a list is the one to use."""
        own = [cause.path for cause in decision.explanation.driven_by]
        alike = (one for one in own if _INDEX.sub("", one) == _INDEX.sub("", path))
        question = question_about(decision, visit.step, path if path in own else next(alike, path))
        waypoints = Waypoints(self._side.recording, self._side.decisions.lineage, WHOLE.width)
        return waypoints.start(waypoints.view_of(question), parse_path(question.path))

    def input(self) -> dict[str, Value]:
        start = next((visit.step for visit in self.visits if visit.task.node == START), None)
        return {write.field: write.value for write in self._side.recording.writes(start)} if start else {}

    def final_state(self) -> dict[str, Value]:
        steps = self._side.recording.timeline.branch(self._side.leaf)
        return self._side.recording.state(steps[-1]).values if steps else {}


def _name(visit: Visit) -> Hashable:
    return visit.step.scope, visit.task.node


def _rows(left: Sequence[Visit], right: Sequence[Visit]) -> Iterator[Row]:
    """Loops are matched from their first turn, so the extra turns of the longer one come last."""
    for block in align([_name(visit) for visit in left], [_name(visit) for visit in right]):
        ours, theirs = left[block.left.start : block.left.stop], right[block.right.start : block.right.stop]
        if block.equal:
            yield from map(_pair, ours, theirs)
            continue
        # Long loops have no node that occurs once to anchor on, until each is numbered by its visit.
        for part in align(_numbered(ours), _numbered(theirs)):
            if part.equal:
                yield from (_pair(ours[i], theirs[j]) for i, j in zip(part.left, part.right, strict=True))
            else:
                yield from (Row(left=ours[i]) for i in part.left)
                yield from (Row(right=theirs[j]) for j in part.right)


def _numbered(visits: Sequence[Visit]) -> list[Hashable]:
    counts: Counter[Hashable] = Counter()
    names: list[Hashable] = []
    for name in map(_name, visits):
        counts[name] += 1
        names.append((name, counts[name]))
    return names


def _pair(left: Visit, right: Visit) -> Row:
    return Row(left=left, right=right, shared=(left.step.id, left.task.id) == (right.step.id, right.task.id))


def _divergence(ours: _Branch, theirs: _Branch, rows: Sequence[Row], mask: Mask) -> Divergence | None:
    partners = {row.left.index: (at, row.right) for at, row in enumerate(rows) if row.left and row.right}
    for left in finishing_order(ours.visits):
        if left.index not in partners:
            continue
        at, right = partners[left.index]
        rerouted = left.index in ours.rerouted or right.index in theirs.rerouted
        if not rerouted and (left.task.hops, left.task.status) == (right.task.hops, right.task.status):
            continue
        for (our_visit, our), (their_visit, their) in _paired(
            ours.decisions(left), theirs.decisions(right), left, right
        ):
            if (sorted(our.targets), our.fault) != (sorted(their.targets), their.fault):
                our_state, their_state = ours.seen(our_visit, our), theirs.seen(their_visit, their)
                values = _contrasts(
                    our, their, ours.defaults(our_visit) | our_state, theirs.defaults(their_visit) | their_state
                )
                starts = [
                    (ours.waypoint(our_visit, our, one.path), theirs.waypoint(their_visit, their, one.path))
                    for one in values[:_FOLLOWED]
                    if one.differs and one.path
                ]
                changes, parting = _changes(our_state, their_state), parting_of(starts, mask)
                return Divergence(row=at, left=our, right=their, values=values, changes=changes, parting=parting)
    return None


Made = tuple[Visit, Decision]


def _paired(ours: dict[str, Made], theirs: dict[str, Made], left: Visit, right: Visit) -> list[tuple[Made, Made]]:
    """By router, or one against one where a side has only the edge and so no router's name."""
    if shared := [(made, theirs[router]) for router, made in ours.items() if router in theirs]:
        return shared
    if not ours and not theirs:
        return []
    model = next(iter((ours | theirs).values()))[1]
    our, their = next(iter(ours.values()), _ended(left, model)), next(iter(theirs.values()), _ended(right, model))
    return [(our, their)] if our and their else []


def _ended(visit: Visit, other: Decision) -> Made | None:
    """In a stock thread, a finished task with no hop went to END."""
    if other.evidence != "edge_only" or visit.task.status != "finished" or visit.task.hops:
        return None
    place = {"step": visit.step.number, "namespace": visit.step.namespace, "task_id": visit.task.id}
    return visit, replace(other, **place, targets=(END,), sends=False)


def _contrasts(left: Decision, right: Decision, ours: Value, theirs: Value) -> tuple[Contrast, ...]:
    def seen(decision: Decision, state: Value, path: str) -> Value:
        for cause in decision.explanation.driven_by:
            if cause.path == path:
                return MISSING if cause.missing else cause.value
        value = value_at(state, parse_path(path))
        return value if value is MISSING else preview(value)

    contrasts = []
    for path in dict.fromkeys(cause.path for side in (left, right) for cause in side.explanation.driven_by):
        our, their = seen(left, ours, path), seen(right, theirs, path)
        # Two long values can differ beyond the end of their previews.
        whole = (_without_ids(value_at(state, parse_path(path))) for state in (ours, theirs))
        differs = not identical(our, their) or not identical(*whole)
        contrasts.append(Contrast(path=path, left=our, right=their, differs=differs))
    return tuple(sorted(contrasts, key=lambda contrast: not contrast.differs))


def _changes(left: dict[str, Value], right: dict[str, Value]) -> tuple[Change, ...]:
    ours, theirs = ({field: _without_ids(value) for field, value in state.items()} for state in (left, right))
    return tuple(diff_values(ours, theirs))


def _without_ids(value: Value) -> Value:
    if type(value) is not list:
        return value
    return [_anonymous(item) if is_message(item) else item for item in value]


def _anonymous(message: Value) -> Value:
    fields = {key: item for key, item in message.items() if key not in ("id", "tool_call_id")}
    if isinstance(calls := fields.get("tool_calls"), list):
        fields["tool_calls"] = [call | {"id": None} if isinstance(call, dict) else call for call in calls]
    return Object(message.kind, fields, message.module) if isinstance(message, Object) else fields
