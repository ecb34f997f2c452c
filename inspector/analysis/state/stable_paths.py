"""A path that keeps pointing at the same thing while the lists along it grow and shrink."""

from typing import NamedTuple

from ...model.paths import StatePath, absolute, value_at
from ...model.values import MISSING, Value, is_message
from .identity import id_of


class Item(NamedTuple):
    """The list item that has this id."""

    id: str | int
    is_message: bool


class Place(NamedTuple):
    keys: tuple[str | int | Item, ...]

    @classmethod
    def of(cls, state: Value, path: StatePath) -> "Place":
        keys: list[str | int | Item] = []
        holder = state
        for key in absolute(state, path):
            child = value_at(holder, (key,))
            found = id_of(child) if isinstance(holder, list) else None
            unique = found is not None and sum(id_of(item) == found for item in holder) == 1
            keys.append(Item(found, is_message(child)) if found is not None and unique else key)
            holder = child
        return cls(tuple(keys))

    @property
    def field(self) -> str:
        return str(self.keys[0])

    @property
    def in_message(self) -> bool:
        return any(isinstance(key, Item) and key.is_message for key in self.keys)

    def path_in(self, state: Value) -> StatePath | None:
        """None where an item on the way is not in `state`."""
        path: list[str | int] = []
        holder = state
        for key in self.keys:
            if isinstance(key, Item):
                items = holder if isinstance(holder, list) else []
                index = next((at for at in reversed(range(len(items))) if id_of(items[at]) == key.id), None)
                if index is None:
                    return None
                key = index
            path.append(key)
            holder = value_at(holder, (key,))
        return tuple(path)

    def value_in(self, state: Value) -> Value:
        path = self.path_in(state)
        return MISSING if path is None else value_at(state, path)
