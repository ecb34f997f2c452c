"""Reads a stored message, whether it is LangChain's or a dict in the OpenAI style."""

import base64
import json
import re
from contextlib import suppress
from typing import Literal, NamedTuple

from .paths import value_at
from .values import Value, is_message

_ROLES = {"user": "human", "assistant": "ai", "AIMessageChunk": "ai", "developer": "system", "function": "tool"}
_PAIR_ROLES = ("user", "human", "assistant", "ai", "system")
# How files of each type begin in base64.
_SIGNATURES = {"iVBORw0KGgo": "image/png", "/9j/": "image/jpeg", "R0lGOD": "image/gif", "JVBERi0": "application/pdf"}
_RIFF_FORMS = {b"WEBP": "image/webp", b"WAVE": "audio/wav"}  # these two begin alike
_ENCODED = re.compile(r"(?:data:([\w.+-]+/[\w.+-]+);base64,)?([A-Za-z0-9+/]{40,}+=*)")
_REASONING_BLOCKS = ("reasoning", "thinking", "redacted_thinking", "reasoning_content")
_REASONING_KEYS = ("reasoning", "thinking", "reasoning_content", "summary", "text")


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: Value  # a dict, or the model's text where that is not JSON


class Media(NamedTuple):
    """A file that is held in a value."""

    type: str  # such as image/png
    data: str  # in base64


def as_message(item: Value) -> Value:
    """A list without `add_messages` keeps the short forms: ("user", "Hi"), or tool calls with no content."""
    if isinstance(item, list | tuple) and len(item) == 2 and item[0] in _PAIR_ROLES and isinstance(item[1], str):
        return {"role": item[0], "content": item[1]}
    if isinstance(item, dict) and "content" not in item and "role" in item and "tool_calls" in item:
        return item | {"content": None}
    return item


def user_texts(given: Value) -> list[str]:
    """What the user says in a graph's input, in any form that LangChain takes for messages."""
    messages = given.get("messages") if isinstance(given, dict) else None
    texts = []
    for item in messages if isinstance(messages, list) else [messages]:
        match item:
            case str():
                texts.append(item)
            case ["user" | "human", content]:
                texts.append(text_of({"content": content}))
            case _ if role_of(item) == "human":
                texts.append(text_of(item))
    return [text for text in texts if text.strip()]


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


def is_summary(message: Value) -> bool:
    """Whether LangChain's summarising middleware wrote it, in place of older messages."""
    return is_message(message) and value_at(message, ("additional_kwargs", "lc_source")) == "summarization"


def is_reasoning(block: Value) -> bool:
    return isinstance(block, dict) and block.get("type") in _REASONING_BLOCKS


def reasoning_of(message: Value) -> list[str]:
    """Each of its reasoning blocks, wherever its provider puts them. One that the provider withheld is empty."""
    content = message.get("content")
    blocks = list(filter(is_reasoning, content)) if isinstance(content, list) else []
    holders = [one for one in (message, message.get("additional_kwargs")) if isinstance(one, dict)]
    beside = [one[key] for one in holders for key in ("reasoning_content", "reasoning") if one.get(key)]
    return [_reasoning(block) for block in blocks or beside[:1]]


def media_in(value: Value) -> Media | None:
    """The file that a data URL, base64 text or bytes hold."""
    text = base64.b64encode(value).decode() if isinstance(value, bytes) else value
    if not isinstance(text, str) or not text.startswith(("data:", "UklGR", *_SIGNATURES)):
        return None
    if not (found := _ENCODED.fullmatch(text)):
        return None
    kind = found[1] or next((kind for start, kind in _SIGNATURES.items() if text.startswith(start)), None)
    kind = kind or _RIFF_FORMS.get(base64.b64decode(text[:16])[8:])
    return Media(kind, found[2]) if kind else None


def _reasoning(part: Value) -> str:
    if isinstance(part, dict):
        part = [part.get(key) for key in _REASONING_KEYS]
    if isinstance(part, list):
        return "\n\n".join(filter(None, map(_reasoning, part)))
    return part if isinstance(part, str) else ""


def _tool_call(call: dict[str, Value]) -> ToolCall:
    function = call["function"] if isinstance(call.get("function"), dict) else call
    arguments = function.get("args", function.get("arguments", {}))
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    return ToolCall(str(call.get("id") or ""), str(function.get("name") or ""), arguments)


def stop_of(reply: Value) -> Literal["token_limit", "filter", ""]:
    """Why the provider ended a reply early, if it did."""
    metadata = reply.get("response_metadata") if isinstance(reply, dict) else None
    keys = ("finish_reason", "stop_reason", "done_reason") if isinstance(metadata, dict) else ()
    reasons = {str(metadata.get(key)).lower() for key in keys if metadata}
    return "token_limit" if reasons & {"length", "max_tokens"} else "filter" if "content_filter" in reasons else ""
