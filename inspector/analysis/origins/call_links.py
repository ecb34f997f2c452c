"""Which of a task's model and tool calls gave a written value, where the node itself could not be watched.

That is so for LangChain's own nodes. A message names the call that it answers, so nothing here is a guess.
"""

from collections.abc import Iterator, Sequence

from ...model.messages import ToolCall, role_of, text_of, tool_calls_of
from ...model.paths import StatePath, value_at
from ...model.trace import Call
from ...model.values import MISSING, Value, is_message
from ..state.identity import id_of
from .last_writes import Written


def outermost(calls: Sequence[Call]) -> list[Call]:
    """The model, tool, retriever and store calls that are no part of another."""
    inside: set[str] = set()
    for call in calls:  # a call is listed after the one that it is part of
        if call.kind != "chain" or call.parent in inside:
            inside.add(call.id)
    return [call for call in calls if call.kind != "chain" and call.parent not in inside]


def call_behind(written: Written, calls: Sequence[Call], state: Value) -> Call | None:
    message = _message_in(written)
    models = [call for call in calls if call.kind == "model" and not call.error]
    tools = [call for call in calls if call.kind == "tool"]
    if role_of(message) == "tool":
        asked = (one for _, one in requests_in(state) if one.id == message.get("tool_call_id"))
        request = next(asked, ToolCall("", str(message.get("name")), MISSING))
        named = [call for call in tools if call.name == request.name]
        return next((call for call in named if len(named) == 1 or answers(call, request)), None)
    if role_of(message) == "ai" and (same := [call for call in models if _is_reply(call.output, message)]):
        return same[-1]
    field = written.write.field
    if updating := [call for call in tools if value_at(call.output, ("update", field)) is not MISSING]:
        exact = [call for call in updating if value_at(call.output, ("update", field)) == written.write.value]
        return (exact or updating)[-1] if exact or len(updating) == 1 else None
    return models[-1] if models and field == "structured_response" else None


def requests_in(state: Value) -> Iterator[tuple[StatePath, ToolCall]]:
    """The tool calls that models have asked for, the newest first, each with the path of its arguments."""
    for path, message in messages_in(state):
        for at, request in enumerate(tool_calls_of(message)):
            yield (*path, "tool_calls", at, "args"), request


def messages_in(state: Value) -> Iterator[tuple[StatePath, Value]]:
    """The newest first."""
    for field, items in state.items() if isinstance(state, dict) else ():
        if isinstance(items, list) and items and is_message(items[-1]):
            yield from (((field, at), items[at]) for at in reversed(range(len(items))) if is_message(items[at]))


def answers(call: Call, request: ToolCall) -> bool:
    """A tool may be given more than the model asked, such as the state."""
    asked = request.arguments if isinstance(request.arguments, dict) else {}
    return call.name == request.name and all(value_at(call.input, (name,)) == it for name, it in asked.items())


def result_of(call: Call) -> Value:
    """What a call gave, without the frame of a message."""
    if call.error:
        return f"{call.error.kind}: {call.error.message}"
    return said_in(call.output) if call.kind == "model" else call.output


def said_in(value: Value) -> Value:
    """A message as its text and the calls that it asks for. Any other value as it is."""
    if not is_message(value):
        return value
    asked = [{"name": one.name, "args": one.arguments} for one in tool_calls_of(value)]
    return {"content": text_of(value), "tool_calls": asked} if asked else text_of(value)


def _message_in(written: Written) -> Value:
    value = written.write.value
    return value_at(value, written.inner[:1]) if isinstance(value, list) else value


def _is_reply(reply: Value, message: Value) -> bool:
    if id_of(reply) is not None and id_of(message) is not None:
        return id_of(reply) == id_of(message)
    return is_message(reply) and said_in(reply) == said_in(message)
