"""One comparison or truth test in words, with state as its subject."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from ...model.decisions import Cause, Check, Operand
from ...model.paths import field_of
from ...model.previews import CUT, MASK, literal
from ...model.record import Record
from ...model.values import Json

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!=", "is": "is", "is not": "is not"}
_NEGATED = {"<": ">=", "<=": ">", "==": "!=", "in": "not in", "is": "is not"}
_NEGATED |= {negated: operator for operator, negated in _NEGATED.items()}
_KEY = re.compile(r"""\[(["'])([^\W\d]\w*)\1\]|\.get\((["'])([^\W\d]\w*)\3(?:,[^()]*)?\)""")
_DISPLAY = re.compile(r"""[\[({](?:"[^"]*"|'[^']*'|[\d\s,.-])*[\])}]""")  # a list, tuple or set of literals
_WIDTH = 60


class Phrase(Record, frozen=True, kw_only=True):
    text: str
    role: Literal["plain", "path", "value", "code", "node"] = "plain"


def words(text: str) -> Phrase:
    return Phrase(text=text)


def path_phrase(path: str) -> Phrase:
    return Phrase(text=path or "the state", role="path")


def shown(value: Json, size: int | None = None) -> Phrase:
    """A list too long to spell out is given by its length."""
    text = str(value) if _is_placeholder(value) else literal(value, _WIDTH)
    if isinstance(value, list) and CUT in text and (size := size or _length(value)):
        text = f"a list of {size} item{'s' * (size != 1)}"
    elif isinstance(value, str) and text.endswith(CUT):
        text += '"'
    return Phrase(text=text, role="value")


def paths_in(check: Check) -> list[tuple[str, str]]:
    """Each state path that the check looked at, after its field."""
    paths = (*paths_of(check.left), *(paths_of(check.right) if check.right else ()))
    return [(field_of(path), path) for path in paths]


def state_first(check: Check) -> Check:
    """`80 <= score` as `score >= 80`."""
    if check.right and check.operator in _MIRRORED and paths_of(check.right) and not paths_of(check.left):
        return replace(check, left=check.right, operator=_MIRRORED[check.operator], right=check.left)
    return check


def check_clause(check: Check, causes: Sequence[Cause] = ()) -> list[Phrase]:
    check = state_first(check)
    left, right = check.left, check.right
    if right is None:
        return _subject(left, causes) + _truth(check, causes)
    if key := _key_tested(check):
        return [path_phrase(key), words(" was "), Phrase(text="set" if _contains(check) else "not set", role="value")]
    if check.operator in ("in", "not in") and paths_of(right) and not paths_of(left):
        verb = " and contained " if _contains(check) else " and did not contain "
        return [*_subject(right, causes), words(verb), *_object(left)]
    asks_for_none = check.operator in ("is", "is not") and right.constant and right.value is None
    if asks_for_none and (left.value is None or not left.missing):
        return _subject(left, causes) + ([] if left.value is None else [words(", not None")])
    if _names_its_value(check):
        return _subject(left, causes)
    lead = f", so its default {literal(left.value, 24)} " if left.missing and left.value is not None else " and "
    verb, test = _verdict(check, right)
    return [*_subject(left, causes), words(lead + verb), *test]


def _names_its_value(check: Check) -> bool:
    """`kind == "x"` that held says no more than that kind was "x"."""
    left, right = check.left, check.right
    same = right is not None and right.constant and literal(left.value, _WIDTH) == literal(right.value, _WIDTH)
    return same and check.result and check.operator in ("==", "is") and not left.missing


def _verdict(check: Check, right: Operand) -> tuple[str, list[Phrase]]:
    if check.operator == "matches":
        return "matched " if check.result else "did not match ", [Phrase(text=right.source, role="code")]
    if check.operator in ("in", "not in"):
        return "was in " if _contains(check) else "was not in ", _object(right)
    return "passed " if check.result else "failed ", [Phrase(text=f"{check.operator} ", role="code"), *_object(right)]


def check_label(check: Check, causes: Sequence[Cause] = ()) -> str:
    """What was true, in a few words: a failed `>= 80` reads `< 80`."""
    check = state_first(check)
    left, right = check.left, check.right
    name = name_of(left)
    if left.missing:
        return f"{name} not set"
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
    other = literal(right.value, 20) if right.constant or not _is_placeholder(right.value) else right.source
    if operator in ("==", "is", "is not") and not paths_of(right):
        return f"{name} {operator} {other}"
    return f"{name} {literal(left.value, 20)} {operator} {other}"


def _subject(operand: Operand, causes: Sequence[Cause]) -> list[Phrase]:
    """Three phrases where state is named directly: the path, `was` and the value."""
    if operand.path is not None:
        size = next((cause.size for cause in causes if cause.path == operand.path), None)
        value = Phrase(text="not set", role="value") if operand.missing else shown(operand.value, size)
        return [path_phrase(operand.path), words(" was "), value]
    source = _tidy(operand)
    unnamed = [path for path in operand.paths if path and path not in source]
    origin = [words(" (from "), path_phrase(", ".join(unnamed[:3]) + (f", {CUT}" if unnamed[3:] else "")), words(")")]
    return [Phrase(text=source, role="code"), *(origin if unnamed else ()), words(" was "), shown(operand.value)]


def _object(operand: Operand) -> list[Phrase]:
    """A literal as it is, and anything else by name with its value."""
    value = Phrase(text="not set", role="value") if operand.missing and operand.value is None else shown(operand.value)
    name = path_phrase(operand.path) if operand.path else Phrase(text=_tidy(operand), role="code")
    if operand.constant or name.text == value.text or _DISPLAY.fullmatch(operand.source):
        spelled = isinstance(operand.value, list | dict) and len(operand.source) <= _WIDTH
        return [Phrase(text=operand.source, role="value") if spelled else value]
    opening = " (not set, so " if operand.missing and operand.value is not None else " ("
    return [name] if _is_placeholder(operand.value) else [name, words(opening), value, words(")")]


def _truth(check: Check, causes: Sequence[Cause]) -> list[Phrase]:
    left = check.left
    if left.missing:
        return [words(f", so its default {literal(left.value, 24)} was used")] if check.result else []
    if isinstance(left.value, bool) or left.value is None:
        return []
    # An object is previewed as a dict, but has no size.
    is_object = isinstance(left.value, dict) and any(one.path == left.path and one.size is None for one in causes)
    has_items = isinstance(left.value, list | dict | str) and not is_object and not _is_placeholder(left.value)
    if has_items and bool(left.value) == check.result:
        is_counted = shown(left.value).text.startswith("a list of")
        return [] if is_counted else [words(", which is not empty" if left.value else ", which is empty")]
    return [words(f", which counts as {str(check.result).lower()}")]


def _key_tested(check: Check) -> str | None:
    """The field of a test such as `"error" in state`."""
    if check.operator in ("in", "not in") and check.right and isinstance(check.left.value, str):
        whole = check.right.path == "" or (check.right.path is None and check.right.paths == (check.left.value,))
        return check.left.value if whole and not paths_of(check.left) and check.right.source.isidentifier() else None
    return None


def _contains(check: Check) -> bool:
    return check.result == (check.operator == "in")


def name_of(operand: Operand) -> str:
    if operand.path:
        return operand.path
    return _tidy(operand)


def _tidy(operand: Operand) -> str:
    """The source with state spelled as paths are: `len(state["hits"])` becomes `len(hits)`."""
    source = re.sub(r"^\w+ ?:= ?", "", " ".join(operand.source.split()))
    if operand.paths:
        source = _KEY.sub(lambda found: f".{found[2] or found[4]}", source)
        path, key = operand.paths[0], operand.paths[0].rpartition(".")[2]
        if (
            len(operand.paths) == 1 and key != path and path not in source
        ):  # `last.tool_calls`, where `last` is messages[-1]
            source = re.sub(rf"(?<![\w.\])])\w+\.{re.escape(key)}\b", lambda _: path, source)
        for field in filter(None, map(field_of, operand.paths)):
            source = re.sub(rf"(?<![\w.\])])\w+\.(?={re.escape(field)}\b)", "", source)
    return source if len(source) <= _WIDTH else source[: _WIDTH - 1] + CUT


def paths_of(operand: Operand) -> tuple[str, ...]:
    return operand.paths or ((operand.path,) if operand.path is not None else ())


def _length(items: list[Json]) -> int:
    """The length of a list from its preview, whose last item may count the rest."""
    more = re.fullmatch(rf"{CUT} (\d+) more", items[-1]) if items and isinstance(items[-1], str) else None
    return len(items) - 1 + int(more[1]) if more else len(items)


def _is_placeholder(value: Json) -> bool:
    """Whether a preview stands for a value of any type: it is masked, or only names one, such as `<class int>`."""
    return isinstance(value, str) and (value == MASK or re.fullmatch(r"<[\w ]+>", value) is not None)
