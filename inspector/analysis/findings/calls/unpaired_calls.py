"""A tool call without its result, or a result without its call, and what parted the two."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ....model.messages import as_message, role_of, tool_calls_of
from ....model.paths import StatePath, format_path
from ....model.runs import Step
from ....model.topology import START, Scope
from ....model.trace import Call
from ....model.values import Value
from ...state.message_lists import message_paths, messages_at
from ...state.task_input import input_of
from ..check_input import SAMPLED_VISITS, At, CheckInput, Fault, listed, named

_REFUSED = "Providers refuse such a history"
_KEEP_TOGETHER = "Remove a call and its results together, or keep both."


class Unpaired(NamedTuple):
    lacks: Literal["result", "call"]
    id: str


class Pairing(NamedTuple):
    """How the calls and results of one list of messages match."""

    unpaired: dict[Unpaired, int]  # with the index of the message
    waiting: dict[str, int]  # the calls at the very end, whose tools may be yet to run
    names: dict[str, str]  # of each call's tool, by id
    answered: set[str]

    def is_whole(self, call_id: str) -> bool:
        return call_id in self.names and call_id in self.answered


def unpaired_tool_call(case: CheckInput) -> Iterator[Fault]:
    """In the state only a turn's end is judged, since a node may mend the list before any model is given it."""
    in_state: dict[Unpaired, Fault] = {}
    for steps in _judged(case):
        state = case.recording.state(steps[-1]).values
        for path in message_paths(state):
            messages = messages_at(state, path)
            is_conversation = len({role_of(as_message(one)) for one in messages}) > 1  # not, say, a log of results
            for one in list(_pairing(messages).unpaired)[:3] if is_conversation else ():
                fault = _parted(case, steps, path, one)
                if fault and (one not in in_state or fault.at.step.id < in_state[one].at.step.id):
                    in_state[one] = fault
    prompted: dict[Unpaired, tuple[At, Call]] = {}
    for at, call in _prompts(case):
        found = _pairing(call.input)
        for one in (*found.unpaired, *(Unpaired("result", call_id) for call_id in found.waiting)):
            if trimmed := _in_prompt_only(case, at, call, one, is_stored=one in in_state):
                yield trimmed
            elif one not in prompted or call.error:
                prompted[one] = at, call
    for one, fault in in_state.items():
        yield _with_outcome(case, fault, prompted.get(one))


def _pairing(messages: Sequence[Value]) -> Pairing:
    found = Pairing({}, {}, {}, set())
    for index, message in enumerate(map(as_message, messages)):
        for call_id in _results_in(message):
            found.answered.add(call_id)
            found.waiting.pop(call_id, None)
            if call_id in found.names:
                found.unpaired.pop(Unpaired("result", call_id), None)
            else:
                found.unpaired[Unpaired("call", call_id)] = index
        if not _is_said(message):
            continue
        found.unpaired.update((Unpaired("result", call_id), at) for call_id, at in found.waiting.items())
        found.waiting.clear()
        for call in (call for call in tool_calls_of(message) if call.id):
            found.names[call.id], found.waiting[call.id] = call.name, index
        for invalid in message.get("invalid_tool_calls") or ():  # one of these may be answered too
            if isinstance(invalid, dict):
                found.names[str(invalid.get("id"))] = str(invalid.get("name"))
    return found


def _results_in(message: Value) -> list[str]:
    """In Anthropic's own form, results are blocks of a user's message."""
    if role_of(message) == "tool":
        return [str(message["tool_call_id"])] if message.get("tool_call_id") else []
    blocks = message["content"] if role_of(message) == "human" and isinstance(message["content"], list) else ()
    return [str(one.get("tool_use_id")) for one in blocks if isinstance(one, dict) and one.get("type") == "tool_result"]


def _is_said(message: Value) -> bool:
    """Whether it is a message, and no tool's result."""
    return role_of(message) not in ("", "tool") and not _results_in(message)


def _judged(case: CheckInput) -> Iterator[Sequence[Step]]:
    seen: Counter[Scope] = Counter()
    leaves = {leaf.id for leaf in case.timeline.leaves}
    for steps in case.passes:
        seen[steps[-1].scope] += 1
        is_going = steps[-1].source == "pending" and all(task.status == "waiting" for task in steps[-1].tasks)
        if not is_going and (seen[steps[-1].scope] <= SAMPLED_VISITS or steps[-1].id in leaves):
            yield steps


def _prompts(case: CheckInput) -> Iterator[tuple[At, Call]]:
    """Those that were recorded whole."""
    sampled = {step.id for step in case.sampled}
    for at, _, call in case.calls:
        if call.kind == "model" and isinstance(call.input, list) and not call.input_cut:
            calls = (
                one for message in call.input if isinstance(message, dict) for one in message.get("tool_calls") or ()
            )
            if (call.error or at.step.id in sampled) and all(isinstance(one, dict) for one in calls):
                yield at, call


def _in_prompt_only(case: CheckInput, at: At, call: Call, one: Unpaired, *, is_stored: bool) -> Fault | None:
    state = input_of(case.recording, *at)
    held = {path: _pairing(messages_at(state, path)) for path in message_paths(state)}
    whole = next((path for path, found in held.items() if found.is_whole(one.id)), None)
    if whole is None and is_stored:
        return None
    source = whole or next((path for path, it in held.items() if one.id in {*it.names, *it.answered}), None)
    name = next((found.names[one.id] for found in (*held.values(), _pairing(call.input)) if one.id in found.names), "")
    lacking = (
        f"a result of {name or 'a tool'} without its call"
        if one.lacks == "call"
        else f"a call of {name} without its result"
    )
    why, fix = "", "Give the model each tool call followed by its result."
    if whole:
        why = f" {format_path(whole)} holds both, so they were parted when the prompt was cut or filtered from it."
        fix = 'Keep calls with their results when trimming, as trim_messages(..., start_on="human") does.'
    elif source and one.lacks == "result":
        why = f" {format_path(source)} had no result for it either: the model was called before the tool had run."
        fix = "Run the tools, or add a ToolMessage for each call, before the next model is called."
    return Fault(
        severity="error" if call.error else "warning",
        message=f"In {at.task.node}, the model's prompt held {lacking}.{why} {_verdict(call)}",
        fix=fix,
        at=at,
        field=str(source[0]) if source else None,
    )


