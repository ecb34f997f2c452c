"""What is said of a result that spans steps or runs: a comparison, a check, a fork's preview, a finding."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..analysis.routing.clauses import Phrase, words
from ..analysis.run_comparison import Comparison, Contrast, Ending, Row
from ..model.changes import Change
from ..model.decisions import Decision
from ..model.findings import Finding
from ..model.protocol.control import ForkPreview
from ..model.protocol.evaluation import CheckReport
from ..model.record import Record
from ..model.runs import scope_of
from ..model.values import MISSING
from .decision_view import DecisionView, RouteView, decision_view, route_view
from .labels import counted, node_in, targets_label
from .origins.parting_view import PartingView, parting_view


class ComparisonView(Record, frozen=True, kw_only=True):
    endings: Sequence[Ending]  # left and right, unless both simply finished
    heading: str
    routes: Sequence[RouteView]  # left and right, at the first decision that differs
    values: Sequence[Contrast]
    parting: PartingView | None
    changes: Mapping[str, Sequence[Change]]  # by title, and none is empty
    rows: Sequence[Row]
    parting_row: int | None


class CheckView(Record, frozen=True, kw_only=True):
    heading: str
    changed: Sequence[tuple[str, RouteView, DecisionView]]  # the thread, then and now
    notes: Sequence[str]


class Reroute(NamedTuple):
    """Where a router would go on a changed state."""

    title: str
    was: str
    sentence: Sequence[Phrase]


class PreviewView(Record, frozen=True, kw_only=True):
    """What a change of state would lead to."""

    routes: Sequence[Reroute]
    changes: Sequence[Change] = ()
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()


def comparison_view(comparison: Comparison) -> ComparisonView:
    first = comparison.divergence
    routes = [route_view(first.left), route_view(first.right)] if first else []
    if first:
        heading = f"First decision that differs, at {routes[0].source}"
    elif comparison.parted_at is None:
        heading = "Both took the same path."
    else:
        heading = "No decision differs, but one has steps that the other lacks."
    changes = {
        "The states that the two routers saw differ": first.changes if first else (),
        "The inputs differ": comparison.input_changes,
        "The final states differ": comparison.final_changes,
    }
    return ComparisonView(
        endings=comparison.endings if any(one.status != "finished" or one.reason for one in comparison.endings) else (),
        heading=heading,
        routes=routes,
        values=first.values if first else (),
        parting=parting_view(first.parting) if first and first.parting else None,
        changes={title: some for title, some in changes.items() if some},
        rows=comparison.rows,
        parting_row=first.row if first else None,
    )


def check_view(report: CheckReport) -> CheckView:
    reasons = Counter((route_view(one.decision).source, one.reason) for one in report.unjudged)
    notes = [f"Not judged, {counted(count, 'time')} at {node}: {reason}" for (node, reason), count in reasons.items()]
    if report.skipped_threads:
        notes.append(f"Skipped {counted(len(report.skipped_threads), 'run')} of other graphs.")
    if any(one.was.evidence == "edge_only" for one in report.changed):
        notes.append(
            "A stock thread names no graph, so each whose nodes and fields this graph has counts as a run of it."
        )
    return CheckView(
        heading=f"{counted(len(report.changed), 'decision')} would change, {report.same:,} would not, "
        f"and {len(report.unjudged):,} could not be judged.",
        changed=[(one.thread, route_view(one.was), decision_view(one.now)) for one in report.changed],
        notes=notes,
    )


def what_if_view(now: Sequence[Decision], before: Sequence[Decision]) -> PreviewView:
    return PreviewView(routes=[_reroute(decision, before) for decision in now])


def preview_view(preview: ForkPreview, before: Sequence[Decision] = ()) -> PreviewView:
    due = preview.next_nodes
    notes = [f"Runs next: {targets_label(due)}." if due else "No node is due to run next."]
    if preview.run_again:
        nodes = targets_label(preview.run_again)
        notes.append(f"These ran on the original branch and, with their effects, may run again: {nodes}.")
    changes = [
        Change(path=path, field="", kind="changed", before=preview.before.get(path, MISSING), after=value)
        for path, value in preview.after.items()
    ]
    routes = [_reroute(decision, before) for decision in preview.decisions]
    return PreviewView(routes=routes, changes=changes, notes=notes, warnings=preview.warnings)


def finding_place(finding: Finding) -> str:
    node = node_in(scope_of(finding.namespace), finding.node) if finding.node else ""
    return ", ".join(filter(None, ("" if finding.step is None else f"step {finding.step}", node)))


def _reroute(now: Decision, before: Sequence[Decision]) -> Reroute:
    route = route_view(now)
    if not route.explained:
        return Reroute(f"{route.source}: the route is not known", "", [words(now.reason)])
    old = next((one for one in before if (one.node, one.router) == (now.node, now.router)), None)
    was = "" if old is None else "as before" if old.targets == now.targets else f"was {route_view(old).destination}"
    if old and old.account and old.account.library and not now.fault:  # whose tests would tell its user nothing
        route = route_view(replace(old, targets=now.targets))
        return Reroute(
            f"{route.source} → {route.destination}", was, [words(f"Asked of {old.account.library}'s router.")]
        )
    return Reroute(f"{route.source} → {route.destination}", was, route.sentence)
