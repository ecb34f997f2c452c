"""Decides, between two steps, whether a breakpoint has been hit."""

from collections.abc import Iterator
from typing import Any

from ...analysis.state.conditions import Condition
from ...debug_log import log_caught
from ...model.paths import parse_path
from ...model.previews import literal
from ...model.protocol.control import Breakpoint
from ...model.topology import Scope
from ...model.values import MISSING, same
from ..compat import channel_ops, graph_parts
from ..compat.channel_ops import Channels
from ..compat.graph_parts import Graph
from ..load.field_types import defaults_of
from ..load.input_checks import as_json
from ..load.state_edits import value_at
from ..record.attempt_draft import Draft


class Tripwires:
    def __init__(self, breakpoints: tuple[Breakpoint, ...]) -> None:
        self._points: tuple[Breakpoint, ...] = ()
        self._conditions: dict[Breakpoint, Condition] = {}
        self._holding: set[Breakpoint] = set()  # conditions that were already true at the last step
        self._values: dict[tuple[Breakpoint, str], Any] = {}  # at the last step of each namespace
        self._reported: dict[Breakpoint, tuple[str, Any]] = {}
        self._ended: list[Draft] = []
        self._latest: tuple[Graph, Channels, str] | None = None
        self.set(breakpoints)

    def set(self, breakpoints: tuple[Breakpoint, ...]) -> None:
        added = [point for point in breakpoints if point not in self._points]
        self._points = breakpoints
        self._conditions = {point: Condition(point.subject) for point in breakpoints if point.kind == "condition"}
        for point in added:
            self._holding.discard(point)
            self._values = {key: value for key, value in self._values.items() if key[0] != point}
            if point.kind == "change" and self._latest:
                self._changed(point, *self._latest)  # so that the very next step is compared with this one

    def note(self, draft: Draft) -> None:
        if self._points and draft.outcome == "finished":
            self._ended.append(draft)

    def check(self, graph: Graph, channels: Channels, namespace: str, scope: Scope) -> str:
        """Why to pause before the step that `channels` lead to, or nothing."""
        self._latest = graph, channels, namespace
        if not self._points:
            return ""
        ended, self._ended = self._ended, []
        # All are evaluated, since each keeps track of what it saw last.
        hits = [self._hit(point, graph, channels, namespace, scope, ended) for point in self._points]
        return next((f"Breakpoint: {hit}." for hit in hits if hit), "")

    def _hit(
        self, point: Breakpoint, graph: Graph, channels: Channels, namespace: str, scope: Scope, ended: list[Draft]
    ) -> str:
        if point.kind == "before":
            due = scope == point.scope and point.subject in channel_ops.triggered(graph, channels)
            return f"before {point.subject}" if due else ""
        if point.kind == "after":
            ran = any((draft.scope, draft.node) == (point.scope, point.subject) for draft in ended)
            return f"after {point.subject}" if ran else ""
        if point.kind == "edge":
            taken = any((point.scope, point.subject, point.target) in _hops(draft) for draft in ended)
            return f"the edge from {point.subject} to {point.target} was taken" if taken else ""
        if scope[: len(point.scope)] != point.scope:
            return ""
        try:
            if point.kind == "change":
                return self._changed(point, graph, channels, namespace)
            return self._became_true(point, graph, channels)
        except Exception as error:
            log_caught("evaluating a breakpoint")
            return f"{point.subject} could not be evaluated ({error})"

    def _changed(self, point: Breakpoint, graph: Graph, channels: Channels, namespace: str) -> str:
        path = parse_path(point.subject)
        if not path or path[0] not in channels:
            return ""
        found = value_at(_seen(graph, channels, [str(path[0])]), path)
        value = MISSING if found is MISSING else as_json(found)
        before = self._values.get((point, namespace), value)
        self._values[point, namespace] = value
        if same(before, value):
            return ""
        where, reported = self._reported.get(point, (namespace, MISSING))
        self._reported[point] = namespace, value
        if where != namespace and same(reported, value):
            return ""  # a subgraph is handing back the change that was reported inside it
        return f"{point.subject} changed from {literal(before, 40)} to {literal(value, 40)}"

    def _became_true(self, point: Breakpoint, graph: Graph, channels: Channels) -> str:
        condition = self._conditions[point]
        fields = graph_parts.state_fields(graph)
        if not set(condition.fields) <= set(fields):
            return ""
        held = point in self._holding
        if not condition.holds(_seen(graph, channels, fields)):
            self._holding.discard(point)
            return ""
        self._holding.add(point)
        return "" if held else f"{point.subject} is true"


def _seen(graph: Graph, channels: Channels, fields: list[str]) -> dict[str, Any]:
    """As a node would get them: with the schema's default where a field is not set."""
    builder = graph_parts.builder_of(graph)
    return defaults_of(builder and builder.state_schema) | channel_ops.values_of(channels, fields)


def _hops(draft: Draft) -> Iterator[tuple[Scope, str, str]]:
    for decision in draft.decisions:
        for target in decision.targets:
            if decision.to_parent and draft.caller:
                yield draft.caller.scope, draft.caller.node, target
            else:
                yield draft.scope, draft.node, target
    for target in graph_parts.static_targets(draft.graph, draft.node):
        yield draft.scope, draft.node, target
