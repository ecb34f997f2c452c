"""One comparison or truth test in words, with state as its subject."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from msgspec.structs import replace

from ...model.decisions import Cause, Check, Operand
from ...model.paths import field_of
from ...model.previews import CUT, MASK, Cut, fits, literal, shortened
from ...model.record import Record
from ...model.topology import END, START
from ...model.values import Json

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!=", "is": "is", "is not": "is not"}
_NEGATED = {"<": ">=", "<=": ">", "==": "!=", "in": "not in", "is": "is not"}
_NEGATED |= {negated: operator for operator, negated in _NEGATED.items()}
_WIDTH = 60


class Phrase(Record, frozen=True, kw_only=True):
    text: str
    role: Literal["plain", "path", "value", "code", "node"] = "plain"


Phrases: TypeAlias = list[Phrase]
Verdict: TypeAlias = Literal[
    "passed", "failed", "matched", "did not match", "was in", "was not in", "contained", "did not contain"
]
NOT_SET = Phrase(text="not set", role="value")


def words(text: str) -> Phrase:
    return Phrase(text=text)


def path_phrase(path: str) -> Phrase:
    return Phrase(text=path or "the state", role="path")


def node_phrase(name: str) -> Phrase:
    return Phrase(text={START: "START", END: "END"}.get(name, name), role="node")


def joined(clauses: Sequence[Sequence[Phrase]], separator: str) -> Phrases:
    return [phrase for clause in clauses for phrase in (words(separator), *clause)][1:]


class Clause(NamedTuple):
    """Such as: `n was 5` (the subject) `and failed` (the verdict) `>` (the operator) `LIMIT (9)` (the object)."""

    subject: Phrases
    verdict: Verdict | None = None
    operator: str = ""
    object: Sequence[Phrase] = ()
    default: str = ""  # what was tested instead of a subject that was not set

    def phrases(self) -> Phrases:
        return [*self.subject, *self.predicate()]

    def predicate(self) -> Phrases:
        lead = f", so its default {self.default}" if self.default else " and"
        return [words(f"{lead} {self.verdict} "), *self.comparison()] if self.verdict else []

    def comparison(self) -> Phrases:
        return [*([Phrase(text=f"{self.operator} ", role="code")] if self.operator else ()), *self.object]


def shown(value: Json, cut: Cut | None = None) -> Phrase:
    """A list too long to spell out is given by its length."""
    if _is_placeholder(value, cut):
        return Phrase(text=value, role="value")
    if size := _counted(value, cut):
        return Phrase(text=f"a list of {size} item{'s' * (size != 1)}", role="value")
    closing = '"' if isinstance(value, str) and not fits(value, _WIDTH) else ""
    return Phrase(text=literal(value, _WIDTH) + closing, role="value")


def _counted(value: Json, cut: Cut | None) -> int | None:
    if not isinstance(value, list) or (cut is None and fits(value, _WIDTH)):
        return None
    return cut.size if cut else len(value)


def paths_in(check: Check) -> list[tuple[str, str]]:
    """Each state path that the check looked at, after its field."""
    paths = (*paths_of(check.left), *(paths_of(check.right) if check.right else ()))
    return [(field_of(path), path) for path in paths]


def state_first(check: Check) -> Check:
    """`80 <= score` as `score >= 80`."""
    if check.right and check.operator in _MIRRORED and paths_of(check.right) and not paths_of(check.left):
        return replace(check, left=check.right, operator=_MIRRORED[check.operator], right=check.left)
    return check


def check_clause(check: Check, causes: Sequence[Cause] = ()) -> Clause:
    check = state_first(check)
    left, right = check.left, check.right
    if right is None:
        return Clause(_subject(left) + _truth(check, causes))
    if key := _key_tested(check):
        return Clause(
            [path_phrase(key), words(" was "), Phrase(text="set", role="value") if _contains(check) else NOT_SET]
        )
    if check.operator in ("in", "not in") and paths_of(right) and not paths_of(left):
        return Clause(_subject(right), "contained" if _contains(check) else "did not contain", object=_object(left))
    if asks_for_none(check) and (left.value is None or not left.missing):
        return Clause(_subject(left) + ([] if left.value is None else [words(", not None")]))
    if _names_its_value(check):
        return Clause(_subject(left))
    subject, default = _subject(left), literal(left.value, 24) if left.missing and left.value is not None else ""
    if check.operator == "matches":
        pattern = [Phrase(text=right.source, role="code")]
        return Clause(subject, "matched" if check.result else "did not match", "", pattern, default)
    if check.operator in ("in", "not in"):
        return Clause(subject, "was in" if _contains(check) else "was not in", "", _object(right), default)
    return Clause(subject, "passed" if check.result else "failed", check.operator, _object(right), default)


def asks_for_none(check: Check) -> bool:
    right = check.right
    return check.operator in ("is", "is not") and right is not None and right.constant and right.value is None


def _names_its_value(check: Check) -> bool:
    """`kind == "x"` that held says no more than that kind was "x"."""
    left, right = check.left, check.right
    same = right is not None and right.constant and literal(left.value, _WIDTH) == literal(right.value, _WIDTH)
    return same and check.result and check.operator in ("==", "is") and not left.missing


def check_label(check: Check) -> str:
    """What was true, in a few words: a failed `>= 80` reads `< 80`."""
    check = state_first(check)
    left, right = check.left, check.right
    name = name_of(left)
    if left.missing:
        return f"{name} not set"
    if left.unset and len(left.unset) == len(left.paths):
        return f"{_names(left.unset)} not set"
    if right is None:
        if left.value == MASK:
            return f"{name} is {str(check.result).lower()}"
        if isinstance(left.value, list | dict | str):
            return f"{name} {'not empty' if check.result else 'empty'}"
        return f"{name} = {literal(left.value, 24)}"
    if key := _key_tested(check):
        return f"{key} {'set' if _contains(check) else 'not set'}"
    ordered = check.operator in ("<", "<=", ">", ">=")
    comparable = all(isinstance(side.value, int | float) for side in (left, right))
    negated = _NEGATED.get(check.operator) if comparable or not ordered else None
    operator = check.operator if check.result else negated or f"not {check.operator}"
    if not paths_of(left):
        return f"{literal(left.value, 20)} {operator} {name_of(right)}"
    other = literal(right.value, 20) if right.constant or not _is_placeholder(right.value, right.cut) else right.source
    if operator in ("==", "is", "is not") and not paths_of(right):
        return f"{name} {operator} {other}"
    return f"{name} {literal(left.value, 20)} {operator} {other}"


def _subject(operand: Operand) -> Phrases:
    value = shown(operand.value, operand.cut)
    if operand.path is not None:
        return [path_phrase(operand.path), words(" was "), NOT_SET if operand.missing else value]
    source = _tidy(operand)
    unset = [one.path for one in operand.unset]
    unnamed = [path for path in operand.paths if path and path not in source and path not in unset]
    origin = [words(" (from "), path_phrase(", ".join(unnamed[:3]) + (f", {CUT}" if unnamed[3:] else "")), words(")")]
    computed = [Phrase(text=source, role="code"), *(origin if unnamed else ())]
    if not unset:
        return [*computed, words(" was "), value]
    lead = [path_phrase(_names(operand.unset)), words(" were " if unset[1:] else " was "), NOT_SET]
    used = default_used(operand.unset)
    link = " and " if used else ", so " if len(unset) == len(operand.paths) else ", and "
    return [*lead, *used, words(link), *computed, words(" was " if source.isidentifier() else " gave "), value]


def default_used(unset: Sequence[Operand]) -> Phrases:
    """What follows "was not set". Nothing where no default is known."""
    if any(one.value is None for one in unset):
        return []
    if unset[1:]:
        return [words(", so their defaults were used")]
    return [words(", so its default "), shown(unset[0].value, unset[0].cut), words(" was used")]


def _names(operands: Sequence[Operand]) -> str:
    return ", ".join(map(name_of, operands))


def _object(operand: Operand) -> Phrases:
    """A literal as it is, and anything else by name with its value."""
    value = NOT_SET if operand.missing and operand.value is None else shown(operand.value, operand.cut)
    name = path_phrase(operand.path) if operand.path else Phrase(text=_tidy(operand), role="code")
    if operand.constant or name.text == value.text or operand.form == "display":
        spelled = isinstance(operand.value, list | dict) and len(operand.source) <= _WIDTH
        return [Phrase(text=operand.source, role="value") if spelled else value]
    opening = " (not set, so " if operand.missing and operand.value is not None else " ("
    if operand.unset:
        opening = f" ({_names(operand.unset)} not set, so "
    return [name] if _is_placeholder(operand.value, operand.cut) else [name, words(opening), value, words(")")]


def _truth(check: Check, causes: Sequence[Cause]) -> Phrases:
    left = check.left
    if left.missing:
        return [words(f", so its default {literal(left.value, 24)} was used")] if check.result else []
    if isinstance(left.value, bool) or left.value is None:
        return []
    # An object is previewed as a dict, but has no size.
    is_object = isinstance(left.value, dict) and any(one.path == left.path and one.size is None for one in causes)
    has_items = isinstance(left.value, list | dict | str) and not is_object
    if has_items and not _is_placeholder(left.value, left.cut) and bool(left.value) == check.result:
        return [] if _counted(left.value, left.cut) else [words(f", which is {'not ' * check.result}empty")]
    return [words(f", which counts as {str(check.result).lower()}")]


def _key_tested(check: Check) -> str | None:
    """The field of a test such as `"error" in state`."""
    if check.operator in ("in", "not in") and check.right and isinstance(check.left.value, str):
        whole = check.right.path == "" or (check.right.path is None and check.right.paths == (check.left.value,))
        return check.left.value if whole and not paths_of(check.left) and check.right.form == "name" else None
    return None


def _contains(check: Check) -> bool:
    return check.result == (check.operator == "in")


def name_of(operand: Operand) -> str:
    return operand.path or _tidy(operand)


def _tidy(operand: Operand) -> str:
    return shortened(" ".join((operand.spelled or operand.source).split()), _WIDTH)


def paths_of(operand: Operand) -> tuple[str, ...]:
    return operand.paths or ((operand.path,) if operand.path is not None else ())


def _is_placeholder(value: Json, cut: Cut | None) -> bool:
    """Whether a preview stands for a value of any type: it is masked, or only names one, such as `<class int>`."""
    return value == MASK or (cut is not None and cut.is_name_only)
