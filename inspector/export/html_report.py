"""One branch of a run as a single HTML file, which needs no script and makes no request."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from ..analysis.loop_folding import Loop
from ..analysis.origins.chain import GLANCE
from ..model.decisions import Decision
from ..model.previews import clean_text, shortened
from ..model.runs import EDIT, Step
from ..model.timeline import Visit
from ..present.call_view import attempt_views
from ..present.decision_view import BranchContext, route_view
from ..present.diff_view import diff_view
from ..present.folding import Folding
from ..present.graph_drawing import STYLESHEET
from ..present.html.details_html import calls_html, diff_html, origin_html, state_html
from ..present.html.environment import render_file, stylesheet
from ..present.html.why_html import visit_html
from ..present.labels import brief_label, counted, size_label, step_label, targets_label
from ..present.origins.chain_view import origin_view
from ..present.task_calls import subgraph_label, task_calls
from ..present.visit_view import visit_view
from ..privacy.masked_thread import MaskedThread
from .picture import path_picture

_TEMPLATES = Path(__file__).parent / "templates"
_STYLES = (STYLESHEET, _TEMPLATES / "report.css")
_TURNS_UNFOLDED = 5
_CHAINS_FIRST, _CHAINS_LAST = 20, 80  # the decisions of a long run that are given their origins
_CHAINS_EACH = 2

Chains = dict[str, list[tuple[str, Markup]]]
"""By the task that a decision is told at."""


class Card(NamedTuple):
    """One step."""

    step: Step
    title: str
    depth: int
    is_idle: bool
    turn: str  # the heading of the turn that starts here
    diff: Markup
    calls: Markup
    visits: Sequence[Markup]
    origins: Sequence[tuple[str, Markup]]  # each path that drove a route, with its chain


class Fold(NamedTuple):
    """The middle turns of a long loop."""

    title: str
    cards: Sequence[Card]


def report_html(shown: MaskedThread, leaf: Step | None = None, *, framed: bool = False) -> str:
    """`framed` is for an iframe's `srcdoc`, where links within the page need a base of their own."""
    leaf = shown.timeline.step(leaf.id) if leaf else shown.branch_end()
    branch, folding = BranchContext(shown, leaf), Folding(shown, leaf)
    decisions = [decision for decision in shown.decisions(leaf) if not decision.idle]
    explained = [decision for decision in decisions if decision.is_explained]
    is_newest = leaf is shown.branch_end()
    unfollowed = len(explained[_CHAINS_FIRST:-_CHAINS_LAST])
    followed = explained[:_CHAINS_FIRST] + explained[-_CHAINS_LAST:] if unfollowed else explained
    page = render_file(
        _TEMPLATES / "report.html",
        run=shown.run,
        losses=shown.losses,
        is_newest=is_newest,
        facts=_facts(shown, leaf, len(explained)),
        failure=shown.failure if is_newest else None,
        explained=explained or not decisions,
        outline=[
            (found[0], route)
            for route in map(route_view, explained)
            if (found := shown.timeline.find_task(route.task_id))
        ],
        idle=folding.idle and counted(len(folding.idle), "idle step"),
        picture=path_picture(shown, folding, leaf),
        entries=_entries(branch, folding, _chains(shown, followed)),
        unfollowed=unfollowed and counted(unfollowed, "decision"),
        state=state_html(shown.state(leaf), (), interactive=False),
        masked=shown.is_masked,
        framed=framed,
        styles=Markup(stylesheet() + "".join(sheet.read_text(encoding="utf-8") for sheet in _STYLES)),
    )
    return clean_text(page)


def inline_html(shown: MaskedThread) -> str:
    """For a notebook. The sandbox allows nothing, and keeps the report's styles and the notebook's apart."""
    frame = Markup('<iframe sandbox="" title="{}" srcdoc="{}" style="width: 100%; height: 640px; border: 0"></iframe>')
    return str(frame.format(f"Run {shown.run.thread}", report_html(shown, framed=True)))


