"""What to try next, read from the explanation of the last try."""

import json
from collections.abc import Iterable, Sequence, Sized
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
"""Ranks, best first. EXACT comes from a test such as `x > 5`, LIKELY from `len(x) > 5`, the others from no test."""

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
        self, sites: ChangeSites, words: Vocabulary, labels: Sequence[Json], change: Change, last: Decision
    ) -> None:
        self.moves: list[CandidateChange] = []
        self.slides: list[Slide] = []
        self.too_large: StatePath | None = None  # a collection whose length counts, but that cannot be written out
        self._sites = sites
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
        if side.path is not None and (site := self._site(side.path, side)):
            rank = GUESS if self._leads_to_a_cause(site.path) else EXACT
            rank += bool(other and other.paths and side is check.right)  # a count is moved before its limit
            self._add(site, flips(site, how, compared, check.result), rank)
            # After a mere test for presence, a router may go on to use the value in a lookup.
            if (how and compared is not None) or type(site.live) is bool or site.is_unset or site.value in _EMPTY:
                self._settled.add(side.path)
            if is_number(site.value) and not side.missing and not self._change:
                self._add(site, different(site), GUESS)  # it may be an index too
            return
        for path in side.paths:
            site = self._site(path, None)
            if site and how in COMPARE and is_number(compared) and _is_length(side, site):
                self._settled.add(path)
                self._resize(site, turning(how, compared, check.result, whole=True))
                continue
            self._loose.setdefault(path, []).extend(side.texts)
            if site:
                self._computed(site, how, compared, check.result)

    def _leads_to_a_cause(self, path: StatePath) -> bool:
        """To empty a list is no small change when one field of one item is what decided."""
        causes = (parse_path(cause.path) for cause in self._last.explanation.driven_by)
        return any(cause[: len(path)] == path != cause for cause in causes)

    def _computed(self, site: ChangeSite, how: str, compared: Json, result: bool) -> None:
        """Tries the comparison as though it were on the value itself, which `x.lower()` or `int(x)` comes near."""
        if isinstance(compared, list) and how in COMPARE:  # one place in a tuple
            self._add(site, (item for item in compared if type(item) is type(site.value)), LIKELY)
        elif not is_number(compared) or site.is_unset or (isinstance(site.live, str) and _is_numeral(site.live)):
            self._add(site, flips(site, how, compared, result), LIKELY if how else GUESS)
        elif is_number(site.value) and how in COMPARE:
            self._add(site, turning(how, compared, result, whole=site.is_whole()), GUESS)
            self._add(site, beside(compared, whole=site.is_whole()), GUESS)
        elif isinstance(site.value, list) and all(map(is_number, site.value)):
            for bound in beside(compared, whole=all(type(number) is int for number in (compared, *site.value))):
                clamped = [[limit(number, bound) for number in site.value] or [bound] for limit in (min, max)]
                self._add(site, clamped, GUESS, weight=2)

    def _loosely(self, path: StatePath, near: list[str], depth: int = 0) -> None:
        site = self._sites.at(path, self._change)
        if site is None:  # a property, which is computed from its neighbours
            for neighbour in self._parts(path[:-1]) if not depth else ():
                self._loosely(neighbour, near, depth + 1)
            return
        if site.live is MISSING and (seen := self._seen_at(path)) is not MISSING:
            site.live = seen
        self._add(site, field_types.members(site.kinds), LIKELY)
        if field_types.is_closed(site.kinds) or type(site.live) is bool:
            self._add(site, different(site), LIKELY)
        elif site.is_unset:
            self._unset(site, near)
        elif isinstance(site.live, str):
            self._text(site, near)
        elif is_number(site.value):
            self._add(site, filter(is_number, self._labels), LIKELY)
            self._add(site, self._numbers(), GUESS)
        else:
            self._holder(site, near, depth)
        if not field_types.is_closed(site.kinds) and (is_number(site.value) or (not depth and self._counts())):
            self.slides += (Slide(path, scale, GUESS if depth else LIKELY) for scale in _scales(site))
        if self._vocabulary.minds_types:
            self._add(site, _OTHER_TYPES, WILD)

    def _resize(self, site: ChangeSite, lengths: Iterable[float]) -> None:
        scales = _scales(site)
        for length in map(int, lengths):
            by = length - len(site.live)
            scale = scales[by < 0] if scales else None
            value = scale.at(abs(by)) if scale and abs(by) <= scale.length else MISSING
            if value is not MISSING and len(str(value)) <= MAX_SIZE:
                self._add(site, [value], LIKELY)
            elif length >= 0:
                self.too_large = site.path if length else self.too_large
                self._add(site, islice(falsy(site), by < 0), LIKELY, weight=3 if length else 1)

    def _unset(self, site: ChangeSite, near: list[str]) -> None:
        if not site.kinds or str in site.kinds:
            self._add(site, (*self._labels, *near, *self._words()), GUESS)
        if not site.kinds:
            self._add(site, [1], LIKELY)  # it can be compared, which brings the next test to light
        self._add(site, ({} if isinstance(value, dict) else value for value in truthy(site)), LIKELY)
        self._add(site, (*truthy(site), 0, False), GUESS)

    def _text(self, site: ChangeSite, near: list[str]) -> None:
        self._add(site, (label for label in self._labels if isinstance(label, str)), self._label_rank(site))
        for word in near:
            holds = word.casefold() in site.live.casefold()
            self._add(site, without(site, word) if holds else including(site, word), LIKELY)
            self._add(site, [site.value + word] if isinstance(site.value, str) else (), GUESS)
        self._add(site, (text for match in self._vocabulary.matches for text in including(site, match)), LIKELY)
        self._add(site, (*self._tabled(), *different(site), *self._words(), ""), GUESS)
        if "loads" in self._vocabulary.names:
            words = [word for word in (*near, *self._vocabulary.words) if word not in self._labels][:_MAX_PARTS]
            documents = ({key: value} for key in words for value in (True, False, *words, *self._labels[:_MAX_PARTS]))
            self._add(site, map(json.dumps, ({}, *documents)), GUESS)
        if isinstance(site.value, str):
            self._add(site, (site.value.upper(), site.value.lower(), "1", f"x {site.value}"), GUESS + 1)

    def _holder(self, site: ChangeSite, near: list[str], depth: int) -> None:
        if isinstance(site.live, BaseMessage):
            content = {"content": site.value["content"] if isinstance(site.value, dict) else "x"}
            kinds = [{"type": "human"}, {"type": "ai"}, {"type": "tool", "tool_call_id": "x"}]
            self._add(site, (content | kind for kind in kinds if kind["type"] != site.live.type), GUESS)
        elif isinstance(site.live, list | tuple | set | frozenset | dict):
            words = near or self._words()[:_MAX_PARTS]
            if isinstance(site.value, list) and site.value:
                self._add(site, including(site, site.value[-1]), GUESS)  # for a router that looks for repeats
            self._add(site, (value for word in words for value in including(site, word)), GUESS)
            self._add(site, (value for word in near for value in without(site, word)), GUESS)
            self._add(site, falsy(site) if site.live else truthy(site), GUESS, weight=3 if site.live else 1)
        if depth < 2:
            for part in self._parts(site.path):
                self._loosely(part, near, depth + 1)

    def _parts(self, path: StatePath) -> list[StatePath]:
        site = self._sites.at(path, self._change)
        if site is None:
            return [] if path else self._sites.fields()
        keys: Iterable[Any] = ()
        if isinstance(site.live, list | tuple):
            keys = reversed(range(len(site.live)))
        elif isinstance(site.live, BaseMessage):
            keys = ["content"]
        elif isinstance(site.live, dict | BaseModel) or hasattr(site.live, "__dataclass_fields__"):
            keys = site.live if isinstance(site.live, dict) else field_types.fields_of(site.live.__class__)
        return [(*path, key) for key in islice(keys, _MAX_PARTS) if isinstance(key, str | int)]

    def _add(self, site: ChangeSite, values: Iterable[Json], rank: int, weight: int = 1) -> None:
        for value in values:
            turns_negative = is_number(value) and value < 0 and not (is_number(site.value) and site.value < 0)
            penalty = (0 if site.suits(value) else WILD) + turns_negative
            self.moves.append(CandidateChange(path=site.path, value=value, rank=rank + penalty, weight=weight))

    def _site(self, path: str, side: Operand | None) -> ChangeSite | None:
        site = self._sites.at(parse_path(path), self._change)
        if site and side and site.live is MISSING and side.value not in (None, repr(MISSING)):
            site.live = side.value  # a default, of the lookup or of the schema
        return site

    def _seen_at(self, path: StatePath) -> Json:
        causes = self._last.explanation.driven_by
        return next((it.value for it in causes if not it.missing and parse_path(it.path) == path), MISSING)

    def _label_rank(self, site: ChangeSite) -> int:
        return EXACT if site.live == self._last.returned else GUESS + 1

    def _counts(self) -> bool:
        """A text or a collection is made longer or shorter only where something may count it."""
        checks = (check for test in self._last.explanation.tests for check in test.checks)
        counts = any(
            is_number(side.value) and side.path is None for it in checks for side in (it.left, it.right) if side
        )
        return counts or "len" in self._vocabulary.names

    def _words(self) -> Sequence[str]:
        fields = {path[0] for path in self._sites.fields() if path}
        words = (word for word in self._vocabulary.words if word not in fields)
        return sorted(words, key=lambda word: word in self._labels)[:_MAX_WORDS]

    def _tabled(self) -> list[Json]:
        """The keys of the lookup tables that drove the route."""
        tables = (item.intact for item in self._last.explanation.outside if isinstance(item.value, dict | list))
        return [key for table in tables for key in table if isinstance(key, str)][:_MAX_WORDS]

    def _numbers(self) -> list[float]:
        causes = (cause.value for cause in self._last.explanation.driven_by)
        return [*filter(is_number, causes), *self._vocabulary.numbers][:_MAX_WORDS]


def _scales(site: ChangeSite) -> list[Scale]:
    kinds = (it for kind in site.kinds for it in field_types.options_at(kind, (0,)))
    item = MISSING if site.value else field_types.sample(kinds)
    return scales_of(site.value, "x" if item is MISSING else item, whole=site.is_whole())


def _is_length(side: Operand, site: ChangeSite) -> bool:
    is_plain = side.paths == (format_path(site.path),) and side.form == "length"
    return is_plain and isinstance(site.live, Sized) and len(site.live) == side.value


def _is_numeral(text: str) -> bool:
    return text.strip().lstrip("-").replace(".", "", 1).isdigit()
