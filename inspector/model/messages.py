"""Reads a stored message, whether it is LangChain's or a dict in the OpenAI style."""

import json
from contextlib import suppress
from typing import NamedTuple

from .values import Value, is_message

_ROLES = {"user": "human", "assistant": "ai", "AIMessageChunk": "ai", "developer": "system", "function": "tool"}


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: Value  # a dict, or the model's text where that is not JSON


def role_of(message: Value) -> str:
    """`human`, `ai`, `system`, `tool`, `remove` or a role of the user's own. Empty for what is no message."""
    if not is_message(message):
        return ""
    role = message["role"] if isinstance(message.get("role"), str) else message["type"]
    return str(_ROLES.get(role, role))


def text_of(message: Value) -> str:
    """Its text blocks, without images or reasoning."""
    content = message.get("content")
    blocks = content if isinstance(content, list) else [content]
    texts = (block.get("text") if isinstance(block, dict) else block for block in blocks)
    return "\n".join(text for text in texts if isinstance(text, str))


def tool_calls_of(message: Value) -> list[ToolCall]:
    calls = message.get("tool_calls") if isinstance(message, dict) else None
    return [_tool_call(call) for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []


def _tool_call(call: dict[str, Value]) -> ToolCall:
    function = call["function"] if isinstance(call.get("function"), dict) else call
    arguments = function.get("args", function.get("arguments", {}))
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    return ToolCall(str(call.get("id") or ""), str(function.get("name") or ""), arguments)
