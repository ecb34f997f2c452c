"""The model, tool and library calls behind a value, and what each of them was handed."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from math import nextafter
from typing import Protocol

from msgspec.structs import replace

from ...model.derivations import Derivation, Gap, How, Ingredient
from ...model.messages import role_of, text_of
from ...model.paths import StatePath, parse_path
from ...model.recording import Recording
from ...model.runs import Step, Task
from ...model.trace import Call
from ...model.values import MISSING, Value, is_message
from ..state.identity import id_of
from . import call_links
from .crossings import Crossings, graph_runs
from .last_writes import LastWrites, StateView, Written
from .leads import Lead, Leads, Waypoint, link_at
from .narrowing import last_attempt, narrowed


class StateReader(Protocol):
    """Takes over where a call's causes lead back into the state."""

    def read(self, view: StateView, path: StatePath, how: How) -> Leads: ...
    def some(self, view: StateView, paths: Iterable[StatePath], how: How) -> Leads: ...
    def reads(self, view: StateView, task: Task) -> Leads: ...
    def ingredients(self, view: StateView, task: Task, derivation: Derivation) -> Leads: ...


class CallCauses:
    """`sought` picks the messages of a prompt that get a link although the state does not hold them."""

    def __init__(
        self,
        recording: Recording,
        writes: LastWrites,
        reader: StateReader,
        sought: Callable[[StatePath, Value], bool] | None,
    ) -> None:
        self._recording, self._writes, self._reader, self._sought = recording, writes, reader, sought
        self._crossings = Crossings(recording, writes)

    def calls_of(self, task: Task) -> list[Call]:
        attempt = last_attempt(self._recording, task.id)
        return call_links.outermost(attempt.calls) if attempt else []

    def behind(self, written: Written, task: Task) -> Leads:
        """For a write with no derivation: the call that gave it, or else all that the task read and called."""
        step, calls = written.step, self.calls_of(task)
        if call := call_links.call_behind(written, calls, self._recording.state_before(step).values):
            waypoint = self._call(step, task, call, partial(self._given_to, written, task, call))
            if self._by_tool(written, call):  # each part of its update has origins of its own
                waypoint.mark = call.id, written.path
            yield Lead("computed", waypoint)
            return
        yield from self._reader.reads(self._writes.of_node(step, task), task)
        for call in calls:
            yield Lead("read", self._call(step, task, call, partial(self._given_to, written, task, call)))

    def handed_over(self, view: StateView, task: Task, ingredient: Ingredient) -> Leads:
        step, attempt = view.step, last_attempt(self._recording, task.id)
        assert attempt and attempt.provenance and ingredient.outside
        handover, runs = attempt.provenance.handovers[ingredient.call], self._crossings.runs_of(task)
        given = partial(self._reader.ingredients, view, task, handover.given[0])
        if handover.graph_run is not None and len(runs) == len(graph_runs(attempt.provenance.handovers)):
            yield from self._reader.read(
                self._writes.after(runs[handover.graph_run]), parse_path(ingredient.path), ingredient.how
            )
            return
        calls = [call for call in attempt.calls if call.id in handover.calls]
        if not calls:
            outside = ingredient.outside
            link = replace(link_at("outside", step, task.id, task.node, (), outside.source), cut=outside.cut)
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
                is_sought = self._sought and id_of(message) is None and self._sought((), message)
                if is_system or is_sought:
                    name = "system prompt" if is_system else "prompt"
                    link = link_at("outside", step, task.id, task.node, (), name)
                    yield Lead(
                        "handed",
                        Waypoint(link, text_of(message), (step.id, nextafter(call.started, 0)), mark=(call.id, at)),
                    )

        link = link_at(call.kind, step, task.id, task.node, (), call.name)
        return Waypoint(link, call_links.result_of(call), (step.id, call.started), causes, mark=call.id)

    def _given_to(self, written: Written, task: Task, call: Call) -> Leads:
        """What a call was handed, going by its own record."""
        step = written.step
        if call.kind == "model":
            sent = {id_of(message) for message in call.input or ()} - {None}
            view = self._writes.before(step)
            paths = [path for path, message in call_links.messages_in(view.values) if id_of(message) in sent]
            yield from (
                self._reader.some(view, paths, "handed")
                if paths
                else self._reader.reads(self._writes.of_node(step, task), task)
            )
        elif call.kind == "tool":
            for last in self._crossings.runs_of(task):  # a subagent, whose last words the tool hands back
                view = self._writes.after(last)
                for path, message in islice(call_links.messages_in(view.values), 1):
                    if (said := text_of(message).strip()) and said in _text_of_result(written):
                        yield from self._reader.read(view, path, "computed")
            yield from self.arguments(step, call)
            if derivation := self._by_tool(written, call):
                yield from self._reader.ingredients(self._writes.before(step), task, derivation)

    def _by_tool(self, written: Written, call: Call) -> Derivation | None:
        """How a tool made a part of its Command's update, from more than the arguments that it was called with."""
        attempt = last_attempt(self._recording, written.write.task_id)
        recorded = attempt.provenance.by_tools.get(call.id, ()) if attempt and attempt.provenance else ()
        field, state = written.write.field, self._recording.state_before(written.step).values
        if (found := narrowed(recorded, (field, *written.inner), {field: written.write.value}, state)) is None:
            return None
        arguments = {"tool_call_id", *(call.input if isinstance(call.input, dict) else ())}
        own = (it for it in found.ingredients if arguments.isdisjoint(it.names))
        return replace(found, ingredients=tuple(own))

    def arguments(self, step: Step, call: Call) -> Leads:
        view = self._writes.before(step)
        asked = (path for path, request in call_links.requests_in(view.values) if call_links.answers(call, request))
        if path := next(asked, None):
            yield from self._reader.read(view, path, "handed")
        else:
            yield "unwatched"


def _text_of_result(written: Written) -> str:
    items = written.write.value if isinstance(written.write.value, list) else [written.write.value]
    return "\n".join(text_of(item) for item in items if is_message(item))
