"""The Why panel and the open tab for one visit."""

from functools import lru_cache
from typing import Any

from markupsafe import Markup
from msgspec.structs import replace

from ...analysis.prompt_changes import prompt_changes
from ...analysis.routing.sentences import edge_label
from ...analysis.state.task_input import graph_of
from ...model.timeline import Visit
from ...present.call_view import attempt_views
from ...present.decision_view import BranchContext
from ...present.diff_view import diff_view
from ...present.html.details_html import calls_html, code_html, conversation_html, diff_html, findings_html, state_html
from ...present.html.why_html import visit_html
from ...present.labels import brief_label, counted, node_label, ordinal
from ...present.visit_view import visit_view
from ..session import Cursor, Inquiry
from .origin_tab import origin_tab
from .outline import Outline


@lru_cache(maxsize=4)
def _branch(outline: Outline) -> BranchContext:
    """Kept between key presses, since building one reads the whole branch."""
    return BranchContext(outline.thread, outline.leaf)


def conversation_panel(outline: Outline, visit: Visit, cursor: Cursor) -> Markup:
    if cursor.view != "conversation":
        return Markup()
    conversation = outline.thread.conversation(outline.leaf, visit, cursor.messages, cursor.message_limit)
    return conversation_html(conversation, (asked for _, asked in outline.thread.questions(outline.leaf)))


class Panels:
    def __init__(self, outline: Outline, visit: Visit, *, can_run: bool, inquiry: Inquiry | None = None) -> None:
        self.outline, self.visit, self.can_run, self.inquiry = outline, visit, can_run, inquiry or Inquiry()
        self.shown, self.branch = outline.thread, _branch(outline)
        self.step, self.task = visit.step, visit.task
        self.attempts = self.shown.recording.attempts(self.task.id)
        self.decisions = self.shown.decisions_told_at(visit, outline.leaf)

    def packed(self, tab: str, focus: str, *, in_lesson: bool) -> dict[str, Any]:
        """As `showPanels` in board.js reads it. A lesson gets nothing that would give its answers away."""
        view = visit_view(self.branch, self.visit, focus, in_lesson=in_lesson)
        if folded := self.outline.folding.folded_after(self.visit):
            names = ", ".join(brief_label(one.task.node) for one in folded)
            view = replace(view, notes=[*view.notes, f"Then {counted(len(folded), 'idle step')}, folded: {names}."])
        detail, lit = origin_tab(self.outline, self.visit, self.inquiry) if tab == "origin" else (self._tab(tab), [])
        return {
            "index": self.visit.index,
            "tab": tab,
            "position": self._position(),
            "why": visit_html(view, interactive=True, can_run=self.can_run),
            "detail": detail,
            "lit": lit,
            "counts": {} if in_lesson else self._counts(),
            "labels": self._edge_labels(),
        }

    def _position(self) -> str:
        if self.task.caller and (strand := self.shown.task_strand(self.step, self.task)):
            names = map(node_label, (self.task.caller.node, self.task.node))
            return f"task {strand.number} of {strand.of}: {' › '.join(names)}"
        if not self.visit.depth and self.shown.timeline.is_entrypoint(self.step, self.task):
            return f"entrypoint {self.task.node}, {ordinal(self.visit.count)} call"
        name = self.outline.folding.name(self.visit)
        where = " › ".join([*self.outline.folding.place(self.visit)[0], brief_label(name)])
        if name == self.task.node:
            where += f", {ordinal(self.outline.folding.count(self.visit))} visit"
        if self.visit.depth:
            return f"inner step {self.step.number}: {where}"
        return f"step {self.step.number} of {self.outline.leaf.number}: {where}"

    def _edge_labels(self) -> dict[str, str]:
        """The cause of each decision, for the first edge that it took."""
        taken = [(part, self.outline.real_edge(part)) for part in self.outline.edges_taken(self.visit)]
        labels = {}
        for decision in self.decisions:
            parts = [part for part, edge in taken if edge.target in decision.targets and edge.kind != "static"]
            if decision.task_id != self.task.id:
                parts = parts or [part for part, _ in taken]
            if parts and decision.is_explained and not decision.idle:
                labels[parts[0]] = edge_label(decision, "\n")
        return {part: label for part, label in labels.items() if label}

    def _tab(self, name: str) -> Markup:
        recording = self.shown.recording
        if name == "state":
            fields = {cause.field for decision in self.decisions for cause in decision.explanation.driven_by}
            return state_html(self.shown.state(self.step), fields, recording.sent(self.step, self.task))
        if name == "calls":
            changes = prompt_changes(recording, self.outline.visits, self.visit)
            return calls_html(attempt_views(self.attempts, changes, can_run=self.can_run))
        if name == "code":
            graph = graph_of(recording, self.step)
            called = {call.name for attempt in self.attempts for call in attempt.calls if call.kind == "tool"}
            return code_html(graph.node(self.task.node) if graph else None, called)
        if name == "findings":
            return findings_html(self.shown.findings, here=self.task.id)
        return diff_html(diff_view(self.shown, self.step, self.task), interactive=True, can_run=self.can_run)

    def _counts(self) -> dict[str, int]:
        return {
            "calls": sum(len(attempt.calls) for attempt in self.attempts),
            "findings": sum(finding.severity != "note" for finding in self.shown.findings_if_quick()),
        }
