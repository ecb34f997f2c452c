"""Rebuilds a delta channel between its snapshots. Its reducer is not stored, so the result is an inference."""

from collections.abc import Iterable

from ...model.runs import Write
from ...model.values import MISSING, Object, Opaque, Value, is_message, same

NO_REDUCER = Opaque("stored as updates to a reducer that cannot be imitated")
NO_HISTORY = Opaque("stored as updates, and the earlier ones are gone")

_REMOVE_ALL = "__remove_all__"
_ROLES = {"user": "human", "human": "human", "assistant": "ai", "ai": "ai", "system": "system"}


def fold(value: Value, writes: Iterable[Write]) -> Value:
    """Apply writes as the usual reducers would: messages by id, lists by joining, dicts by merging."""
    for write in writes:
        if value is MISSING and write.field == "messages" and isinstance(write.value, str):
            value = [_as_message(write.value)]  # an agent may be started with bare text
            continue
        value = write.value if write.overwrite else _reduce(value, write.value)
        if write.field == "files" and isinstance(value, dict):  # a deep agent deletes a file by writing None
            value = {path: file for path, file in value.items() if file is not None}
    return value


def agrees(inferred: Value, snapshot: Value) -> bool:
    """Whether a rebuilt value is the stored one. A reducer fills in a message's id and defaults."""
    return same(_gist(inferred), _gist(snapshot))


def _gist(value: Value) -> Value:
    return [item["content"] if is_message(item) else item for item in value] if isinstance(value, list) else value


def _reduce(value: Value, update: Value) -> Value:
    if isinstance(value, Opaque) or isinstance(update, Opaque):
        return value if isinstance(value, Opaque) else update
    if value is MISSING or isinstance(value, list):
        items = [] if value is MISSING else value
        updates = update if isinstance(update, list) else [update]
        if any(map(is_message, updates)) or (items and is_message(items[0])):
            return _merge_messages(items, updates)
        if isinstance(update, list):
            return items + update
    if isinstance(update, dict) and (value is MISSING or isinstance(value, dict)):
        return update if value is MISSING else value | update
    return NO_REDUCER


def _merge_messages(messages: list[Value], updates: list[Value]) -> list[Value]:
    merged = list(messages)
    for message in map(_as_message, updates):
        id_ = message.get("id") if isinstance(message, dict) else None
        ids = [item.get("id") if isinstance(item, dict) else None for item in merged] if id_ else []
        if id_ and message.get("type") == "remove":
            merged = [item for item, own in zip(merged, ids, strict=True) if id_ not in (own, _REMOVE_ALL)]
        elif id_ in ids:
            merged[ids.index(id_)] = message
        else:
            merged.append(message)
    return merged


def _as_message(value: Value) -> Value:
    match value:
        case str(content):
            return Object("Message", {"content": content, "type": "human"})
        case [str(role), content] if role in _ROLES:
            return Object("Message", {"content": content, "type": _ROLES[role]})
    return value
