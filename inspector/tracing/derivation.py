"""Turns the origins of what a node returned into derivations of bounded size, one for each path written.

    reply = MODEL.invoke(state["question"])
    return {"answer": reply.content, "done": state["tries"] > 2}
    # answer: from the call, which was handed question. done: from tries.

Unlike the blame for a route, a derivation leaves out no test that was passed on the way: any could change the value.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from ..model.decisions import Check, Outside
from ..model.derivations import CodeLine, Derivation, Gap, Handover, How, Ingredient, Parcel
from ..model.paths import StatePath, format_path
from ..model.previews import clean_text, shortened
from ..model.values import MISSING
from ..syntax_facts import names_in
from .explanation import check_of, folded, preview_of
from .provenance import lookups
from .provenance.origins import (
    CallOrigin,
    CodeLocation,
    Origin,
    Outcome,
    OutsideValue,
    SizeOrigin,
    SkippedTurns,
    StateRead,
    UnknownOrigin,
    join,
)
from .provenance.shadows import Seen, Shadow, TrackedObject
from .provenance.trace_session import TraceSession
from .static import function_source, inert
from .static.function_source import Definition

_MAX_INGREDIENTS = 32
_MAX_PARTS = 24  # of one list or dict
_MAX_DEPTH = 4
_MAX_CHECKS = 4
_MAX_HANDOVERS = 120
_MAX_PARCELS = 200
_SPARE_DERIVATIONS = 64  # beyond one for each field
_SPARE_VISITS = 30_000  # once this many origins have been walked, each further field is recorded only as a whole
_VALUE_BUDGET = 200
_WHOLE_STATE = UnknownOrigin("", everything=True)


@dataclass(slots=True)
class _Found:
    """What one walk through the origins met."""

    reads: dict[tuple[StatePath, bool], tuple[How, bool]] = field(default_factory=dict)  # by path and `is_size`
    others: dict[tuple[Any, ...], Ingredient] = field(default_factory=dict)
    outcomes: list[Outcome] = field(default_factory=list)  # only those that chose the value itself
    gap: Gap | None = None


class Deriver:
    """Serves one watched call. `handovers` is shared by the node and the routers of a task."""

    def __init__(
        self, session: TraceSession, made: Mapping[CallOrigin, Sequence[str]], handovers: list[Handover]
    ) -> None:
        self.writes: list[Derivation] = []
        self.kept: list[str] = []
        self.parcels: list[Parcel] = []
        self._session = session
        self._made = made
        self._handovers = handovers
        self._numbers: dict[CallOrigin, int] = {}
        self._spare = _SPARE_DERIVATIONS
        self._visits = 0

    def returned(self, result: Seen, code: CodeLine | None) -> None:
        """`result` is an update, a Command, a Send, or a list of those."""
        shadow, value = result
        if type(value) in (list, tuple):
            items = lookups.elements(self._session, shadow, value, start=0)
            for at, item in enumerate(value[:_MAX_PARCELS]):
                self.returned((items(at, item), item), code)
        elif type(value).__name__ == "Send":
            if len(self.parcels) < _MAX_PARCELS:
                self._spare = max(self._spare, _MAX_PARTS)
                self.parcels.append(Parcel(derivations=tuple(self._tree(self._part(result, "arg"), (), code))))
        elif is_command(value):
            for name in ("update", "goto"):
                self.returned(self._part(result, name), code)
        elif not inert.is_atom(value):
            self._update(result, code)

    def note_subgraphs(self) -> None:
        """What a subgraph was given is the origin of its own values, even where its result was not used."""
        for call in self._session.calls:
            if call.graph_input is not None:
                self._handover(call)

    def _update(self, update: Seen, code: CodeLine | None) -> None:
        shadow, value = update
        for name in inert.fields(value):
            if self._is_untouched(self._part((Shadow(None, shadow.tracked), value), name)[0], (name,), shadow):
                self.kept.append(clean_text(name))
            else:
                self.writes += self._tree(self._part(update, name), (name,), _code_of(shadow, name) or code)

    def _is_untouched(self, part: Shadow, path: StatePath, holder: Shadow) -> bool:
        """Whether a list or dict has `part` only because it was made from the state that has it at `path`."""
        inner, outer = part.tracked, holder.tracked
        if inner is None or outer is None or inner.path != path or inner.origin is not inner.read:
            return False
        return part.choice() is None and path[:-1] in outer.kept_paths()

    def _tree(self, seen: Seen, path: StatePath, code: CodeLine | None) -> Iterator[Derivation]:
        """The derivation of a value, then those of its parts that differ from it."""
        shadow, value = seen
        whole = self._derivation(seen, path, code)
        below: list[Derivation] = []
        keys = _keys_set(shadow, value)
        for key in keys:
            if len(path) >= _MAX_DEPTH or self._spare <= 0 or self._visits > _SPARE_VISITS or below[_MAX_PARTS:]:
                whole = replace(whole, is_coarse=True)
                break
            bare = self._part((Shadow(None, shadow.tracked), value), key)[0]
            if any(self._is_untouched(bare, (*kept, key), shadow) for kept in shadow.tracked.kept_paths()):  # type: ignore[union-attr]
                continue
            self._spare -= 1
            found = list(self._tree(self._part(seen, key), (*path, key), _code_of(shadow, key) or code))
            if whole.keeps or found[1:] or replace(found[0], path=whole.path) != whole:
                below += found
        yield whole
        yield from below

    def _part(self, holder: Seen, key: str | int) -> Seen:
        shadow, value = holder
        item = inert.peek(value, key)
        if shadow.tracked is not None and (added := (shadow.tracked.added or {}).get(key)) is not None:
            return added.also(shadow.choice()), item
        if shadow.holds_state and shadow.tracked is not None and shadow.tracked.path is None:
            known = key in shadow.tracked.parts or shadow.tracked.base is not None
            if not known:  # to look it up would count as a use of the whole state
                return shadow, item
        return lookups.part(self._session, shadow, key, MISSING if item is inert.UNSEEN else item), item

    def _derivation(self, seen: Seen, path: StatePath, code: CodeLine | None) -> Derivation:
        shadow, value = seen
        tracked = shadow.tracked
        found = self._walk(join(shadow.content(), _WHOLE_STATE if shadow.holds_state else None), "computed")
        return Derivation(
            path=_text(path),
            ingredients=self._ingredients(found, _original_of(tracked)),
            keeps=tuple(map(_text, tracked.kept_paths())) if tracked and not inert.is_atom(value) else (),
            checks=_checks(found.outcomes, shadow) if inert.is_atom(value) else (),
            code=code,
            gap=found.gap,
        )

    def _walk(self, start: Origin | None, how: How) -> _Found:
        """Tests are crossed last, so that what was both computed with and tested counts as computed."""
        found, seen = _Found(), set[Origin]()
        self._follow([start] if start else [], how, found, seen)
        direct = len(found.outcomes)
        for outcome in found.outcomes:  # grows as it goes
            self._follow(list(outcome.parts), "tested" if how == "computed" else how, found, seen)
        del found.outcomes[direct:]
        self._visits += len(seen)
        return found

    def _follow(self, stack: list[Origin], how: How, found: _Found, seen: set[Origin]) -> None:
        while stack:
            if (origin := stack.pop()) in seen:
                continue
            seen.add(origin)
            if type(origin) is StateRead:
                found.reads.setdefault((origin.path, False), (how, origin.missing))
            elif type(origin) is SizeOrigin:
                found.reads.setdefault((origin.read.path, True), (how, False))
            elif type(origin) is Outcome:
                found.outcomes.append(origin)
            elif type(origin) is OutsideValue:
                stack += self._outside(origin, how, found)
            elif type(origin) is CallOrigin:
                found.others.setdefault((origin, None), Ingredient(kind="call", how=how))
                if how == "handed" and not self._is_notable(origin):
                    stack += origin.parts
            elif isinstance(origin, UnknownOrigin):
                stack += self._unknown(origin, how, found)
            else:
                if type(origin) is SkippedTurns:
                    found.gap = found.gap or "turns"
                stack += reversed(origin.parts)

    def _outside(self, origin: OutsideValue, how: How, found: _Found) -> list[Origin]:
        behind = origin.behind
        if behind is not None and type(behind) is not CallOrigin:
            return [behind]
        value = preview_of(origin.snapshot, _VALUE_BUDGET, origin.source)
        is_object = value.cut is not None and value.cut.is_name_only
        # What was only handed on may be a credential. A model's or tool's arguments are kept with its call.
        outside = Outside(source=origin.source)
        if how != "handed" and not is_object:
            outside = replace(outside, value=value.value, cut=value.cut)
        if behind is not None:
            part = Ingredient(kind="call", path=_text(origin.keys), outside=outside, how=how)
            found.others.setdefault((behind, origin), part)
            return [behind]
        if origin.is_answer or not is_object:
            answer = Ingredient(kind="answer", outside=outside, how=how)
            found.others.setdefault((origin.source,), answer if origin.is_answer else _named(outside, how))
        return []

    def _unknown(self, origin: UnknownOrigin, how: How, found: _Found) -> list[Origin]:
        if origin.everything or origin.is_handed_state:
            found.reads.setdefault(((), False), (how, False))
            fields = self._session.root.parts.values()  # some may have been changed in place
            changed = (part for part in fields if part.tracked is None or part.content() is not part.tracked.read)
            return [content for part in changed if (content := part.content())]
        found.gap = "unwatched"
        for path, read in self._session.reads.items():
            if read.used or len(path) == 1:
                found.reads.setdefault((path, False), ("read", read.missing))
        return []

    def _is_notable(self, call: CallOrigin) -> bool:
        return call in self._made or call.graph_input is not None

    def _ingredients(self, found: _Found, same: Origin | None) -> tuple[Ingredient, ...]:
        ingredients = [*self._calls_and_constants(found, same), *_state_ingredients(found, same)]
        if len(ingredients) > _MAX_INGREDIENTS:
            found.gap = "cut"
            ingredients.sort(key=lambda ingredient: ingredient.kind == "outside")
        return tuple(ingredients[:_MAX_INGREDIENTS])

    def _calls_and_constants(self, found: _Found, same: Origin | None) -> Iterator[Ingredient]:
        described = {key[0] for key in found.others if len(key) == 2 and key[1] is not None}
        for key, ingredient in found.others.items():
            if ingredient.kind != "call":
                yield ingredient
                continue
            call, part = key
            if part is None and call in described:
                continue
            outside = ingredient.outside or Outside(source=call.site.source)
            if ingredient.how == "handed" and not self._is_notable(call):
                yield _named(Outside(source=call.site.source), "handed")
            elif (number := self._handover(call)) is None:
                found.gap = "cut"
            else:
                yield replace(ingredient, call=number, outside=outside, is_same=part is not None and part is same)

    def _handover(self, call: CallOrigin) -> int | None:
        if call not in self._numbers:
            if len(self._handovers) >= _MAX_HANDOVERS:
                return None
            number = self._numbers[call] = len(self._handovers)
            self._handovers.append(Handover(given=()))  # holds the place, since its arguments may add more
            found = self._walk(join(*call.parts), "handed")
            ingredients, code = self._ingredients(found, None), code_line(call.site.definition, call.site.line)
            given = [Derivation(ingredients=ingredients, code=code, gap=found.gap)]
            if call.graph_input is not None:
                self._spare = max(self._spare, _MAX_PARTS)
                given += self._tree(call.graph_input, (), code)
            graph_runs = [other for other in self._session.calls if other.graph_input is not None]
            self._handovers[number] = Handover(
                given=tuple(given),
                calls=tuple(self._made.get(call, ())),
                graph_run=graph_runs.index(call) if call.graph_input is not None else None,
            )
        return self._numbers[call]


def is_command(value: Any) -> bool:
    return type(value).__name__ == "Command" and "goto" in getattr(type(value), "__dataclass_fields__", ())


def code_line(definition: Definition, line: int) -> CodeLine:
    text = shortened(clean_text(definition.lines[line - 1].strip()), 160)
    return CodeLine(file=definition.code.co_filename, line=line, text=text)


def _original_of(tracked: TrackedObject | None) -> Origin | None:
    """What the object is, or is a plain copy of. A dict that only holds one value has that value's origin too."""
    origin = tracked.origin if tracked else None
    while tracked is not None and not tracked.is_rearranged:
        if origin is tracked.read or origin is tracked.given:
            return origin
        tracked = tracked.base.tracked if tracked.base else None
    return None


