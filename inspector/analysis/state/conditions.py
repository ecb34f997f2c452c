"""Conditions on state that a user types, such as `retry_count >= 3`. They can read the state and do nothing else."""

import ast
import enum
import numbers
import operator
import warnings
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from simpleeval import SimpleEval

from ...debug_log import log_caught
from ...errors import InputError
from ...model.paths import StatePath
from ...model.values import MISSING, Value

MAX_LENGTH = 2000
MAX_DEPTH = 50

_EXAMPLES = 'Write it like retry_count >= 3, review.score < 0.5 and not approved, or "refund" in messages[-1].content.'
_WORDS = {"true": True, "false": False, "null": None}
_WHOLE_STATE = "state"
_COLLECTIONS = (list, tuple, set, frozenset, deque)


def _present(function: Callable[..., Value], otherwise: Value = MISSING) -> Callable[..., Value]:
    """`function`, giving `otherwise` where a value is absent or of the wrong kind."""

    def apply(*values: Value) -> Value:
        if any(value is MISSING for value in values):
            return otherwise
        try:
            return function(*values)
        except (TypeError, ValueError, ArithmeticError):  # of the wrong kind, empty, or divided by zero
            return otherwise
        except Exception:  # live values bring their own operators, and those may raise anything
            log_caught("applying an operator of a condition")
            return otherwise

    return apply


def _comparison(function: Callable[[Value, Value], Any]) -> Callable[..., Value]:
    return _present(lambda left, right: bool(function(left, right)), False)


def _arithmetic(function: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    """Numbers only, since `*` and `%` on text can fill the memory."""
    return _present(lambda *pair: function(*pair) if all(isinstance(n, numbers.Number) for n in pair) else MISSING)


def _is(left: Value, right: Value) -> bool:
    return left is right or (type(left) is type(right) and isinstance(left, str | int | float) and left == right)


_truth = _present(bool, False)
_OPERATORS: dict[type[ast.AST], Callable[..., Value]] = {
    ast.Eq: _comparison(operator.eq),
    ast.NotEq: _comparison(operator.ne),
    ast.Lt: _comparison(operator.lt),
    ast.LtE: _comparison(operator.le),
    ast.Gt: _comparison(operator.gt),
    ast.GtE: _comparison(operator.ge),
    ast.In: _comparison(lambda item, holder: item in _searchable(holder)),
    ast.NotIn: _comparison(lambda item, holder: item not in _searchable(holder)),
    ast.Is: _comparison(_is),
    ast.IsNot: _comparison(lambda left, right: not _is(left, right)),
    ast.Add: _arithmetic(operator.add),
    ast.Sub: _arithmetic(operator.sub),
    ast.Mult: _arithmetic(operator.mul),
    ast.Div: _arithmetic(operator.truediv),
    ast.FloorDiv: _arithmetic(operator.floordiv),
    ast.Mod: _arithmetic(operator.mod),
    ast.USub: _present(operator.neg),
    ast.UAdd: _present(operator.pos),
    ast.Not: lambda value: not _truth(value),
}
_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "len": _present(len),
    "abs": _present(abs),
    **{
        function.__name__: _present(lambda *values, use=function: use(values if values[1:] else _searchable(*values)))
        for function in (min, max, sum, any, all)
    },
}
_METHODS = ("lower", "upper", "strip", "startswith", "endswith", "count", "get")
_SYNTAX = (
    *(ast.BoolOp, ast.And, ast.Or, ast.Compare, ast.UnaryOp, ast.BinOp, *_OPERATORS),
    *(
        ast.Name,
        ast.Load,
        ast.Attribute,
        ast.Subscript,
        ast.Slice,
        ast.Call,
        ast.Constant,
        ast.List,
        ast.Tuple,
        ast.Set,
    ),
)


class Condition:
    """A comparison with an absent field, or one of another type, does not hold. `not field` holds if it is absent."""

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        self._tree = _parse(self.text)
        self.paths = tuple(path for path in dict.fromkeys(_paths(self._tree)) if path != (_WHOLE_STATE,))
        self.fields = tuple(dict.fromkeys(str(path[0]) for path in self.paths))

    def holds(self, state: Mapping[str, Value]) -> bool:
        return bool(_truth(_Evaluator(state).eval(self.text, self._tree)))


