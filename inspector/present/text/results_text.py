"""What is found by looking across steps and runs: comparisons, findings, routes and changed routes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from ...analysis.routing.route_statistics import GraphRoutes, Spread
from ...analysis.run_comparison import Comparison, Divergence, Row
from ...model.changes import Change
from ...model.findings import Finding
from ...model.previews import CUT, literal
from ...model.protocol.evaluation import CheckReport
from ...model.runs import scope_of
from ...model.timeline import Visit
from ...model.values import MISSING, Value
from ..decision_view import decision_view, route_view
from ..labels import counted, node_in, node_label, targets_label
from ..result_words import agreement
from .lines import DROVE, WAITING, Line, Part, Span, columns, faint, status, strong
from .steps_text import change_line
from .why_text import cause_lines, destination, heading, route_line, sentence

_ROWS_AROUND = 3  # of a long stretch on which both sides agree
_CHANGES_LISTED = 20
_VALUES_LISTED = 4


def comparison_lines(comparison: Comparison, left: str, right: str) -> Iterator[Line]:
    yield from columns([[faint("Left"), strong(left)], [faint("Right"), strong(right)]])
    yield []
    if comparison.divergence:
        yield from _divergence_lines(comparison.divergence)
    else:
        yield [agreement(same_path=comparison.parted_at is None)]
    yield []
    yield from columns([[faint("LEFT"), "", faint("RIGHT")], *_path_rows(comparison.rows)], 2)
    yield from _changes_lines("Input, left to right", comparison.input_changes)
    yield from _changes_lines("Final state, left to right", comparison.final_changes)


def _divergence_lines(divergence: Divergence) -> Iterator[Line]:
    yield [strong("First decision that differs")]
    for side, decision in (("Left   ", divergence.left), ("Right  ", divergence.right)):
        yield ["  ", faint(side), *route_line(route_view(decision))]
    if divergence.values:
        yield []
        rows: list[list[Part]] = [["", faint("LEFT"), faint("RIGHT")]]
        for one in divergence.values:
            path = Span(f"◆ {one.path}", DROVE) if one.differs else f"  {one.path}"
            rows.append([path, literal(one.left, 40), literal(one.right, 40)])
        yield from columns(rows, 2)
    else:
        yield from _changes_lines("The state there, left to right", divergence.changes)


def _path_rows(rows: Sequence[Row]) -> Iterator[list[Part]]:
    def label(visit: Visit | None) -> str:
        return f"{visit.step.number} {node_in(visit.step.scope, visit.task.node)}" if visit else ""

    for mark, group in groupby(rows, key=lambda row: "=" if row.left and row.right else "<" if row.left else ">"):
        cells: list[list[Part]] = [[label(row.left), faint(mark), label(row.right)] for row in group]
        if len(cells) > 2 * _ROWS_AROUND + 1:
            more = faint(f"{CUT} {len(cells) - 2 * _ROWS_AROUND} more")
            cells[_ROWS_AROUND:-_ROWS_AROUND] = [
                ["" if mark == ">" else more, faint(mark), "" if mark == "<" else more]
            ]
        yield from cells


def _changes_lines(title: str, changes: Sequence[Change]) -> Iterator[Line]:
    if changes:
        yield []
        yield [strong(title)]
        yield from map(change_line, changes[:_CHANGES_LISTED])
    if len(changes) > _CHANGES_LISTED:
        yield ["  ", faint(f"{CUT} {counted(len(changes) - _CHANGES_LISTED, 'more change')}; --json has them all")]


def findings_lines(findings: Sequence[Finding], threads: int) -> Iterator[Line]:
    for finding in findings:
        where = [
            f"thread {finding.thread}" if threads > 1 else "",
            "" if finding.step is None else f"step {finding.step}",
            node_in(scope_of(finding.namespace), finding.node) if finding.node else "",
            finding.location or "",
        ]
        yield [status(finding.severity), " ", strong(finding.code), faint(f"   {', '.join(filter(None, where))}")]
        yield ["  ", finding.message]
        yield ["  ", faint("Fix: "), finding.fix]
        yield []
    counts = Counter(finding.severity for finding in findings)
    found = ", ".join(counted(counts[kind], kind) for kind in ("error", "warning", "note") if counts[kind])
    yield [f"{found or 'Nothing found'} in {counted(threads, 'run')}."]


def routes_lines(graphs: Sequence[GraphRoutes]) -> Iterator[Line]:
    if not graphs:
        yield ["There are no runs."]
    for at, graph in enumerate(graphs):
        if at:
            yield []
        yield [strong(graph.graph or "Stored without code"), faint(f"   {counted(len(graph.threads), 'run')}")]
        rows: list[list[Part]] = [
            [
                f"{node_in(edge.scope, edge.source)} → {node_label(edge.target)}",
                faint("" if edge.kind == "seen" else edge.kind),
                counted(len(edge.occasions), "time") if edge.occasions else Span("never taken", WAITING),
                faint(f"in {counted(len(edge.threads), 'run')}" if edge.occasions else ""),
            ]
            for edge in graph.edges
        ]
        yield from columns(rows, 2)
        for spread in graph.spreads:
            yield []
            yield from _spread_lines(spread)


def _spread_lines(spread: Spread) -> Iterator[Line]:
    threshold = "" if spread.threshold is None and spread.against else literal(spread.threshold, 40)
    against = f"{spread.against} ({threshold})" if spread.against and threshold else spread.against or threshold
    test = f" {spread.operator} {against}" if spread.operator else ""
    yield ["  ", faint(f"After {node_in(spread.scope, spread.node)}: "), Span(spread.subject, DROVE), test]
    rows: list[list[Part]] = []
    for outcome in dict.fromkeys((sample.result, sample.targets) for sample in spread.samples):
        samples = [sample for sample in spread.samples if (sample.result, sample.targets) == outcome]
        values = [MISSING if sample.missing else sample.value for sample in samples]
        result = "" if outcome[0] is None else str(outcome[0])
        rows.append([result, f"→ {targets_label(outcome[1])}", counted(len(samples), "time"), _range(values)])
    yield from columns(rows, 4)


def _range(values: Sequence[Value]) -> str:
    distinct = Counter(literal(value, 30) for value in values)
    if len(distinct) > 1 and all(type(value) in (int, float) for value in values):
        return f"{literal(min(values))} to {literal(max(values))}"
    more = f", and {len(distinct) - _VALUES_LISTED} more" if len(distinct) > _VALUES_LISTED else ""
    return ", ".join(value for value, _ in distinct.most_common(_VALUES_LISTED)) + more


def check_lines(report: CheckReport) -> Iterator[Line]:
    for change in report.changed:
        was, now = route_view(change.was), decision_view(change.now)
        yield [faint(f"Thread {change.thread}, "), *heading(was), ", now ", destination(now.route)]
        if change.was.evidence != "edge_only":
            yield ["  ", faint("Then: "), *sentence(was)]
        yield ["  ", faint("Now:  "), *sentence(now.route)]
        yield from cause_lines(now)
        yield []
    reasons = Counter(
        (node_in(scope_of(one.decision.namespace), one.decision.node), one.reason) for one in report.unjudged
    )
    for (node, reason), count in reasons.items():
        yield [faint(f"Not judged, {counted(count, 'time')} at {node}: {reason}")]
    if report.skipped_threads:
        yield [faint(f"Skipped {counted(len(report.skipped_threads), 'run')} of other graphs.")]
    yield [
        strong(f"{counted(len(report.changed), 'decision')} would change"),
        f", {report.same:,} would not, and {len(report.unjudged):,} could not be judged.",
    ]
