"""Notices a reducer that changes the old value in place instead of returning a new one."""

import copy
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

from langgraph.channels import BinaryOperatorAggregate

from ...model.paths import format_path
from ...model.trace import Mutation

Notice: TypeAlias = Callable[[str, Any, Mutation], None]
"""Told the field, the update that was being applied, and the change."""

_PURE = (operator.add, operator.or_, operator.concat, max, min)
_DEPTH = 2
_MAX_NESTED = 200  # the items of a larger container are compared, but not their insides


def watched_channels(channels: Mapping[str, Any], notice: Notice) -> dict[str, Any]:
    return {name: _watched(name, channel, notice) for name, channel in channels.items()}


def _watched(name: str, channel: Any, notice: Notice) -> Any:
    if type(channel) is not BinaryOperatorAggregate:
        return channel
    reducer = channel.operator
    if reducer in _PURE or (getattr(reducer, "__module__", None) or "").startswith("langgraph."):
        return channel
    code = getattr(reducer, "__code__", None)
    change = Mutation(
        path=format_path((name,)),
        by="reducer",
        file=code.co_filename if code else "",
        line=code.co_firstlineno if code else None,
    )

    def reduce(old: Any, update: Any) -> Any:
        before = _contents(old, _DEPTH)
        new = reducer(old, update)
        after = _contents(old, _DEPTH)
        if len(before) != len(after) or not all(map(operator.is_, before, after)):
            notice(name, update, change)
        return new

    twin = copy.copy(channel)
    twin.operator = reduce
    return twin


def _contents(value: Any, depth: int) -> list[Any]:
    """The objects that a container holds, to be compared by identity."""
    items: list[Any] = []
    with suppress(RuntimeError):  # another task is changing it
        if isinstance(value, dict):
            items = [*dict.keys(value), *dict.values(value)]
        elif type(value) in (list, set):
            items = list(value)
    if depth > 1 and len(items) <= _MAX_NESTED:
        items += [inner for item in items if type(item) in (dict, list, set) for inner in _contents(item, depth - 1)]
    return items
