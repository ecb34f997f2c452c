"""What to try next, read from the explanation of the last try."""

import ast
import json
import re
from collections.abc import Iterable, Sequence, Sized
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from pydantic import BaseModel

from ....model.decisions import Check, Decision, Operand
from ....model.paths import StatePath, format_path, parse_path
from ....model.values import MISSING, Json
from ...load import field_types
from .candidate_change import MAX_SIZE, CandidateChange, Change, ChangeSite, ChangeSites
from .flipping_values import COMPARE, MIRRORED, different, falsy, flips, including, truthy, turning, without
from .number_scales import Scale, beside, is_number, scales_of
from .vocabulary import Vocabulary

EXACT, LIKELY, GUESS, WILD = 0, 1, 2, 4
"""Ranks: from a comparison of the value itself, from one of something computed from it, and from less."""

_MAX_WORDS = 40
_MAX_PARTS = 6
_MAX_CHECKS = 40
_EMPTY: tuple[Json, ...] = ("", [], {})
_OTHER_TYPES: tuple[Json, ...] = (None, "x", "1", 1, 1.5, True, [], {})


class Slide(NamedTuple):
    path: StatePath
    scale: Scale
    rank: int


class Proposals:
    """`moves` are values to try. `slides` are paths to move along, until the router behaves differently."""

    def __init__(
        self, spots: ChangeSites, words: Vocabulary, labels: Sequence[Json], change: Change, last: Decision
    ) -> None:
        self.moves: list[CandidateChange] = []
        self.slides: list[Slide] = []
        self.too_large: StatePath | None = None  # a collection whose length counts, but that cannot be written out
        self._spots = spots
        self._vocabulary = words
        self._labels = labels
        self._change = change
        self._last = last
        self._settled: set[str] = set()  # paths that comparisons say enough about
        self._loose: dict[str, list[str]] = {}  # the others, each with the words that it was seen with

        tests = sorted(last.explanation.tests, key=lambda test: not test.deciding)
        for check in islice((check for test in tests for check in test.checks), _MAX_CHECKS):
            self._against(check, check.left, check.operator, check.right)
            if check.right:
                self._against(check, check.right, MIRRORED.get(check.operator, check.operator), check.left)
        for cause in last.explanation.driven_by:
            if cause.path not in self._settled or cause.value == last.returned:
                self._loose.setdefault(cause.path, [])
        if last.explanation.tests_left_out or last.explanation.precision == "reads":
            self._loose = {path: [] for path in last.explanation.also_read[:_MAX_PARTS]} | self._loose
        for path, near in islice(self._loose.items(), _MAX_CHECKS):
            self._loosely(parse_path(path), near)

    def _against(self, check: Check, side: Operand, how: str, other: Operand | None) -> None:
        compared = other.intact if other else None
        if side.path is not None and how == "matches":  # a class or shape in a `case`
            self._loose.setdefault(side.path, [])
            return
        if side.path is not None and (spot := self._spot(side.path, side)):
            rank = GUESS if self._leads_to_a_cause(spot.path) else EXACT
            rank += bool(other and other.paths and side is check.right)  # a count is moved before its limit
            self._add(spot, flips(spot, how, compared, check.result), rank)
            # After a mere test for presence, a router may go on to use the value in a lookup.
            if (how and compared is not None) or type(spot.live) is bool or spot.is_unset or spot.value in _EMPTY:
                self._settled.add(side.path)
            if is_number(spot.value) and not side.missing and not self._change:
                self._add(spot, different(spot), GUESS)  # it may be an index too
            return
        for path in side.paths:
            spot = self._spot(path, None)
            if spot and how in COMPARE and is_number(compared) and _is_length(side, spot):
                self._settled.add(path)
                self._resize(spot, turning(how, compared, check.result, whole=True))
                continue
            self._loose.setdefault(path, []).extend(_literals(side.source))
            if spot:
                self._computed(spot, how, compared, check.result)

    def _leads_to_a_cause(self, path: StatePath) -> bool:
        """To empty a list is no small change when one field of one item is what decided."""
        causes = (parse_path(cause.path) for cause in self._last.explanation.driven_by)
        return any(cause[: len(path)] == path != cause for cause in causes)

    def _computed(self, spot: ChangeSite, how: str, compared: Json, result: bool) -> None:
        """Tries the comparison as though it were on the value itself, which `x.lower()` or `int(x)` comes near."""
        if isinstance(compared, list) and how in COMPARE:  # one place in a tuple
            self._add(spot, (item for item in compared if type(item) is type(spot.value)), LIKELY)
        elif not is_number(compared) or spot.is_unset or (isinstance(spot.live, str) and _is_numeral(spot.live)):
            self._add(spot, flips(spot, how, compared, result), LIKELY if how else GUESS)
        elif is_number(spot.value) and how in COMPARE:
            self._add(spot, turning(how, compared, result, whole=spot.is_whole()), GUESS)
            self._add(spot, beside(compared, whole=spot.is_whole()), GUESS)
        elif isinstance(spot.value, list) and all(map(is_number, spot.value)):
            for bound in beside(compared, whole=all(type(number) is int for number in (compared, *spot.value))):
                clamped = [[limit(number, bound) for number in spot.value] or [bound] for limit in (min, max)]
                self._add(spot, clamped, GUESS, weight=2)

    def _loosely(self, path: StatePath, near: list[str], depth: int = 0) -> None:
        spot = self._spots.at(path, self._change)
        if spot is None:  # a property, which is computed from its neighbours
            for neighbour in self._parts(path[:-1]) if not depth else ():
                self._loosely(neighbour, near, depth + 1)
            return
        if spot.live is MISSING and (seen := self._seen_at(path)) is not MISSING:
            spot.live = seen
        self._add(spot, field_types.members(spot.kinds), LIKELY)
        if field_types.is_closed(spot.kinds) or type(spot.live) is bool:
            self._add(spot, different(spot), LIKELY)
        elif spot.is_unset:
            self._unset(spot, near)
        elif isinstance(spot.live, str):
            self._text(spot, near)
        elif is_number(spot.value):
            self._add(spot, filter(is_number, self._labels), LIKELY)
            self._add(spot, self._numbers(), GUESS)
        else:
            self._holder(spot, near, depth)
        if not field_types.is_closed(spot.kinds) and (is_number(spot.value) or (not depth and self._counts())):
            self.slides += (Slide(path, scale, GUESS if depth else LIKELY) for scale in _scales(spot))
        if self._minds_types():
            self._add(spot, _OTHER_TYPES, WILD)

    def _resize(self, spot: ChangeSite, lengths: Iterable[float]) -> None:
        scales = _scales(spot)
        for length in map(int, lengths):
            by = length - len(spot.live)
            scale = scales[by < 0] if scales else None
            value = scale.at(abs(by)) if scale and abs(by) <= scale.length else MISSING
            if value is not MISSING and len(str(value)) <= MAX_SIZE:
                self._add(spot, [value], LIKELY)
            elif length >= 0:
                self.too_large = spot.path if length else self.too_large
                self._add(spot, islice(falsy(spot), by < 0), LIKELY, weight=3 if length else 1)

    def _unset(self, spot: ChangeSite, near: list[str]) -> None:
        if not spot.kinds or str in spot.kinds:
            self._add(spot, (*self._labels, *near, *self._words()), GUESS)
        if not spot.kinds:
            self._add(spot, [1], LIKELY)  # it can be compared, which brings the next test to light
        self._add(spot, ({} if isinstance(value, dict) else value for value in truthy(spot)), LIKELY)
        self._add(spot, (*truthy(spot), 0, False), GUESS)

    def _text(self, spot: ChangeSite, near: list[str]) -> None:
        self._add(spot, (label for label in self._labels if isinstance(label, str)), self._label_rank(spot))
        for word in near:
            holds = word.casefold() in spot.live.casefold()
            self._add(spot, without(spot, word) if holds else including(spot, word), LIKELY)
            self._add(spot, [spot.value + word] if isinstance(spot.value, str) else (), GUESS)
        self._add(spot, (text for match in self._vocabulary.matches for text in including(spot, match)), LIKELY)
        self._add(spot, (*self._tabled(), *different(spot), *self._words(), ""), GUESS)
        if self._mentions("loads("):
            words = [word for word in (*near, *self._vocabulary.words) if word not in self._labels][:_MAX_PARTS]
            documents = ({key: value} for key in words for value in (True, False, *words, *self._labels[:_MAX_PARTS]))
            self._add(spot, map(json.dumps, ({}, *documents)), GUESS)
        if isinstance(spot.value, str):
            self._add(spot, (spot.value.upper(), spot.value.lower(), "1", f"x {spot.value}"), GUESS + 1)

    def _holder(self, spot: ChangeSite, near: list[str], depth: int) -> None:
        if isinstance(spot.live, BaseMessage):
            content = {"content": spot.value["content"] if isinstance(spot.value, dict) else "x"}
            kinds = [{"type": "human"}, {"type": "ai"}, {"type": "tool", "tool_call_id": "x"}]
            self._add(spot, (content | kind for kind in kinds if kind["type"] != spot.live.type), GUESS)
        elif isinstance(spot.live, list | tuple | set | frozenset | dict):
            words = near or self._words()[:_MAX_PARTS]
            if isinstance(spot.value, list) and spot.value:
                self._add(spot, including(spot, spot.value[-1]), GUESS)  # for a router that looks for repeats
            self._add(spot, (value for word in words for value in including(spot, word)), GUESS)
            self._add(spot, (value for word in near for value in without(spot, word)), GUESS)
            self._add(spot, falsy(spot) if spot.live else truthy(spot), GUESS, weight=3 if spot.live else 1)
        if depth < 2:
            for part in self._parts(spot.path):
                self._loosely(part, near, depth + 1)

    def _parts(self, path: StatePath) -> list[StatePath]:
        spot = self._spots.at(path, self._change)
        if spot is None:
            return [] if path else self._spots.fields()
        keys: Iterable[Any] = ()
        if isinstance(spot.live, list | tuple):
            keys = reversed(range(len(spot.live)))
        elif isinstance(spot.live, BaseMessage):
            keys = ["content"]
        elif isinstance(spot.live, dict | BaseModel) or hasattr(spot.live, "__dataclass_fields__"):
            keys = spot.live if isinstance(spot.live, dict) else field_types.fields_of(spot.live.__class__)
        return [(*path, key) for key in islice(keys, _MAX_PARTS) if isinstance(key, str | int)]

    def _add(self, spot: ChangeSite, values: Iterable[Json], rank: int, weight: int = 1) -> None:
        for value in values:
            turns_negative = is_number(value) and value < 0 and not (is_number(spot.value) and spot.value < 0)
            penalty = (0 if spot.suits(value) else WILD) + turns_negative
            self.moves.append(CandidateChange(path=spot.path, value=value, rank=rank + penalty, weight=weight))

    def _spot(self, path: str, side: Operand | None) -> ChangeSite | None:
        spot = self._spots.at(parse_path(path), self._change)
        if spot and side and spot.live is MISSING and side.value not in (None, repr(MISSING)):
            spot.live = side.value  # a default, of the lookup or of the schema
        return spot

    def _seen_at(self, path: StatePath) -> Json:
        causes = self._last.explanation.driven_by
        return next((it.value for it in causes if not it.missing and parse_path(it.path) == path), MISSING)

    def _label_rank(self, spot: ChangeSite) -> int:
        return EXACT if spot.live == self._last.returned else GUESS + 1

    def _counts(self) -> bool:
        """A text or a collection is made longer or shorter only where something may count it."""
        checks = (check for test in self._last.explanation.tests for check in test.checks)
        counts = any(
            is_number(side.value) and side.path is None for it in checks for side in (it.left, it.right) if side
        )
        return counts or self._mentions("len(")

    def _minds_types(self) -> bool:
        return any(map(self._mentions, ("isinstance", "type(", "except", "match ", "suppress", "hasattr")))

    def _mentions(self, text: str) -> bool:
        return any(text in source.text for source in self._last.explanation.sources)

    def _words(self) -> Sequence[str]:
        fields = {path[0] for path in self._spots.fields() if path}
        words = (word for word in self._vocabulary.words if word not in fields)
        return sorted(words, key=lambda word: word in self._labels)[:_MAX_WORDS]

    def _tabled(self) -> list[Json]:
        """The keys of the lookup tables that drove the route."""
        tables = (item.intact for item in self._last.explanation.outside if isinstance(item.value, dict | list))
        return [key for table in tables for key in table if isinstance(key, str)][:_MAX_WORDS]

    def _numbers(self) -> list[float]:
        causes = (cause.value for cause in self._last.explanation.driven_by)
        return [*filter(is_number, causes), *self._vocabulary.numbers][:_MAX_WORDS]


