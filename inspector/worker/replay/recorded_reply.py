"""A recorded reply as the objects that the calling code was given."""

import base64
import copy
import dataclasses
import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from itertools import accumulate, pairwise
from types import SimpleNamespace
from typing import Any, NoReturn

from langchain_core.documents import Document
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    ToolMessage,
    message_chunk_to_message,
    messages_from_dict,
)
from langgraph.store.base import Item, SearchItem
from langgraph.types import Command

from ...model.previews import with_files
from ...model.trace import Call
from ...model.values import Json, is_message
from ..rebuild.reviver import Reviver, UnreadableError

_COMMAND_FIELDS = {"graph", "update", "resume", "goto"}


class RecordedReply:
    """Raises UnreadableError if the record is not whole."""

    seconds = 0.0

    def __init__(self, call: Call, reviver: Reviver) -> None:
        self.call = call
        is_packed = call.form.get("is_packed")
        if "reply" in call.lacks:
            raise UnreadableError("was not kept whole")
        written = _unpacked(call, "packed_writes", reviver) if call.form.get("has_writes") else ()
        self.writes = [pair for write in written for pair in write.items()]
        if is_packed:
            self.value = _unpacked(call, "packed", reviver)
            self.value = tuple(self.value) if call.form.get("is_tuple") else self.value
            self.value = _with_pairs(self.value) if isinstance(self.value, Command) else self.value
        else:
            self.value = self._from_json()

    @property
    def commands(self) -> list[Command[Any]]:
        return [it for it in (self.value if isinstance(self.value, list) else [self.value]) if isinstance(it, Command)]

    def messages(self) -> list[BaseMessage]:
        self._raise_if_failed()
        others = with_files(self.call.form.get("others", []), self.call.shared)
        return [message_chunk_to_message(message_of(fields)) for fields in (self.value, *others)]

    def chunks(self) -> Iterator[AIMessageChunk]:
        """Text comes in the recorded pieces. All else, such as tool calls and usage, comes with the last."""
        if self.value is not None:
            whole = _as_chunk(message_of(self.value))
            text, lengths = whole.content, self.call.form.get("chunks", ())
            if isinstance(text, str) and lengths and sum(lengths) == len(text):
                *pieces, whole.content = (text[start:end] for start, end in pairwise([0, *accumulate(lengths)]))
                yield from (AIMessageChunk(content=piece, id=whole.id) for piece in pieces)
            whole.chunk_position = None if self.call.error else "last"
            yield whole
        self._raise_if_failed()

    def result(self, tool_call_id: str | None) -> Any:
        self._raise_if_failed()
        if self.call.kind == "store":
            return self._items()
        if self.call.kind == "retriever":
            return [Document(**it) if type(it) is dict and "page_content" in it else it for it in self.value]
        if "message" in self.call.form:
            message = ToolMessage(**{**self.value, "tool_call_id": tool_call_id or ""})
            return message if tool_call_id else message.content
        if tool_call_id and self.call.details.get("status") == "error" and not self.call.is_whole:
            return ToolMessage(self.value, tool_call_id=tool_call_id, name=self.call.name, status="error")
        for message in [it for it in self._carried() if isinstance(it, ToolMessage)][-1:]:
            message.tool_call_id = tool_call_id or message.tool_call_id
        return self.value

    def rename_messages(self, ids: Mapping[Any, Any]) -> None:
        """A handoff carries the conversation. Under the recorded ids, a reducer would add it a second time."""
        for message in self._carried():
            message.id = ids.get(message.id, message.id)

    def _carried(self) -> Iterator[BaseMessage]:
        waiting: list[Any] = [(command.update, command.goto) for command in self.commands]
        for part in waiting:  # grows as it goes
            if isinstance(part, BaseMessage):
                yield part
            elif isinstance(part, dict | list | tuple):
                waiting += part.values() if isinstance(part, dict) else part
            elif type(part).__name__ in ("Send", "Overwrite"):
                waiting.append(part.arg if hasattr(part, "arg") else part.value)

    def _from_json(self) -> Any:
        call = self.call
        value = copy.deepcopy(with_files(call.output, call.shared))
        if "message" in call.form:
            artifact = (
                {"artifact": with_files(call.shared["artifact"], call.shared)} if "artifact" in call.shared else {}
            )
            return copy.deepcopy({**call.form["message"], **artifact}) | {"content": value}
        if not call.is_whole and call.kind == "tool" and isinstance(value, dict) and value.keys() == _COMMAND_FIELDS:
            return Command(**{**value, "update": _with_messages(value["update"])})
        return value

    def _items(self) -> Any:
        times = iter(self.call.form.get("times", ()))
        began = datetime.fromtimestamp(self.call.started, UTC)

        def item(found: Any) -> Any:
            if not isinstance(found, dict):
                return tuple(found) if isinstance(found, list) else found
            created, updated = map(datetime.fromisoformat, next(times, [began.isoformat()] * 2))
            fields = {**found, "namespace": tuple(found["namespace"]), "created_at": created, "updated_at": updated}
            return SearchItem(**fields) if self.call.name == "search" else Item(**fields)

        return list(map(item, self.value)) if isinstance(self.value, list) else item(self.value)

    def _raise_if_failed(self) -> None:
        if failure := self.call.error:
            raise _error(failure.kind, failure.message, self.call.form.get("error") or {})


