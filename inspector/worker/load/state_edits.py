"""Applies the user's edits to live state. Only the chosen paths change."""

import copy
import dataclasses
import enum
import uuid
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from pydantic import BaseModel, ValidationError

from ...debug_log import log_caught
from ...errors import InputError, suggestion
from ...model.paths import StatePath, format_path, parse_path
from ...model.previews import literal
from ...model.protocol.control import Edit
from ...model.values import MISSING
from ..compat import channel_ops, graph_parts
from ..compat.backports import validated_by_name
from ..compat.channel_ops import Channels
from ..compat.graph_parts import Graph
from ..failures import summary
from .input_checks import as_messages, check_state, coerced, invalid, typed


def apply_edits(graph: Graph, channels: Channels, edits: Sequence[Edit]) -> set[str]:
    """Replace the edited channels, and return their names."""
    builder = graph_parts.builder_of(graph)
    if builder is None:
        if edits:
            raise InputError("An entrypoint has no state fields to edit.", "Start a new run with another input.")
        return set()
    edited: set[str] = set()
    # A dataclass or model says what its fields are. A TypedDict does not hold a node to its types, nor do we.
    strict = not issubclass(builder.state_schema, dict) if isinstance(builder.state_schema, type) else False
    for edit in edits:
        field, *rest = state_path(graph, edit.path)
        name = str(field)
        channel = channels[name]
        if edit.append and not rest and channel_ops.reducer_of(channel):
            channels[name] = _reduced(graph, name, channel, edit.value, strict)
        else:
            old = channel.get() if channel.is_available() else MISSING
            new = _with_edit(old, (name,), tuple(rest), edit)
            value = coerced(graph, name, new, strict=strict)
            channels[name] = channel_ops.holding(
                channel, _with_ids(value) if channel_ops.reducer_of(channel) else value
            )
        edited.add(name)
    if edited:
        fields = builder.schemas[builder.state_schema]
        check_state(builder.state_schema, channel_ops.values_of(channels, fields), partial=True, only=edited)
    return edited


def state_path(graph: Graph, text: str) -> StatePath:
    fields = graph_parts.state_fields(graph)
    path = parse_path(text)
    if fields == [graph_parts.ROOT] and path[:1] != (graph_parts.ROOT,):
        path = (graph_parts.ROOT, *path)
    if not path or path[0] not in fields:
        name = str(path[0]) if path else ""
        raise InputError(f"The state has no field {name!r}.", f"{suggestion(name, fields)}It has: {', '.join(fields)}.")
    return path


def value_at(value: Any, path: StatePath) -> Any:
    """What live state holds at `path`, or MISSING."""
    for key in path:
        try:
            if isinstance(value, dict):
                value = dict.get(value, key, MISSING)
            else:
                value = value[key] if isinstance(key, int) else getattr(value, key)
        except (LookupError, AttributeError, TypeError):
            return MISSING
    return value


def _reduced(graph: Graph, field: str, channel: Any, value: Any, strict: bool) -> Any:
    if channel.is_available() and isinstance(channel.get(), list) and not isinstance(value, list):
        value = [value]
    twin = channel.copy()
    update = coerced(graph, field, value, strict=strict, is_update=True)
    try:
        twin.update([_with_ids(update)])
    except Exception as error:
        log_caught("appending through a reducer")
        cause = f"The reducer of {field} refused {literal(value)}: {summary(error)}"
        raise InputError(cause, "Change the value, or set the field instead of appending.") from None
    return twin


def _with_ids(value: Any) -> Any:
    """Reducers and diffs match messages by id."""
    if not isinstance(value, list):
        return value
    return [
        item.model_copy(update={"id": str(uuid.uuid4())}) if isinstance(item, BaseMessage) and not item.id else item
        for item in value
    ]


def _with_edit(holder: Any, here: StatePath, rest: StatePath, edit: Edit) -> Any:
    """A copy of `holder` with the edit made at `rest`. All that is off the path is shared."""
    if not rest:
        return _appended(holder, here, edit.value) if edit.append else _like(holder, edit.value, here)
    key, where = rest[0], format_path(here)
    if holder is MISSING or holder is None:
        if isinstance(key, int):
            raise InputError(f"{where} is {literal(holder)}, so it has no item {key}.", f"Set {where} as a whole.")
        holder = {}
    if isinstance(holder, list | tuple):
        if not isinstance(key, int) or not -len(holder) <= key < len(holder):
            raise InputError(f"{where} has {len(holder)} items, and no item {key!r}.", f"Write it like {where}[0].")
    elif not isinstance(holder, dict) and key not in (names := _field_names(holder)):
        if not names:
            raise InputError(f"{where} is {literal(holder)}, which has no parts.", f"Set {where} as a whole.")
        raise InputError(f"{where} has no field {key!r}.", f"{suggestion(str(key), names)}It has: {', '.join(names)}.")
    return _with_part(holder, key, _with_edit(value_at(holder, (key,)), (*here, key), rest[1:], edit), here)


def _with_part(holder: Any, key: Any, part: Any, here: StatePath) -> Any:
    if isinstance(holder, tuple):
        items = [*holder]
        items[key] = part
        return type(holder)(*items) if hasattr(holder, "_fields") else tuple(items)
    twin = copy.copy(holder)
    if isinstance(holder, dict | list):
        twin[key] = part
    elif isinstance(holder, BaseModel):
        try:
            fields = {**vars(holder), **(holder.model_extra or {}), key: part}
            vars(twin)[key] = getattr(validated_by_name(type(holder), fields), key)
        except ValidationError as error:
            raise invalid(here, error.errors()[0]) from None
    else:
        annotation = next(field.type for field in dataclasses.fields(holder) if field.name == key)
        object.__setattr__(twin, key, typed(annotation, part, (*here, key), strict=True))
    return twin


def _field_names(holder: Any) -> list[str]:
    if isinstance(holder, BaseModel):
        return list(type(holder).model_fields)
    return [field.name for field in dataclasses.fields(holder)] if dataclasses.is_dataclass(holder) else []


def _appended(old: Any, here: StatePath, value: Any) -> Any:
    items = value if isinstance(value, list) else [value]
    if old is MISSING or old is None:
        return items
    if isinstance(old, list | tuple):
        return [*old, *(_like(old[-1], item, (*here, len(old))) if old else item for item in items)]
    if isinstance(old, str) and isinstance(value, str):
        return old + value
    where = format_path(here)
    raise InputError(f"{where} is {literal(old)}, so nothing can be appended to it.", "Set it instead.")


def _like(old: Any, value: Any, here: StatePath) -> Any:
    """JSON that replaces a message or an object becomes one too, even where no annotation asks for that."""
    if isinstance(old, BaseMessage) and isinstance(value, dict | str):
        (message,) = as_messages(format_path(here), [value], indexed=False)
        return message
    if isinstance(old, list) and isinstance(value, list) and old and all(isinstance(it, BaseMessage) for it in old):
        return as_messages(format_path(here), value)
    if isinstance(value, dict) and _field_names(old):
        return typed(type(old), value, here, strict=True)
    if isinstance(old, enum.Enum):
        return typed(type(old), value, here, strict=False)
    return value
