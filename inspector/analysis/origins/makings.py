"""How each value that drove a route came to be set: the first link of its chain, cheap enough for every step."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from msgspec.structs import replace

from ...model.decisions import Cause, Decision
from ...model.derivations import Link, Making
from ...model.paths import StatePath, parse_path, value_at
from ...model.recording import Recording
from ...model.runs import Step
from ...model.topology import START
from ...model.values import Value, is_message
from ..state.lineage import Lineage
from ..turns import turn_starts
from .chain import Mask, masked_link
from .leads import Lead, Moment, Question, Waypoint
from .narrowing import last_attempt
from .waypoints import Waypoints

_CAUSES = 4  # of one decision
_COPIES = 8
_ORIGINS = 5
_WRITES_CHECKED = 12


def question_about(decision: Decision, step: Step, path: str) -> Question:
    """About the value at `path` as the code that decided saw it. `step` holds the decision's task."""
    moment: Moment = "node" if decision.kind == "command" else "router"
    account = decision.account
    own = [cause.path for cause in account.reasons.driven_by] if account and account.reasons else []
    if decision.tool or (account and (moment == "node" or path in own)):
        moment = "before"  # a tool or a hook is given the state, whatever its task was sent
    return Question(path, step.id, decision.task_id, moment)


class Makings:
    def __init__(self, recording: Recording, lineage: Lineage) -> None:
        self._recording = recording
        self._timeline = recording.timeline
        self._lineage = lineage
        self._waypoints = Waypoints(recording, lineage, _ORIGINS)
        self._turns: dict[str, list[str]] = {}

    def behind(self, decision: Decision, mask: Mask) -> Iterator[Making]:
        """Nothing is said of messages, nor of what a library's own code went by: an account tells those."""
        own = decision.account.reasons if decision.account else decision.explanation
        causes = [cause for cause in (own.driven_by if own else ()) if cause.path and not cause.missing]
        if not causes or (found := self._timeline.find_task(decision.task_id)) is None:
            return
        step = found[0]
        view = self._waypoints.view_of(question_about(decision, step, causes[0].path))
        for cause in sorted(causes, key=lambda cause: cause.payload)[:_CAUSES]:
            if not _is_conversation(view.values, path := parse_path(cause.path)):
                last = self._waypoints.start(view, path)
                if _is_seen(cause, masked_link(last, mask)):
                    yield self._making(cause.path, last, step, mask)

    def _making(self, path: str, last: Waypoint, step: Step, mask: Mask) -> Making:
        way = [last]
        while way[-1].link.is_copy and len(way) < _COPIES:
            match list(islice(way[-1].causes(), 2)):
                case [Lead(waypoint=source)] if source.value == way[-1].value:
                    way.append(source)
                case _:
                    break
        maker = way[-1]
        is_known = not maker.link.is_merged and maker.link.gap != "coarse"
        causes = list(islice(maker.causes(), _ORIGINS + 1)) if is_known else []
        leads = [cause for cause in causes if isinstance(cause, Lead)]
        return Making(
            path=path,
            writes=tuple(masked_link(one, mask) for one in way),
            checks=maker.link.checks if is_known else (),
            origins=tuple(
                replace(masked_link(lead.waypoint, mask), how=lead.how)
                for lead in leads
                if lead.how in ("computed", "tested")
            ),
            has_more=bool(maker.link.gap or causes[_ORIGINS:]) or len(leads) < len(causes),
            left_from_turn=self._earlier_turn(maker, step),
        )

    def _earlier_turn(self, maker: Waypoint, step: Step) -> int | None:
        if not self._has_turns or maker.link.kind == "default" or maker.link.gap in ("mutated", "lost"):
            return None
        root = step
        while caller := self._timeline.find_task(root.parent_task or ""):
            root = caller[0]
        leaf = self._timeline.leaf_of(root)
        if leaf.id not in self._turns:
            self._turns[leaf.id] = [visit.step.id for visit in turn_starts(self._timeline, leaf)]
        starts = self._turns[leaf.id]  # the ids of checkpoints sort by time
        then, now = bisect_right(starts, maker.time[0]), bisect_right(starts, root.id)
        if not 0 < then < now or any(self._may_be_set(one, maker.link.field, starts[now - 1]) for one in (step, root)):
            return None
        return then

    def _may_be_set(self, step: Step | None, field: str, since: str) -> bool:
        """A node that was not watched may have worked the same value out again, rather than handed it back."""
        for _ in range(_WRITES_CHECKED):
            if step is None or (step := self._lineage.last_write(step, field)) is None or step.id < since:
                break
            for task in (task for task in step.tasks if field in task.wrote and task.node != START):
                inner = (one for part in self._timeline.inside(task) for one in part.tasks if field in one.wrote)
                for writer in [one for one in inner if one.node != START] if self._timeline.inside(task) else [task]:
                    if not ((attempt := last_attempt(self._recording, writer.id)) and attempt.provenance):
                        return True
            step = self._timeline.parent(step)
        return False

    @cached_property
    def _has_turns(self) -> bool:
        return sum(step.source == "input" and not step.namespace for step in self._timeline.steps) > 1


def _is_conversation(state: Value, path: StatePath) -> bool:
    holders = (value_at(state, path[:length]) for length in range(1, len(path) + 1))
    return any(is_message(one[-1] if isinstance(one, list) and one else one) for one in holders)


def _is_seen(cause: Cause, link: Link) -> bool:
    """Whether the write is of what the router saw, and not of the object behind a property, or since changed."""
    if link.is_unset or link.gap in ("mutated", "lost") or (link.kind == "default" and cause.written_by):
        return False
    if len(parse_path(link.path)) != len(parse_path(cause.path)):
        return False
    return bool(cause.cut or link.cut) or isinstance(cause.value, list | dict) or cause.value == link.value
