"""Whether a request or a value is the same in substance as a recorded one.

Frameworks make up ids in every run, so those never count. What the user's own clock or chance makes does.
"""

import re
from collections.abc import Sequence
from functools import cached_property

from ...model.messages import role_of, tool_calls_of
from ...model.previews import MASK
from ...model.recording import Recording
from ...model.trace import Attempt, Call
from ...model.values import Json, Object, Unordered, Value, is_message, same
from ..state.identity import id_of

_UUID = r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
_TOKENS = re.compile(rf"((?:lc_(?:run-+)?)?{_UUID}|(?<= at )0x[0-9a-f]+)")
_BOOKKEEPING = ("id", "tool_call_id", "response_metadata", "usage_metadata", "tool_call_chunks", "chunk_position")
_BLOCK_IDS = ("id", "index", "tool_use_id", "call_id")


def as_read(messages: Sequence[Json]) -> list[Json]:
    """What a model reads of a prompt."""
    return [
        {"type": role_of(one), "content": _content(one["content"])}
        | {key: one[key] for key in ("name", "status") if one.get(key) not in (None, "", "success")}
        | {"tool_calls": [{"name": call.name, "args": call.arguments} for call in tool_calls_of(one)]}
        for one in messages
        if is_message(one)
    ]


def request_of(call: Call, *, like: Call | None = None) -> dict[str, Json]:
    """All that its reply depends on. With `like`, only the parts that both calls have on record."""
    both = (call, like or call)
    if call.kind == "store":
        given = dict(call.input)
        key = str(given.get("key"))
        if call.name == "put" and re.fullmatch(_UUID, key):  # the usual way to add an item, which nothing reads back
            key = given["key"] = "(new)"
        return given | ({"value": {key: given["value"]}} if "value" in given else {})  # a key can name a secret
    if call.kind == "tool":
        return {"arguments": call.input}
    if call.kind == "retriever":
        return {
            "query": call.input,
            "settings": all("settings" in it.shared for it in both) and call.shared["settings"],
        }
    has_schemas = all("parameters" in tool for it in both for tool in it.tools)
    parts = ("description", "parameters") if has_schemas else ("description",)
    settings = call.shared.get("settings", {}) if all(it.is_whole for it in both) else {}
    return {
        "prompt": as_read(call.input),
        "tools": {tool["name"]: {key: tool.get(key) for key in parts} for tool in call.tools},
        "settings": {key: value for key, value in settings.items() if key not in ("model", "model_name")},
        "model": call.details.get("model") or settings.get("model") or settings.get("model_name"),
    }


def without_ids(value: Value) -> Value:
    """A stored value without the ids of its messages and tool calls, nor what a provider adds to a reply."""
    if isinstance(value, list):
        return value if isinstance(value, Unordered) else list(map(without_ids, value))
    if not isinstance(value, dict):
        return value
    ignored = _BOOKKEEPING if is_message(value) else ("id",) if {"name", "args"} <= value.keys() else ()
    fields = {key: without_ids(item) for key, item in value.items() if key not in ignored}
    if is_message(value):
        fields["content"] = _content(fields["content"])
    return Object(value.kind, fields, value.module) if isinstance(value, Object) else fields


class Likeness:
    """Judges values against those of one recorded thread."""

    def __init__(self, recorded: Recording) -> None:
        self._recorded = recorded
        self.is_masked = any(launch.masked for launch in recorded.launches)

    def holds(self, recorded: Value, today: Value) -> bool:
        return same(recorded, today) or same(recorded, self.aligned(recorded, today))

    def same_request(self, recorded: Call, today: Call) -> bool:
        if recorded.kind != today.kind or (recorded.kind != "model" and recorded.name != today.name):
            return False
        if recorded.kind == "model" and len(recorded.input) != len(today.input):
            return False
        is_known = "request" not in (*recorded.lacks, *today.lacks)
        return is_known and self.holds(request_of(recorded, like=today), request_of(today, like=recorded))

    def same_questions(self, recorded: Attempt, today: Attempt) -> bool:
        return self.holds(without_ids(list(recorded.questions)), without_ids(list(today.questions)))

    def aligned(self, recorded: Value, today: Value) -> Value:
        """`today`, with the recorded text wherever the two differ only in a made-up id or in what an export masked."""
        if isinstance(recorded, str) and self._stands_for(recorded, today):
            return recorded
        if isinstance(recorded, dict) and isinstance(today, dict):
            fields = {key: self.aligned(recorded[key], it) if key in recorded else it for key, it in today.items()}
            return Object(today.kind, fields, today.module) if isinstance(today, Object) else fields
        if type(recorded) is type(today) is list:
            return [*map(self.aligned, recorded, today), *today[len(recorded) :]]
        return today

    def _stands_for(self, recorded: str, today: Value) -> bool:
        if recorded == today or (self.is_masked and recorded == MASK):
            return True
        if not isinstance(today, str):
            return False
        if self.is_masked and MASK in recorded:
            return _fits(recorded.split(MASK), today)
        ours, theirs = _TOKENS.split(recorded), _TOKENS.split(today)  # text and tokens by turns
        pairs = zip(ours[1::2], theirs[1::2], strict=True)
        return ours[::2] == theirs[::2] and all(old == new or self._is_made_up(old) for old, new in pairs)

    def _is_made_up(self, token: str) -> bool:
        return token.startswith(("lc_", "0x")) or token in self._place_ids or token in self._message_ids

    @cached_property
    def _place_ids(self) -> set[str]:
        steps = self._recorded.timeline.steps
        tasks = [task for step in steps for task in step.tasks]
        asked = (one.id for task in tasks for one in task.interrupts)
        return {*(step.id for step in steps), *(task.id for task in tasks), *asked}

    @cached_property
    def _message_ids(self) -> set[str | int | None]:
        states = (self._recorded.state(step).values for step in self._recorded.timeline.steps)
        lists = (value for state in states for value in state.values() if isinstance(value, list))
        return {id_of(item) for items in lists for item in items if is_message(item)}


def _content(content: Json) -> Json:
    if not isinstance(content, list):
        return content
    return [
        {key: it for key, it in block.items() if key not in _BLOCK_IDS} if isinstance(block, dict) else block
        for block in content
    ]


def _fits(pieces: list[str], text: str) -> bool:
    """Whether `text` is these pieces in order, with anything between them."""
    first, *middle, last = pieces
    at = len(first)
    for piece in middle:
        if (found := text.find(piece, at)) < 0:
            return False
        at = found + len(piece)
    return text.startswith(first) and text[at:].endswith(last)
