"""Faults in what a node wrote, or changed without writing."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ....model.paths import field_of, format_path, parse_path
from ....model.runs import EDIT, UNKNOWN, Step, Task
from ....model.topology import START
from ....model.trace import Attempt, Mutation
from ....model.values import MISSING
from ...state.identity import identical
from ...state.private_keys import is_private
from ...state.state_diff import diff_step
from ...state.task_input import dropped_by, input_of, routed_on
from ..check_input import At, CheckInput, Fault, is_installed, listed, named, quoted, reducer_of

_FIXES = {
    "node": "Build a new value and return it as the node's update.",
    "router": "Move the change into a node and return it as an update: a router can only choose.",
    "reducer": "Have the reducer return a new value, as in `old + new`, and leave its arguments alone.",
}


def dropped_key(case: CheckInput) -> Iterator[Fault]:
    for at, attempt in case.tried:
        dropped = dropped_by(at.step, attempt)
        graph = case.graph(at.step) if dropped else None
        if graph is None:
            continue
        fields = [field.name for field in graph.fields]
        for key, value in dropped.items():
            near = _near(key, [field for field in fields if field not in attempt.returned])
            unset = near is not None and (at.step.scope, near) not in case.writers
            is_meant = at.task.node == START or is_private(case.recording, *at, key)  # extra input is harmless too
            if key.startswith("__") or (is_meant and not unset and key not in fields):
                continue
            schema = "input schema" if at.task.node == START else "state's schema"
            yield Fault(
                severity="warning",
                message=f"{key} = {quoted(value, format_path((key,)), 40)}, from {named(at.task.node)}, was discarded: "
                f"the {schema} has no such key.",
                fix=f"Did you mean {near}? If not, add {key} to the schema." if near else f"Add {key} to the {schema}.",
                at=at,
                field=key,
            )


def _near(key: str, fields: Sequence[str]) -> str | None:
    spelled = {re.sub(r"[\W_]", "", field).casefold(): field for field in fields}
    plain = re.sub(r"[\W_]", "", key).casefold()
    close = difflib.get_close_matches(plain, spelled, n=1, cutoff=0.7)
    within = [name for name in spelled if min(len(name), len(plain)) > 3 and (plain in name or name in plain)]
    return next((spelled[name] for name in (*close, *within)), None)


def in_place_change(case: CheckInput) -> Iterator[Fault]:
    """A library's own node that returns what it changed, as LangChain's middleware does, is not the user's to mend."""
    input_last = sorted(case.tried, key=lambda tried: tried[0].task.node == START)
    firsts = {
        (at.step.scope, field_of(mutation.path), _changer(at, attempt, mutation)): (at, attempt, mutation)
        for at, attempt in reversed(input_last)
        for mutation in reversed(attempt.mutations)
        if not is_installed(mutation.file) or field_of(mutation.path) not in attempt.returned
    }
    yield from filter(None, (_mutated(case, *first) for first in reversed(firsts.values())))
    watched = {key[:2] for key in firsts}
    for step in case.sampled:
        if _writes_are_known(case, step):
            yield from (fault for fault in _unwritten(case, step) if (step.scope, fault.field) not in watched)


def _changer(at: At, attempt: Attempt, mutation: Mutation) -> object:
    """A reducer has one fault, however many nodes write through it."""
    return mutation.by == "reducer" or (
        at.task.node,
        mutation.by,
        attempt.returned,
        len(at.step.tasks) > 1,
        mutation.path,
    )


def _sharers(case: CheckInput, at: At, field: str) -> list[str]:
    """The nodes that ran beside this one and may have read the field."""
    siblings = ((task.node, case.fields_read(task)) for task in at.step.tasks if task.id != at.task.id)
    return [node for node, reads in siblings if reads is None or field in reads]


def _mutated(case: CheckInput, at: At, attempt: Attempt, mutation: Mutation) -> Fault | None:
    field = field_of(mutation.path)
    declared = case.field(at.step, field)
    who = {
        "node": at.task.node,
        "router": f"The router after {named(at.task.node)}",
        "reducer": f"The {reducer_of(declared)}",
    }[mutation.by]
    returned = mutation.by == "node" and (field in attempt.returned if field else bool(attempt.returned))
    is_object = isinstance(case.written(at, field), list | dict)
    sharers = _sharers(case, at, field) if returned and is_object and at.task.send_index is None else []
    if _rebinds(case, at, mutation):
        if returned:
            return None
        outcome = "That only changed its own copy of the state, and no update carries the change, so it was lost"
    elif sharers:
        outcome = f"It returned the result too, but {listed(sharers)} ran at the same time with the same object"
    elif returned:
        outcome = "It returned the result too, but an object changed in place is shared with earlier steps and siblings"
    elif mutation.by == "reducer":
        outcome = "The old value is shared with earlier steps, and a router after the node applies the write once more"
    elif field in at.task.wrote or at.step.source == "pending":
        outcome = "No update carries the change, so whether it lasts depends on the object and the checkpointer"
    elif any(change.field == field for change in diff_step(case.recording, at.step).changes):
        outcome = "The change got into the state without a write, so other checkpointers and replays may lack it"
    else:
        outcome = "No update carries the change, and the step's checkpoint does not show it"
    is_replaced = declared is None or declared.reducer in ("", "add_messages")
    return Fault(
        severity="note" if returned and is_replaced and not sharers else "warning",
        message=f"{who} changed {mutation.path or 'the state'} in place. {outcome}.",
        fix=_FIXES[mutation.by],
        at=at,
        node=attempt.decisions[0].node if at.task.node == EDIT and attempt.decisions else "",
        field=field or None,
        location=f"{mutation.file}:{mutation.line}" if mutation.file and mutation.line else None,
    )


