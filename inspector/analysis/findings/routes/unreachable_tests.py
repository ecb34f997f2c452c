"""A test that never came out the other way, because its values cannot meet its constant."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ....model.decisions import Check, Decision, Operand, Test
from ....model.paths import field_of, parse_path
from ....model.values import Json
from ....privacy.masking import mask
from ...routing.clauses import name_of, paths_of, state_first
from ...state.identity import fingerprint
from ..check_input import At, CheckInput, Fault, listed, place_of_decision, quoted, router_of
from .scale_mismatch import other_scale

_ORDERINGS = ("<", "<=", ">", ">=")
_MATCHINGS = {"==": True, "is": True, "in": True, "!=": False, "is not": False, "not in": False}
_ROLES = ({"ai", "assistant"}, {"human", "user"})  # LangChain's names for them, and OpenAI's
_SPELLED_BOOLS = {"true": True, "yes": True, "false": False, "no": False}
_PRINT_ALIKE = "the two sides print alike but differ in type, as an enum member and its value do"
_CONVERT = "Convert the value where it is written, or compare it with a constant of its own type."


class Mismatch(NamedTuple):
    words: str
    fix: str


@dataclass
class Trials:
    """Every evaluation of one comparison."""

    at: At
    decision: Decision
    test: Test
    subject: Operand
    operator: str
    constant: Operand | None
    values: dict[object, Json] = field(default_factory=dict)
    results: set[bool] = field(default_factory=set)
    count: int = 0
    is_cut: bool = False  # some of the values are only previews of larger ones


def out_of_reach(case: CheckInput) -> Iterator[Fault]:
    for subject in _trials(case):
        for trials in subject:
            if len(trials.results) == 1 and trials.values and (mismatch := _mismatch(case, trials, subject)):
                yield _fault(trials, mismatch)


def _trials(case: CheckInput) -> list[list[Trials]]:
    """Grouped by router and by what was tested."""
    found: dict[object, dict[object, Trials]] = defaultdict(dict)
    for at, decision in case.made:
        for test in (*decision.explanation.tests, *_lookups(decision)):
            for check in test.checks:
                subject, operator, constant = _sides(check)
                if not any(paths_of(subject)):
                    continue
                group = found[at.step.scope, decision.node, decision.router, subject.path or subject.source]
                key = (operator, constant and (constant.source, fingerprint(constant.value)))
                if key not in group:
                    group[key] = Trials(at, decision, test, subject, operator, constant)
                trials = group[key]
                trials.at, trials.count = at, trials.count + 1
                trials.results.add(check.result)
                trials.is_cut |= subject.cut is not None
                if subject.value is not None and not (subject.missing or subject.unset):
                    trials.values[fingerprint(subject.value)] = subject.value
    return [list(group.values()) for group in found.values()]


def _lookups(decision: Decision) -> Iterator[Test]:
    """`ROUTES.get(kind, default)` is a test too: of whether `kind` is among the table's keys."""
    explanation = decision.explanation
    if len(explanation.driven_by) != 1 or not isinstance((cause := explanation.driven_by[0]).value, str):
        return
    for table in explanation.outside:
        lookups = [one for one in explanation.outside if one.call and one.call.table == table.source]
        if isinstance(table.value, dict) and (not table.cut or table.cut.kept == table.cut.size) and lookups:
            key = Operand(source=cause.path, value=cause.value, cut=cause.cut, path=cause.path)
            keys, found = Operand(source=table.source, value=list(table.value)), cause.value in table.value
            check = Check(left=key, operator="in", right=keys, result=found)
            if lookups[0].call and lookups[0].call.key == parse_path(cause.path)[-1]:
                yield Test(source=lookups[0].source, line=0, result=found, deciding=True, checks=(check,))


def _sides(check: Check) -> tuple[Operand, str, Operand | None]:
    """`"x" in text` has the state on its right, and becomes `text contains "x"`."""
    check = state_first(check)
    if check.right and paths_of(check.right) and not paths_of(check.left):
        return check.right, "contains" if check.operator == "in" else "lacks", check.left
    return check.left, check.operator, check.right


