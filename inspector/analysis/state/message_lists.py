"""The lists of messages in a state, and what one step did to one of them."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from ...model.messages import as_message, role_of, tool_calls_of
from ...model.paths import StatePath, value_at
from ...model.values import Value, is_message
from .alignment import align
from .identity import fingerprint, id_of, identical

_MAX_DEPTH = 3


class ListChange(NamedTuple):
    """Positions count in the new list, except the first of each `removed`."""

    size: int
    added: dict[int, Value]
    edited: list[int]
    removed: list[tuple[int, int, Value]]  # where it was, and what now stands there


def message_paths(values: Value, path: StatePath = ()) -> Iterator[StatePath]:
    """Every list of messages in a field, or in a dict or model that a field holds."""
    if isinstance(values, list) and any(is_message(as_message(item)) for item in (*values[:1], *values[-1:])):
        yield path
    elif isinstance(values, dict) and len(path) < _MAX_DEPTH:
        for key, value in values.items():
            if isinstance(key, str):
                yield from message_paths(value, (*path, key))


def messages_at(values: Value, path: StatePath) -> list[Value]:
    found = value_at(values, path)
    return found if isinstance(found, list) else []


def substance(item: Value) -> Hashable:
    """Equal for a message as a node wrote it and as the reducer stored it, with an id and in another class."""
    message = as_message(item)
    if not is_message(message):
        return fingerprint(message)
    return fingerprint(
        [role_of(message), message["content"] or "", message.get("tool_call_id"), tool_calls_of(message)]
    )


def message_key(item: Value) -> Hashable:
    return id_of(item) or substance(item)


def list_change(before: Sequence[Value], after: Sequence[Value]) -> ListChange:
    if before == after[: len(before)]:
        return ListChange(len(after), dict(enumerate(after[len(before) :], len(before))), [], [])
    has_ids = all(map(id_of, (*before, *after)))
    key = message_key if has_ids else substance
    change = ListChange(len(after), {}, [], [])
    for equal, left, right in align([key(one) for one in before], [key(one) for one in after]):
        pairs = list(zip(left, right, strict=False))
        if equal or (not has_ids and [role_of(before[i]) for i in left] == [role_of(after[j]) for j in right]):
            change.edited.extend(
                j
                for i, j in pairs
                if not identical(before[i], after[j]) and substance(before[i]) != substance(after[j])
            )
        else:
            change.removed.extend((i, right.start, before[i]) for i in left)
            change.added.update((j, after[j]) for j in right)
    return change
