"""Finds the secrets and personal data in a value."""

import re
from collections.abc import Callable, Iterator

from ..analysis.state.state_diff import path_key
from ..model.paths import StatePath, format_path
from ..model.record import Record
from ..model.secret_names import SECRET_TYPES, is_secret_name
from ..model.values import MISSING, Typed, Value, is_message
from .secret_patterns import (
    contacts_in,
    is_everyday_text,
    is_personal_name,
    is_placeholder,
    personal_data_in,
    secrets_in,
)

MAX_DEPTH = 200
MESSAGE_FRAME = frozenset({"type", "role", "id"})
"""What makes a message a message, and says nothing of its author."""


class Sensitive(Record, frozen=True, kw_only=True):
    """Where a value holds something that should not be stored. It does not repeat the datum."""

    path: str
    kind: str  # such as `API key` or `card number`
    personal: bool = False
    common: bool = False  # an email address or phone number, which many graphs hold on purpose


def find_sensitive(value: Value, path: StatePath = (), *, common: bool = False) -> list[Sensitive]:
    """The secrets and personal data in `value`, which is held at `path`. With `common`, contact details too."""
    found: dict[Sensitive, None] = {}
    for keys, leaf in leaves(value, path):
        text = leaf.decode(errors="replace") if isinstance(leaf, bytes) else leaf
        if isinstance(text, str) and (is_secret_type(leaf) or not is_placeholder(text)):
            name = next((key for key in reversed(keys) if isinstance(key, str)), "")
            for kind, personal, is_common in _kinds(name, text, common):
                found[Sensitive(path=format_path(keys), kind=kind, personal=personal, common=is_common)] = None
    return sorted(found, key=lambda one: one.common)


def _kinds(name: str, text: str, common: bool) -> Iterator[tuple[str, bool, bool]]:
    if shapes := secrets_in(text):
        yield shapes[0].kind, False, False
    elif is_secret_type(text) or (is_secret_name(name) and _could_be_secret(name, text)):
        yield "secret", False, False
    elif is_personal_name(name) and not personal_data_in(text) and re.fullmatch(r"[A-Z]{0,3}[\d -]{3,}[A-Z]?", text):
        yield "personal number", True, False
    yield from ((match.kind, True, False) for match in personal_data_in(text))
    yield from ((match.kind, True, True) for match in (contacts_in(text) if common else ()))


def _could_be_secret(name: str, text: str) -> bool:
    """Masking a harmless value costs little, but a false alarm does: `token` may hold a word or a ticker."""
    if "pass" in name.lower() or "pwd" in name.lower():
        return len(text) >= 4
    words = text.split()
    return 0 < len(words) < 3 and len(words[-1]) >= 8 and not words[-1].isalpha()


def is_secret_type(value: Value) -> bool:
    return isinstance(value, Typed) and value.kind in SECRET_TYPES


def named_part(value: Value) -> str | int | None:
    """Where a pair that names its own secret holds it: `{"name": "DB_PASSWORD", "value": ...}` or a header's tuple."""
    if isinstance(value, dict):
        name, part = value.get("name", value.get("key")), "value"
        return part if part in value and isinstance(name, str) and is_secret_name(name) else None
    is_pair = len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], str) and " " not in value[0]
    return 1 if is_pair and is_secret_name(value[0]) and not is_everyday_text(value[1]) else None


def leaves(
    value: Value, path: StatePath, on_pair: Callable[[Value], None] | None = None
) -> Iterator[tuple[StatePath, Value]]:
    """Each scalar in `value`, with its path. `on_pair` is given the secret of each pair that names one."""
    stack = [(path, value)]
    while stack:
        keys, item = stack.pop()
        if len(keys) > MAX_DEPTH:
            continue
        if on_pair and isinstance(item, dict | list | tuple) and (part := named_part(item)):
            on_pair(item[part] if isinstance(item, dict) else item[-1])
        if isinstance(item, dict):
            frame = MESSAGE_FRAME if is_message(item) else ()
            stack += [((*keys, path_key(key)), item[key]) for key in reversed(item) if key not in frame]
        elif isinstance(item, list | tuple):
            stack += [((*keys, at), item[at]) for at in reversed(range(len(item)))]
        elif item is not MISSING:
            yield keys, item
