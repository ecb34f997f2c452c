"""One value in a chain of origins, and how to get from it to the values that it was made from."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from math import inf, nextafter
from typing import Any, Literal, NamedTuple, TypeAlias

from msgspec.structs import replace

from ...model.derivations import Derivation, Gap, Handover, How, Ingredient, Link
from ...model.messages import role_of, text_of
from ...model.paths import StatePath, absolute, format_path, overlaps, parse_path, value_at
from ...model.recording import Recording
from ...model.runs import EDIT, Step, Task
from ...model.topology import START
from ...model.trace import Call
from ...model.values import MISSING, Value, is_message
from ..state.identity import id_of, identical
from ..state.lineage import Lineage
from ..state.stable_paths import Place
from ..state.task_input import graph_of
from . import call_links
from .last_writes import Collected, LastWrites, StateView, Unwritten, Written
from .narrowing import copied_path, last_attempt, narrowed, of_update

Moment: TypeAlias = Literal["after", "before", "router", "node"]
_MAX_CROSSINGS = 400  # into and out of subgraphs that only hand a value on


class Question(NamedTuple):
    """A path of the state: after or before a step, or as a task's routers or its node saw it."""

    path: str
    step_id: str
    task_id: str = ""
    moment: Moment = "after"

    @property
    def address(self) -> str:
        return f"{self.moment}:{self.step_id}:{self.task_id}:{self.path}"


class Lead(NamedTuple):
    how: How
    waypoint: "Waypoint"


Leads: TypeAlias = Iterator[Lead | Gap]
"""The causes of a value. A gap among them says that some are missing."""