def _facts(shown: MaskedThread, leaf: Step | None, decisions: int) -> Iterator[str]:
    run, leaves = shown.run, shown.timeline.leaves
    yield f"thread {run.thread}"
    if leaf is shown.branch_end():
        yield size_label(run)
    if decisions:
        yield counted(decisions, "decision")
    if len(leaves) > 1 and leaf in leaves:
        yield f"branch {leaves.index(leaf) + 1} of {len(leaves)}"
    if run.started:
        yield f"{datetime.fromtimestamp(run.started, UTC):%Y-%m-%d %H:%M} UTC"


def _chains(shown: MaskedThread, decisions: Sequence[Decision]) -> Chains:
    chains: Chains = {}
    for decision in decisions:
        paths = [cause.path for cause in decision.explanation.driven_by if not cause.missing]
        for question in filter(None, (shown.question_about(decision, path) for path in paths[:_CHAINS_EACH])):
            chain = origin_html(origin_view(shown.origin(question, GLANCE)))
            chains.setdefault(route_view(decision).task_id, []).append((question.path, chain))
    return chains


def _entries(branch: BranchContext, folding: Folding, chains: Chains) -> Iterator[Card | Fold]:
    """Every step once, where its first task comes. Of a long loop, the first and last turns stay in view."""
    visits = folding.visits
    turns_at = {index: f"Turn {number}  {said}" for number, (index, said) in enumerate(folding.turns.items(), 1)}
    unwritten: dict[str, list[Visit]] = {}
    for visit in visits:
        unwritten.setdefault(visit.step.id, []).append(visit)

    def cards(some: Sequence[Visit]) -> Iterator[Card]:
        return (
            _card(branch, folding, unwritten.pop(visit.step.id), turns_at.get(visit.index, ""), chains)
            for visit in some
            if visit.step.id in unwritten
        )

    for entry in folding.entries(visits, _TURNS_UNFOLDED + 1):
        if not isinstance(entry, Loop):
            yield from cards([entry])
            continue
        turns = list(cards(visits[entry.first : entry.last + 1]))
        kept = len(turns) // entry.turns
        middle = turns[kept:-kept]
        title = f"{counted(len(middle), 'more step')} in the loop {' → '.join(map(brief_label, entry.nodes))}"
        yield from turns[:kept]
        yield Fold(title, middle)
        yield from turns[-kept:]


def _is_unusual(shown: MaskedThread, visit: Visit) -> bool:
    task = visit.task
    return task.node == EDIT or task.status == "failed" or bool(task_calls(shown, visit.step, task))


def _card(branch: BranchContext, folding: Folding, visits: Sequence[Visit], turn: str, chains: Chains) -> Card:
    """A task that finished and only followed fixed edges is left to the picture."""
    shown, step = branch.shown, visits[0].step
    attempts = shown.recording.all_attempts()
    views = (view for task in step.tasks for view in attempt_views(attempts.get(task.id, ())))
    eventful = [view for view in views if view.calls or view.attempt.output]
    visits = [one for one in visits if one.depth == visits[0].depth]  # a `@task` is listed by its caller
    told = (
        one for one in visits if step.source == "pending" or one.index in folding.deciding or _is_unusual(shown, one)
    )
    title = "/".join([*step.scope, targets_label([*map(folding.name, visits)])]) if step.tasks else step_label(step)
    return Card(
        step=step,
        title=" · ".join(filter(None, (title, subgraph_label(shown, step)))),
        is_idle=all(map(folding.is_folded, visits)),
        turn=shortened(turn, 120),
        depth=visits[0].depth,
        diff=diff_html(diff_view(shown, step)),
        calls=calls_html(eventful) if eventful else Markup(),
        visits=[visit_html(visit_view(branch, visit, in_list=True)) for visit in told],
        origins=[chain for visit in visits for chain in chains.get(visit.task.id, ())],
    )
