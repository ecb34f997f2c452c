"""What differs between two states, and what one step did to the state."""

from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from typing import Any, Literal, NamedTuple

from ...model.changes import Change, FieldDiff, StepDiff
from ...model.paths import StatePath, format_path
from ...model.recording import Recording
from ...model.runs import EDIT, Step, Write
from ...model.values import MISSING, Object, Unordered, Value, is_message
from .alignment import align
from .identity import fingerprint, id_of, identical, key_of
from .parallel_authors import Authors
from .task_input import is_edit, reducer_of

# Past either limit, a value is reported as one change.
MAX_DEPTH = 40
MAX_CHANGES = 2000


class Difference(NamedTuple):
    """A list index counts in the new list, except for a removed item."""

    keys: StatePath
    before: Value
    after: Value


def diff_values(before: Value, after: Value) -> list[Change]:
    """The paths at which two states, or any two values, differ."""
    return [_change(difference) for difference in differences(before, after)]


def diff_step(recording: Recording, step: Step) -> StepDiff:
    """Each field that the step wrote or changed, with who did it."""
    before, after = recording.state_before(step), recording.state(step)
    writes: dict[str, list[Write]] = {}
    for write in recording.writes(step):
        writes.setdefault(write.field, []).append(write)
    unreadable = after.unreadable or (before.unreadable and f"The state before this step: {before.unreadable}")
    if unreadable or step.source == "pending":
        return StepDiff(
            fields=tuple(FieldDiff(field=name, changes=(), writes=tuple(made)) for name, made in writes.items()),
            untouched=() if unreadable else tuple(name for name in after.values if name not in writes),
            applied=step.source != "pending",
            unreadable=unreadable,
        )
    fields, untouched = [], []
    for name in {**after.values, **before.values, **writes}:
        old, new, made = before.values.get(name, MISSING), after.values.get(name, MISSING), writes.get(name, [])
        found = field_differences(name, old, new, itemised=len(made) > 1)
        if not found and not made:
            untouched.append(name)
            continue
        authors = Authors(old, new, made)
        nobody = (EDIT,) if is_edit(step) else ()
        changes = (_change(one, _nodes(authors.of(one.keys, one.before, one.after)) or nobody) for one in found)
        fields.append(
            FieldDiff(
                field=name,
                changes=tuple(changes),
                writes=tuple(made),
                merged=_merged(new, made) and reducer_of(recording, step, name) != "",
                kept=_kept(new, found),
                inferred=name in after.inferred,
            )
        )
    return StepDiff(fields=tuple(fields), untouched=tuple(untouched))


def field_differences(field: str, before: Value, after: Value, *, itemised: bool = False) -> list[Difference]:
    """With `itemised`, a field's first value is split into its items, since they may have different writers."""
    if itemised and before is MISSING and isinstance(after, list | dict) and after:
        before = type(after)() if isinstance(after, list) else {}
    return differences(before, after, (field,))


def differences(before: Value, after: Value, keys: StatePath = ()) -> list[Difference]:
    if before is MISSING and keys and isinstance(after, list) and after and all(map(is_message, after)):
        before = []
    inside = _inside(before, after, keys) if len(keys) < MAX_DEPTH else None
    if inside is None:
        return [] if identical(before, after) else [Difference(keys, before, after)]
    if not keys and isinstance(after, dict):
        return list(inside)
    found = list(islice(inside, MAX_CHANGES + 1))
    return found if len(found) <= MAX_CHANGES else [Difference(keys, before, after)]


def path_key(key: Any) -> str | int:
    """A dict's key as part of a path, which holds only text and whole numbers."""
    return key if isinstance(key, str) or type(key) is int else repr(key)


def _inside(before: Value, after: Value, keys: StatePath) -> Iterator[Difference] | None:
    """None where the two cannot be compared part by part."""
    if isinstance(before, dict) and isinstance(after, dict):
        recast = isinstance(before, Object) and isinstance(after, Object) and before.kind != after.kind
        return None if recast and before != after else _in_dicts(before, after, keys)
    if isinstance(before, Unordered) and isinstance(after, Unordered):
        return _in_sets(before, after, keys)
    if isinstance(before, list) and isinstance(after, list):
        return _in_lists(before, after, keys)
    return None


def _in_dicts(before: dict[Any, Value], after: dict[Any, Value], keys: StatePath) -> Iterator[Difference]:
    for key in {**after, **before}:
        old, new = before.get(key, MISSING), after.get(key, MISSING)
        if old is not new:
            yield from differences(old, new, (*keys, path_key(key)))


def _in_sets(before: list[Value], after: list[Value], keys: StatePath) -> Iterator[Difference]:
    old = {fingerprint(item): at for at, item in enumerate(before)}
    new = {fingerprint(item): at for at, item in enumerate(after)}
    yield from (Difference((*keys, at), before[at], MISSING) for key, at in old.items() if key not in new)
    yield from (Difference((*keys, at), MISSING, after[at]) for key, at in new.items() if key not in old)


def _in_lists(before: list[Value], after: list[Value], keys: StatePath) -> Iterator[Difference]:
    size = len(before)
    if size <= len(after) and (size == 0 or identical(before[-1], after[size - 1])) and identical(before, after[:size]):
        yield from (Difference((*keys, at), MISSING, after[at]) for at in range(size, len(after)))
        return
    for block in align([key_of(item) for item in before], [key_of(item) for item in after]):
        added = []
        for i, j in zip_longest(block.left, block.right):
            if i is not None and j is not None and (block.equal or _is_revision(before[i], after[j])):
                if not identical(before[i], after[j]):
                    yield from differences(before[i], after[j], (*keys, j))
                continue
            if i is not None:
                yield Difference((*keys, i), before[i], MISSING)
            if j is not None:
                added.append(Difference((*keys, j), MISSING, after[j]))
        yield from added


def _is_revision(old: Value, new: Value) -> bool:
    """Whether an unmatched item is better read as an edit of the one whose place it took."""
    if id_of(old) is not None and id_of(new) is not None:
        return False
    if is_message(old) and is_message(new):
        return (old.get("type"), old.get("role")) == (new.get("type"), new.get("role"))
    return True


def _change(difference: Difference, nodes: tuple[str, ...] = ()) -> Change:
    keys, before, after = difference
    kind: Literal["added", "removed", "changed"]
    kind = "added" if before is MISSING else "removed" if after is MISSING else "changed"
    field = str(keys[0]) if keys else ""
    return Change(path=format_path(keys), field=field, kind=kind, before=before, after=after, nodes=nodes)


def _nodes(writes: Sequence[Write]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(write.node for write in writes))


def _merged(result: Value, writes: Sequence[Write]) -> bool:
    if not writes or result is MISSING:
        return False
    return not any(write.overwrite for write in writes) and not all(identical(result, w.value) for w in writes)


def _kept(result: Value, found: Sequence[Difference]) -> int:
    if not isinstance(result, list | dict) or any(len(one.keys) == 1 for one in found):
        return 0
    return len(result) - len({one.keys[1] for one in found if len(one.keys) > 2 or one.after is not MISSING})