@dataclass(slots=True)
class Waypoint:
    link: Link  # without its value, which has yet to be masked
    value: Value
    time: tuple[str, float]  # the step's id, and when in it
    causes: Callable[[], Iterable[Lead | Gap]] = tuple
    inner: StatePath | None = None  # for a write, the part of it
    mark: Hashable = None  # tells it from others of the same task and name

    @property
    def key(self) -> Hashable:
        return self.link.task_id, self.link.kind, self.link.path, self.link.name, self.link.is_sent, self.mark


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
        link = self._link("state", step, writes[-1].task_id, writes[-1].node, found.path)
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
        yield from self._some(found.view, ((*found.path, key) for key in reversed(keys)), how)

    def _some(self, view: StateView, paths: Iterable[StatePath], how: How) -> Leads:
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
            crossed = self._across(found) if found.merged_with is None else None
            if not isinstance(crossed, tuple) or isinstance(crossed, Written):
                break
            view, path = crossed
        assert isinstance(found, Written)
        waypoint = self._written(crossed if isinstance(crossed, Written) else found)
        if is_unset:  # its writer left it out, for reasons that are not recorded
            link = replace(waypoint.link, path=format_path(asked), is_unset=True, checks=())
            return Waypoint(link, MISSING, waypoint.time)
        return waypoint

    def _across(self, written: Written) -> tuple[StateView, StatePath] | Written | None:
        """Where else to look, if the write only brought the value into or out of a subgraph."""
        step, write = written.step, written.write
        path, value = (write.field, *written.inner), value_at(write.value, written.inner)
        if write.node == START and (caller := self._timeline.find_task(step.parent_task or "")):
            view = self.writes.of_node(*caller)
            place = Place.of({write.field: write.value}, path)
            is_passed_on = not self._graph_input(caller[1], step) and identical(place.value_in(view.values), value)
            return (view, place.path_in(view.values) or path) if is_passed_on else None
        task, attempt = self._task(step, write.task_id), last_attempt(self._recording, write.task_id)
        runs = self._runs_of(task) if task and not (attempt and of_update(attempt.provenance)) else []
        if not runs:
            return None
        last, view = runs[-1], self.writes.after(runs[-1])
        leaving = [one for one in last.tasks if one.status != "finished" or len(last.tasks) == 1]
        if last.source == "pending" and leaving:  # a node left with Command.PARENT, whose update is this write
            own = written._replace(step=last, write=replace(write, task_id=leaving[0].id, node=leaving[0].node))
            if id_of(value_at(write.value, written.inner[:1])) is None or not _holds(view, path, value):
                return own
        return (view, path) if _holds(view, path, value) else None

    def _unwritten(self, found: Unwritten) -> Waypoint:
        step, path, value = found.step, found.path, found.value
        writer = (
            None if value is MISSING else self._lineage.as_of(step, Place.of(self._recording.state(step).values, path))
        )
        if writer or found.gap:  # the update of a resume is no task's write, and neither is a change in place
            link = self._link("state", step, "", "", path)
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
        task = self._task(step, write.task_id)
        link = self._link("state", step, write.task_id, write.node, written.path)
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
            link = replace(self._link("state", view.step, receiver.id, "", path), is_sent=True, gap="lost")
            return Waypoint(link, value, (view.step.id, 0))
        step, task, number = sender
        attempt = last_attempt(self._recording, task.id)
        parcels = attempt.provenance.parcels if attempt and attempt.provenance else ()
        by_router = number >= len(parcels) or parcels[number].by_router
        source = self.writes.of_router(step, task) if by_router else self.writes.of_node(step, task)
        derivation = (
            narrowed(parcels[number].derivations, path, view.values, source.values) if parcels[number:] else None
        )
        link = replace(self._link("state", step, task.id, task.node, path), name=receiver.node, is_sent=True)
        link = replace(link, address=Question(format_path(path), view.step.id, receiver.id, "node").address)

        def causes() -> Leads:
            if derivation is not None:
                yield from self._ingredients(source, task, derivation)
                return
            yield "reads" if attempt else "writer"
            for decision in self._recording.decisions(task.id):
                for cause in decision.explanation.driven_by if decision.sends else ():
                    yield from self.read(source, parse_path(cause.path), "read")

        return Waypoint(_described(link, derivation), value, (step.id, inf), causes, mark=receiver.id)

    def _entered(self, written: Written, step: Step, caller: Task) -> Waypoint:
        """The input that a node, or a tool, made for a subgraph."""
        field, view = written.write.field, self.writes.of_node(step, caller)
        given = self._graph_input(caller, written.step)
        derivation = narrowed(given, (field, *written.inner), {field: written.write.value}, view.values)
        link = replace(self._link("state", step, caller.id, caller.node, written.path), name="its subgraph")
        link = replace(link, is_sent=True, address=Question(link.path, written.step.id).address)

        def causes() -> Leads:
            tools = [call for call in self._calls(caller) if call.kind == "tool"]
            if derivation is not None:
                yield from self._ingredients(view, caller, derivation)
            elif len(tools) == 1:
                yield from self._arguments(step, tools[0])
            else:
                yield from self._reads(view, caller)

        return Waypoint(_described(link, derivation), written.value, (written.step.id, 0), causes, mark=written.step.id)

    # From a link to its causes

    def _made_from(self, written: Written, task: Task, derivation: Derivation | None) -> Leads:
        step = written.step
        view, calls = self.writes.of_node(step, task), self._calls(task)
        if derivation is not None:
            yield from self._ingredients(view, task, derivation)
        elif isinstance(crossed := self._across(written), Written):
            yield Lead("computed", self._written(crossed._replace(merged_with=None)))
        elif crossed is not None:
            yield from self.read(*crossed, "computed")
        elif call := call_links.call_behind(written, calls, self._recording.state_before(step).values):
            waypoint = self._call(step, task, call, partial(self._given_to, written, task, call))
            if self._by_tool(written, call):  # each part of its update has origins of its own
                waypoint.mark = call.id, written.path
            yield Lead("computed", waypoint)
        else:
            yield from self._reads(view, task)
            yield from (
                Lead("read", self._call(step, task, one, partial(self._given_to, written, task, one))) for one in calls
            )

    def _reads(self, view: StateView, task: Task) -> Leads:
        attempt = last_attempt(self._recording, task.id)
        yield "writer" if attempt is None or attempt.reads is None else "reads"
        yield from self._some(view, map(parse_path, (attempt.reads if attempt else None) or ()), "read")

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

    def _ingredients(self, view: StateView, task: Task, derivation: Derivation) -> Leads:
        step = view.step
        paths = [absolute(view.values, parse_path(it.path)) for it in derivation.ingredients if it.kind == "state"]
        for ingredient in derivation.ingredients:
            if ingredient.kind == "call":
                yield from self._handed_over(view, task, ingredient)
            elif ingredient.kind != "state" and (outside := ingredient.outside):
                link = self._link(ingredient.kind, step, task.id, task.node, (), outside.source)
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

    def _handed_over(self, view: StateView, task: Task, ingredient: Ingredient) -> Leads:
        step, attempt = view.step, last_attempt(self._recording, task.id)
        assert attempt and attempt.provenance and ingredient.outside
        handover, runs = attempt.provenance.handovers[ingredient.call], self._runs_of(task)
        given = partial(self._ingredients, view, task, handover.given[0])
        if handover.graph_run is not None and len(runs) == len(_graph_runs(attempt.provenance.handovers)):
            yield from self.read(
                self.writes.after(runs[handover.graph_run]), parse_path(ingredient.path), ingredient.how
            )
            return
        calls = [call for call in attempt.calls if call.id in handover.calls]
        if not calls:
            outside = ingredient.outside
            link = replace(self._link("outside", step, task.id, task.node, (), outside.source), cut=outside.cut)
            value = MISSING if outside.value is None else outside.value
            found = [Waypoint(link, value, (step.id, 0), given, mark=ingredient.call)]
        else:
            found = [self._call(step, task, call, given) for call in calls]
        for waypoint in found:
            waypoint.link = replace(waypoint.link, code=handover.given[0].code, gap=handover.given[0].gap)
            yield Lead(ingredient.how, waypoint)

    def _call(self, step: Step, task: Task, call: Call, given: Callable[[], Iterable[Lead | Gap]]) -> Waypoint:
        def causes() -> Leads:
            yield from given()
            for at, message in enumerate(call.input if call.kind == "model" and isinstance(call.input, list) else ()):
                is_system = role_of(message) == "system"
                is_sought = self._oldest_first and self._wanted and id_of(message) is None and self._wanted((), message)
                if is_system or is_sought:
                    name = "system prompt" if is_system else "prompt"
                    link = self._link("outside", step, task.id, task.node, (), name)
                    yield Lead(
                        "handed",
                        Waypoint(link, text_of(message), (step.id, nextafter(call.started, 0)), mark=(call.id, at)),
                    )

        link = self._link(call.kind, step, task.id, task.node, (), call.name)
        return Waypoint(link, call_links.result_of(call), (step.id, call.started), causes, mark=call.id)

    def _given_to(self, written: Written, task: Task, call: Call) -> Leads:
        """What a call was handed, going by its own record."""
        step = written.step
        if call.kind == "model":
            sent = {id_of(message) for message in call.input or ()} - {None}
            view = self.writes.before(step)
            paths = [path for path, message in call_links.messages_in(view.values) if id_of(message) in sent]
            yield from (
                self._some(view, paths, "handed") if paths else self._reads(self.writes.of_node(step, task), task)
            )
        elif call.kind == "tool":
            for last in self._runs_of(task):  # a subagent, whose last words the tool hands back
                view = self.writes.after(last)
                for path, message in islice(call_links.messages_in(view.values), 1):
                    if (said := text_of(message).strip()) and said in _text_of_result(written):
                        yield from self.read(view, path, "computed")
            yield from self._arguments(step, call)
            if derivation := self._by_tool(written, call):
                yield from self._ingredients(self.writes.before(step), task, derivation)

    def _by_tool(self, written: Written, call: Call) -> Derivation | None:
        """How a tool made a part of its Command's update, from more than the arguments that it was called with."""
        attempt = last_attempt(self._recording, written.write.task_id)
        recorded = attempt.provenance.by_tools.get(call.id, ()) if attempt and attempt.provenance else ()
        field, state = written.write.field, self._recording.state_before(written.step).values
        if (found := narrowed(recorded, (field, *written.inner), {field: written.write.value}, state)) is None:
            return None
        arguments = {"tool_call_id", *(call.input if isinstance(call.input, dict) else ())}
        own = (it for it in found.ingredients if it.kind != "outside" or not _names(it) & arguments)
        return replace(found, ingredients=tuple(own))

    def _arguments(self, step: Step, call: Call) -> Leads:
        view = self.writes.before(step)
        asked = (path for path, request in call_links.requests_in(view.values) if call_links.answers(call, request))
        if path := next(asked, None):
            yield from self.read(view, path, "handed")
        else:
            yield "unwatched"

    # Look-ups

    def _link(self, kind: Any, step: Step, task_id: str, node: str, path: StatePath, name: str = "") -> Link:
        text = format_path(path)
        return Link(
            kind=kind,
            node=node,
            step=step.number,
            namespace=step.namespace,
            task_id=task_id,
            path=text,
            field=str(path[0]) if path else "",
            name=name,
            address=Question(text, step.id).address if path and step.source != "pending" else "",
        )

    def _task(self, step: Step, task_id: str) -> Task | None:
        return next((task for task in step.tasks if task.id == task_id), None)

    def _calls(self, task: Task) -> list[Call]:
        attempt = last_attempt(self._recording, task.id)
        return call_links.outermost(attempt.calls) if attempt else []

    def _runs_of(self, task: Task) -> list[Step]:
        """The last step of each subgraph that it called, in the order called."""
        return list({step.namespace: step for step in self._timeline.inside(task)}.values())

    def _graph_input(self, caller: Task, inner: Step) -> Sequence[Derivation]:
        attempt = last_attempt(self._recording, caller.id)
        handovers = _graph_runs(attempt.provenance.handovers) if attempt and attempt.provenance else []
        namespaces = [last.namespace for last in self._runs_of(caller)]
        if len(handovers) != len(namespaces) or inner.namespace not in namespaces:
            return ()
        return handovers[namespaces.index(inner.namespace)].given[1:]


def _described(link: Link, derivation: Derivation | None) -> Link:
    if derivation is None:
        return link
    is_copy = copied_path(derivation) is not None
    return replace(link, checks=derivation.checks, code=derivation.code, gap=derivation.gap, is_copy=is_copy)


def _names(ingredient: Ingredient) -> set[str]:
    """The variable that it is part of, and its last attribute."""
    names = re.split(r"\W", ingredient.outside.source if ingredient.outside else "")
    return {names[0], names[-1]}


def _graph_runs(handovers: Sequence[Handover]) -> list[Handover]:
    return sorted((one for one in handovers if one.graph_run is not None), key=lambda one: one.graph_run or 0)


def _holds(view: StateView, path: StatePath, value: Value) -> bool:
    return identical(value_at(view.values, path), value)


def _text_of_result(written: Written) -> str:
    items = written.write.value if isinstance(written.write.value, list) else [written.write.value]
    return "\n".join(text_of(item) for item in items if is_message(item))
