"""Which of a step's parallel writes to one field brought about a given change."""

from collections.abc import Sequence
from functools import cached_property

from ...model.paths import StatePath, value_at
from ...model.runs import Write
from ...model.values import MISSING, Unordered, Value, is_message
from .identity import id_of, identical, key_of


class Authors:
    """The writes to one field in one step, with the field before and after them."""

    def __init__(self, before: Value, after: Value, writes: Sequence[Write]) -> None:
        self._before = before
        self._after = after
        self._writes = writes

    def of(self, keys: StatePath, old: Value, new: Value) -> Sequence[Write]:
        """The writes behind the change at `keys`, in order. All that could be, where they cannot be told apart."""
        if len(self._writes) < 2:
            return self._writes
        inner = keys[1:]
        if inner and isinstance(self._after, list) and isinstance(inner[0], int):
            found = self._of_item(old) if new is MISSING and len(inner) == 1 else self._of_position(inner[0])
        else:
            found = self._of_path(inner, new)
        return found or [write for write in self._writes if write.value not in (None, 0, "", [], {})] or self._writes

    def _of_position(self, index: int) -> Sequence[Write]:
        from_end = index - len(self._after)
        if -len(self._appended) <= from_end:
            return [self._appended[from_end]]
        return self._of_item(self._after[index])

    def _of_item(self, item: Value) -> Sequence[Write]:
        return self._by_item.get(key_of(item), ())

    def _of_path(self, inner: StatePath, new: Value) -> Sequence[Write]:
        if found := [write for write in self._writes if identical(value_at(write.value, inner), new)]:
            return found if new is not MISSING else ()
        for depth in range(len(inner), 0, -1):
            reaching = [write for write in self._writes if value_at(write.value, inner[:depth]) is not MISSING]
            holding = [w for w in reaching if _holds(value_at(w.value, inner[:depth]), new)]
            if isinstance(inner[-1], int) and depth == len(inner):
                continue  # a position in a write is not a position in the merged list
            if reaching:
                return holding or reaching
        return ()

    @cached_property
    def _appended(self) -> list[Write]:
        """The write behind each item at the list's end, when the reducer simply appended them all."""
        items = [(write, item) for write in self._writes for item in items_of(write.value)]
        known = len(self._before) if isinstance(self._before, list) else 0
        if isinstance(self._after, Unordered) or len(self._after) != known + len(items):
            return []
        in_order = all(became(item, stored) for (_, item), stored in zip(items, self._after[known:], strict=True))
        return [write for write, _ in items] if in_order else []

    @cached_property
    def _by_item(self) -> dict[object, list[Write]]:
        found: dict[object, list[Write]] = {}
        for write in self._writes:
            for item in items_of(write.value):
                found.setdefault(key_of(item), []).append(write)
        return found


def items_of(value: Value) -> list[Value]:
    return value if isinstance(value, list) else [value]


def _holds(container: Value, item: Value) -> bool:
    return isinstance(container, list) and any(identical(one, item) for one in container)


def became(written: Value, stored: Value) -> bool:
    """A message may be written in shorthand, and is given an id on its way into the state."""
    if is_message(stored) and id_of(written) is None:
        content = written.get("content") if isinstance(written, dict) else items_of(written)[-1:]
        return content in (stored["content"], [stored["content"]])
    return key_of(written) == key_of(stored)
