"""Every JSON shape that the commands, the JSON export and the Python API give out.

Scripts rely on these keys, so they are spelled out here rather than taken from the records. Every key is always
present. A key may be added, but never renamed or removed.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Final, TypeAlias

from ..analysis.routing.sentences import describe_check, headline, plain
from ..model.changes import Change
from ..model.decisions import Account, Cause, Decision, Explanation
from ..model.derivations import Chain, Consequences, Link, Making
from ..model.findings import Finding
from ..model.protocol.control import ForkPreview
from ..model.runs import RunSummary, Step
from ..model.timeline import Visit
from ..model.trace import Failure
from ..model.values import MISSING, Json, to_json
from ..privacy.masked_thread import MaskedThread, Pending
from .origins.making_words import making_sentence
from .task_calls import TaskCallView, task_calls
from .visit_view import task_view

if TYPE_CHECKING:
    from ..analysis.routing.route_statistics import EdgeUse, GraphRoutes, Spread
    from ..analysis.run_comparison import Comparison
    from ..model.protocol.evaluation import CheckReport

Document: TypeAlias = dict[str, Json]

EXPORT_FORMAT: Final = 1

# JSON allows these bare, but a terminal would act on them and UTF-8 cannot hold half a character.
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def encode(document: Document, *, indent: bool = False) -> bytes:
    text = json.dumps(document, ensure_ascii=False, allow_nan=False, indent=2 if indent else None)
    return (_UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n").encode()


# Whole documents


def error_document(message: str, detail: str) -> Document:
    return {"error": message, "detail": detail}


def outcome_document(shown: MaskedThread) -> Document:
    """Of `run`, `resume` and `fork`."""
    return {
        "thread": shown.run.thread,
        "status": shown.run.status,
        "reason": shown.run.reason,
        "state": to_json(shown.state().values),
        "failure": _failure(shown.failure),
        "interrupts": [{"id": one.id, "node": node, "value": to_json(one.value)} for node, one in shown.questions()],
    }


def preview_document(preview: ForkPreview) -> Document:
    return {
        "before": preview.before,
        "after": preview.after,
        **decisions_document(preview.decisions),
        "next": list(preview.next_nodes),
        "run_again": list(preview.run_again),
        "warnings": list(preview.warnings),
    }


def runs_document(runs: Iterable[RunSummary]) -> Document:
    return {"runs": [run_entry(run) for run in runs]}


def steps_document(shown: MaskedThread, steps: Sequence[Step], *, with_state: bool) -> Document:
    return {
        "thread": shown.run.thread,
        "status": shown.run.status,
        "steps": [_step(shown, step, with_state) for step in steps if step.source != "pending"],
        "pending": [_pending(one) for one in shown.pending_in(steps)],
        "losses": list(shown.losses),
    }


def decisions_document(decisions: Iterable[Decision], shown: MaskedThread | None = None) -> Document:
    return {"decisions": [decision_entry(decision, shown) for decision in decisions]}


def chain_document(chain: Chain) -> Document:
    links = [_link(link) | {"is_first": at == chain.first} for at, link in enumerate(chain.links)]
    return {"links": links, "first": None if chain.first is None else links[chain.first]}


def consequences_document(shown: MaskedThread, found: Consequences) -> Document:
    """Here `feeds` gives the later links that one went into, as it does in a chain."""
    fed = [[at for at, later in enumerate(found.links) if index in later.feeds] for index in range(len(found.links))]
    return {
        "links": [_link(link) | {"feeds": feeds} for link, feeds in zip(found.links, fed, strict=True)],
        "routes": [decision_entry(decision) | {"link": at} for decision, at in shown.routes_in(found)],
        "is_cut": found.is_cut,
        "is_partial": found.is_partial,
    }


def findings_document(findings: Iterable[Finding]) -> Document:
    return {"findings": [_finding(finding) for finding in findings]}


def comparison_document(comparison: "Comparison") -> Document:
    """In a change, `before` is the left side and `after` the right."""
    first = comparison.divergence
    way = first.parting.way if first and first.parting else ()
    return {
        "first_difference": first
        and {
            "left": decision_entry(first.left),
            "right": decision_entry(first.right),
            "values": [
                {"path": one.path, "left": to_json(one.left), "right": to_json(one.right), "differs": one.differs}
                for one in first.values
            ],
            "origins": [{"left": _link(left), "right": _link(right)} for left, right in way],
        },
        "steps": [{"left": _visit(row.left), "right": _visit(row.right)} for row in comparison.rows],
        "input_changes": [_change(change) for change in comparison.input_changes],
        "state_changes": [_change(change) for change in comparison.final_changes],
        "endings": {
            side: {"status": one.status, "reason": one.reason}
            for side, one in zip(("left", "right"), comparison.endings, strict=True)
        },
    }


def routes_document(graphs: Iterable["GraphRoutes"]) -> Document:
    return {
        "graphs": [
            {
                "graph": graph.graph,
                "threads": list(graph.threads),
                "edges": [_edge(edge) for edge in graph.edges],
                "tests": [_spread(spread) for spread in graph.spreads],
            }
            for graph in graphs
        ]
    }


def check_document(report: "CheckReport") -> Document:
    return {
        "same": report.same,
        "changed": [
            {"thread": one.thread, "was": decision_entry(one.was), "now": decision_entry(one.now)}
            for one in report.changed
        ],
        "unjudged": [
            {"thread": one.thread, "was": decision_entry(one.decision), "reason": one.reason} for one in report.unjudged
        ],
        "skipped_threads": list(report.skipped_threads),
    }


def written_document(path: str, kind: str) -> Document:
    """Of the `export` command."""
    return {"path": path, "format": kind}


def test_document(path: str | None, source: str) -> Document:
    return {"path": path, "source": source}


def export_document(shown: MaskedThread, leaf: Step | None) -> Document:
    """The steps are those of every branch, as in `show`, and the decisions those of one, as in `why`."""
    return {
        "format_version": EXPORT_FORMAT,
        "run": run_entry(shown.run),
        **steps_document(shown, shown.timeline.steps, with_state=False),
        **decisions_document(shown.decisions(leaf), shown),
        "state": to_json(shown.state(leaf).values),
    }


# Their parts


def run_entry(run: RunSummary) -> Document:
    return {
        "thread": run.thread,
        "status": run.status,
        "reason": run.reason,
        "steps": run.steps,
        "graph": run.graph,
        "name": run.name,
        "started": _time(run.started),
        "updated": _time(run.updated),
        "input": to_json(run.input),
        "path": list(run.path),
    }


def decision_entry(decision: Decision, shown: MaskedThread | None = None) -> Document:
    explanation, makings = decision.explanation, shown.makings(decision) if shown else {}
    return {
        "step": decision.step,
        "namespace": decision.namespace,
        "node": decision.node,
        "router": decision.router,
        "evidence": decision.evidence,
        "idle": decision.idle,
        "precision": explanation.precision,
        "reason": decision.reason or explanation.note,
        "sentence": plain(headline(decision)),
        "account": decision.account and _account(decision.account, makings),
        "returned": to_json(decision.returned),
        "targets": list(decision.targets),
        "fault": decision.fault and {"kind": decision.fault, "error": decision.error, "allowed": [*decision.allowed]},
        "driven_by": [_cause(cause, makings) for cause in explanation.driven_by],
        "also_read": list(explanation.also_read),
        "outside": [{"source": item.source, "value": to_json(item.value)} for item in explanation.outside],
        "tests": _tests(explanation),
        "alternatives": [
            {"targets": list(other.targets), "change": to_json(other.change)} for other in decision.alternatives or ()
        ],
    }


def _tests(explanation: Explanation) -> list[Document]:
    return [
        {"source": test.source, "line": test.line, "result": test.result, "deciding": test.deciding}
        for test in explanation.tests
    ]


def _account(account: Account, makings: Mapping[str, Making]) -> Document:
    reasons = account.reasons or Explanation()
    acts = [
        {
            "kind": act.kind,
            "tool": act.instead or act.tool,
            "by": act.by,
            "arguments": act.arguments and to_json(act.arguments.value),
            "text": act.text and to_json(act.text.value),
            "limits": [{"name": one.name, "allowed": one.allowed, "count": one.count} for one in act.limits],
        }
        for act in account.acts
    ]
    return {
        "acts": acts,
        "driven_by": [_cause(cause, makings) for cause in reasons.driven_by],
        "tests": _tests(reasons),
    }


def _cause(cause: Cause, makings: Mapping[str, Making]) -> Document:
    writer, making = cause.written_by, makings.get(cause.path)
    return {
        "path": cause.path,
        "field": cause.field,
        "value": to_json(cause.value),
        "missing": cause.missing,
        "written_by": {"node": writer.node, "step": writer.step} if writer else None,
        "last_write": making and _making(making),
    }


def _making(making: Making) -> Document:
    last = making.writes[0]
    return {
        "kind": last.kind,
        "node": last.node,
        "step": last.step,
        "namespace": last.namespace,
        "sentence": plain(making_sentence(making)),
        "left_from_turn": making.left_from_turn,
    }


def _step(shown: MaskedThread, step: Step, with_state: bool) -> Document:
    diff = shown.diff(step)
    return {
        "checkpoint_id": step.id,
        "parent_id": step.parent_id,
        "namespace": step.namespace,
        "step": step.number,
        "source": step.source,
        "time": _time(step.time),
        "nodes": [task.node for task in step.tasks],
        "changes": [_change(change) for change in diff.changes],
        "inferred": list(shown.inferred_fields(step)),
        "unreadable": diff.unreadable,
        "failures": [
            {
                "node": task.node,
                "failure": _failure(view.failure),
                "handled_by": view.handled_by and view.handled_by.node,
            }
            for task, view in ((it, task_view(shown, step, it)) for it in step.tasks if it.status == "failed")
        ],
        "task_calls": [_task_call(call) for call in task_calls(shown, step)],
        "store": [
            {
                "node": task.node,
                "call": call.name,
                "input": call.input,
                "output": call.output,
                "failure": _failure(call.error),
            }
            for task, call in shown.store_calls(step)
        ],
        **({"state": to_json(shown.state(step).values)} if with_state else {}),
    }


def _task_call(call: TaskCallView) -> Document:
    return {
        "name": call.task.node,
        "depth": call.depth,
        "arguments": to_json(call.arguments),
        "result": None if call.result is MISSING else to_json(call.result),
        "failure": _failure(call.failure),
        "overlapped": call.strand.overlapped if call.strand else None,
    }


def _change(change: Change) -> Document:
    return {
        "path": change.path,
        "kind": change.kind,
        "before": to_json(change.before),
        "after": to_json(change.after),
        "nodes": list(change.nodes),
    }


def _pending(pending: Pending) -> Document:
    step, task, error = pending
    waiting = task.interrupts if task.status == "interrupted" else ()
    return {
        "parent_id": step.parent_id,
        "namespace": step.namespace,
        "step": step.number,
        "node": task.node,
        "status": task.status,
        "failure": _failure(error),
        "interrupts": [{"id": one.id, "node": task.node, "value": to_json(one.value)} for one in waiting],
    }


def _link(link: Link) -> Document:
    return {
        "kind": link.kind,
        "node": link.node,
        "step": link.step,
        "path": link.path,
        "value": link.value,
        "name": link.name,
        "field": link.field,
        "namespace": link.namespace,
        "how": link.how,
        "feeds": list(link.feeds),
        "is_cut": link.cut is not None,
        "is_copy": link.is_copy,
        "is_merged": link.is_merged,
        "is_sent": link.is_sent,
        "is_size": link.is_size,
        "is_unset": link.is_unset,
        "because": [describe_check(check) for check in link.checks],
        "source": link.code and {"file": link.code.file, "line": link.code.line, "text": link.code.text},
        "incomplete": link.gap,
    }


def _finding(finding: Finding) -> Document:
    return {
        "code": finding.code,
        "severity": finding.severity,
        "message": finding.message,
        "fix": finding.fix,
        "thread": finding.thread,
        "node": finding.node,
        "field": finding.field,
        "step": finding.step,
        "namespace": finding.namespace,
        "location": finding.location,
    }


def _visit(visit: Visit | None) -> Document | None:
    if visit is None:
        return None
    return {"step": visit.step.number, "namespace": visit.step.namespace, "node": visit.task.node}


def _edge(edge: "EdgeUse") -> Document:
    return {
        "subgraph": list(edge.scope),
        "source": edge.source,
        "target": edge.target,
        "kind": edge.kind,
        "count": len(edge.occasions),
        "threads": edge.threads,
    }


def _spread(spread: "Spread") -> Document:
    return {
        "subgraph": list(spread.scope),
        "node": spread.node,
        "router": spread.router,
        "subject": spread.subject,
        "operator": spread.operator,
        "against": spread.against,
        "threshold": to_json(spread.threshold),
        "values": [
            {
                "thread": sample.occasion.thread,
                "step": sample.occasion.step,
                "value": to_json(sample.value),
                "result": sample.result,
                "targets": list(sample.targets),
            }
            for sample in spread.samples
        ],
    }


def _failure(failure: Failure | None) -> Document | None:
    return {"kind": failure.kind, "message": failure.message, "traceback": failure.traceback} if failure else None


def _time(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
