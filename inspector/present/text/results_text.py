"""What is found by looking across steps and runs: comparisons, findings, routes, checks and previews."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from ...analysis.routing.route_statistics import GraphRoutes, Spread
from ...analysis.run_comparison import Comparison, Row
from ...model.changes import Change
from ...model.findings import Finding
from ...model.previews import CUT, literal, shortened
from ...model.protocol.control import ForkPreview
from ...model.protocol.evaluation import CheckReport
from ...model.timeline import Visit
from ...model.values import MISSING, Value
from ..labels import counted, node_in, node_label, targets_label
from ..result_views import check_view, comparison_view, finding_place, preview_view
from .lines import DROVE, WAITING, Line, Part, Span, columns, faint, paragraphs, remarks, status, strong
from .origin_text import parting_lines
from .steps_text import change_line
from .why_text import cause_lines, destination, heading, phrases, route_line

_ROWS_AROUND = 3  # of a long stretch on which both sides agree
_CHANGES_LISTED = 20
_VALUES_LISTED = 4


def comparison_lines(comparison: Comparison, left: str, right: str) -> Iterator[Line]:
    view = comparison_view(comparison)
    yield from columns([[faint("Left"), strong(left)], [faint("Right"), strong(right)]])
    yield []
    for side, ending in zip(("Left   ", "Right  "), view.endings, strict=False):
        yield [faint(side), strong(ending.status), f"  {shortened(' '.join(ending.reason.split()), 300)}".rstrip()]
    if view.endings:
        yield []
    yield [strong(view.heading)]
    for side, route in zip(("Left   ", "Right  "), view.routes, strict=False):
        yield ["  ", faint(side), *route_line(route)]
    values: list[list[Part]] = []
    for one in view.values:
        path = Span(f"◆ {one.path}", DROVE) if one.differs else f"  {one.path}"
        values.append([path, literal(one.left, 40), literal(one.right, 40)])
    yield from paragraphs(
        columns([["", faint("LEFT"), faint("RIGHT")], *values], 2) if values else (),
        parting_lines(view.parting) if view.parting else (),
        columns([[faint("LEFT"), "", faint("RIGHT")], *_path_rows(view.rows)], 2),
        *(_changes_lines(title, changes) for title, changes in view.changes.items()),
    )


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
    yield [strong(title), faint(", from left to right")]
    yield from map(change_line, changes[:_CHANGES_LISTED])
    if len(changes) > _CHANGES_LISTED:
        yield ["  ", faint(f"{CUT} {counted(len(changes) - _CHANGES_LISTED, 'more change')}; --json has them all")]


def findings_lines(findings: Sequence[Finding], threads: int) -> Iterator[Line]:
    for finding in findings:
        where = [f"thread {finding.thread}" if threads > 1 else "", finding_place(finding), finding.location]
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
        for spread in graph.own_spreads:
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
    view = check_view(report)
    for thread, was, now in view.changed:
        yield [faint(f"Thread {thread}, "), *heading(was), ", now ", destination(now.route)]
        if was.explained:
            yield ["  ", faint("Then: "), *phrases(was.sentence)]
        yield ["  ", faint("Now:  "), *phrases(now.route.sentence)]
        yield from cause_lines(now)
        yield []
    yield from remarks(view.notes, indent=0)
    yield [strong(view.heading)]


def preview_lines(preview: ForkPreview) -> Iterator[Line]:
    view = preview_view(preview)
    yield [faint("A preview: nothing was run or stored.")]
    yield from map(change_line, view.changes)
    for route in view.routes:
        yield ["  ", strong(route.title), ": ", *phrases(route.sentence)]
    yield from remarks((*view.notes, *view.warnings), "", 0)