@lru_cache(maxsize=1024)
def _literals(source: str) -> list[str]:
    """The texts in an expression, apart from the keys that it looks up."""
    with suppress(SyntaxError, ValueError):
        nodes = list(ast.walk(ast.parse(f"({source})")))
        keys = [node.slice for node in nodes if isinstance(node, ast.Subscript)]
        keys += [
            n.args[0] for n in nodes if isinstance(n, ast.Call) and n.args and getattr(n.func, "attr", "") == "get"
        ]
        texts = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in keys)
        return [text for text in texts if isinstance(text, str) and text]
    return []


def _scales(spot: ChangeSite) -> list[Scale]:
    kinds = (it for kind in spot.kinds for it in field_types.options_at(kind, (0,)))
    item = MISSING if spot.value else field_types.sample(kinds)
    return scales_of(spot.value, "x" if item is MISSING else item, whole=spot.is_whole())


def _is_length(side: Operand, spot: ChangeSite) -> bool:
    is_plain = side.paths == (format_path(spot.path),) and re.fullmatch(r"len\((?!.* for )[^()]*\)", side.source)
    return bool(is_plain) and isinstance(spot.live, Sized) and len(spot.live) == side.value


def _is_numeral(text: str) -> bool:
    return text.strip().lstrip("-").replace(".", "", 1).isdigit()
