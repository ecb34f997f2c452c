"""A change that was made inside a subgraph, and that its parent never got."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....model.paths import field_of
from ....model.runs import Step
from ....model.topology import START
from ....model.values import MISSING, Value
from ...state.identity import fingerprint, identical, key_of
from ...state.message_lists import message_paths
from ..check_input import At, CheckInput, Fault, is_installed, named, quoted, router_of


class Inside(NamedTuple):
    """What one call of a subgraph did to one field."""

    field: str
    given: Value
    result: Value
    writer: At


def lost_in_subgraph(case: CheckInput) -> Iterator[Fault]:
    for at in (At(step, task) for step in case.sampled for task in step.tasks if task.status == "finished"):
        inner, node = case.timeline.inside(at.task), case.node(at.step, at.task.node)
        if not inner or (node and node.source and is_installed(node.source.file)):
            continue  # a library that runs a subagent chooses what to hand back
        steps = [step for step in inner if step.namespace == inner[-1].namespace]
        if any(task.status in ("failed", "interrupted") for task in steps[-1].tasks):
            continue
        for change in _changes(case, steps):
            if steps[-1].source == "pending":
                fault = _left_behind(case, at, change)
            elif change.field in at.task.wrote:
                fault = _merged_back(case, at, change)
            else:
                fault = _not_returned(case, at, change)
            yield from filter(None, [fault])


def _changes(case: CheckInput, steps: Sequence[Step]) -> Iterator[Inside]:
    done = [step for step in steps if step.source == "loop"]
    start = max((at for at, step in enumerate(done) if any(task.node == START for task in step.tasks)), default=None)
    if start is None:
        return
    writers = {field: At(step, task) for step in done[start + 1 :] for task in step.tasks for field in task.wrote}
    given, result = (case.recording.state(step).values if writers else {} for step in (done[start], done[-1]))
    for field, writer in writers.items():
        if field in result and not identical(given.get(field, MISSING), result[field]):
            yield Inside(field, given.get(field, MISSING), result[field], writer)


def _merged_back(case: CheckInput, at: At, change: Inside) -> Fault | None:
    """A subgraph returns its final values, and a reducer that merges cannot tell from those what was taken out."""
    kept = case.recording.state(at.step).values.get(change.field)
    if not identical(case.written(at, change.field), change.result):
        return None
    removed = (_items(change.given).keys() - _items(change.result).keys()) & _items(kept).keys()
    if not removed or not isinstance(change.result, list | dict):
        return None
    lost = [item for key, item in _items(change.given).items() if key in removed]
    return _fault(
        at,
        change,
        f"removed {quoted(lost, change.field)} from {change.field}, but the parent still has "
        f"{'them' if lost[1:] else 'it'}: a subgraph returns what is left, and the reducer merges that in",
        "Remove it in a node of the parent, or call the subgraph from a node that returns Overwrite(result).",
    )


def _items(value: Value) -> dict[object, Value]:
    if isinstance(value, dict):
        return {fingerprint(key): key for key in value}
    return {key_of(item): item for item in value} if isinstance(value, list) else {}


def _left_behind(case: CheckInput, at: At, change: Inside) -> Fault | None:
    """A subgraph that leaves by Command.PARENT never returns its state."""
    field, state = change.field, case.recording.state(at.step).values
    declared, own = case.field(at.step, field), case.field(change.writer.step, field)
    is_shared = declared or (case.graph(at.step) is None and (field in state or (at.step.scope, field) in case.writers))
    is_chat = () in message_paths(change.result)
    if not is_shared or (own and not own.is_output) or identical(state.get(field, MISSING), change.result):
        return None
    if any(hop.via == "send" for hop in at.task.hops):
        return None  # the Sends carry what their nodes need
    if field in at.task.wrote:
        added = _items(change.result).keys() - _items(change.given).keys()
        is_list = isinstance(change.result, list) and not is_chat  # a handoff picks its messages
        if not is_list or added <= _items(state.get(field)).keys():
            return None
    return _fault(
        at,
        change,
        f"set {field} to {quoted(change.result, field)}. The subgraph then left by Command.PARENT, which hands over "
        f"only that Command's own update, so the parent's {field} is {quoted(state.get(field, MISSING), field)}",
        f"Put {field} into the update of that Command.",
        is_usual=is_chat,
    )


def _not_returned(case: CheckInput, at: At, change: Inside) -> Fault | None:
    """Keeping a field to itself is what a subgraph is for, unless the parent then looks for it."""
    field, before = change.field, case.recording.state_before(at.step).values.get(change.field, MISSING)
    if () in message_paths(change.result) or at.task.send_index is not None:
        return None
    if before not in (MISSING, None, [], {}, 0, "") and not identical(before, change.given):
        return None  # the two graphs only use the same name
    node, kept = case.node(at.step, at.task.node), case.recording.state(at.step).values.get(field, MISSING)
    if node is None or not identical(before, kept) or identical(kept, change.result):
        return None
    if (reader := _next_reader(case, at, field)) is None:
        return None
    own = case.field(change.writer.step, field)
    if case.field(at.step, field) is None:
        why, fix = "the parent's schema has no such field", f"Add {field} to the parent's schema."
    elif own and not own.is_output:
        why, fix = "the subgraph's output_schema leaves it out", f"Add {field} to that output_schema."
    else:
        why, fix = f"{at.task.node} did not return it", f"Return {field} from the subgraph's result in {at.task.node}."
    words = f"set {field} to {quoted(change.result, field)}, but {why}. So {reader} found it {quoted(kept, field)}"
    return _fault(at, change, words, fix)


def _next_reader(case: CheckInput, at: At, field: str) -> str | None:
    """What read the field in the parent before anything wrote it there."""
    for one in (at, *case.later(at)):
        is_again = one.task.node == at.task.node
        if not is_again and any(field_of(path) == field for it in case.attempts(one.task) for path in it.reads or ()):
            return None if field in one.task.wrote else one.task.node  # one that writes it keeps a count of its own
        if field in one.task.wrote:
            return None
        for decision in case.decisions_of(one.task):
            if decision.kind == "router" and field in decision.explanation.fields_read:
                return router_of(decision)
    return None


def _fault(at: At, change: Inside, words: str, fix: str, *, is_usual: bool = False) -> Fault:
    return Fault(
        severity="note" if is_usual else "warning",
        message=f"Inside {at.task.node}, {named(change.writer.task.node)} {words}.",
        fix=fix,
        at=at,
        field=change.field,
    )
