"""The named constants of a function, so that `END` and `"__end__"` are known to be one route."""

import builtins
from collections.abc import Sequence
from types import FunctionType
from typing import Any

from . import inert


class NamedConstants:
    """Remembers the constants that the rewriter looked up, so that a function is rewritten again if one changes."""

    def __init__(self, function: FunctionType) -> None:
        code = function.__code__
        self._globals = function.__globals__
        self._hidden = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
        self._answers: dict[tuple[str, ...], str] = {}

    def text(self, names: tuple[str, ...]) -> str | None:
        """The string that a dotted global name stands for, if it stands for one."""
        found = None if names[0] in self._hidden else _text(self._globals, names)
        if found is not None:
            self._answers[names] = found
        return found

    def hold_for(self, function: FunctionType) -> bool:
        return all(_text(function.__globals__, names) == text for names, text in self._answers.items())


def static_value(function: FunctionType, names: Sequence[str]) -> Any:
    """What a dotted name in `function` stands for, or UNSEEN if it is local or only running code would tell."""
    first, code = names[0], function.__code__
    if first in code.co_freevars and function.__closure__:
        try:
            return _follow(function.__closure__[code.co_freevars.index(first)].cell_contents, names)
        except ValueError:  # not assigned yet
            return inert.UNSEEN
    if first in code.co_varnames or first in code.co_cellvars:
        return inert.UNSEEN
    return _follow(function.__globals__.get(first, vars(builtins).get(first, inert.UNSEEN)), names)


def _text(namespace: dict[str, Any], names: Sequence[str]) -> str | None:
    value = _follow(namespace.get(names[0], inert.UNSEEN), names)
    return str.__str__(value) if inert.is_a(value, str) else None


def _follow(value: Any, names: Sequence[str]) -> Any:
    for name in names[1:]:
        value = inert.static_attribute(value, name)
    return value
