"""Text that was typed over a recorded call, as the messages that take its place."""

import json
import secrets
from contextlib import suppress

from ...errors import InputError
from ...model.messages import text_of, tool_calls_of
from ...model.values import Json

_CALL_FORM = 'Write them like [{"name": "search", "args": {"query": "tea"}}], or [] for none.'


def with_text(message: Json, text: str) -> Json:
    """Its images and other blocks stay."""
    if text == text_of(message):
        return message
    content = message["content"]
    blocks = content if isinstance(content, list) else []
    others = [block for block in blocks if isinstance(block, dict) and "text" not in block]
    return message | {"content": [{"type": "text", "text": text}, *others] if others else text}


def spelled_calls(reply: Json) -> str:
    calls = [{"name": call.name, "args": call.arguments} for call in tool_calls_of(reply)]
    return json.dumps(calls, ensure_ascii=False)


def typed_reply(recorded: Json, text: str, calls: Json) -> Json:
    """A model's message. It claims no usage, and is parsed as the recorded one was."""
    is_listed = isinstance(calls, list) and all(isinstance(call, dict) for call in calls)
    if not is_listed or not all(isinstance(it.get("name"), str) and type(it.get("args", {})) is dict for it in calls):
        raise InputError("The tool calls are not a list of names and arguments.", _CALL_FORM)
    made = [{"name": it["name"], "args": it.get("args", {}), "id": f"call_{secrets.token_hex(8)}"} for it in calls]
    reply: dict[str, Json] = {"type": "ai", "content": text, "tool_calls": made}
    if isinstance(recorded, dict) and "parsed" in recorded.get("additional_kwargs", {}):
        with suppress(ValueError):  # the node's own parser will say what is wrong with it
            reply["additional_kwargs"] = {"parsed": json.loads(text)}
    return reply
