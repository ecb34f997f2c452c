"""Faults of a router or a goto: where it leads, and what it reads."""

import difflib
import re
from collections.abc import Iterator

from ....model.decisions import Cause, Decision
from ....model.runs import EDIT
from ....model.topology import END, START
from ....model.values import MISSING, Json
from ...routing.clauses import paths_in
from ...state.task_input import input_of, routed_on
from ..check_input import (
    At,
    CheckInput,
    Fault,
    defaults_used,
    fields_read_by,
    is_library_router,
    listed,
    place,
    place_of_decision,
    quoted,
    router_of,
)

_PROSE = re.compile(r"\w[\s,]+\w\S*\s+\w|[\u3040-\u30ff\u3400-\u9fff]{6}")
_MESSAGE_TEXT = re.compile(r"\]\.(?:content|text)$")


def unmapped_route(case: CheckInput) -> Iterator[Fault]:
    for at, decision in case.made:
        if decision.fault == "unmapped":
            yield _wrong_result(
                at,
                decision,
                f"which is not in its path map ({listed(decision.allowed, limit=10)})",
                "Add that result to the path map, or return one of its keys.",
            )


def unknown_target(case: CheckInput) -> Iterator[Fault]:
    for at, decision in case.made:
        if decision.fault == "unknown":
            yield _wrong_result(
                at,
                decision,
                "which names no node, so that branch went no further",
                f"Return a node's name ({listed(decision.allowed, 'or', 10)}), or map the result to one.",
            )


def _wrong_result(at: At, decision: Decision, problem: str, fix: str) -> Fault:
    causes = decision.explanation.driven_by
    because = f" {listed(map(_stated, causes), limit=3)}." if causes else ""
    wrong, words = _refused(decision)
    near = difflib.get_close_matches(str(wrong).casefold(), decision.allowed, n=1, cutoff=0.7)
    return Fault(
        severity="error",
        message=f"{router_of(decision)} returned {words}, {problem}.{because}",
        fix=f"Did you mean {near[0]!r}? {fix}" if near else fix,
        at=at,
        node=decision.node,
        field=causes[0].field if causes else None,
        location=place_of_decision(decision),
    )


def _refused(decision: Decision) -> tuple[Json, str]:
    """Of all that was returned, the first that leads nowhere; and that in words."""
    for one in decision.returned if isinstance(decision.returned, list) else [decision.returned]:
        is_send = isinstance(one, dict) and "send" in one
        name = one["send"] if is_send else one
        if str(name) not in decision.allowed:
            return name, f"a Send to {quoted(name)}" if is_send else quoted(name)
    return decision.returned, quoted(decision.returned)


def _stated(cause: Cause) -> str:
    return f"{cause.path} was {'not set' if cause.missing else quoted(cause.value, cause.path)}"


def undeclared_targets(case: CheckInput) -> Iterator[Fault]:
    looked_at = set()
    for at, decision in case.made:
        key = (at.step.scope, decision.node, decision.router)
        graph, router = case.graph(at.step), case.router(at.step, decision)
        if key in looked_at or graph is None or decision.to_parent or (decision.targets == (END,) and not router):
            continue
        looked_at.add(key)
        if router and router.targets is None:
            fix = "Pass a path map or a list of targets to add_conditional_edges, or annotate the result as a Literal."
        elif not router and not any(e.source == decision.node and e.kind in ("command", "send") for e in graph.edges):
            fix = "Annotate the node as returning Command[Literal[...]], or pass destinations= to add_node."
        else:
            continue
        went = f" It went to {listed(decision.targets)}." if decision.targets else ""
        yield Fault(
            severity="note",
            message=f"{router_of(decision)} declares no targets, so LangGraph can neither check nor draw its edges."
            + went,
            fix=fix,
            at=at,
            node=decision.node,
            location=place(router.source) if router else None,
            about=decision.router,
        )


def goto_and_edge(case: CheckInput) -> Iterator[Fault]:
    for at, decision in case.made:
        if decision.kind != "command" or not decision.targets:
            continue
        caller = case.timeline.find_task(at.step.parent_task or "") if decision.to_parent else at
        graph = case.graph(caller[0]) if caller else None
        if caller is None or graph is None:
            continue
        source, fired = caller[1].node, {hop.target for hop in caller[1].hops} - set(decision.targets)
        if static := [e.target for e in graph.edges if e.source == source and e.kind == "static" and e.target in fired]:
            yield Fault(
                severity="warning",
                message=f"{decision.node} returned a goto to {listed(decision.targets)}, and the static edge from "
                f"{source} to {listed(static)} fired as well: a goto adds a target and removes none.",
                fix=f"Remove the edge from {source} to {listed(static)}, and return a goto for that case too.",
                at=At(*caller),
                location=place_of_decision(decision),
            )


