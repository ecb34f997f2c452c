"""Faults in a RunnableWithMessageHistory."""

import json
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ....model.paths import field_of
from ....model.recording import Recording
from ....model.runs import Step
from ....model.topology import START
from ....model.trace import Call
from ....model.values import Value, is_message
from ..check_input import At, CheckInput, Fault, listed, place


class ChatSession(NamedTuple):
    """A thread's first use of a session."""

    id: str
    at: At
    location: str | None


def _histories(case: CheckInput) -> Iterator[tuple[At, Call]]:
    return ((at, call) for at, _, call in case.calls if "session_id" in call.details)


def history_key(case: CheckInput) -> Iterator[Fault]:
    for at, call in _histories(case):
        if problem := _key_problem(call):
            yield Fault(
                severity="error" if call.error else "warning",
                message=f"In {at.task.node}, {problem}. "
                + ("The call failed." if call.error else "LangChain only logs that, and the turn was not saved."),
                fix="Make the keys given to RunnableWithMessageHistory those that the chain really takes and returns.",
                at=at,
            )


def _key_problem(call: Call) -> str:
    details, swallowed = call.details, call.details.get("listener_error")
    for side, verb in (("input", "was given"), ("output", "returned")):
        key, real = details.get(f"{side}_messages_key"), details.get(f"{side}_keys")
        if real and key and key not in real:
            return f"{side}_messages_key is {key!r}, but the chain {verb} {listed(map(repr, real))}"
        if real and not key and len(real) > 1 and side not in real and (swallowed or call.error):
            return f"{side}_messages_key is not set, and the chain {verb} several keys: {listed(map(repr, real))}"
    key = details.get("history_messages_key")
    if call.error and call.error.kind == "KeyError":
        wanted = call.error.message.partition("missing variables")[2].partition(".")[0].strip()
        if wanted:
            given = f"the history is passed as {key!r}" if key else "history_messages_key is not set"
            return f"the prompt needs {wanted}, but {given}"
        if key and "hist" in call.error.message.lower():
            return f"the chain looks for {call.error.message}, but the history is passed as {key!r}"
    return f"saving the turn raised {swallowed}" if swallowed else ""


def history_unused(case: CheckInput) -> Iterator[Fault]:
    for at, call in _histories(case):
        if call.details.get("history_in_prompt") is False:
            key = call.details.get("history_messages_key")
            yield Fault(
                severity="warning",
                message=f"In {at.task.node}, {call.details.get('history_loaded')} stored messages were loaded"
                f"{f' as {key!r}' if key else ''}, and none of them reached the model's prompt.",
                fix=f"Put MessagesPlaceholder({key!r}) in the prompt."
                if key
                else "Pass all the messages to the model.",
                at=at,
            )
    for steps in case.passes:
        yield from _conversation_unused(case, steps)


def _conversation_unused(case: CheckInput, steps: Sequence[Step]) -> Iterator[Fault]:
    """A turn of a chat in which nothing read more than the last message, and a model's reply joined the chat."""
    tasks = [At(step, task) for step in steps for task in step.tasks if task.node != START]
    if any(case.fields_read(at.task) is None for at in tasks):
        return
    reads = {path for at in tasks for attempt in case.attempts(at.task) for path in attempt.reads or ()}
    fields = {field_of(path) for path in reads}
    if len(fields) != 1 or not all(path.startswith(f"{field_of(path)}[-1]") for path in reads):
        return  # a summary or a profile may stand in for the earlier turns
    (field,) = fields
    for at in (at for at in tasks if field in at.task.wrote and at.step.source != "pending"):
        calls = case.attempts(at.task)[-1].calls
        models = [call for call in calls if call.kind == "model" and is_message(call.output)]
        if not models or any("session_id" in call.details for call in calls):
            continue
        before, after = case.recording.state_before(at.step), case.recording.state(at.step)
        earlier, prompt = _said(before.values.get(field))[:-1], _said(models[-1].input)
        is_reply = _said(after.values.get(field))[-1:] == _said([models[-1].output])
        had_replied = "ai" in dict(earlier) and _said(before.values.get(field))[-1][0] == "human"
        if is_reply and had_replied and len([role for role, _ in prompt if role != "system"]) == 1:
            yield Fault(
                severity="warning",
                message=f"{field} held {len(earlier)} earlier messages, but {at.task.node} read only the last one, so "
                "the model answered without them.",
                fix=f"Pass all of {field} to the model, or as many as trim_messages() keeps.",
                at=at,
                field=field,
            )


def _said(messages: Value) -> list[tuple[Value, Value]]:
    return [(one.get("type"), one["content"]) for one in messages if is_message(one)] if type(messages) is list else []


def sessions(case: CheckInput) -> list[ChatSession]:
    first: dict[str, ChatSession] = {}
    for at, call in _histories(case):
        node, session = case.node(at.step, at.task.node), _id_of(call)
        first.setdefault(session, ChatSession(session, at, place(node.source if node else None)))
    return list(first.values())


def session_ids(recording: Recording) -> set[str]:
    calls = (call for attempts in recording.all_attempts().values() for one in attempts for call in one.calls)
    return {_id_of(call) for call in calls if "session_id" in call.details}


def shared_session(session: ChatSession, thread: str, threads: Collection[str]) -> Fault:
    """`threads` are all that used the session."""
    others = [repr(other) for other in islice(threads, 4) if other != thread][:3]
    unnamed = len(threads) - 1 - len(others)
    return Fault(
        severity="note",
        message=f"The history of session {session.id} is also used by thread{'s' * (len(threads) > 2)} "
        f"{listed([*others, f'{unnamed} more'] if unnamed else others)}, so each sees the other's conversation.",
        fix="Derive the session id from the user or the thread, unless they are meant to share it.",
        at=session.at,
        location=session.location,
    )


def _id_of(call: Call) -> str:
    return json.dumps(call.details["session_id"], sort_keys=True, ensure_ascii=False)