def _code_of(holder: Shadow, key: str | int) -> CodeLine | None:
    site: CodeLocation | None = (holder.tracked.sites or {}).get(key) if holder.tracked else None
    return code_line(site.definition, site.line) if site else None


def _keys_set(shadow: Shadow, value: Any) -> list[str | int]:
    """The places in `value` that the node itself filled."""
    tracked = shadow.tracked
    if tracked is None or tracked.label is not None or (tracked.read is not None and tracked.origin is tracked.read):
        return []
    keys = [
        key for key in (*tracked.parts, *(tracked.added or ())) if type(key) is str or (type(key) is int and key >= 0)
    ]
    return [key for key in dict.fromkeys(keys) if inert.peek(value, key) is not MISSING]


def _state_ingredients(found: _Found, same: Origin | None) -> Iterator[Ingredient]:
    """The items of a long list are named by the list, and what is named whole needs no part named."""
    whole = [path for path, is_size in found.reads if not is_size]
    paths = folded(whole)
    for path in paths:
        how, is_unset = found.reads.get((path, False)) or next(
            (found.reads[inner, False][0], False) for inner in whole if inner[: len(path)] == path
        )
        is_same = type(same) is StateRead and same.path == path and not is_unset
        is_implied = any(found.reads.get((path[:length], False)) == (how, False) for length in range(len(path)))
        if is_same or not is_implied:
            yield Ingredient(path=_text(path), how=how, is_same=is_same, is_unset=is_unset)
    for path in folded([path for path, is_size in found.reads if is_size]):
        if not any(path[:length] in paths for length in range(len(path) + 1)):
            how = found.reads.get((path, True), ("computed",))[0]
            yield Ingredient(path=_text(path), how=how, is_size=True)


def _checks(outcomes: Sequence[Outcome], shadow: Shadow) -> tuple[Check, ...]:
    """As for a route, a test that failed before one that held was only a guard."""
    last_held = max((outcome.time for outcome in outcomes if outcome.held), default=0)
    chosen = sorted((one for one in outcomes if one.held or one.time > last_held), key=lambda one: one.time)
    checks = [*(check for outcome in chosen for check in outcome.checks), *shadow.checks]
    settling = list(dict.fromkeys(comparison for comparison, settled in checks if settled))
    return tuple(check_of(comparison, True) for comparison in settling[-_MAX_CHECKS:])


def _text(path: StatePath) -> str:
    return clean_text(format_path(path))


def _named(outside: Outside, how: How) -> Ingredient:
    with function_source.PARSER_LOCK:
        return Ingredient(kind="outside", outside=outside, how=how, names=names_in(outside.source))