def unset_field(case: CheckInput) -> Iterator[Fault]:
    for at, decision, field in _first_reads(case):
        if (at.step.scope, field) in case.writers or _hider(case, at, decision, field):
            continue
        if case.decisions.seen(*at, decision).get(field, MISSING) not in (MISSING, [], {}, 0, ""):
            continue  # a Send's argument, a resume's update or a stock thread's past supplied it
        graph = case.graph(at.step)
        declared = [one.name for one in graph.fields] if graph else []
        if field in ("remaining_steps", "is_last_step") or (field in declared and is_library_router(decision)):
            continue  # LangGraph supplies those two, and a library knows which of its own fields are optional
        if field in declared and decision.fault != "raised" and None not in defaults_used(decision, field):
            continue  # the router has a default for it, or it had no part in the route
        if (known := case.field(at.step, field)) and known.unused_default:
            continue  # that is `default-ignored`
        near = difflib.get_close_matches(field, declared, n=1) if field not in declared else []
        outside = "" if field in declared else ", and it is not in the schema"
        yield Fault(
            severity="note",
            message=f"{router_of(decision)} read {field}, but no node or input wrote it in this run{outside}."
            + (f" It then raised {decision.error}." if decision.fault == "raised" else ""),
            fix=f"Did you mean {near[0]}?" if near else f"Have a node or the input set {field}, or stop testing it.",
            at=at,
            node=decision.node,
            field=field,
            location=place_of_decision(decision),
        )


def hidden_field(case: CheckInput) -> Iterator[Fault]:
    for at, decision, field in _first_reads(case):
        if hider := _hider(case, at, decision, field):
            schema, value = hider
            yield Fault(
                severity="error" if decision.fault else "warning",
                message=f"{router_of(decision)} read {field} and found it absent, although it was "
                f"{quoted(value, field)}: {schema} leaves it out.",
                fix=f"Add {field} to that schema, or annotate the argument with the whole state's.",
                at=at,
                node=decision.node,
                field=field,
                location=place_of_decision(decision),
            )


def _first_reads(case: CheckInput) -> Iterator[tuple[At, Decision, str]]:
    """Each field that each router read, on its first few visits and its last."""
    reads: dict[object, list[tuple[At, Decision, str]]] = {}
    for at, decision in case.made:
        if at.task.node != EDIT and (decision.kind == "router" or at.task.send_index is None):
            for field in fields_read_by(decision):
                reads.setdefault((at.step.scope, decision.node, decision.router, field), []).append(
                    (at, decision, field)
                )
    return (read for each in reads.values() for read in (*each[:3], *each[3:][-1:]))


def _hider(case: CheckInput, at: At, decision: Decision, field: str) -> tuple[str, Json] | None:
    """The schema that kept a field's value from a router, and that value."""
    reader = case.router(at.step, decision) or case.node(at.step, decision.node)
    if reader and reader.sees is not None and field not in reader.sees:
        value = (input_of if decision.kind == "command" else routed_on)(case.recording, *at).get(field, MISSING)
        return None if value is MISSING else (f"its input schema ({listed(reader.sees or ['empty'])})", value)
    if (at.step.scope, field) in case.writers:
        return None
    declared = case.field(at.step, field)
    if caller := case.timeline.find_task(at.step.parent_task or ""):
        outer = case.node(caller[0], caller[1].node)
        if outer and outer.source is None and not (declared and declared.is_input):
            value = input_of(case.recording, *caller).get(field, MISSING)
            return None if value is MISSING else (f"the input schema of the subgraph {caller[1].node}", value)
    elif declared and (start := case.first_visits[at.step.scope].get(START)):
        dropped = (attempt.dropped[field] for attempt in case.attempts(start.task) if field in attempt.dropped)
        return next((("the graph's input schema", value) for value in dropped), None)
    return None


def routes_on_text(case: CheckInput) -> Iterator[Fault]:
    for at, decision in case.made:
        for cause in decision.explanation.driven_by:
            if is_free_text(cause) and (test := wording_tested(decision, cause)) is not None:
                yield Fault(
                    severity="note",
                    message=f"{router_of(decision)} routes on the wording of {cause.path}{test}, which was "
                    f"{quoted(cause.value, cause.path)}. Another phrasing, or a negation, changes the route.",
                    fix="Have the node that writes the text also return a flag or a Literal field, and route on that.",
                    at=at,
                    node=decision.node,
                    field=cause.field,
                    location=place_of_decision(decision),
                )


def is_free_text(cause: Cause) -> bool:
    return isinstance(cause.value, str) and bool(_MESSAGE_TEXT.search(cause.path) or _PROSE.search(cause.value))


def wording_tested(decision: Decision, cause: Cause) -> str | None:
    """How the text was searched, for a message. None if only its presence or length was tested, or it was passed on."""
    for test in decision.explanation.tests:
        for check in test.checks:
            if not test.deciding or all(path != cause.path for _, path in paths_in(check)):
                continue
            sides = [side for side in (check.left, check.right) if side]
            is_presence = check.operator in ("is", "is not") or any(s.constant and s.value in ("", None) for s in sides)
            is_truth = not check.operator and str(check.left.value).strip()[:20] == cause.value.strip()[:20]
            is_measure = any(side.call and side.call.name in ("len", "bool", "isinstance") for side in sides)
            if not (is_presence or is_truth or is_measure):
                return f" ({' '.join(test.source.split())[:80]})"
    return "" if cause.value == decision.returned else None
