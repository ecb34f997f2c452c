"""A change of state under consideration, and what the state holds at each path once it is made."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from types import NoneType
from typing import Any, TypeAlias

from ....model.paths import StatePath
from ....model.previews import MASK, Preview
from ....model.record import Record
from ....model.values import MISSING, Json, same
from ...compat import graph_parts
from ...load import field_types
from ...load.state_edits import value_at
from ..router_scene import RouterScene

MAX_SIZE = 6000
"""Of a value in a change, in characters. Alternatives are stored with every decision."""


class CandidateChange(Record, frozen=True, kw_only=True):
    """One new value. Changes are tried lightest first, then by rank, then by how far their numbers move."""

    path: StatePath
    value: Json
    rank: int
    weight: int = 1


Change: TypeAlias = dict[StatePath, CandidateChange]


@dataclass
class ChangeSite:
    path: StatePath
    live: Any  # MISSING when the path is absent
    kinds: list[Any]  # as declared

    @cached_property
    def value(self) -> Json:
        """As JSON, or MISSING when it is absent or too large to be given back with a small change."""
        if type(self.live) is Decimal:
            return float(self.live)
        shown = Preview(self.live, MAX_SIZE)
        is_cut = shown.cut and not shown.cut.is_name_only
        return MISSING if self.live is MISSING or is_cut or MASK in str(shown.value) else shown.value

    @property
    def is_unset(self) -> bool:
        return self.live is MISSING or self.live is None

    def is_whole(self, *beside: Any) -> bool:
        """Whether its numbers are integers: as declared, or else as it and those that it is compared with are."""
        if int in self.kinds or float in self.kinds:
            return float not in self.kinds
        return all(type(number) is int for number in (self.value, *beside) if type(number) in (int, float))

    def suits(self, value: Json) -> bool:
        """Whether the declared type allows `value`. Only scalars, literals and enums are checked."""
        if value is None:
            return not self.kinds or NoneType in self.kinds
        if field_types.is_closed(self.kinds):
            return any(same(value, member) for member in field_types.members(self.kinds))
        if self.kinds and all(kind in (int, float, str, bool, NoneType) for kind in self.kinds):
            return type(value) in self.kinds or (type(value) is int and float in self.kinds)
        return True


class ChangeSites:
    """The paths of a router's input that an edit can set."""

    def __init__(self, scene: RouterScene) -> None:
        self._scene = scene
        self._is_root = scene.view.channels.keys() == {graph_parts.ROOT}

    def original(self, path: StatePath) -> Any:
        return value_at(self._scene.values, self._full(path))

    def fields(self) -> list[StatePath]:
        return [()] if self._is_root else [(name,) for name in self._scene.view.channels]

    def at(self, path: StatePath, change: Change) -> ChangeSite | None:
        """None for what is not state to be set, such as `remaining_steps` or a property."""
        full = self._full(path)
        if not full or full[0] not in self._scene.view.channels:
            return None
        live = self._current(path, change)
        holder = self._current(path[:-1], change) if len(full) > 1 else {}
        is_computed = hasattr(type(holder), str(full[-1])) and not isinstance(holder, dict | tuple)
        if is_computed and full[-1] not in field_types.fields_of(holder.__class__):
            return None
        kinds = field_types.options_at(self._scene.view.channels[str(full[0])].ValueType, full[1:])
        if not kinds and not isinstance(holder, dict | list):
            kinds = field_types.options_at(type(holder), full[-1:])
        if live is not MISSING and field_types.is_enum(type(live)) and not kinds:
            kinds = [type(live)]
        return ChangeSite(path, live, kinds)

    def with_move(self, change: Change, move: CandidateChange) -> Change | None:
        """No path of the result lies inside another, and each one's parent exists. None if that cannot be."""
        path, value = move.path, move.value
        if outer := next((it for it in change.values() if it.path == path[: len(it.path)] != path), None):
            value = _with_part(outer.value, path[len(outer.path) :], value)
            move = CandidateChange(path=outer.path, value=value, rank=max(outer.rank, move.rank), weight=outer.weight)
        else:
            while len(self._full(path)) > 1 and _is_unset(self.original(path[:-1])):
                path, value = path[:-1], _with_part(MISSING, path[-1:], value)
            if path[-1:] in ((0,), (-1,)) and value is not MISSING and _is_empty_list(self.original(path[:-1])):
                path, value = path[:-1], [value]
            move = CandidateChange(path=path, value=value, rank=move.rank, weight=move.weight)
        if move.value is MISSING or len(str(move.value)) > MAX_SIZE:
            return None
        kept = {other: it for other, it in change.items() if other[: len(move.path)] != move.path}
        original = self.original(move.path)
        is_undone = type(original) in (str, int, float, bool, NoneType) and same(original, move.value)
        return kept if is_undone else {**kept, move.path: move}

    def _current(self, path: StatePath, change: Change) -> Any:
        for move in change.values():
            if path[: len(move.path)] == move.path:
                return value_at(move.value, path[len(move.path) :])
        return self.original(path)

    def _full(self, path: StatePath) -> StatePath:
        return (graph_parts.ROOT, *path) if self._is_root else path


def _is_unset(value: Any) -> bool:
    return value is MISSING or value is None


def _is_empty_list(value: Any) -> bool:
    return type(value) is list and not value


def _with_part(holder: Json, path: StatePath, value: Json) -> Json:
    """MISSING where the path does not fit."""
    if not path or value is MISSING:
        return value
    key: Any = path[0]
    if isinstance(key, int) and isinstance(holder, list) and -len(holder) <= key < len(holder):
        twin: Any = list(holder)
    elif isinstance(key, str):
        twin = dict(holder) if isinstance(holder, dict) else {}
    else:
        return MISSING
    twin[key] = _with_part(value_at(twin, (key,)), path[1:], value)
    return MISSING if twin[key] is MISSING else twin