class _Evaluator(SimpleEval):  # type: ignore[misc]
    def __init__(self, state: Mapping[str, Value]) -> None:
        super().__init__(operators=_OPERATORS, functions=_FUNCTIONS, names={})
        self._state = state
        self.nodes |= dict.fromkeys((ast.List, ast.Tuple, ast.Set), self._eval_items)

    def _check_disallowed_items(self, item: Value) -> None:
        """Nothing from the state is ever called, so there is no need to search each value for functions."""

    def _eval_name(self, node: ast.Name) -> Value:
        found = _member(self._state, node.id)
        if found is MISSING:
            return self._state if node.id == _WHOLE_STATE else _WORDS.get(node.id, MISSING)
        return found

    def _eval_attribute(self, node: ast.Attribute) -> Value:
        return _member(self._eval(node.value), node.attr)

    def _eval_subscript(self, node: ast.Subscript) -> Value:
        return _member(self._eval(node.value), self._eval(node.slice))

    def _eval_items(self, node: ast.List | ast.Tuple | ast.Set) -> list[Value]:
        return [self._eval(item) for item in node.elts]

    def _eval_boolop(self, node: ast.BoolOp) -> Value:
        for operand in node.values:
            value = self._eval(operand)
            if _truth(value) == isinstance(node.op, ast.Or):
                break
        return value

    def _eval_call(self, node: ast.Call) -> Value:
        arguments = [self._eval(argument) for argument in node.args]
        if not isinstance(node.func, ast.Attribute):
            return _FUNCTIONS[ast.unparse(node.func)](*arguments)
        holder, method = self._eval(node.func.value), node.func.attr
        if method == "get":
            found = _member(holder, arguments[0]) if arguments else MISSING
            return found if found is not MISSING else arguments[1] if arguments[1:] else None
        if method in ("startswith", "endswith"):
            arguments = [tuple(one) if isinstance(one, list) else one for one in arguments]
        owner = list if method == "count" and isinstance(holder, list) else str
        return _present(getattr(owner, method))(holder, *arguments)


def _member(holder: Value, key: Value) -> Value:
    """An item or attribute, spelled the same for a live object and for its stored form."""
    try:
        if isinstance(holder, Mapping):
            found = holder.get(key, MISSING)
        elif not isinstance(key, str):
            found = holder[key]
        elif key.startswith("_") or holder is MISSING or isinstance(holder, str | numbers.Number):
            found = MISSING
        else:
            found = getattr(holder, key, MISSING)
    except (TypeError, LookupError):
        return MISSING
    except Exception:  # a property of a live object may raise anything
        log_caught("reading a value for a condition")
        return MISSING
    if isinstance(found, enum.Enum) and found is not MISSING:
        return found.value
    return MISSING if callable(found) else list(found) if type(found) is tuple else found


def _searchable(holder: Value) -> Value:
    """Going through anything else, such as a live generator, could use it up."""
    if not isinstance(holder, (str, Mapping, *_COLLECTIONS)):
        raise TypeError("not a collection")
    return holder


def _parse(text: str) -> ast.expr:
    if not text:
        raise InputError("The condition is empty.", _EXAMPLES)
    if len(text) > MAX_LENGTH:
        raise InputError(f"The condition is longer than {MAX_LENGTH} characters.", "Shorten it.")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval").body
    except SyntaxError as error:
        hint = "Compare with ==, not =." if "=" in text and "==" not in text and " = " in text else _EXAMPLES
        raise InputError(f"The condition {text[:200]!r} cannot be read: {error.msg}.", hint) from None
    except (ValueError, RecursionError, MemoryError):
        raise InputError(f"The condition {text[:200]!r} cannot be read.", _EXAMPLES) from None
    _check(tree, text, 0)
    return tree


def _check(node: ast.AST, text: str, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"The condition is nested more than {MAX_DEPTH} deep.", "Simplify it.")
    operators = [getattr(node, "op", ast.And()), *getattr(node, "ops", ())]
    if not all(isinstance(part, _SYNTAX) for part in (node, *operators)):
        raise InputError(f"A condition cannot use {ast.get_source_segment(text, node) or text!r}.", _EXAMPLES)
    if isinstance(node, ast.Attribute) and node.attr.startswith("__"):
        raise InputError(f"A condition cannot read {node.attr}.", _EXAMPLES)
    if isinstance(node, ast.Call):
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
        if node.keywords or name not in (_METHODS if isinstance(node.func, ast.Attribute) else _FUNCTIONS):
            raise InputError(
                f"A condition cannot call {ast.get_source_segment(text, node)!r}.",
                f"It can call {', '.join(_FUNCTIONS)} and the methods {', '.join(_METHODS)}, without keywords.",
            )
    for child in ast.iter_child_nodes(node):
        _check(child, text, depth + 1)


def _paths(node: ast.AST) -> list[StatePath]:
    """Each as far as it is spelled out: `review.scores[n]` gives `review.scores` and `n`."""
    if (path := _path(node)) is not None:
        return [path]
    match node:
        case ast.Call(func=ast.Attribute(value=holder), args=arguments):
            return [path for child in (holder, *arguments) for path in _paths(child)]
        case ast.Call(args=arguments):
            return [path for child in arguments for path in _paths(child)]
    return [path for child in ast.iter_child_nodes(node) for path in _paths(child)]


def _path(node: ast.AST) -> StatePath | None:
    key: str | int
    match node:
        case ast.Name(id=name):
            return None if name in _WORDS else (name,)
        case ast.Subscript(holder, ast.UnaryOp(ast.USub(), ast.Constant(int(index)))):
            key = -index
        case (
            ast.Attribute(holder, key)
            | ast.Subscript(holder, ast.Constant(str() | int() as key))
            | ast.Call(ast.Attribute(holder, "get"), [ast.Constant(str(key))])
            | ast.Call(ast.Attribute(holder, "get"), [ast.Constant(str(key)), ast.Constant()])
        ):
            pass
        case _:
            return None
    start = _path(holder)
    return (key,) if start == (_WHOLE_STATE,) and isinstance(holder, ast.Name) else start and (*start, key)
