"""The Origin tab: the chain behind one value, or what it went on to affect."""

from collections.abc import Set
from dataclasses import replace
from functools import lru_cache

from markupsafe import Markup

from ...analysis.origins.chain import PAGE, WHOLE, question_at
from ...analysis.origins.waypoints import Question
from ...errors import InspectorError
from ...model.timeline import Visit
from ...present.html.details_html import consequences_html, origin_html
from ...present.html.environment import render
from ...present.origins.chain_view import origin_view
from ...present.origins.consequences_view import consequences_view
from ..components import Action
from ..session import Inquiry
from .outline import Outline

_TEXT_WIDTH = 300  # of a selection; it goes into the link


def inquiry_in(action: Action, visit: Visit, shown: Inquiry) -> Inquiry:
    """A click names a value by its address, or by its path at the visit on show. With neither, it lets go."""
    address = action.get("address") or ""
    if not address and "path" in action:
        step_id, moment = action.get("checkpoint") or visit.step.id, action.get("moment", "after")
        address = Question(action["path"], step_id, visit.task.id * (moment == "node"), moment).address
    text = action.get("text", "").strip()[:_TEXT_WIDTH]
    return Inquiry(address, text, action.get("forward", False), previous=shown if address and shown.address else None)


def origin_tab(outline: Outline, visit: Visit, inquiry: Inquiry) -> tuple[Markup, list[int]]:
    """With the indexes of the visits to light up."""
    address = inquiry.address or _likeliest(outline, visit)
    try:
        question = question_at(address) if address else None
        scope = outline.thread.timeline.step(question.step_id).scope if question else ()
        asked = replace(inquiry, address=address, previous=None)
        chain, tasks = _answer(outline, asked) if address else (Markup(), set())
        fault = ""
    except InspectorError as error:
        question, scope, chain, tasks, fault = None, (), Markup(), set(), str(error)
    tab = render("origin_tab", inquiry=inquiry, question=question, scope=scope, chain=chain, fault=fault)
    return tab, outline.rows_of(tasks)


@lru_cache(maxsize=8)
def _answer(outline: Outline, inquiry: Inquiry) -> tuple[Markup, Set[str]]:
    shown, question = outline.thread, question_at(inquiry.address)
    if inquiry.is_forward:
        later = consequences_view(shown, shown.consequences(question, outline.leaf))
        return consequences_html(later, address=inquiry.address), later.tasks
    earlier = origin_view(shown.origin(question, WHOLE if inquiry.is_whole else PAGE, inquiry.text), inquiry.text)
    return origin_html(earlier, address=inquiry.address, can_go_on=not inquiry.is_whole), earlier.tasks


def _likeliest(outline: Outline, visit: Visit) -> str:
    """The value that drove the visit's decision, or else the first that it changed."""
    shown = outline.thread
    for decision in shown.decisions_told_at(visit, outline.leaf):
        for cause in decision.explanation.driven_by:
            if not decision.idle and (question := shown.question_about(decision, cause.path)):
                return question.address
    changes = shown.diff(visit.step).changes if visit.step.source != "pending" else ()
    own = (one for one in changes if one.kind != "removed" and visit.task.node in one.nodes)
    return next((Question(one.path, visit.step.id).address for one in own), "")
