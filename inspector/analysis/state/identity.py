"""Whether two stored values are the same, and which list items are the same item."""

from collections.abc import Hashable

import msgspec

from ...model.values import Value, is_message, same

_ENCODER = msgspec.msgpack.Encoder(enc_hook=lambda value: str(value) if isinstance(value, str) else repr(value))


def identical(left: Value, right: Value) -> bool:
    """`same`, at the speed of `==` for large values, and safe at any depth."""
    if left is right:
        return True
    if not isinstance(left, dict | list):
        return not isinstance(right, dict | list) and same(left, right)
    if not isinstance(right, dict | list) or len(left) != len(right):
        return False
    try:
        # `==` alone takes True for 1 and NaN for a change. The encodings do neither, but depend on the order of keys.
        if left == right:
            return _is_conversation(left) or fingerprint(left) == fingerprint(right) or same(left, right)
        if isinstance(left, list) and isinstance(right, list):
            return all(map(identical, left, right))
        return same(left, right)
    except RecursionError:
        return False


def fingerprint(value: Value) -> Hashable:
    """Equal only for values that are the same."""
    try:
        return _ENCODER.encode(value)
    except (OverflowError, ValueError, TypeError):
        return repr(value)
    except RecursionError:
        return object()


def id_of(item: Value) -> str | int | None:
    """The id by which a list item is known, as a message or document is."""
    found = item.get("id") if isinstance(item, dict) else None
    return found if isinstance(found, str | int) and found != "" else None


def key_of(item: Value) -> Hashable:
    """What matches a list item with its later self: its id, or else its whole value."""
    found = id_of(item)
    return fingerprint(item) if found is None else ("id", found)


def _is_conversation(value: Value) -> bool:
    return is_message(value[0] if isinstance(value, list) and value else value)
