"""Decisions: the sentence, who set each value, the tests, and what would lead elsewhere."""

from collections.abc import Collection, Iterator, Sequence

from ...analysis.routing.sentences import evidence_note, headline
from ...model.decisions import Cause, Decision, Explanation, Test
from ...model.previews import CUT, literal
from ...model.runs import EDIT, scope_of
from ...model.topology import START, Scope
from ..labels import counted, node_label, place, targets_label
from .lines import BAD, DROVE, STRONG, Line, Part, Span, columns, faint, strong

_PHRASE_STYLES = {"path": DROVE, "value": STRONG, "node": STRONG, "code": "cyan"}
_WRITERS = {START: "the input", EDIT: "an edit"}
_TESTS_SHOWN = 10
_CAUSES_SHOWN = 12
_SOURCE_WIDTH = 76


def decisions_lines(decisions: Sequence[Decision], nothing: str, overruled: Collection[str]) -> Iterator[Line]:
    """Edges that are unexplained for the same reason take a line each, and the reason is given once."""
    if not decisions:
        yield [nothing]
    for at, decision in enumerate(decisions):
        following = decisions[at + 1] if at + 1 < len(decisions) else None
        if decision.evidence != "edge_only":
            yield from decision_lines(decision)
            if decision.task_id in overruled and decision.kind == "router":
                yield []
                yield ["  ", faint("A fork edited the state here, so its branch follows the next decision instead.")]
        else:
            yield heading(decision)
            if following and (following.evidence, following.reason) == (decision.evidence, decision.reason):
                continue
            yield ["  ", faint(evidence_note(decision))]
        if following:
            yield []


def decision_lines(decision: Decision) -> Iterator[Line]:
    explanation = decision.explanation
    source = explanation.sources[0] if explanation.sources else None
    where = f" at {place(source.file, source.line)}" if source and source.file else ""
    maker = "Command" if decision.kind == "command" else decision.router
    yield [*heading(decision), faint(f"   {maker}{where}, {decision.evidence}")]
    yield ["  ", *sentence(decision)]
    if explanation.precision == "reads":
        yield ["  ", faint(evidence_note(decision))]
    for section in (cause_lines(explanation, 4), _test_lines(explanation), _other_edges(decision)):
        if lines := list(section):
            yield []
            yield from lines


def heading(decision: Decision) -> Line:
    return [
        faint(f"Step {decision.step}  "),
        strong(f"{node_in(scope_of(decision.namespace), decision.node)} → "),
        destination(decision),
    ]


def destination(decision: Decision) -> Span:
    return Span("failed", BAD) if decision.fault and not decision.targets else strong(targets_label(decision.targets))


def node_in(scope: Scope, node: str) -> str:
    return "/".join([*scope, node_label(node)])


def sentence(decision: Decision) -> Line:
    return [Span(phrase.text, _PHRASE_STYLES.get(phrase.role, "")) for phrase in headline(decision)]


def cause_lines(explanation: Explanation, indent: int) -> Iterator[Line]:
    rows: list[list[Part]] = [
        [Span(f"◆ {cause.path or 'the whole state'}", DROVE), _seen(cause), faint(_origin(cause))]
        for cause in explanation.driven_by[:_CAUSES_SHOWN]
    ]
    if more := explanation.driven_by[_CAUSES_SHOWN:]:
        rows.append([faint(f"{CUT} {len(more)} more"), "", ""])
    rows += [
        [f"◇ {_one_line(item.source)}", f"= {literal(item.value, 48)}", faint("not a state field")]
        for item in explanation.outside
    ]
    yield from columns(rows, indent)
    if explanation.also_read:
        yield [" " * indent, faint(f"also read, without deciding: {', '.join(explanation.also_read)}")]


def _seen(cause: Cause) -> str:
    return "is not set" if cause.missing else f"= {literal(cause.value, 48)}"


def _origin(cause: Cause) -> str:
    if writer := cause.written_by:
        who = _WRITERS.get(writer.node) or node_in(scope_of(writer.namespace), writer.node)
        return f"{'last changed' if cause.missing else 'set'} by {who}, step {writer.step}"
    return "" if cause.missing else "who set it is not known"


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
    from ..html.listing_html import evaluated  # it brings the highlighter and the templates, which --json does without

    return _one_line("; ".join(filter(None, (evaluated(check, test) for check in test.checks if check.settled))))


def _test_row(test: Test, explanation: Explanation) -> list[Part]:
    helper = explanation.sources[test.function].name if 0 < test.function < len(explanation.sources) else ""
    style = DROVE if test.deciding else ""
    return [
        Span(f"{'▶' if test.deciding else ' '} {helper or 'line'} {test.line}", style or "dim"),
        _one_line(test.source),
        Span(str(test.result), style),
    ]


def _other_edges(decision: Decision) -> Iterator[Line]:
    rows: list[list[Part]] = [
        [
            f"To reach {targets_label(other.targets)}:",
            strong(" and ".join(f"{path} = {literal(value, 60)}" for path, value in other.change.items())),
        ]
        for other in decision.alternatives or ()
    ]
    yield from columns(rows, 4)
    if rows or decision.kind == "command":
        return
    if decision.no_alternative:
        yield ["    ", faint(f"Other edges: {decision.no_alternative}")]
    elif decision.alternatives is None:
        yield ["    ", faint("Add --graph TARGET to search for changes of state that lead elsewhere.")]
    else:
        yield ["    ", faint("No change of state was found that leads elsewhere.")]


def _one_line(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _SOURCE_WIDTH else text[: _SOURCE_WIDTH - 1] + CUT