def _verdict(call: Call) -> str:
    failure = (
        f", and this call failed with {call.error.kind}: {call.error.message[:120].rstrip('.')}" if call.error else ""
    )
    return f"{_REFUSED}{failure}."


def _with_outcome(case: CheckInput, fault: Fault, prompt: tuple[At, Call] | None) -> Fault:
    if prompt:
        at, call = prompt
        message = f"{fault.message} {at.task.node} gave it to a model in step {at.step.number}. {_verdict(call)}"
        return replace(fault, message=message, severity="error" if call.error else "warning")
    step = fault.at.step
    if any(at.step.scope == step.scope and at.step.id > step.id for at, _ in _prompts(case)):
        return replace(fault, message=f"{fault.message} {_REFUSED}, but no later prompt held it.", severity="note")
    return replace(fault, message=f"{fault.message} {_REFUSED}.")


def _parted(case: CheckInput, steps: Sequence[Step], path: StatePath, one: Unpaired) -> Fault | None:
    """At the step after which the list first had this fault."""

    def held_after(step: Step) -> list[Value]:
        return messages_at(case.recording.state(step).values, path)

    field = str(path[0])
    writing = [step for step in case.timeline.branch(steps[-1]) if any(field in task.wrote for task in step.tasks)]
    first = bisect_left(writing, True, key=lambda step: one in _pairing(held_after(step)).unpaired)
    if first == len(writing):
        return None
    step, where = writing[first], format_path(path)
    messages = held_after(step)
    before, after = _pairing(messages_at(case.recording.state_before(step).values, path)), _pairing(messages)
    index = after.unpaired[one]
    if one.lacks == "result":  # the message that came in its place
        index = next(at for at in range(index + 1, len(messages)) if _is_said(as_message(messages[at])))
    writers = [At(step, task) for task in step.tasks if field in task.wrote]
    author = case.writer_of(step, (*path, index))
    at = next((it for it in writers if author and it.task.id == author.task.id), writers[0])
    name = before.names.get(one.id) or after.names.get(one.id) or as_message(messages[index]).get("name") or "a tool"
    caller = case.timeline.find_task(step.parent_task or "")
    if at.task.node == START and caller:
        at, words = At(*caller), f"{caller[1].node} gave its subgraph {where} in which {name} has no {one.lacks}."
        fix = "Pass each tool call on together with its result, or neither."
    elif before.is_whole(one.id) or (one.lacks == "call" and one.id in before.names):
        kept = "result" if one.lacks == "call" else "call"
        words = f"{named(at.task.node)} took the {one.lacks} of {name} out of {where}, and left its {kept} there."
        fix = _KEEP_TOGETHER
    elif one.lacks == "call":
        words, fix = _result_alone(case, at, where, name, one.id, before)
    elif sibling := _answerer_of_siblings(case, step, path, after.unpaired[one], index):
        at, words = (
            sibling,
            f"{named(sibling.task.node)} answered some calls of one message in {where}, but not its call of {name}.",
        )
        fix = "Return a ToolMessage for every call in the message: a model may make several at once."
    else:
        words, fix = _call_alone(case, at, where, name, was_waiting=one.id in before.waiting)
    return Fault(severity="warning", message=words, fix=fix, at=at, field=field)


def _answerer_of_siblings(case: CheckInput, step: Step, path: StatePath, call: int, following: int) -> At | None:
    """The task that wrote the results which stand between a message's calls and the message that follows."""
    at = case.writer_of(step, (*path, call + 1)) if following > call + 1 else None
    return at if at and at.task.node != START else None


def _result_alone(case: CheckInput, at: At, where: str, name: str, call_id: str, before: Pairing) -> tuple[str, str]:
    lead = f"{named(at.task.node)} added a result of {name} to {where}, which has no call with its id, {call_id!r}."
    if inner := case.timeline.inside(at.task):
        state = case.recording.state(inner[-1]).values
        if any(call_id in _pairing(messages_at(state, path)).names for path in message_paths(state)):
            return (
                f"{lead} The call was made inside the subgraph, and was not handed over with it.",
                "Put the message that made the call into the same update as its result.",
            )
    if before.waiting:
        return (
            f"{lead} The call that was waiting has the id {listed(map(repr, before.waiting), 'or')}.",
            "Give each ToolMessage the id of the call that it answers.",
        )
    return lead, "Add the message that made the call before its result, or use another type of message."


def _call_alone(case: CheckInput, at: At, where: str, name: str, *, was_waiting: bool) -> tuple[str, str]:
    who = named(at.task.node)
    if at.task.node == START and was_waiting:
        return (
            f"A new input was added to {where} while a call of {name} was still waiting for its result.",
            "Resume the thread instead of starting a turn, or first add a ToolMessage for each open call.",
        )
    if case.is_subgraph(at) and not was_waiting:
        return (
            f"The subgraph {who} handed back {where} in which a call of {name} has no result.",
            "Hand over a ToolMessage for every call in the message, also for those beside a handoff.",
        )
    return (
        f"A call of {name} in {where} never got a result: {who} added the next message without one.",
        "Route every message that has tool calls to a node that answers each of them, if only to decline it.",
    )