def _mismatch(case: CheckInput, trials: Trials, siblings: Sequence[Trials]) -> Mismatch | None:
    values, (result,) = list(trials.values.values()), trials.results
    declared = case.field(trials.at.step, trials.subject.path or "")
    kind = declared.type if declared else ""
    if trials.constant is None and not result:
        return _affix_in_another_case(trials)
    if trials.constant is None:
        return _true_as_text(values, kind) if trials.subject.path and len(siblings) == 1 else None
    constant = trials.constant.value
    if trials.operator in _ORDERINGS:
        return _other_scale(case, trials, constant, siblings)
    if any(paths_of(trials.constant)) or constant is None:
        return None
    if trials.operator in ("contains", "lacks"):
        return None if result == (trials.operator == "contains") else _in_another_case(values, constant)
    if result == _MATCHINGS.get(trials.operator):
        return None
    expected = [one for other in siblings if other is not trials for one in _options(other)]
    unexplained = [value for value in values if not any(type(one) is type(value) and one == value for one in expected)]
    for value in unexplained:
        for option in _options(trials):
            if value == option and not trials.is_cut:
                return Mismatch(_PRINT_ALIKE, _CONVERT)
            if mismatch := _other_type(value, option, [*expected, *_options(trials)]) or _misspelt(value, option, kind):
                return mismatch
    return _not_in_literal(values, constant, kind)


def _options(trials: Trials) -> list[Json]:
    constant = trials.constant.value if trials.constant else None
    if trials.operator in ("in", "not in"):
        return list(constant) if isinstance(constant, list | dict) else []
    return [constant] if trials.operator in _MATCHINGS else []


def _is_number(value: Json) -> bool:
    return type(value) in (int, float)


def _other_scale(case: CheckInput, trials: Trials, threshold: Json, siblings: Sequence[Trials]) -> Mismatch | None:
    values = list(trials.values.values())
    if all(isinstance(one, str) and re.fullmatch(r"\d+", one) for one in (*values, threshold)):
        if any((value < threshold) != (int(value[:99]) < int(threshold[:99])) for value in values):
            return Mismatch("both are text, which is compared letter by letter", "Convert both to numbers.")
        return None
    if not all(map(_is_number, (*values, threshold))):
        return None
    if _is_on_scale(siblings, threshold):
        return None
    names = (name_of(trials.subject), trials.constant.source if trials.constant else "")
    words = other_scale(values, threshold, names, is_running=_is_running(case, trials))
    fix = "Put the threshold on the scale of the values, or convert them where they are written."
    return Mismatch(words, fix) if words else None


def _is_running(case: CheckInput, trials: Trials) -> bool:
    """Whether the number is made from its own last value, as a total or a count is."""
    path, step = trials.subject.path or "", trials.at.step
    if (declared := case.field(step, path)) and declared.reducer:
        return True
    writers = (attempt for at, attempt in case.tried if at.step.scope == step.scope and field_of(path) in at.task.wrote)
    return any(path in (attempt.reads or ()) for attempt in writers)


def _is_on_scale(siblings: Sequence[Trials], threshold: float) -> bool:
    """Whether a test of the same value came out both ways at a threshold of the same size."""
    met = (one.constant.value for one in siblings if one.constant and len(one.results) > 1)
    return any(_is_number(other) and other > 0 and 0.2 < threshold / other < 5 for other in met)


def _true_as_text(values: list[Json], kind: str) -> Mismatch | None:
    false = ("false", "no", "0") if kind.startswith("bool") else ("false",)
    if any(isinstance(value, str) and value.strip().casefold() in false for value in values):
        return Mismatch(
            "it is text, and any text but the empty one counts as true", "Convert it to a bool where it is written."
        )
    return None


def _affix_in_another_case(trials: Trials) -> Mismatch | None:
    call = trials.subject.call
    texts = [c.value for c in trials.decision.explanation.driven_by if c.path in trials.subject.paths]
    if call and call.affix and not call.folds_case and texts and isinstance(texts[0], str):
        text, size = texts[0].strip(), len(call.affix)
        if (text[:size] if call.name == "startswith" else text[-size:]).casefold() == call.affix.casefold():
            return Mismatch(
                f"the text was {quoted(texts[0], trials.subject.paths[0])}", "Strip and casefold() it first."
            )
    return None


def _in_another_case(values: list[Json], wanted: Json) -> Mismatch | None:
    if not isinstance(wanted, str) or not wanted.strip():
        return None
    word = re.compile(rf"(?<!\w){re.escape(wanted)}(?!\w)", re.IGNORECASE)
    for value in values:
        if isinstance(value, str):
            # A capitalised marker such as "DONE" is meant to differ from the same word in passing.
            found = [one for one in word.findall(value) if one != wanted]
            if found and (
                not wanted.isupper() or not found[0].islower() or len(value.split()) <= len(wanted.split()) + 1
            ):
                return Mismatch(f"it holds {quoted(found[0])}, in another case", "Compare after casefold().")
    items = (item for value in values if isinstance(value, list | dict) for item in value)
    return next(filter(None, (_misspelt(item, wanted, "") for item in items)), None)