class Unanswered:
    """A call that the original gave up waiting for. It never answers, so that the same timeout ends it."""

    def __init__(self, seconds: float, give_up: Callable[[], NoReturn]) -> None:
        self.seconds = seconds
        self._give_up = give_up

    def result(self, *_: object) -> NoReturn:
        self._give_up()

    messages = chunks = result


def _unpacked(call: Call, name: str, reviver: Reviver) -> Any:
    if not call.shared.get(name):
        raise UnreadableError("was masked")
    return reviver.revive("msgpack", base64.b64decode(call.shared[name]))[0]


def message_of(fields: Json) -> BaseMessage:
    return messages_from_dict([{"type": fields["type"], "data": copy.deepcopy(fields)}])[0]


def _with_pairs(command: Command[Any]) -> Command[Any]:
    """An update that was a list of tuples is stored as a list of lists, which LangGraph would take for a value."""
    update = command.update
    is_pairs = isinstance(update, list) and all(isinstance(it, list) and len(it) == 2 for it in update)
    return dataclasses.replace(command, update=[tuple(it) for it in update or ()]) if is_pairs else command


def _as_chunk(message: BaseMessage) -> AIMessageChunk:
    if isinstance(message, AIMessageChunk):
        return message
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    pieces = [
        {"name": call["name"], "args": json.dumps(call["args"]), "id": call["id"], "index": at}
        for at, call in enumerate(calls)
    ]
    fields = {name: it for name, it in vars(message).items() if name not in ("type", "tool_calls")}
    return AIMessageChunk(**fields, tool_call_chunks=pieces)  # type: ignore[arg-type]


def _with_messages(value: Json) -> Any:
    if is_message(value) and "type" in value:
        return message_of(value)
    if isinstance(value, dict):
        return {key: _with_messages(item) for key, item in value.items()}
    return list(map(_with_messages, value)) if isinstance(value, list) else value


def _error(kind: str, message: str, parts: Json) -> BaseException:
    """Of the recorded class if it is loaded, else of the nearest that is. Its constructor is not run."""
    for module, name in parts.get("classes") or [("builtins", kind)]:
        found = getattr(sys.modules.get(module), "__dict__", {}).get(name)
        if isinstance(found, type) and issubclass(found, Exception):
            with suppress(TypeError):  # a compiled class, such as Pydantic's ValidationError
                return _alike(found, kind, message, parts)
    return _alike(Exception, kind, message, parts)


def _alike(base: type[Exception], kind: str, message: str, parts: Json) -> Exception:
    def built(of: type[Exception]) -> Exception:
        error = of.__new__(of)
        error.args = tuple([message] if parts.get("args") is None else parts["args"])
        vars(error).update(parts.get("attributes", {}))
        if status := parts.get("status"):
            vars(error)["response"] = SimpleNamespace(status_code=status, headers={})
        return error

    if base.__name__ == kind:
        with suppress(AttributeError, TypeError, LookupError):  # its __str__ needs what could not be kept
            if str(error := built(base)) == message:
                return error
    return built(type(kind, (base,), {"__str__": lambda _: message, "__module__": base.__module__}))
