"""Faults in a list of messages: a write that replaced it, and a malformed tool call that nothing acted on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....model.messages import as_message, role_of, tool_calls_of
from ....model.paths import format_path
from ....model.runs import Write
from ....model.topology import START, Scope
from ....model.trace import Attempt, Call
from ....model.values import Value
from ...state.message_lists import message_key, message_paths, messages_at, substance
from ...state.task_input import is_edit
from ..check_input import At, CheckInput, Fault, listed, named, quoted

_INVALID = "invalid_tool_calls"
_FOLLOWS = {"human": ("ai",), "tool": ("ai",), "ai": ("tool", "human")}


class Replacement(NamedTuple):
    at: At
    lost: list[Value]
    written: list[Value]


def history_replaced(case: CheckInput) -> Iterator[Fault]:
    replaced: dict[tuple[Scope, str], list[Replacement]] = defaultdict(list)
    extended = set()  # nodes add to these by hand, so one that starts the list afresh means to
    for at, write, before in _whole_lists_written(case):
        key, written = (at.step.scope, write.field), list(map(as_message, write.value))
        if not set(map(substance, before)).isdisjoint(map(substance, written)):
            extended.update([key] if write.node != START and len(written) > len(before) else [])
        elif _continues(before, written, is_input=write.node == START):
            is_lost = not _is_kept_elsewhere(case, at, write.field, before[-1])
            replaced[key] += [Replacement(at, before, written)] * is_lost
    for (scope, field), found in replaced.items():
        if found := [one for one in found if (scope, field) not in extended or one.at.task.node == START]:
            yield _replaced(case, field, found)


def _whole_lists_written(case: CheckInput) -> Iterator[tuple[At, Write, list[Value]]]:
    """Each write that became all of a field which held messages, with those messages."""
    for step in (step for step in case.sampled if not is_edit(step)):
        tasks = {task.id: task for task in step.tasks}
        for write in case.recording.writes(step):
            declared = case.field(step, write.field)
            if write.overwrite or write.task_id not in tasks or (declared and declared.reducer):
                continue
            before, after = case.recording.state_before(step).values, case.recording.state(step).values
            if not (_is_chat(write.value) and _is_chat(before.get(write.field))):
                continue
            if len(messages_at(after, (write.field,))) == len(write.value) and (
                declared or _is_as_written(after, write)
            ):
                yield At(step, tasks[write.task_id]), write, list(map(as_message, before[write.field]))


def _is_chat(value: Value) -> bool:
    return isinstance(value, list) and () in message_paths(value)


def _is_as_written(state: Value, write: Write) -> bool:
    return list(map(substance, state[write.field])) == list(map(substance, write.value))


def _continues(before: Sequence[Value], written: Sequence[Value], *, is_input: bool) -> bool:
    """Whether it is the next thing said. A prompt that is built afresh for each call is no conversation."""
    roles = [role for role in map(role_of, written) if not (is_input and role == "system")]
    return bool(roles) and roles[0] in _FOLLOWS.get(role_of(before[-1]), ())


def _is_kept_elsewhere(case: CheckInput, at: At, field: str, message: Value) -> bool:
    state = case.recording.state(at.step).values
    others = (messages_at(state, path) for path in message_paths(state) if path[0] != field)
    return any(substance(message) in map(substance, messages) for messages in others)


def _replaced(case: CheckInput, field: str, found: Sequence[Replacement]) -> Fault:
    first = found[0]
    others = [f"{named(one.at.task.node)} in step {one.at.step.number}" for one in found[1:]]
    is_felt = first.at.task.node == START or any(step.parent_id == first.at.step.id for step in case.timeline.steps)
    return Fault(
        severity="warning" if is_felt else "note",  # after the last step, only the caller can miss them
        message=f"{field} has no reducer that appends, so {named(first.at.task.node)} replaced "
        f"{quoted(first.lost, field, 80)} with {quoted(first.written, field, 80)}."
        + (f" Earlier messages were dropped again by {listed(others, limit=3)}." if others else ""),
        fix=f"Declare it as {field}: Annotated[list, add_messages], and have each node return only its new messages.",
        at=first.at,
        field=field,
    )


def invalid_tool_call(case: CheckInput) -> Iterator[Fault]:
    stored: set[tuple[str, str]] = set()
    for step in case.sampled:
        state = case.recording.state(step).values
        written = {field for task in step.tasks for field in task.wrote}
        for path in message_paths(state):
            for index, message in enumerate(messages_at(state, path) if path[0] in written else ()):
                calls = [call for call in _invalid_in(message) if _key(call) not in stored]
                stored.update(map(_key, calls))
                at = case.writer_of(step, (*path, index)) if calls else None
                if at is None or at.task.node == START:
                    continue
                said = messages_at(case.recording.state(case.pass_of(step)[-1]).values, path)
                keys = list(map(message_key, said))
                if message_key(message) in keys:  # else a node has taken it out again
                    later = said[keys.index(message_key(message)) + 1 :]
                    yield from _ignored(case, at, calls, later, format_path((*path, index)), str(path[0]))
    for at, attempt, model in case.calls:
        calls = [call for call in _invalid_in(model.output) if _key(call) not in stored]
        if calls and model.kind == "model" and attempt.outcome == "finished" and not _was_examined(attempt, model):
            attempts = (attempt, *(one for after in case.later(at) for one in case.attempts(after.task)))
            replies = [it.output for one in attempts for it in one.calls if it.started > model.started]
            yield from _ignored(case, at, calls, replies, "the reply", None)


def _invalid_in(message: Value) -> list[dict[str, Value]]:
    calls = message.get(_INVALID) if isinstance(message, dict) else None
    return [call for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []


def _key(call: dict[str, Value]) -> tuple[str, str]:
    return str(call.get("name")), str(call.get("id") or str(call.get("args"))[:20])


def _was_examined(attempt: Attempt, model: Call) -> bool:
    """Whether a parser got the reply, or the node may have looked at its invalid calls."""
    if model.parent or attempt.provenance is None or any(one.gap for one in attempt.provenance.writes):
        return True
    return any(_INVALID in it.path for one in attempt.provenance.writes for it in one.ingredients)


def _ignored(
    case: CheckInput, at: At, calls: Sequence[dict[str, Value]], later: Sequence[Value], where: str, field: str | None
) -> Iterator[Fault]:
    """`later` holds the messages that followed in the same call of the graph."""
    after, end = case.later(at), case.pass_of(at.step)[-1]
    if any(map(_looks_at_invalid_calls, (case.own_reads(one) for one in (at, *after)))):
        return
    if end.source == "pending" and not any(task.status == "failed" for task in end.tasks):
        return  # what is still to run may see to it
    answered = {message.get("tool_call_id") for message in later if role_of(message) == "tool"}
    retried = {call.name for message in later for call in tool_calls_of(message)}
    for call in calls:
        name = str(call.get("name") or "")
        if call.get("id") in answered or name in retried or (retried and not name):
            continue
        is_last = field is not None and not later and end.source != "pending"
        problem = " ".join(str(call.get("error") or "").split())
        yield Fault(
            severity="error" if is_last else "warning",
            message=f"In {at.task.node}, the model called {name or 'a tool'} with {quoted(call.get('args'))}, which "
            f"could not be parsed{f' ({quoted(problem, width=100)})' if problem else ''}. That puts the call under "
            f"{_INVALID} of {where}, not under tool_calls, so the tool never ran and the model was not told."
            + (" Nothing more was said in that turn." if is_last else ""),
            fix=f"Test {_INVALID} after the model: answer each with an error ToolMessage and go back to the model. "
            "If the reply was cut short, raise max_tokens.",
            at=at,
            field=field,
            about=name,
        )


def _looks_at_invalid_calls(paths: Sequence[str]) -> bool:
    return any(f".{_INVALID}" in path for path in paths)
