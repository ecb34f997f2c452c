"""Puts secrets back into a value that was edited while they were masked."""

from ..errors import InputError
from ..model.previews import MASK
from ..model.values import Value


def unmasked(edited: Value, masked: Value, original: Value) -> Value:
    """What was made of `masked` by editing, with the parts that were left alone as they are in `original`."""
    value = _restored(edited, masked, original)
    if masked is not original and repr(value).count(MASK) > repr(original).count(MASK):
        raise InputError("A masked secret was changed or moved.", "Type it in full, or choose Show secrets first.")
    return value


def _restored(edited: Value, masked: Value, original: Value) -> Value:
    if masked is original:
        return edited
    if isinstance(edited, dict) and isinstance(masked, dict):
        # Masking keeps the order of keys, and may change a key too.
        known = dict(zip(masked, original, strict=True))
        return {
            known.get(key, key): _restored(item, masked[key], original[known[key]]) if key in known else item
            for key, item in edited.items()
        }
    if isinstance(edited, list) and isinstance(masked, list) and _keeps_places(edited, masked):
        return [*map(_restored, edited, masked, original), *edited[len(masked) :]]
    return original if edited == masked else edited


def _keeps_places(edited: list[Value], masked: list[Value]) -> bool:
    """Masked items look alike, so each must be where it was, and unchanged if there are several."""
    holders = [at for at, item in enumerate(masked) if MASK in repr(item)]
    if len(edited) < len(masked):
        return False
    return len(holders) == 1 or all(edited[at] == masked[at] for at in holders)
