"""Decisions: the sentence, who set each value, the tests, and what would lead elsewhere."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest

from ...analysis.routing.sentences import Phrase
from ...model.decisions import Decision, Explanation, Test
from ...model.previews import CUT
from ...model.runs import Step
from ...model.timeline import Timeline
from ...privacy.masked_thread import MaskedThread
from ..decision_view import BranchContext, DecisionView, Mention, RouteView, ValueView, decision_view, evaluated
from ..folding import turns_said
from ..labels import counted, place
from .lines import BAD, DROVE, STRONG, Line, Part, Span, columns, faint, paragraphs, remarks, strong

_PHRASE_STYLES = {"path": DROVE, "value": STRONG, "node": STRONG, "code": "cyan"}
_TESTS_SHOWN = 10
_CAUSES_SHOWN = 12
_SOURCE_WIDTH = 76


def decisions_lines(
    shown: MaskedThread, leaf: Step | None, decisions: Sequence[Decision], nothing: str
) -> Iterator[Line]:
    """Edges that are unexplained for the same reason take a line each, and the reason is given once."""
    branch = BranchContext(shown, leaf)
    views = [decision_view(decision, branch) for decision in decisions]
    if not views:
        yield [nothing]
    turns, last_turn = _turn_marks(shown, leaf) if len({view.route.task_id for view in views}) > 1 else {}, None
    for view, following in zip_longest(views, views[1:]):
        if (turn := turns.get(view.decision.task_id)) and turn != last_turn:
            yield from (last_turn := turn, [])
        if view.route.explained:
            yield from _decision_lines(view, shown.timeline)
        else:
            yield heading(view.route, shown.timeline)
            if following and following.caveat == view.caveat:
                continue
            yield ["  ", faint(view.caveat)]
        if following:
            yield []


def _turn_marks(shown: MaskedThread, leaf: Step | None) -> dict[str, Line]:
    """By task, the heading of its turn. A thread of one turn needs none."""
    turns = turns_said(shown, leaf or shown.leaf)
    marks: dict[str, Line] = {}
    if len(turns) > 1:
        starts, visits = [*turns], shown.timeline.walk(leaf or shown.leaf)
        for number, (start, end) in enumerate(pairwise([*starts, len(visits)]), 1):
            mark: Line = [strong(f"Turn {number}"), f"  {_one_line(turns[start])}".rstrip()]
            marks |= {visit.task.id: mark for visit in visits[start:end]}
    return marks


def heading(route: RouteView, timeline: Timeline | None = None) -> Line:
    """With a `timeline`, a step inside a subgraph follows the outer ones, as in "Step 4 › 2"."""
    numbers, found = [route.step], timeline.find_task(route.task_id) if timeline else None
    while timeline and found and (found := timeline.find_task(found[0].parent_task or "")):
        numbers.insert(0, found[0].number)
    return [faint(f"Step {' › '.join(map(str, numbers))}  "), strong(f"{route.source} → "), destination(route)]


def destination(route: RouteView) -> Span:
    return Span(route.destination, BAD if route.failed else STRONG)


def phrases(sentence: Sequence[Phrase]) -> Line:
    return [Span(phrase.text, _PHRASE_STYLES.get(phrase.role, "")) for phrase in sentence]


def route_line(route: RouteView, timeline: Timeline | None = None) -> Line:
    return [*heading(route, timeline), ": ", *phrases(route.sentence)]


def cause_lines(view: DecisionView) -> Iterator[Line]:
    rows = [_value_row(Span(f"◆ {one.name or 'the whole state'}", DROVE), one) for one in view.causes[:_CAUSES_SHOWN]]
    if more := view.causes[_CAUSES_SHOWN:]:
        rows.append([faint(f"{CUT} {len(more)} more"), "", "", ""])
    lines = columns([*rows, *(_value_row(f"◇ {_one_line(one.name)}", one) for one in view.outside)], 4)
    for line, cause in zip_longest(lines, view.causes[:_CAUSES_SHOWN]):
        yield line
        if cause and cause.making:
            yield ["        ", *phrases(cause.making)]
    for title, paths in view.also:
        yield ["    ", faint(f"{title}: {', '.join(paths)}")]


def _decision_lines(view: DecisionView, timeline: Timeline) -> Iterator[Line]:
    decision, explanation = view.decision, view.own
    source = explanation.sources[0] if explanation.sources else None
    where = f" at {place(source.file, source.line)}" if source and source.file else ""
    maker = "Command" if decision.kind == "command" else decision.router
    if decision.account:
        maker = source.name if source else decision.account.library if decision.evidence != "edge_only" else ""
    yield [*heading(view.route, timeline), faint("   " + ", ".join(filter(None, (maker + where, view.evidence))))]
    yield ["  ", *phrases(view.route.sentence)]
    yield from remarks((view.caveat if decision.evidence != "edge_only" else "", view.overruled))
    yield from paragraphs(cause_lines(view), _test_lines(explanation), _other_edges(view))


def _value_row(name: Part, view: ValueView) -> list[Part]:
    return [
        name,
        "is not set" if view.value is None else f"= {view.value}",
        faint(view.size),
        faint(", ".join(filter(None, (mention_span(view.origin).text, view.unchanged)))),
    ]


def mention_span(mention: Mention) -> Span:
    return faint(f"{mention.lead} {mention.words}")


def _test_lines(explanation: Explanation) -> Iterator[Line]:
    """Of a loop's many tests, the last are the ones that ended it."""
    tests = explanation.tests[-_TESTS_SHOWN:]
    if left_out := len(explanation.tests) - len(tests) + explanation.tests_left_out:
        yield ["    ", faint(f"{CUT} {counted(left_out, 'more test')}")]
    seen = [_values_in(test) for test in tests]
    fit = max(map(len, seen), default=0) + max((len(test.source) for test in tests), default=0) <= _SOURCE_WIDTH
    rows: list[list[Part]] = []
    for test, values in zip(tests, seen, strict=True):
        rows.append([*_test_row(test, explanation), faint(values if fit else "")])
        if values and not fit:
            rows.append(["", faint(values), "", ""])
    yield from columns(rows, 4)


def _values_in(test: Test) -> str:
    return _one_line("; ".join(filter(None, (evaluated(check, test) for check in test.checks if check.settled))))


def _test_row(test: Test, explanation: Explanation) -> list[Part]:
    helper = explanation.sources[test.function].name if 0 < test.function < len(explanation.sources) else ""
    style = DROVE if test.deciding else ""
    return [
        Span(f"{'▶' if test.deciding else ' '} {helper or 'line'} {test.line}", style or "dim"),
        _one_line(test.source),
        Span(str(test.result), style),
    ]


def _other_edges(view: DecisionView) -> Iterator[Line]:
    if view.allowed:
        yield ["    ", view.allowed]
    if view.repeat:
        yield ["    ", mention_span(view.repeat[0]), faint(f", {view.repeat[1]}")]
    rows: list[list[Part]] = []
    for other in view.others:
        rows.append([other.title, (strong if other.alternative else faint)(other.text)])
        if other.blocked:
            rows.append(["", faint(other.blocked)])
    yield from columns(rows, 4)
    if view.searchable:
        yield ["    ", faint("Add --graph TARGET to search for changes of state that lead elsewhere.")]


def _one_line(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _SOURCE_WIDTH else text[: _SOURCE_WIDTH - 1] + CUT
