"""The Why panel and the open tab for one visit."""

from functools import partial
from typing import Any

from markupsafe import Markup
from msgspec.structs import replace

from ...analysis.routing.sentences import edge_label
from ...analysis.state.task_input import dropped_by, graph_of
from ...model.decisions import Decision
from ...model.runs import EDIT
from ...model.timeline import Visit
from ...model.topology import START
from ...model.trace import Failure
from ...present.html.details_html import calls_html, code_html, findings_html, state_html
from ...present.html.diff_html import diff_html
from ...present.html.visit_html import Read, visit_html
from ...present.html.why_html import why_html
from ...present.labels import ordinal, task_label
from ..session import shown
from .outline import Outline

_MAX_READS = 8
_LOOK_BACK = 50  # parallel tasks searched for the decision that led to a node


class Panels:
    def __init__(self, outline: Outline, visit: Visit, *, can_run: bool) -> None:
        self.outline, self.visit, self.can_run = outline, visit, can_run
        self.analysed, self.recording = outline.analysed, outline.analysed.recording
        self.step, self.task = visit.step, visit.task
        self.graph = outline.topology.inside(visit.step.scope)
        self.attempts = self.recording.attempts(self.task.id)
        self.shown = shown(self.analysed)
        self.masker = self.shown.masker
        self.decisions = self.shown.decisions_of(self.step, self.task)

    def packed(self, tab: str, focus: str, *, in_lesson: bool) -> dict[str, Any]:
        """As `showPanels` in board.js reads it. A lesson gets nothing that would give its answers away."""
        return {
            "index": self.visit.index,
            "tab": tab,
            "position": self._position(),
            "why": self._why(focus, other_edges=not in_lesson),
            "detail": self._tab(tab),
            "counts": {} if in_lesson else self._counts(),
            "labels": self._edge_labels(),
        }

    def _position(self) -> str:
        where = " › ".join([*self.step.scope, task_label(self.task)])
        if self.task.node not in (START, EDIT):
            where += f", {ordinal(self.visit.count)} visit"
        if self.visit.depth:
            return f"inner step {self.step.number}: {where}"
        return f"step {self.step.number} of {self.outline.leaf.number}: {where}"

    def _edge_labels(self) -> dict[str, str]:
        """The cause of each decision, for the first edge that it took."""
        taken = [(part, self.outline.drawing.edges[part][1]) for part in self.outline.edges_taken(self.visit)]
        labels = {}
        for decision in self.decisions:
            parts = [part for part, edge in taken if edge.target in decision.targets and edge.kind != "static"]
            if parts and decision.evidence != "edge_only":
                labels[parts[0]] = edge_label(decision, "\n")
        return {part: label for part, label in labels.items() if label}

    def _why(self, focus: str, *, other_edges: bool) -> Markup:
        repeats = {}
        for decision in self.analysed.decisions_at(self.step, self.task):
            if repeat := self.analysed.decisions.since_last_time(decision, self.outline.leaf):
                repeats[decision.router] = self.masker.record(repeat)
        arrival = None if self.decisions else self._arrival()
        taken = (self.outline.drawing.edges[part][1] for part in self.outline.edges_taken(self.visit))
        decisions = self.decisions if other_edges else [replace(one, alternatives=None) for one in self.decisions]
        graph = self.graph if other_edges else None
        return visit_html(
            self.masker.record(self.task),
            why_html(decisions, graph, True, repeats=repeats, focus=focus, can_run=self.can_run),
            edges=list(taken),
            arrival=arrival and self.masker.record(arrival),
            failure=self._failure(),
            reads=self._reads(),
            was_answered=bool(self.attempts and self.attempts[-1].answers),
            can_run=self.can_run,
        )

    def _tab(self, name: str) -> Markup:
        if name == "state":
            state = self.recording.state(self.step)
            fields = {cause.field for decision in self.decisions for cause in decision.explanation.driven_by}
            return state_html(
                self.masker.record(state), fields, self.masker.value(self.recording.sent(self.step, self.task))
            )
        if name == "calls":
            return calls_html([self.masker.record(attempt) for attempt in self.attempts])
        if name == "code":
            graph = graph_of(self.recording, self.step)
            node = graph.node(self.task.node) if graph else None
            return code_html(node and self.masker.record(node))
        if name == "findings":
            return findings_html(self.shown.findings, here=self.task.id)
        return diff_html(
            self.shown.diff(self.step),
            self.shown.driving_changes(self.step),
            True,
            tested={cause.field for decision in self.decisions for cause in decision.explanation.driven_by},
            reducers={field.name: field.reducer for field in self.graph.fields} if self.graph else {},
            dropped=self.masker.value(dropped_by(self.step, self.attempts[-1])) if self.attempts else {},
            is_input=self.task.node == START,
            name_writers=len(self.step.tasks) > 1,
            can_run=self.can_run,
        )

    def _counts(self) -> dict[str, int]:
        findings = self.analysed.findings_if_quick()
        return {
            "calls": sum(len(attempt.calls) for attempt in self.attempts),
            "findings": sum(finding.severity != "note" for finding in findings),
        }

    def _failure(self) -> Failure | None:
        if self.task.status != "failed":
            return None
        if self.attempts and self.attempts[-1].error:
            return self.masker.record(self.attempts[-1].error)
        return self.masker.record(Failure(kind="", message=self.task.error or self.recording.run.reason))

    def _arrival(self) -> Decision | None:
        """The decision of the step before that sent the run to this node."""
        before = self.analysed.timeline.parent(self.step)
        if before is None:
            return None
        for task in before.tasks[:_LOOK_BACK]:
            for decision in self.analysed.decisions_at(before, task):
                if self.task.node in decision.targets and decision.evidence != "edge_only":
                    return decision
        return None

    def _reads(self) -> list[Read] | None:
        paths = self.attempts[-1].reads if self.attempts and self.task.node != EDIT else None
        if not paths:
            return None
        writer = partial(self.analysed.lineage.writer, before_update=True)
        return [
            Read(path, writer(self.step, self.task, path) if count < _MAX_READS else None)
            for count, path in enumerate(paths)
        ]
