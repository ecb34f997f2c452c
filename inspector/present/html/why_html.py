"""The Why panel: a task's visit and its decisions, each with the router's source."""

from collections.abc import Iterable

from markupsafe import Markup

from ...model.decisions import Decision, Explanation
from ...model.previews import literal
from ..decision_view import DecisionView
from ..visit_view import VisitView
from .environment import render
from .listing_html import listing_html


def why_html(views: Iterable[DecisionView], *, interactive: bool = False, can_run: bool = False) -> Markup:
    """`can_run` offers the buttons that load the user's code."""
    return Markup().join(
        render(
            "why",
            view=view,
            listings=_listings(view.decision, view.own),
            folded=_listings(view.decision, view.decision.explanation) if view.library else (),
            interactive=interactive,
            can_run=can_run,
        )
        for view in views
    )


def visit_html(view: VisitView, *, interactive: bool = False, can_run: bool = False) -> Markup:
    decisions = why_html(view.decisions, interactive=interactive, can_run=can_run)
    return render("visit", view=view, decisions=decisions, interactive=interactive, can_run=can_run)


def _listings(decision: Decision, explanation: Explanation) -> list[Markup]:
    driving = {cause.path for cause in explanation.driven_by}
    exit_note = "raised" if decision.fault == "raised" else f"→ {literal(decision.returned, 40)}"
    if explanation.sources[:1] != decision.explanation.sources[:1]:
        exit_note = ""  # a middleware's hook, which did not return the route itself
    listings = []
    for index, source in enumerate(explanation.sources):
        tests = [test for test in explanation.tests if test.function == index]
        exit_line = explanation.exit_line if index == 0 else None
        if tests or index == 0:
            listings.append(listing_html(source, tests, driving=driving, exit_line=exit_line, exit_note=exit_note))
    return listings
