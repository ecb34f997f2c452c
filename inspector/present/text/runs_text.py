"""The list of runs, and how one run ended."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from ...analysis.approvals import review_of
from ...analysis.loop_folding import Loop
from ...model.previews import CUT, literal
from ...model.runs import Interrupt, RunSummary, graph_labels
from ...model.topology import START
from ...privacy.masked_thread import MaskedThread
from ..decision_view import route_view
from ..folding import Folding
from ..labels import brief_label, counted, moment, run_input_label, status_label, steps_cell
from .lines import Line, Part, Span, columns, faint, paragraphs, status, strong
from .steps_text import failure_lines, run_heading, state_lines
from .why_text import route_line

_MAY_GO_ON = (
    "finished?: this version of LangGraph stores the end of a run and a static breakpoint alike. "
    "`why THREAD --graph TARGET` can tell."
)
_DECISIONS_SHOWN = 8
_PATH_ENDS = 12  # entries kept at each end of a long path


def runs_lines(runs: Sequence[RunSummary]) -> Iterator[Line]:
    if not runs:
        yield ["No runs match."]
        return
    has_steps, has_graphs = any(run.steps is not None for run in runs), any(run.graph for run in runs)
    titles = [
        "THREAD",
        "STATUS",
        "STEPS" * has_steps,
        "GRAPH" * has_graphs,
        "UPDATED",
        "LAST NODE" * has_steps,
        "INPUT",
    ]
    graphs = graph_labels(runs)
    rows: list[list[Part]] = [list(map(faint, titles))]
    rows += [
        [
            strong(f"{run.thread} ({run.name})" if run.name else run.thread),
            Span(status_label(run), status(run.status).style),
            steps_cell(run),
            graphs[run.graph_key],
            moment(run.updated) if run.updated else "",
            brief_label(run.path[-1]) if run.path else "",
            faint(run_input_label(run, 44)),
        ]
        for run in runs
    ]
    yield from columns(rows)
    for run in runs:
        if run.recorded and run.status == "unfinished":
            yield [strong(run.thread), ": ", run.reason]
    if any(run.may_go_on for run in runs):
        yield []
        yield [faint(_MAY_GO_ON)]


def outcome_lines(shown: MaskedThread, command: Callable[..., str], *, shows_idle: bool = False) -> Iterator[Line]:
    """`command` spells a command on the same database."""
    run = shown.run
    yield run_heading(shown)
    folding = Folding(shown, shown.leaf, shows_idle=shows_idle)
    if path := _path(folding):
        yield ["  ", path]
    yield from paragraphs(_decisions(shown, shows_idle), state_lines(shown.state()), _standstill(shown))
    yield from idle_note(len(folding.visits) - len(folding.listed), "step")
    yield []
    last = shown.leaf and (shown.leaf.parent_id if shown.leaf.source == "pending" else shown.leaf.id)
    branch = ("--checkpoint", last) if last else ()
    steps = [
        ("Each decision in full", command("why", run.thread, *branch)),
        ("Each step's changes", command("show", run.thread)),
    ]
    if run.status != "finished":
        answer = ("--value", _likely_answer(shown.questions())) if run.status == "interrupted" else ()
        if failed := shown.failed_questions():
            steps.append(("Answer again", command("resume", run.thread, *branch, "--value", _likely_answer(failed))))
        steps.append(("Answer it" if answer else "Go on", command("resume", run.thread, *branch, *answer)))
    yield from columns([[faint(purpose), words] for purpose, words in steps])


def question_text(asked: Interrupt, width: int) -> str:
    """What follows "asks"."""
    if review := review_of(asked):
        return f"to review {' and '.join(call.spelled() for call in review.calls)}"
    return literal(asked.value, width)


def _likely_answer(questions: Sequence[tuple[str, Interrupt]]) -> str:
    reviews = [review_of(asked) for _, asked in questions]
    can_approve = reviews and all(it and all("approve" in call.allowed for call in it.calls) for it in reviews)
    return "approve" if can_approve else "JSON"


def idle_note(count: int, noun: str) -> Iterator[Line]:
    if count:
        yield []
        yield [faint(f"Left out: {counted(count, f'idle middleware {noun}')}. Add --idle to see everything.")]


def _path(folding: Folding) -> str:
    visits = [
        visit
        for visit in folding.listed
        if not visit.depth and visit.task.node != START and visit.task.status != "waiting"
    ]
    entries = []
    for step, group in groupby(
        folding.entries(visits), key=lambda entry: entry if isinstance(entry, Loop) else entry.step.id
    ):
        if isinstance(step, Loop):
            entries.append(f"({' → '.join(map(brief_label, step.nodes))}) × {step.turns}")
        else:
            nodes = [brief_label(folding.name(visit)) for visit in group if not isinstance(visit, Loop)]
            counts = ((node, nodes.count(node)) for node in dict.fromkeys(nodes))
            entries.append(" + ".join(node if count == 1 else f"{node} × {count}" for node, count in counts))
    if len(entries) > 2 * _PATH_ENDS + 1:
        entries[_PATH_ENDS:-_PATH_ENDS] = [CUT]
    return " → ".join(entries)


def _decisions(shown: MaskedThread, shows_idle: bool) -> Iterator[Line]:
    decisions = [one for one in shown.decisions() if one.is_explained and (shows_idle or not one.idle)]
    if len(decisions) > _DECISIONS_SHOWN:
        yield ["  ", faint(f"{CUT} {counted(len(decisions) - _DECISIONS_SHOWN, 'earlier decision')}")]
    for decision in decisions[-_DECISIONS_SHOWN:]:
        yield ["  ", *route_line(route_view(decision), shown.timeline)]


def _standstill(shown: MaskedThread) -> Iterator[Line]:
    if failure := shown.failure:
        yield from failure_lines(failure)
    elif questions := shown.questions():
        for node, asked in questions:
            yield [
                "  ",
                strong(node),
                " asks ",
                question_text(asked, 600),
                faint(f"  {asked.id}" * (len(questions) > 1)),
            ]
            if review := review_of(asked):
                yield ["    ", faint(review.accepted)]
    elif shown.run.reason:
        yield ["  ", shown.run.reason]
