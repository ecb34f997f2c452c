"""Finds the link for a path of the state, and from a link the values that it was made from."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from math import inf

from msgspec.structs import replace

from ...model.derivations import Derivation, Gap, How, Link
from ...model.paths import StatePath, absolute, format_path, overlaps, parse_path, value_at
from ...model.recording import Recording
from ...model.runs import EDIT, Step, Task
from ...model.topology import START
from ...model.values import MISSING, Value
from ..state.lineage import Lineage
from ..state.stable_paths import Place
from ..state.task_input import graph_of
from .call_causes import CallCauses
from .crossings import Crossings
from .last_writes import Collected, LastWrites, StateView, Unwritten, Written
from .leads import Lead, Leads, Question, Waypoint, link_at, task_in
from .narrowing import copied_path, last_attempt, narrowed

__all__ = ["Question", "Waypoint", "Waypoints"]

_MAX_CROSSINGS = 400  # into and out of subgraphs that only hand a value on


class Waypoints:
    """Of a collection, it follows at most `width` items, and only those that are `wanted`: by default the newest."""

    def __init__(
        self,
        recording: Recording,
        lineage: Lineage,
        width: int,
        wanted: Callable[[StatePath, Value], bool] | None = None,
        *,
        oldest_first: bool = False,
    ) -> None:
        self.writes = LastWrites(recording, lineage)
        self._recording = recording
        self._timeline = recording.timeline
        self._lineage = lineage
        self._width = width
        self._wanted = wanted
        self._oldest_first = oldest_first
        self._crossings = Crossings(recording, self.writes)
        self._calls = CallCauses(recording, self.writes, self, wanted if oldest_first else None)

    def view_of(self, question: Question) -> StateView:
        step = self._timeline.step(question.step_id)
        task = next((task for task in step.tasks if task.id == question.task_id), None)
        if question.moment == "before":
            return self.writes.before(step)
        if task is None or question.moment == "after":
            return self.writes.after(step)
        return self.writes.of_router(step, task) if question.moment == "router" else self.writes.of_node(step, task)

    def start(self, view: StateView, path: StatePath) -> Waypoint:
        """A collection that has several origins is given a link of its own, with its last writer."""
        found = self._locate(view, path)
        if not isinstance(found, Collected):
            return found
        step, writes = found.view.step, [one for one in found.view.writes if one.field == found.path[0]]
        link = link_at("state", step, writes[-1].task_id, writes[-1].node, found.path)
        items = partial(self._items, found, "computed")
        return Waypoint(replace(link, is_merged=True), found.value, (step.id, inf), items, ())

    def read(self, view: StateView, path: StatePath, how: How, *, is_unset: bool = False) -> Leads:
        if not path and view.receiver is None:
            for field in view.values if isinstance(view.values, dict) else ():
                yield from self.read(view, (field,), how)
        elif isinstance(found := self._locate(view, path, is_unset), Collected):
            yield from self._items(found, how)
        else:
            yield Lead(how, found)

    def _items(self, found: Collected, how: How) -> Leads:
        keys = list(found.value) if isinstance(found.value, dict) else range(len(found.value))
        yield from self.some(found.view, ((*found.path, key) for key in reversed(keys)), how)

    def some(self, view: StateView, paths: Iterable[StatePath], how: How) -> Leads:
        """`paths` comes with the newest first."""
        if wanted := self._wanted:
            paths = (path for path in paths if wanted(path, value_at(view.values, path)))
        chosen = list(paths)[::-1] if self._oldest_first else list(islice(paths, self._width + 1))
        for path in chosen[: self._width]:
            yield from self.read(view, path, how)
        if chosen[self._width :]:
            yield "more"

    # From a path to its link

    def _locate(self, view: StateView, path: StatePath, is_unset: bool = False) -> Waypoint | Collected:
        asked = path = absolute(view.values, path)
        while len(path) > 1 and value_at(view.values, path) is MISSING:
            path = path[:-1]  # a property or a default is not stored, but the object behind it is
        is_unset = is_unset and path != asked
        for _ in range(_MAX_CROSSINGS):
            if view.receiver is not None:
                return self._sent(view, view.receiver, path)
            found = self.writes.find(view, path)
            if isinstance(found, Unwritten) or (is_unset and isinstance(found, Collected)):
                return self._unwritten(found if isinstance(found, Unwritten) else Unwritten(view.step, asked, MISSING))
            if isinstance(found, Collected):
                return found
            crossed = self._crossings.across(found) if found.merged_with is None else None
            if not isinstance(crossed, tuple) or isinstance(crossed, Written):
                break
            view, path = crossed
        assert isinstance(found, Written)
        waypoint = self._written(crossed if isinstance(crossed, Written) else found)
        if is_unset:  # its writer left it out, for reasons that are not recorded
            link = replace(waypoint.link, path=format_path(asked), is_unset=True, checks=())
            return Waypoint(link, MISSING, waypoint.time)
        return waypoint

    def _unwritten(self, found: Unwritten) -> Waypoint:
        step, path, value = found.step, found.path, found.value
        writer = (
            None if value is MISSING else self._lineage.as_of(step, Place.of(self._recording.state(step).values, path))
        )
        if writer or found.gap:  # the update of a resume is no task's write, and neither is a change in place
            link = link_at("state", step, "", "", path)
            if writer:
                link = replace(link, node=writer.node, step=writer.step, task_id=writer.task_id)
            link = replace(link, kind="edit") if link.node == EDIT else replace(link, gap=found.gap or "mutated")
            return Waypoint(link, value, (step.id, inf), inner=path[1:])
        graph = graph_of(self._recording, step)
        field = next((one for one in graph.fields if (one.name,) == path[:1]), None) if graph else None
        if value is MISSING and field and field.default is not None:
            value = value_at(field.default.value, path[1:])
        first = next((one for one in self._timeline.branch(step) if one.source != "input"), step)
        link = Link(kind="default", node=START, step=first.number, namespace=step.namespace)
        link = replace(link, path=format_path(path), field=str(path[0]), is_unset=value is MISSING)
        return Waypoint(link, value, (first.id, 0), mark=step.namespace)

    def _written(self, written: Written) -> Waypoint:
        step, write, time = written.step, written.write, (written.step.id, inf)
        task = task_in(step, write.task_id)
        link = link_at("state", step, write.task_id, write.node, written.path)
        causes: Callable[[], Iterable[Lead | Gap]] = tuple
        if written.merged_with is not None:
            return Waypoint(replace(link, is_merged=True), written.value, time, partial(self._merged, written), ())
        if task is None or write.node == EDIT:
            link = replace(link, kind="edit")
        elif write.node != START:
            derivation = self.writes.derivation_of(written)
            link, causes = _described(link, derivation), partial(self._made_from, written, task, derivation)
        elif caller := self._timeline.find_task(step.parent_task or ""):
            return self._entered(written, *caller)
        else:
            link = replace(link, kind="input")
        return Waypoint(link, written.value, time, causes, written.inner)

    def _sent(self, view: StateView, receiver: Task, path: StatePath) -> Waypoint:
        value = value_at(view.values, path)
        sender = self._lineage.sender(view.step, receiver)
        if sender is None:
            link = replace(link_at("state", view.step, receiver.id, "", path), is_sent=True, gap="lost")
            return Waypoint(link, value, (view.step.id, 0))
        step, task, number = sender
        attempt = last_attempt(self._recording, task.id)
        parcels = attempt.provenance.parcels if attempt and attempt.provenance else ()
        by_router = number >= len(parcels) or parcels[number].by_router
        source = self.writes.of_router(step, task) if by_router else self.writes.of_node(step, task)
        derivation = (
            narrowed(parcels[number].derivations, path, view.values, source.values) if parcels[number:] else None
        )
        link = replace(link_at("state", step, task.id, task.node, path), name=receiver.node, is_sent=True)
        link = replace(link, address=Question(format_path(path), view.step.id, receiver.id, "node").address)

        def causes() -> Leads:
            if derivation is not None:
                yield from self.ingredients(source, task, derivation)
                return
            yield "reads" if attempt else "writer"
            for decision in self._recording.decisions(task.id):
                for cause in decision.explanation.driven_by if decision.sends else ():
                    yield from self.read(source, parse_path(cause.path), "read")

        return Waypoint(_described(link, derivation), value, (step.id, inf), causes, mark=receiver.id)

    def _entered(self, written: Written, step: Step, caller: Task) -> Waypoint:
        """The input that a node, or a tool, made for a subgraph."""
        field, view = written.write.field, self.writes.of_node(step, caller)
        given = self._crossings.graph_input(caller, written.step)
        derivation = narrowed(given, (field, *written.inner), {field: written.write.value}, view.values)
        link = replace(link_at("state", step, caller.id, caller.node, written.path), name="its subgraph")
        link = replace(link, is_sent=True, address=Question(link.path, written.step.id).address)

        def causes() -> Leads:
            tools = [call for call in self._calls.calls_of(caller) if call.kind == "tool"]
            if derivation is not None:
                yield from self.ingredients(view, caller, derivation)
            elif len(tools) == 1:
                yield from self._calls.arguments(step, tools[0])
            else:
                yield from self.reads(view, caller)

        return Waypoint(_described(link, derivation), written.value, (written.step.id, 0), causes, mark=written.step.id)

    # From a link to its causes

    def _made_from(self, written: Written, task: Task, derivation: Derivation | None) -> Leads:
        if derivation is not None:
            yield from self.ingredients(self.writes.of_node(written.step, task), task, derivation)
        elif isinstance(crossed := self._crossings.across(written), Written):
            yield Lead("computed", self._written(crossed._replace(merged_with=None)))
        elif crossed is not None:
            yield from self.read(*crossed, "computed")
        else:
            yield from self._calls.behind(written, task)

    def reads(self, view: StateView, task: Task) -> Leads:
        attempt = last_attempt(self._recording, task.id)
        yield "writer" if attempt is None or attempt.reads is None else "reads"
        yield from self.some(view, map(parse_path, (attempt.reads if attempt else None) or ()), "read")

    def _merged(self, written: Written) -> Leads:
        step, path, writes = written.step, written.path[:1], [*(written.merged_with or ()), written.write]
        for number, write in enumerate(reversed(writes[-self._width :])):
            own = self._written(Written(step, write, (), path, write.value))
            link = replace(own.link, is_unmerged=True, is_copy=False, address="")
            yield Lead("computed", Waypoint(link, own.value, own.time, own.causes, mark=number))
        if len(writes) > self._width:
            yield "more"
        if value_at((before := self.writes.before(step)).values, path) is not MISSING:
            yield from self.read(before, path, "computed")

    def ingredients(self, view: StateView, task: Task, derivation: Derivation) -> Leads:
        step = view.step
        paths = [absolute(view.values, parse_path(it.path)) for it in derivation.ingredients if it.kind == "state"]
        for ingredient in derivation.ingredients:
            if ingredient.kind == "call":
                yield from self._calls.handed_over(view, task, ingredient)
            elif ingredient.kind != "state" and (outside := ingredient.outside):
                link = link_at(ingredient.kind, step, task.id, task.node, (), outside.source)
                value = MISSING if ingredient.how == "handed" and outside.value is None else outside.value
                yield Lead(ingredient.how, Waypoint(replace(link, cut=outside.cut), value, (step.id, 0)))
            elif not ingredient.is_size:
                yield from self.read(view, parse_path(ingredient.path), ingredient.how, is_unset=ingredient.is_unset)
            else:
                path = absolute(view.values, parse_path(ingredient.path))
                whole = self.start(view, path)
                if any(len(other) > len(path) and overlaps(other, path) for other in paths):
                    whole.causes = tuple  # the items that counted have links of their own
                whole.link, whole.mark = replace(whole.link, is_size=True), "size"
                yield Lead(ingredient.how, whole)


def _described(link: Link, derivation: Derivation | None) -> Link:
    if derivation is None:
        return link
    is_copy = copied_path(derivation) is not None
    return replace(link, checks=derivation.checks, code=derivation.code, gap=derivation.gap, is_copy=is_copy)
