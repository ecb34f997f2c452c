"""What a call was given and what it returned, kept so that a replay can tell the request and give the reply again."""

import base64
import math
from functools import cache, lru_cache
from typing import Any

import msgspec
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.retrievers import BaseRetriever
from pydantic import BaseModel

from ...model.messages import media_in
from ...model.previews import Preview, PreviewWithFiles
from ...model.secret_names import is_secret_name
from ...model.values import Json, Value
from ...store.checkpoints.decoding import decode
from ..compat import callback_frames
from .saving.serializer import ForgivingSerializer

_BUDGET = 50_000_000
_LONGEST_REMEMBERED = 4096  # bytes of a message, which bounds the memory that remembering them takes
_PLAIN = (str, int, float, bool, type(None), list, dict)
# These say how a reply travels or where from, not what it is.
_NOT_SETTINGS = frozenset(
    {"tools", "_type", "stream", "streaming", "stream_options", "stream_usage", "base_url", "timeout", "max_retries"}
)
_SEARCH_SETTINGS = ("k", "top_k", "search_type", "search_kwargs")


class Whole(PreviewWithFiles):
    """A value as JSON, cut only where it is endless or enormous. `is_exact` is False once a type has been lost.

    Messages and documents at the top count as exact, since they are built again from their fields.
    """

    max_depth = 64
    cost_of_part = 100  # so that a value which holds itself is given up on soon

    def __init__(self, value: Any, files: dict[str, Json] | None = None) -> None:
        self.is_exact = True
        self._keeps_files = files is not None
        super().__init__(value, _BUDGET, {} if files is None else files)

    def _of(self, value: Any, depth: int) -> Json:
        kind = type(value)
        if kind not in _PLAIN:
            self.is_exact &= (not depth and isinstance(value, BaseMessage)) or (depth == 1 and kind is Document)
        elif (kind is dict and not all(type(key) is str for key in value)) or (
            kind is float and not math.isfinite(value)
        ):
            self.is_exact = False
        return super()._of(value, depth) if self._keeps_files else Preview._of(self, value, depth)


def kept_prompt(messages: list[Any], files: dict[str, Json]) -> tuple[list[Json], bool]:
    """The messages, and whether any is cut. Every call repeats them all, so plain ones take a quicker way."""
    kept, is_cut = [], False
    for message in messages:
        if (plain := _plain_message(message)) is None:
            whole = Whole(message, files)
            plain, is_cut = whole.value, is_cut or whole.is_cut
        kept.append(plain)
    return kept, is_cut


def _plain_message(message: Any) -> Json:
    """As `Whole` would give it. None for one that may hold a file or an object."""
    if type(message) not in (AIMessage, HumanMessage, SystemMessage, ToolMessage) or type(message.content) is not str:
        return None
    fields = vars(message)
    if fields.get("artifact") is not None or any(fields["additional_kwargs"].values()):
        return None
    try:
        encoded = msgspec.json.encode(fields)
    except (TypeError, ValueError, RecursionError, OverflowError):
        return None
    return _decoded_again(encoded) if len(encoded) <= _LONGEST_REMEMBERED else _decoded(encoded)


def _decoded(message: bytes) -> Json:
    fields = msgspec.json.decode(message)
    if media_in(fields["content"]):
        return None
    return {"type": fields["type"], "content": fields["content"]} | {name: it for name, it in fields.items() if it}


_decoded_again = lru_cache(maxsize=2048)(_decoded)


def kept_reply(reply: Any, shared: dict[str, Json], *, has_files: bool = False, **form: Json) -> dict[str, Any]:
    """The fields of a Call that hold `reply`. Its large parts go into `shared`."""
    whole = Whole(reply, shared if has_files else None)
    if not whole.is_exact:
        shared["packed"], form["is_packed"] = packed(reply), True
        form["is_tuple"] = type(reply) is tuple
    lacks = ("reply",) if whole.is_exact and whole.is_cut else ()
    return {"output": whole.value, "form": {key: it for key, it in form.items() if it}, "lacks": lacks}


def kept_result(result: Any, shared: dict[str, Json]) -> dict[str, Any]:
    """Of a tool. Its `output` is what the model reads, without the ToolMessage around it."""
    if not isinstance(result, ToolMessage):
        return kept_reply(result, shared, has_files=isinstance(result, list))
    kept = kept_reply(result, shared, has_files=not isinstance(result.content, str))
    fields = kept["output"]
    if "artifact" in fields:
        shared["artifact"] = fields["artifact"]
    rest = {key: it for key, it in fields.items() if key not in ("content", "artifact", "tool_call_id")}
    if not result.artifact and result.artifact is not None:  # the fields leave out what is empty
        rest["artifact"] = Whole(result.artifact).value
    return kept | {"output": fields["content"], "form": kept["form"] | {"message": rest}}


def packed(value: Any) -> str:
    """As LangGraph would checkpoint it. A message is given as its fields, or the objects in it would become dicts."""
    fields = vars(value) if isinstance(value, BaseMessage) else value
    return base64.b64encode(_serializer().dumps_typed([fields])[1]).decode()


def as_stored(value: Any) -> Value:
    """A live value as the read path would give it from a checkpoint, so that the two can be compared."""
    return decode(*_serializer().dumps_typed(value))


def settings_of(event: dict[str, Any]) -> Json:
    """Of a model call: temperature, stop words, the response schema and the like."""
    reported, given = event.get("metadata") or {}, event.get("invocation_params") or {}
    common = {key: reported.get(f"ls_{key}") for key in ("temperature", "max_tokens")}
    bound = given["tools"] if isinstance(given.get("tools"), list | tuple) else ()
    built_in = [tool for tool in bound if isinstance(tool, dict) and not tool.keys() & {"function", "input_schema"}]
    settings = {**common, **given, "built_in_tools": built_in or None}
    return Whole(
        {
            key: _schema(value) if isinstance(value, type) and issubclass(value, BaseModel) else value
            for key, value in settings.items()
            if value is not None and key not in _NOT_SETTINGS and not (isinstance(value, str) and is_secret_name(key))
        }
    ).value


def search_settings() -> Json:
    """Of the retriever that is being called. LangChain tells a callback nothing of them."""
    selves = (names["self"] for names in callback_frames.calling_locals())
    fields = vars(next((it for it in selves if isinstance(it, BaseRetriever)), BaseRetriever))
    return Whole({name: fields[name] for name in _SEARCH_SETTINGS if name in fields}).value


def error_parts(error: BaseException) -> Json:
    """Enough to raise its like again, for the `except` clauses and retry policies that look at it."""

    def plain(value: Any) -> bool:
        return type(value) in _PLAIN and Whole(value).is_exact

    status = getattr(getattr(error, "response", None), "status_code", None)
    return {
        "classes": [[kind.__module__, kind.__name__] for kind in type(error).__mro__[:-1]],
        "args": Whole(list(error.args)).value if all(map(plain, error.args)) else None,
        "attributes": Whole({name: value for name, value in vars(error).items() if plain(value)}).value,
        "status": status if isinstance(status, int) else None,
    }


@lru_cache(maxsize=64)
def _schema(kind: type[BaseModel]) -> Json:
    return kind.model_json_schema()


@cache
def _serializer() -> ForgivingSerializer:
    return ForgivingSerializer()
