"""Numbers and lengths as scales to move along: tidy values beside a threshold, and the nearest point of change."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeGuard

from ....model.values import Json

_FARTHEST = 8**11  # units from the start
_MAX_ADDED_ITEMS = 120
_MAX_ADDED_CHARACTERS = 5000
_GALLOP = 8


def is_number(value: Any) -> TypeGuard[int | float]:
    return type(value) in (int, float) and abs(value) < 1e300


def unit_of(number: float) -> Decimal:
    """A small, tidy step at this number's size: 1 at 80, 0.1 at 3, 0.01 at 0.5 and at 0."""
    return Decimal(10) ** min(0, math.floor(math.log10(abs(number))) - 1 if number else -2)


def beside(threshold: float, *, whole: bool) -> list[float]:
    """The threshold and its nearest neighbours on both sides."""
    if whole:
        low, high = math.floor(threshold), math.ceil(threshold)
        return [low, high + 1, low - 1] if low == high else [high, low]
    exact = Decimal(f"{threshold:.12g}")
    last_digit = Decimal(10) ** max(int(exact.normalize().as_tuple().exponent), exact.adjusted() - 3)
    unit = min(unit_of(threshold), last_digit)
    near = exact.quantize(unit) if abs(exact) < 10**15 else exact
    return [threshold, float(near + unit), float(near - unit)]


@dataclass(frozen=True)
class Scale:
    """The values on one side of a starting point, by their distance from it."""

    at: Callable[[int], Json]
    length: int


def scales_of(value: Json, item: Json, *, whole: bool) -> list[Scale]:
    """Upwards, then downwards. `item` is what an empty list grows by."""
    if is_number(value):
        return [Scale(lambda n, sign=sign: _moved(value, sign * n, whole), _FARTHEST) for sign in (1, -1)]  # type: ignore[misc]
    if isinstance(value, str):
        longer = Scale(lambda n: value + (" x" * n)[-n:].replace(" ", "x", not value), _MAX_ADDED_CHARACTERS)
        return [longer, Scale(lambda n: value[:-n], len(value))]
    if isinstance(value, list):
        last = value[-1] if value else item
        longer = Scale(lambda n: [*value, *(_another(last, count) for count in range(n))], _MAX_ADDED_ITEMS)
        return [longer, Scale(lambda n: value[n:], len(value))]
    if isinstance(value, dict):
        last = [item, *value.values()][-1]
        longer = Scale(lambda n: value | {f"x{count + 1}": last for count in range(n)}, _MAX_ADDED_ITEMS)
        return [longer, Scale(lambda n: dict(list(value.items())[:-n]), len(value))]
    return []


def between(start: float, end: float) -> Scale:
    whole = type(start) is type(end) is int
    unit = Decimal(1) if whole else min(unit_of(start), unit_of(end))
    length = int(abs(Decimal(end) - Decimal(start)) / unit) + 1
    sign = 1 if end > start else -1

    def at(distance: int) -> float:
        left = sign * (length - distance) * unit
        return end - int(left) if whole else float(Decimal(str(end)) - left)

    return Scale(at, length)


def nearest(scale: Scale, differs: Callable[[Json], bool]) -> int | None:
    """The least distance at which `differs` holds, found by galloping and then halving."""
    same, other = 0, 1
    while scale.length and not differs(scale.at(other)):
        if other == scale.length:
            return None
        same, other = other, min(other * _GALLOP, scale.length)
    while other - same > 1:
        middle = (same + other) // 2
        same, other = (same, middle) if differs(scale.at(middle)) else (middle, other)
    return other if scale.length else None


def _moved(number: float, units: int, whole: bool) -> float:
    if whole:
        return int(number) + units
    unit = unit_of(number)
    return float((round(Decimal(str(number)) / unit) + units) * unit)


def _another(item: Json, count: int) -> Json:
    """Like `item`, but not equal to it, so that a set or a merge by id keeps both."""
    if isinstance(item, dict) and "id" in item and "content" in item:
        return {key: part for key, part in item.items() if key != "id"}
    return f"{item}{count + 2}" if isinstance(item, str) else item
