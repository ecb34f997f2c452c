"""The server's JSON as the bytes that a saver stores. Messages and documents are known by their keys."""

from typing import Final

import msgspec

from ...model.values import Json
from ..checkpoints.decoding import PYDANTIC_2

ROOT: Final = "__root__"
"""LangGraph's name for the one field of a state that is not a dict."""

_MESSAGES = {kind.lower(): f"{kind}Message" for kind in ("Human", "AI", "System", "Tool", "Function", "Chat", "Remove")}
_MESSAGES |= {f"{name}Chunk": f"{name}Chunk" for name in _MESSAGES.values()}
_MESSAGE_KEYS = {"content", "additional_kwargs", "response_metadata"}


def packed_fields(values: Json) -> dict[str, bytes]:
    fields = values if isinstance(values, dict) else {} if values is None else {ROOT: values}
    return {name: pack(value) for name, value in fields.items()}


def pack(value: Json) -> bytes:
    return msgspec.msgpack.encode(_with_classes(value))


def _with_classes(value: Json) -> Json:
    if isinstance(value, list):
        return [_with_classes(item) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value.get("type")
    if isinstance(kind, str) and kind in _MESSAGES and value.keys() >= _MESSAGE_KEYS:
        module = kind.partition("Message")[0].lower().replace("remove", "modifier")
        return _model(f"langchain_core.messages.{module}", _MESSAGES[kind], value)
    if kind == "Document" and "page_content" in value:
        return _model("langchain_core.documents.base", kind, value)
    return {key: _with_classes(item) for key, item in value.items()}


def _model(module: str, name: str, fields: Json) -> msgspec.msgpack.Ext:
    return msgspec.msgpack.Ext(PYDANTIC_2, msgspec.msgpack.encode([module, name, fields, "model_validate_json"]))
