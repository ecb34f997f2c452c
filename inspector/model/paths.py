"""Paths into state, written as code reaches them: `job.limits.used`, `messages[-1].tool_calls`, `rates["a.b"]`."""

import json
import re
from functools import lru_cache
from typing import Any, TypeAlias

from ..errors import InputError
from .values import MISSING, Value

StatePath: TypeAlias = tuple[str | int, ...]

_PLAIN_KEY = re.compile(r'[^.\[\]"\s](?:[^.\[\]"\x00-\x1f]*[^.\[\]"\s])?')
_PART = re.compile(rf'\[(-?[0-9]{{1,40}})\]|\[("(?:[^"\\]|\\.)*")\]|(\.?)({_PLAIN_KEY.pattern})')


def format_path(path: StatePath) -> str:
    parts = []
    for key in path:
        if isinstance(key, int):
            parts.append(f"[{int(key)}]")
        elif _PLAIN_KEY.fullmatch(key):
            parts.append(f".{key}" if parts else key)
        else:
            parts.append(f"[{json.dumps(key, ensure_ascii=False)}]")
    return "".join(parts)


@lru_cache(maxsize=4096)
def parse_path(text: str) -> StatePath:
    """The inverse of `format_path`. The empty text is the whole state."""
    keys: list[str | int] = []
    at = 0
    while at < len(text):
        part = _PART.match(text, at)
        if not part or (part[4] and bool(part[3]) != bool(keys)):
            raise _unreadable(text, at)
        try:
            keys.append(int(part[1]) if part[1] else json.loads(part[2]) if part[2] else part[4])
        except ValueError:
            raise _unreadable(text, at) from None
        at = part.end()
    return tuple(keys)


def _unreadable(text: str, at: int) -> InputError:
    return InputError(
        f"The path {text[:200]!r} cannot be read from character {at + 1}.",
        'Write it like review.score, messages[-1].content or rates["a.b"].',
    )


def field_of(path: str) -> str:
    """The top-level field that a path starts from."""
    keys = parse_path(path)
    return str(keys[0]) if keys else ""


def overlaps(left: StatePath, right: StatePath) -> bool:
    """Whether one path is the other or lies inside it."""
    return all(ours == theirs for ours, theirs in zip(left, right, strict=False))


def value_at(value: Value, path: StatePath) -> Value:
    """What stored state holds at `path`, or MISSING."""
    for key in path:
        value = _child(value, key)
    return value


def absolute(value: Value, path: StatePath) -> StatePath:
    """`path` with each negative index counted from the start of its list in `value`."""
    keys: list[str | int] = []
    for key in path:
        if isinstance(value, list) and isinstance(key, int) and -len(value) <= key < 0:
            key += len(value)
        keys.append(key)
        value = _child(value, key)
    return tuple(keys)


def _child(value: Value, key: Any) -> Value:
    if isinstance(value, dict):
        return value.get(key, MISSING)
    if isinstance(value, list | tuple | str) and isinstance(key, int) and -len(value) <= key < len(value):
        return value[key]
    return MISSING
