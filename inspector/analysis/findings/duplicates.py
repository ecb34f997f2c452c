"""A reducer that added again what the field already held."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ...model.paths import format_path
from ...model.runs import EDIT, Write
from ...model.topology import START
from ...model.values import MISSING, Unordered, Value
from ..identity import fingerprint, identical
from .case import At, Case, Fault, named, quoted

# A function whose first argument is later used bare, as in `return state`, `{**state}` or `dict(state)`.
_WHOLE_ARGUMENT = re.compile(r"(?:def \w+\(\s*(?:self,\s*)?|lambda )(\w+)\b.*?\b\1\b(?!\[|\.(?!copy))", re.DOTALL)


def duplicated_items(case: Case) -> Iterator[Fault]:
    earlier: dict[object, list[tuple[Value, Value]]] = defaultdict(list)
    for step in case.sampled:
        tasks = {task.id: task for task in step.tasks}
        for write in case.recording.writes(step):
            declared = case.field(step, write.field)
            if write.overwrite or write.task_id not in tasks or (declared and not declared.reducer):
                continue
            at = At(step, tasks[write.task_id])
            before = case.recording.state_before(step).values.get(write.field, MISSING)
            after = case.recording.state(step).values.get(write.field, MISSING)
            past = earlier[step.scope, write.node, write.field]
            if before is not MISSING and before and _repeats(case, at, write, before, after, past):
                yield _fault(case, at, write, before, after)
            past.append((before if type(before) in (int, float) else None, write.value))


def _repeats(
    case: Case, at: At, write: Write, before: Value, after: Value, past: Sequence[tuple[Value, Value]]
) -> bool:
    written, reads = write.value, case.fields_read(at.task)
    handed_on = _was_handed_on(case, at, write.field, before) or (identical(written, before) and _echoes(case, at))
    if reads is not None and write.field not in reads and not handed_on and write.node not in (START, EDIT):
        return False  # a node that never looked at the field can only have written the same thing by chance
    is_own = any(identical(written, value) for _, value in past)  # such as the "tick" that it logs on every visit
    if isinstance(before, list) and isinstance(written, list) and isinstance(after, list):
        if isinstance(after, Unordered) or not written or (is_own and not handed_on):
            return False
        return _copies_items(before, written, after, is_proved=handed_on or reads is not None)
    if isinstance(before, str) and isinstance(written, str):
        grew = written.startswith(before) and after == before + written
        return grew and (handed_on or (not is_own and (written != before or reads is not None)))
    if type(before) in (int, float) and type(written) in (int, float) and after == before + written:
        steps = {value - old for old, value in past if old and type(value) in (int, float)}
        return handed_on or (steps == {written - before} and not is_own and reads is not None)
    return False


def _was_handed_on(case: Case, at: At, field: str, before: Value) -> bool:
    """Whether the node is a subgraph that was given the field's value and wrote back what it had made of it."""
    inner = case.timeline.inside(at.task)
    start = next((step for step in inner if step.source == "loop"), None)
    if start is None or inner[-1].source == "pending":
        return False
    given, result = (case.recording.state(step).values.get(field, MISSING) for step in (start, inner[-1]))
    kept = not isinstance(before, int | float) or identical(result, before) or _accumulates(case, at, field)
    return identical(given, before) and identical(result, case.written(at, field)) and kept


def _echoes(case: Case, at: At) -> bool:
    """Whether the node returned the whole state, which it can do without reading any field."""
    state = case.recording.state_before(at.step).values
    if at.task.node in (START, EDIT) or not state.keys() <= set(at.task.wrote):
        return False
    node = case.node(at.step, at.task.node)
    if node and node.source:
        return bool(_WHOLE_ARGUMENT.search(node.source.text))
    return sum(bool(value) and identical(case.written(at, field), value) for field, value in state.items()) > 1


def _accumulates(case: Case, at: At, field: str) -> bool:
    declared = case.field(case.timeline.inside(at.task)[-1], field)
    return bool(declared and declared.reducer)


def _copies_items(before: list[Value], written: list[Value], after: list[Value], *, is_proved: bool) -> bool:
    if len(after) < len(before) + len(written) or not any(item in before for item in (written[0], written[-1])):
        return False
    old, new = Counter(map(fingerprint, before)), Counter(map(fingerprint, written))
    is_distinctive = len(new) > 1 or isinstance(written[0], dict)
    if old <= new:  # the whole list came back, perhaps with more
        return is_proved or is_distinctive or len(written) > 1
    return new <= old and is_proved and is_distinctive  # a filtered copy, meant to replace the list


def _fault(case: Case, at: At, write: Write, before: Value, after: Value) -> Fault:
    path, declared = format_path((write.field,)), case.field(at.step, write.field)
    fix = f"Return only what is new for {write.field}, or Overwrite(value) to replace it."
    if case.is_subgraph(at):
        fix = f"Keep {write.field} out of the subgraph's input_schema, so that it returns only what it added."
    return Fault(
        severity="warning",
        message=f"{write.field} held {quoted(before, path)}, and {named(write.node)} wrote "
        f"{quoted(write.value, path)}, which repeats that. The reducer{f' {declared.reducer}' if declared else ''} "
        f"added it again, making {quoted(after, path, 90)}.",
        fix=fix,
        at=at,
        field=write.field,
    )
