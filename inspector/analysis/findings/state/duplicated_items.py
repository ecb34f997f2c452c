"""A reducer that added again what the field already held."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....model.paths import format_path
from ....model.runs import EDIT, Write
from ....model.topology import START
from ....model.values import MISSING, Value, is_message
from ...origins.narrowing import of_update
from ...state.identity import fingerprint, identical
from ..check_input import At, CheckInput, Fault, named, quoted, reducer_of


class Earlier(NamedTuple):
    """An earlier write of the same node to the same field."""

    held: float  # the field before it, if both were numbers
    written: Value


def duplicated_items(case: CheckInput) -> Iterator[Fault]:
    earlier: dict[object, list[Earlier]] = defaultdict(list)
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
            past.append(Earlier(before if _is_number(before) and _is_number(write.value) else 0, write.value))


def _repeats(case: CheckInput, at: At, write: Write, before: Value, after: Value, past: Sequence[Earlier]) -> bool:
    """Equal values are not enough, since a node may write the same thing again on purpose or by chance."""
    written, reads = write.value, case.fields_read(at.task)
    if not _was_added(before, written, after):
        return False
    if _was_handed_on(case, at, write.field, before):
        return True
    if any(identical(written, earlier.written) for earlier in past):
        return False  # such as the "tick" that it logs on every visit
    if identical(written, before) and _echoes(case, at, write.field):
        return True
    if reads is not None and write.field not in reads and write.node not in (START, EDIT):
        return False
    if isinstance(written, list) and _retells(before, after[len(before) :]):
        return True
    is_copied = _is_copied(case, at, write)
    if isinstance(written, list):
        return _copies_items(before, written, is_read=reads is not None, is_copied=is_copied)
    if isinstance(written, str):
        return written.startswith(before) and written != before
    increments = {earlier.written - earlier.held for earlier in past if earlier.held}
    return is_copied or (reads is not None and increments == {written - before})


def _is_copied(case: CheckInput, at: At, write: Write) -> bool:
    """Whether the node put the field's old value into its write. Its source tells where that was not recorded."""
    node, provenance = case.node(at.step, at.task.node), case.provenance(at.task)
    is_in_source = bool(node and node.reuse and write.field in node.reuse.fields)
    path = format_path((write.field,))
    made = [one for one in of_update(provenance) if one.path == path]
    if not made or any(one.gap for one in made):
        return is_in_source
    own = [it for one in made for it in one.ingredients if (it.kind, it.path, it.how) == ("state", path, "computed")]
    if any(path in one.keeps for one in made) or any(it.is_same for it in own):
        return True
    return is_in_source and bool(own)  # only the source tells a sum from, say, a tenth


def _was_added(before: Value, written: Value, after: Value) -> bool:
    if type(before) is list and isinstance(written, list) and isinstance(after, list):
        return bool(written) and len(after) >= len(before) + len(written)
    is_addable = {type(before), type(written)} == {str} or (_is_number(before) and _is_number(written))
    return is_addable and bool(written) and after == before + written


def _is_number(value: Value) -> bool:
    return type(value) in (int, float)


def _was_handed_on(case: CheckInput, at: At, field: str, before: Value) -> bool:
    """Whether the node is a subgraph that was given the field's value and wrote back what it had made of it."""
    inner = case.timeline.inside(at.task)
    start = next((step for step in inner if step.source == "loop"), None)
    if start is None or inner[-1].source == "pending":
        return False
    given, result = (case.recording.state(step).values.get(field, MISSING) for step in (start, inner[-1]))
    kept = not isinstance(before, int | float) or identical(result, before) or _accumulates(case, at, field)
    return identical(given, before) and identical(result, case.written(at, field)) and kept


def _echoes(case: CheckInput, at: At, field: str) -> bool:
    """Whether the node returned the whole state, which it can do without reading any field."""
    state = case.recording.state_before(at.step).values
    if at.task.node in (START, EDIT) or not state.keys() <= set(at.task.wrote):
        return False
    node, provenance = case.node(at.step, at.task.node), case.provenance(at.task)
    if provenance and not any(one.gap for one in provenance.writes):
        return field in provenance.kept
    if node and node.reuse:
        return node.reuse.whole_state
    return sum(bool(value) and identical(case.written(at, name), value) for name, value in state.items()) > 1


def _accumulates(case: CheckInput, at: At, field: str) -> bool:
    declared = case.field(case.timeline.inside(at.task)[-1], field)
    return bool(declared and declared.reducer)


def _retells(before: list[Value], added: list[Value]) -> bool:
    """Whether the whole conversation came back as new messages, which no reducer can match by id."""
    old, new = list(map(_wording, before)), list(map(_wording, added))
    return len(new) > 1 and None not in old and any(new[at : at + len(old)] == old for at in (0, 1))


def _wording(item: Value) -> Value:
    return (item.get("type") or item.get("role"), item["content"]) if is_message(item) else None


def _copies_items(before: list[Value], written: list[Value], *, is_read: bool, is_copied: bool) -> bool:
    if written[0] not in before and written[-1] not in before:
        return False
    old, new = Counter(map(fingerprint, before)), Counter(map(fingerprint, written))
    is_distinctive = len(new) > 1 or isinstance(written[0], dict)
    if old <= new:  # the whole list came back, perhaps with more
        return is_copied or is_distinctive or len(written) > 1
    return new <= old and (is_copied or (is_read and is_distinctive))  # a filtered copy, meant to replace the list


def _fault(case: CheckInput, at: At, write: Write, before: Value, after: Value) -> Fault:
    path, declared = format_path((write.field,)), case.field(at.step, write.field)
    fix = f"Return only what is new for {write.field}, or Overwrite(value) to replace it."
    if write.node == START:
        fix = f"Send only what is new for {write.field}: the thread keeps the rest. Or use a new thread for each call."
    elif write.node == EDIT:
        fix = f"An update goes through the reducer too. Give only what is new for {write.field}, or Overwrite(value)."
    elif case.is_subgraph(at):
        fix = f"Keep {write.field} out of the subgraph's input_schema, so that it returns only what it added."
    return Fault(
        severity="warning",
        message=f"{write.field} held {quoted(before, path)}, and {named(write.node)} wrote "
        f"{quoted(write.value, path)}, which repeats that. The {reducer_of(declared)} "
        f"added it again, making {quoted(after, path, 90)}.",
        fix=fix,
        at=at,
        field=write.field,
    )
