"""One branch of a run as a single HTML file, which needs no script and makes no request."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ..analysis.loop_folding import Loop, fold
from ..analysis.state.task_input import dropped_by
from ..model.decisions import Decision
from ..model.previews import clean_text
from ..model.runs import Step
from ..model.timeline import Visit
from ..model.topology import START, Topology
from ..present.graph_drawing import STYLESHEET
from ..present.html.details_html import calls_html, state_html
from ..present.html.diff_html import diff_html
from ..present.html.environment import stylesheet
from ..present.html.value_html import value_html
from ..present.html.why_html import sentence_html, why_html
from ..present.labels import counted, node_label, targets_label
from ..privacy.masked_thread import MaskedThread, Pending, Unmasked
from .picture import path_picture

_TEMPLATES = Path(__file__).parent / "templates"
_STYLES = (STYLESHEET, _TEMPLATES / "report.css")
_TURNS_UNFOLDED = 5


@dataclass(frozen=True)
class Card:
    """One step."""

    step: Step
    title: str
    depth: int
    pending: Sequence[Pending]
    why: Markup
    diff: Markup
    calls: Markup


@dataclass(frozen=True)
class Fold:
    """The middle turns of a long loop."""

    title: str
    cards: Sequence[Card]


def report_html(shown: MaskedThread, leaf: Step | None = None, *, framed: bool = False) -> str:
    """`framed` is for an iframe's `srcdoc`, where links within the page need a base of their own."""
    leaf = leaf or shown.analysed.leaf()
    topology = shown.masker.record(shown.analysed.topology(leaf))
    visits = shown.timeline.walk(leaf)
    shown.analysed.recording.all_attempts()  # one query instead of one for each task
    decisions = shown.decisions(leaf)
    is_newest = leaf is shown.analysed.leaf()
    page = (
        _environment()
        .get_template("report.html")
        .render(
            run=shown.run,
            losses=shown.analysed.losses,
            is_newest=is_newest,
            facts=_facts(shown, leaf, decisions),
            failure=shown.failure if is_newest else None,
            explained=any(decision.evidence != "edge_only" for decision in decisions) or not decisions,
            outline=list(_outline(shown, decisions)),
            picture=path_picture(shown, visits, topology),
            entries=_entries(shown, visits, topology),
            state=state_html(shown.state(leaf), (), interactive=False),
            masked=not isinstance(shown.masker, Unmasked),
            framed=framed,
            styles=Markup(stylesheet() + "".join(sheet.read_text(encoding="utf-8") for sheet in _STYLES)),
        )
    )
    return clean_text(page)


def inline_html(shown: MaskedThread) -> str:
    """For a notebook. The sandbox allows nothing, and keeps the report's styles and the notebook's apart."""
    frame = Markup('<iframe sandbox="" title="{}" srcdoc="{}" style="width: 100%; height: 640px; border: 0"></iframe>')
    return str(frame.format(f"Run {shown.run.thread}", report_html(shown, framed=True)))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.globals.update(value_html=value_html)
    environment.filters.update(node=node_label)
    return environment


def _facts(shown: MaskedThread, leaf: Step | None, decisions: Sequence[Decision]) -> Iterator[str]:
    run, leaves = shown.run, shown.timeline.leaves
    yield f"thread {run.thread}"
    if leaf is shown.analysed.leaf():
        yield counted(run.steps or 0, "step")
    if known := sum(decision.evidence != "edge_only" for decision in decisions):
        yield counted(known, "decision")
    if len(leaves) > 1 and leaf in leaves:
        yield f"branch {leaves.index(leaf) + 1} of {len(leaves)}"
    if run.started:
        yield f"{datetime.fromtimestamp(run.started, UTC):%Y-%m-%d %H:%M} UTC"


def _outline(shown: MaskedThread, decisions: Sequence[Decision]) -> Iterator[tuple[Step, str, Markup]]:
    """Each explained decision in a line, with the step to link to."""
    for decision in decisions:
        if decision.evidence != "edge_only" and (found := shown.timeline.find_task(decision.task_id)):
            source = "/".join([*found[0].scope, node_label(decision.node)])
            yield found[0], f"{source} → {targets_label(decision.targets)}", sentence_html(decision)


def _entries(shown: MaskedThread, visits: Sequence[Visit], topology: Topology) -> Iterator[Card | Fold]:
    """Every step once, where its first task comes. Of a long loop, the first and last turns stay in view."""
    seen: set[str] = set()

    def cards(some: Sequence[Visit]) -> Iterator[Card]:
        for visit in some:
            if visit.step.id not in seen:
                seen.add(visit.step.id)
                yield _card(shown, visit, topology)

    for entry in fold(visits, _TURNS_UNFOLDED + 1):
        if not isinstance(entry, Loop):
            yield from cards([entry])
            continue
        turns = list(cards(visits[entry.first : entry.last + 1]))
        kept = len(turns) // entry.turns
        middle = turns[kept:-kept]
        title = f"{counted(len(middle), 'more step')} in the loop {' → '.join(map(node_label, entry.nodes))}"
        yield from turns[:kept]
        yield Fold(title, middle)
        yield from turns[-kept:]


def _card(shown: MaskedThread, visit: Visit, topology: Topology) -> Card:
    step, recording = visit.step, shown.analysed.recording
    graph = topology.inside(step.scope)
    decisions = [
        decision
        for task in step.tasks
        if shown.analysed.decisions.decides(step, task)
        for decision in shown.decisions_of(step, task)
    ]
    attempts = [shown.masker.record(one) for task in step.tasks for one in recording.attempts(task.id)]
    eventful = [attempt for attempt in attempts if attempt.calls or attempt.output]
    return Card(
        step=step,
        title=" / ".join([*step.scope, targets_label([task.node for task in step.tasks or (visit.task,)])]),
        depth=visit.depth,
        pending=shown.pending_in([step]),
        why=why_html(decisions, graph),
        diff=diff_html(
            shown.diff(step),
            shown.driving_changes(step),
            reducers={field.name: field.reducer for field in graph.fields} if graph else None,
            dropped={key: value for attempt in attempts for key, value in dropped_by(step, attempt).items()},
            is_input=visit.task.node == START,
            name_writers=len(step.tasks) > 1,
        ),
        calls=calls_html(eventful) if eventful else Markup(),
    )
