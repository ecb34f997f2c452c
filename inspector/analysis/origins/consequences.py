"""What a value went on to affect: the later writes that it is an origin of, and the routes that those had a part in."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from ...model.decisions import Decision
from ...model.derivations import Consequences, Gap, How, Link
from ...model.paths import StatePath, overlaps, parse_path, value_at
from ...model.recording import Recording
from ...model.runs import Step
from ...model.values import Value
from ..routing.clauses import paths_in
from ..state.identity import identical
from ..state.lineage import Lineage
from ..state.task_input import reducer_of
from .chain import Mask, asked, masked_link
from .last_writes import StateView
from .leads import Lead, Question, Waypoint
from .narrowing import last_attempt
from .waypoints import Waypoints

_MAX_LINKS = 60
_MAX_STEPS = 600
_WIDTH = 50


def consequences_of(
    recording: Recording,
    lineage: Lineage,
    question: Question,
    leaf: Step | None,
    decisions: Callable[[str], Sequence[Decision]],
    mask: Mask,
) -> Consequences:
    return _Spread(recording, lineage, mask).follow(question, leaf, decisions)


class _Spread:
    """Goes through the later steps in order, and asks of each write whether one of its own causes is affected."""

    def __init__(self, recording: Recording, lineage: Lineage, mask: Mask) -> None:
        self._recording = recording
        self._mask = mask
        self._waypoints = Waypoints(recording, lineage, _WIDTH, self._may_be_affected)
        self._affected: list[Waypoint] = []
        self._links: list[Link] = []
        self._is_partial = False

    def follow(
        self, question: Question, leaf: Step | None, decisions: Callable[[str], Sequence[Decision]]
    ) -> Consequences:
        waypoints, timeline = self._waypoints, self._recording.timeline
        start = waypoints.start(*asked(self._recording, waypoints, question))
        self._add(start, {})
        later = {visit.step.id: visit.step for visit in timeline.walk(leaf) if visit.step.id >= start.time[0]}
        steps = [later[step_id] for step_id in sorted(later)]
        routes = []
        for step in steps[:_MAX_STEPS]:
            if len(self._links) >= _MAX_LINKS:
                break
            for waypoint in self._made_in(step) if step.id != start.time[0] else ():
                if causes := self._affecting(waypoint.causes(), set()):
                    self._add(waypoint, causes)
            for task in step.tasks:
                for decision in decisions(task.id):
                    sees = waypoints.writes.of_node if decision.kind == "command" else waypoints.writes.of_router
                    failed = (path for test in decision.passed_over for one in test.checks for _, path in paths_in(one))
                    paths = map(parse_path, [*(cause.path for cause in decision.explanation.driven_by), *failed])
                    leads = (lead for path in paths for lead in waypoints.read(sees(step, task), path, "tested"))
                    routes += [(task.id, decision.router, at) for at in list(self._affecting(leads, set()))[:1]]
        return Consequences(
            links=tuple(self._links),
            routes=tuple(routes),
            is_cut=len(self._links) >= _MAX_LINKS or len(steps) > _MAX_STEPS,
            is_partial=self._is_partial,
        )

    def _add(self, waypoint: Waypoint, causes: dict[int, How]) -> None:
        link = masked_link(waypoint, self._mask)
        self._affected.append(waypoint)
        self._links.append(replace(link, feeds=tuple(causes), how=next(iter(causes.values()), None)))

    def _made_in(self, step: Step) -> Iterator[Waypoint]:
        """The smallest parts of the step's writes that have origins of their own."""
        view = self._waypoints.writes.after(step)
        for field in dict.fromkeys(write.field for write in view.writes):
            for path in self._parts(view, field):
                waypoint = self._waypoints.start(view, path)
                if waypoint.time[0] == step.id:
                    yield waypoint

    def _parts(self, view: StateView, field: str) -> Sequence[StatePath]:
        old, new = self._recording.state_before(view.step).values.get(field), view.values.get(field)
        writes = [write for write in view.writes if write.field == field]
        is_merged = reducer_of(self._recording, view.step, field) or not identical(new, writes[-1].value)
        if is_merged and isinstance(new, dict):
            return [(field, key) for write in writes if isinstance(write.value, dict) for key in write.value]
        if is_merged and isinstance(new, list):
            known = old if isinstance(old, list) else []
            changed = (at for at, item in enumerate(new) if at >= len(known) or not identical(item, known[at]))
            return [(field, at) for at in changed][-_WIDTH:]
        attempts = (last_attempt(self._recording, write.task_id) for write in writes)
        derived = (one for attempt in attempts if attempt and attempt.provenance for one in attempt.provenance.writes)
        paths = [path for one in derived if (path := parse_path(one.path))[0] == field]
        smallest = [path for path in paths if not any(other != path and other[: len(path)] == path for other in paths)]
        return list(dict.fromkeys(smallest)) or [(field,)]

    def _affecting(self, leads: Iterable[Lead | Gap], seen: set[Hashable]) -> dict[int, How]:
        """The affected links among these causes, or behind the calls and Sends among them."""
        found: dict[int, How] = {}
        for lead in leads:
            if isinstance(lead, str):
                self._is_partial |= lead != "more"
            elif (at := self._index_of(lead.waypoint)) is not None:
                found.setdefault(at, lead.how)
            elif lead.waypoint.inner is None and lead.waypoint.key not in seen:
                seen.add(lead.waypoint.key)
                found = self._affecting(lead.waypoint.causes(), seen) | found
        return found

    def _index_of(self, waypoint: Waypoint) -> int | None:
        for at, other in enumerate(self._affected):
            if waypoint.inner is None or other.inner is None:
                if waypoint.key == other.key:
                    return at
            elif (waypoint.link.task_id, waypoint.link.field) == (other.link.task_id, other.link.field) and overlaps(
                waypoint.inner, other.inner
            ):
                return at
        return None

    def _may_be_affected(self, path: StatePath, value: Value) -> bool:
        """Spares the search for the writer of every message in a long conversation."""
        for other in self._affected:
            keys = parse_path(other.link.path)
            if keys[:1] == path[:1] and (
                len(keys) < len(path) or identical(value_at(value, keys[len(path) :]), other.value)
            ):
                return True
        return False
