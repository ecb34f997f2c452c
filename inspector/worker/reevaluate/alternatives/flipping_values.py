"""Values that should turn one comparison the other way."""

import datetime
import operator
import re
from collections.abc import Callable, Iterator, Sized
from contextlib import suppress
from decimal import Decimal
from typing import Any

from ....model.values import MISSING, Json, same
from ...load import field_types
from .candidate_change import ChangeSite
from .number_scales import beside, is_number

MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "in": "contains", "not in": "lacks"}
"""Each operator as seen from its right operand."""

COMPARE: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_NEGATED = ("!=", "is not", "not in", "lacks")
_UNDECLARED: tuple[Json, ...] = (True, 1, "x", ["x"], {"x": "x"})
_MAX_MEMBERS = 60


def flips(site: ChangeSite, how: str, other: Json, result: bool) -> Iterator[Json]:
    """For the comparison `site how other`, which gave `result`. The most natural value comes first."""
    holds = result != (how in _NEGATED)
    if type(site.live) is Decimal and isinstance(other, str):
        with suppress(ValueError):
            other = float(other)
    if not how:
        yield from falsy(site) if result else truthy(site)
    elif how in ("in", "not in"):
        yield from _as_member(site, other, holds)
    elif how in ("contains", "lacks"):
        yield from without(site, other) if holds else including(site, other)
    elif how in COMPARE and is_number(other) and not field_types.is_closed(site.kinds):
        yield from _across(site, how, other, result)
    elif how in ("<", "<=", ">", ">="):
        yield from (*field_types.members(site.kinds), other, *_around_in_order(site, other))
    elif holds:
        yield from different(site)
    else:
        yield other


def turning(how: str, threshold: float, result: bool, *, whole: bool) -> list[float]:
    """The nearest numbers for which the comparison does not give `result`."""
    return [number for number in beside(threshold, whole=whole) if COMPARE[how](number, threshold) != result]


def truthy(site: ChangeSite) -> Iterator[Json]:
    if (sample := field_types.sample(site.kinds)) is not MISSING:
        yield sample
    yield from filter(None, field_types.members(site.kinds))
    if sample is MISSING:
        like = [value for value in _UNDECLARED if type(value) is type(site.value)]
        yield from like or ([1.0] if type(site.value) is float else _UNDECLARED)


def falsy(site: ChangeSite) -> Iterator[Json]:
    if type(None) in site.kinds and not isinstance(site.live, bool | list):
        yield None
    if type(site.value) in (bool, int, float, str):
        yield type(site.value)()
    elif isinstance(site.live, Sized):
        yield "" if isinstance(site.live, str) else {} if isinstance(site.live, dict) else []
    yield None


def different(site: ChangeSite) -> Iterator[Json]:
    """Any value but the present one."""
    yield from field_types.members(site.kinds)
    if isinstance(site.live, str):
        yield "another" if site.live == "other" else "other"
    elif is_number(site.value):
        yield from beside(site.value, whole=site.is_whole())[1:]
    elif site.is_unset:
        yield from ({} if value == {"x": "x"} else value for value in truthy(site))
    else:
        yield from falsy(site) if site.value else truthy(site)


def including(site: ChangeSite, part: Json) -> Iterator[Json]:
    value = site.value
    if isinstance(value, list):
        yield [*value, part]
    elif isinstance(value, dict) and isinstance(part, str):
        item = field_types.sample(field_types.options_at(site.kinds[0], (part,))) if site.kinds else MISSING
        yield {**value, part: True if item is MISSING else item}
    elif isinstance(site.live, str):
        if isinstance(value, str) and " " in value:
            yield from (f"{value} {part}", f"{part} {value}")
        yield part
    elif isinstance(part, str):
        yield from ([part], part, {part: True})
    else:
        yield [part]


def without(site: ChangeSite, part: Json) -> Iterator[Json]:
    value = site.value
    if isinstance(value, list):
        yield [item for item in value if not same(item, part)]
    elif isinstance(value, dict):
        yield {key: item for key, item in value.items() if key != part}
    elif isinstance(value, str) and isinstance(part, str):
        yield re.sub(f" ?{re.escape(part)}", "", value, flags=re.IGNORECASE).strip() or "other"
    else:
        yield from different(site)


def _as_member(site: ChangeSite, collection: Json, holds: bool) -> Iterator[Json]:
    """Other members are offered even when it is one already, since a lookup often follows the test."""
    if holds:
        yield from different(site)
    if isinstance(collection, list | dict):
        yield from list(collection)[:_MAX_MEMBERS]
    if isinstance(collection, str):
        if bounds := re.fullmatch(r"range\((-?\d+), (-?\d+).*\)", collection):
            low, high = int(bounds[1]), int(bounds[2])
            yield from (low - 1, high) if holds else (low, high - 1)
        elif not holds:
            yield collection


def _across(site: ChangeSite, how: str, threshold: float, result: bool) -> Iterator[Json]:
    for number in turning(how, threshold, result, whole=site.is_whole(threshold)):
        yield str(number) if isinstance(site.live, str) else number


def _around_in_order(site: ChangeSite, other: Json) -> Iterator[Json]:
    if not isinstance(other, str):
        return
    with suppress(ValueError, OverflowError):
        is_day = len(other) == len("2000-01-01")
        moment = datetime.date.fromisoformat(other) if is_day else datetime.datetime.fromisoformat(other)
        unit = datetime.timedelta(days=1) if is_day else datetime.timedelta(seconds=1)
        yield from ((moment + unit).isoformat(), (moment - unit).isoformat())
    if isinstance(site.live, str):
        yield from (f"{other}z", other[:-1])