def _other_type(value: Json, wanted: Json, expected: Sequence[Json]) -> Mismatch | None:
    kinds = {_kind(one) for one in expected}
    if wanted is None or _kind(value) in kinds:
        return None
    text, other = (value, wanted) if isinstance(value, str) else (wanted, value)
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        alike = any(type(item) is type(wanted) and item == wanted for item in items)
    elif isinstance(text, str) and isinstance(other, bool):
        alike = text.strip().casefold() in _SPELLED_BOOLS
    else:
        alike = isinstance(text, str) and _is_number(other) and bool(re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", text))
    words = f"{quoted(value)} is {_kind(value)} and {quoted(wanted)} is {_kind(wanted)}"
    return Mismatch(words, _CONVERT) if alike else None


def _kind(value: Json) -> str:
    kinds = {str: "text", bool: "a bool", list: "a list", dict: "an object"}
    return kinds.get(type(value), "a number")


def _misspelt(value: Json, wanted: Json, kind: str) -> Mismatch | None:
    if not isinstance(value, str) or not isinstance(wanted, str) or value == wanted:
        return None
    if repr(value) in kind and repr(wanted) in kind:
        return None  # the field's Literal type has both
    ours, theirs = (re.sub(r"[\W_]+", "", text).casefold() for text in (value, wanted))
    short, long = sorted((ours, theirs), key=len)
    inflected = len(short) >= 4 and long.removeprefix(short) in ("s", "d", "ed", "ure")
    leads = bool(re.match(rf"\W*{re.escape(wanted)}[.,:;!\n]", value, re.IGNORECASE))
    if theirs and (ours == theirs or {ours, theirs} in _ROLES or inflected or leads or _one_slip_apart(short, long)):
        return Mismatch(
            f"{quoted(value)} is not spelled as {quoted(wanted)}",
            "Use one spelling on both sides, best through a Literal type or a shared constant.",
        )
    return None


def _one_slip_apart(short: str, long: str) -> bool:
    """A letter left out, doubled or swapped. A different first or last one, as in tier_a and tier_b, is meant."""
    if len(short) < 5 or not (short + long).isalpha() or short[0] != long[0]:
        return False
    if len(short) + 1 == len(long):
        return any(long[:at] + long[at + 1 :] == short for at in range(len(long) - 1))
    differing = [at for at in range(len(short)) if short[at] != long[at]] if len(short) == len(long) else []
    swapped = len(differing) == 2 and differing[1] - differing[0] == 1 and sorted(short) == sorted(long)
    return swapped or (len(differing) == 1 and len(short) >= 8 and differing[0] < len(short) - 1)


def _not_in_literal(values: list[Json], wanted: Json, kind: str) -> Mismatch | None:
    is_whole = re.fullmatch(r"Literal\[[^\[\]]*\]( \| None)?", kind) and isinstance(wanted, str) and "." not in wanted
    if is_whole and wanted and repr(wanted) not in kind and all(repr(value) in kind for value in values):
        return Mismatch(
            f"its type, {kind}, does not allow {quoted(wanted)}", "Compare it with one of its type's values."
        )
    return None


def _fault(trials: Trials, mismatch: Mismatch) -> Fault:
    path, (result,) = next(filter(None, paths_of(trials.subject))), trials.results
    values = listed((quoted(value, path, 40) for value in trials.values.values()), limit=5)
    test = name_of(trials.subject)
    if trials.constant:
        test += f" {trials.operator} {quoted(trials.constant.value, path, 40)}"
    is_secret = any(mask(value, path) is not value for value in trials.values.values())
    times = "the one time it was made" if trials.count == 1 else f"all {trials.count} times"
    return Fault(
        severity="warning",
        message=f"In {router_of(trials.decision)}, the test {test} was {str(result).lower()} {times}. "
        f"It saw {values}: {'of another scale, type or spelling' if is_secret else mismatch.words}.",
        fix=mismatch.fix,
        at=trials.at,
        node=trials.decision.node,
        field=field_of(path),
        location=place_of_decision(trials.decision, trials.test.function, trials.test.line),
    )