def _rebinds(case: CheckInput, at: At, mutation: Mutation) -> bool:
    """As in `state["n"] = 1`. Older runs did not record it, but only a list or an object can be changed otherwise."""
    if mutation.by == "reducer" or len(parse_path(mutation.path)) != 1:
        return False
    given = (input_of if mutation.by == "node" else routed_on)(case.recording, *at).get(field_of(mutation.path))
    return mutation.rebinds or isinstance(given, str | int | float | None)


def _writes_are_known(case: CheckInput, step: Step) -> bool:
    """Replays and cache hits before LangGraph 1.3, and exit durability, run nodes without storing their writes."""
    if step.source != "loop" or not step.tasks or any(task.node in (UNKNOWN, START) for task in step.tasks):
        return False
    parent = case.timeline.parent(step)
    if parent is None or parent.number + 1 != step.number:
        return False
    return all(case.attempts(task) or task.wrote for task in step.tasks) or not _seen_to_write(case, step)


def _seen_to_write(case: CheckInput, step: Step) -> bool:
    silent = {task.node for task in step.tasks if not task.wrote}
    return any(at.task.node in silent and scope == step.scope for (scope, _), at in case.writers.items())


def _unwritten(case: CheckInput, step: Step) -> Iterator[Fault]:
    """Only a list or an object can change in place. A field that expires, as a Topic does, is left empty."""
    for diff in diff_step(case.recording, step).fields:
        before, after = (
            s.values.get(diff.field) for s in (case.recording.state_before(step), case.recording.state(step))
        )
        if diff.writes or diff.inferred or not (isinstance(before, list | dict) and isinstance(after, list | dict)):
            continue
        declared = case.field(step, diff.field)
        if not after and (declared is None or declared.reducer == "Topic"):
            continue
        # Checkpoints that are saved in the background can catch a change made by the step after them.
        certain = len(step.tasks) == 1 and bool(case.attempts(step.tasks[0]))
        when = f"while {step.tasks[0].node} ran" if certain else f"during or just after step {step.number}"
        yield Fault(
            severity="warning",
            message=f"{diff.changes[0].path} changed {when}, though no node wrote {diff.field}: "
            "it was changed in place.",
            fix=_FIXES["node"],
            at=At(step, step.tasks[0]),
            node="" if certain else None,
            field=diff.field,
        )


def write_conflict(case: CheckInput) -> Iterator[Fault]:
    for step in case.timeline.steps:
        if step.source != "pending" or any(task.status in ("waiting", "interrupted") for task in step.tasks):
            continue
        writers: dict[str, list[Task]] = defaultdict(list)
        for task in step.tasks:
            for field in task.wrote:
                writers[field].append(task)
        shared = {field: tasks for field, tasks in writers.items() if len(tasks) > 1}
        for field in _refused(case, step, shared):
            yield _conflict(case, step, field, shared[field])


def _refused(case: CheckInput, step: Step, shared: dict[str, list[Task]]) -> list[str]:
    """LangGraph names only the first such field, and a stock thread stores no error at all."""
    errors = " ".join(task.error for task in step.tasks if task.status == "failed")
    if case.graph(step) and any(case.attempts(task) for task in step.tasks):
        if caller := case.timeline.find_task(step.parent_task or ""):
            errors += caller[1].error  # a subgraph's failure is stored with the node that called it
        if "InvalidUpdateError" not in errors:
            return []
        return [name for name in shared if f"'{name}'" in errors or not getattr(case.field(step, name), "reducer", "")]
    if errors:
        return []
    merged = {
        field
        for other in case.timeline.steps
        if other.source == "loop" and other.scope == step.scope
        for field in shared
        if sum(field in task.wrote for task in other.tasks) > 1
    }
    unproved = [field for field in shared if field not in merged]
    scalars = [
        field for field in unproved if not isinstance(case.written(At(step, shared[field][0]), field), list | dict)
    ]
    return scalars or unproved


def _conflict(case: CheckInput, step: Step, field: str, tasks: list[Task]) -> Fault:
    values = [case.written(At(step, task), field) for task in tasks]
    wrote = listed(f"{task.node} wrote {quoted(value, field, 40)}" for task, value in zip(tasks, values, strict=True))
    before = case.recording.state_before(step).values.get(field, MISSING)
    echoed = all(identical(value, before) for value in values)
    is_known = bool(case.attempts(tasks[0]))
    verdict = "It takes one value a step, so the run failed."
    if not is_known:
        verdict = "The step was never completed, which is what happens when the field has no reducer."
    return Fault(
        severity="error" if is_known else "warning",
        message=f"{len(tasks)} parallel tasks wrote {field}: {wrote}. {verdict}"
        + (" Each only handed back the value that it was given." if echoed else ""),
        fix=f"Leave {field} out of what they return; for a subgraph, give it an output_schema without it."
        if echoed
        else f"Give {field} a reducer, as in Annotated[list, operator.add], or give each writer a field of its own.",
        at=At(step, tasks[-1]),
        field=field,
    )


def unserialisable(case: CheckInput) -> Iterator[Fault]:
    reported = set()
    for at, attempt in case.tried:
        for path, kind in attempt.unserialisable.items():
            field = field_of(path)
            if (field, kind) in reported:
                continue  # later nodes may only be handing the same value on
            reported.add((field, kind))
            yield Fault(
                severity="error" if "serializ" in case.recording.run.reason else "warning",
                message=f"{path}, from {named(at.task.node)}, is a {kind}, which no checkpointer can store. "
                "With one attached, the run fails there.",
                fix="Keep plain data in the state. Pass clients and handles in the context, or use an UntrackedValue.",
                at=at,
                field=field,
            )
