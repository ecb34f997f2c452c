"""The words that a router's code knows: its literals, and those in the tables, patterns and helpers that it names."""

import dis
import enum
import functools
import inspect
import re
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from ...compat.runnable_parts import functions_of, parts_of
from ...failures import is_users
from ...record.decision_capture import WatchedRouter
from .number_scales import is_number

_MAX_OBJECTS = 2000
_MAX_ITEMS = 200
_MAX_WORD = 80
# Functions, and the instructions of an `except` and of a `case` that matches by shape.
_TYPE_TESTS = frozenset(
    {"isinstance", "type", "hasattr", "suppress", "PUSH_EXC_INFO", "MATCH_CLASS", "MATCH_MAPPING", "MATCH_SEQUENCE"}
)
_PATTERN_SIGNS = re.compile(r"[\\|\[(^$*+{]")


@dataclass(frozen=True)
class Vocabulary:
    words: tuple[str, ...]  # nearest to the router first
    numbers: tuple[float, ...]
    matches: tuple[str, ...]  # a text for each way to match its regular expressions
    names: frozenset[str]  # the globals and attributes that its functions use
    minds_types: bool  # it tests a value's type, or catches what another type would raise


@functools.lru_cache(maxsize=256)
def vocabulary_of(router: WatchedRouter) -> Vocabulary:
    own = [it for part in parts_of(router.branch.spec.path) for it in functions_of(part) if it]
    waiting = deque(own)
    seen: dict[int, Any] = {}
    while waiting and len(seen) < _MAX_OBJECTS:
        if id(value := waiting.popleft()) not in seen:
            seen[id(value)] = value
            waiting += islice(_within(value), _MAX_ITEMS)
    words = dict.fromkeys(it for it in seen.values() if type(it) is str and 0 < len(it) <= _MAX_WORD)
    patterns = [it.pattern for it in seen.values() if type(it) is re.Pattern and type(it.pattern) is str]
    if any(it is re or getattr(it, "__module__", "") == "re" for it in seen.values() if _is_code(it)):
        patterns += filter(_PATTERN_SIGNS.search, words)
    matches = dict.fromkeys(text for pattern in patterns for text in _matching(pattern))
    functions = [it for it in seen.values() if type(it) is FunctionType]
    codes = [code for it in functions if it in own or is_users(it.__code__.co_filename) for code in _codes(it.__code__)]
    names = frozenset(name for code in codes for name in code.co_names)
    operations = {dis.opname[operation] for code in codes for operation in code.co_code[::2]}
    minds_types = not _TYPE_TESTS.isdisjoint(names | operations)
    return Vocabulary(tuple(words), tuple(filter(is_number, seen.values())), tuple(matches), names, minds_types)


def _is_code(value: Any) -> bool:
    return type(value) in (FunctionType, ModuleType)


def _within(value: Any) -> Iterator[Any]:
    """Nothing here runs the user's code."""
    kind = type(value)
    if kind in (list, tuple, set, frozenset):
        yield from sorted(value, key=lambda it: it if type(it) is str else "") if "set" in kind.__name__ else value
    elif issubclass(kind, dict):
        yield from (part for item in dict.items(value) for part in item)
    elif kind is functools.partial:
        yield from (value.func, value.args, value.keywords)
    elif kind is MethodType:
        yield from (value.__func__, value.__self__)
    elif kind is CodeType:
        yield from value.co_consts
    elif kind is FunctionType:
        yield from _named_by(value)
    elif issubclass(kind, enum.Enum):
        yield value._value_
    elif issubclass(kind, enum.EnumType):
        yield from value.__members__.values()
    elif kind is not ModuleType and _is_users_class(value if issubclass(kind, type) else kind):
        yield from (part for name, part in getattr(value, "__dict__", {}).items() if name[:2] != "__" or callable(part))
        yield from () if issubclass(kind, type) else (kind,)


def _named_by(function: FunctionType) -> Iterator[Any]:
    yield from (part for part in function.__code__.co_consts if part is not function.__doc__)
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            yield cell.cell_contents
    yield from (function.__defaults__, function.__kwdefaults__)
    if is_users(function.__code__.co_filename):
        names = [name for code in _codes(function.__code__) for name in code.co_names]
        for value in (function.__globals__[name] for name in names if name in function.__globals__):
            yield value
            if type(value) is ModuleType and is_users(vars(value).get("__file__") or "<frozen>"):
                yield from (vars(value)[name] for name in names if name in vars(value))


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        yield from _codes(inner) if type(inner) is CodeType else ()


def _is_users_class(kind: type) -> bool:
    with suppress(TypeError, OSError):
        return is_users(inspect.getfile(kind))
    return False


def _matching(pattern: str) -> list[str]:
    """Short texts that probably match. The router is what confirms one."""
    with suppress(re.error, OverflowError, ValueError), warnings.catch_warnings(action="ignore"):
        return _texts(re._parser.parse(pattern))  # type: ignore[attr-defined]
    return []


def _texts(parts: Any) -> list[str]:
    texts = [""]
    for operation, argument in parts:
        texts = [start + end for start in texts for end in _endings(str(operation), argument)][:8]
    return texts


def _endings(operation: str, argument: Any) -> list[str]:
    match operation:
        case "LITERAL":
            return [chr(argument)]
        case "ANY" | "NOT_LITERAL":
            return ["a"]
        case "RANGE":
            return [chr(argument[0])]
        case "CATEGORY":
            return [{"CATEGORY_DIGIT": "1", "CATEGORY_SPACE": " ", "CATEGORY_NOT_WORD": " "}.get(str(argument), "a")]
        case "IN":
            return ["a", "1"] if str(argument[0][0]) == "NEGATE" else _texts(argument[:1])
        case "BRANCH":
            return [text for branch in argument[1] for text in _texts(branch)]
        case "SUBPATTERN":
            return _texts(argument[-1])
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            return [text * min(argument[0], _MAX_WORD) for text in _texts(argument[2])]
    return [""]
