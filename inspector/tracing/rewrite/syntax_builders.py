"""Builds the pieces of syntax tree that the rewriter puts around the user's code."""

import ast
import copy
from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

from ..runtime.sites import Site
from ..static.known_code import HOOKS

N = TypeVar("N", bound=ast.AST)
Placed: TypeAlias = ast.expr | ast.stmt | ast.pattern


def changed(node: N, **fields: Any) -> N:
    """A copy of `node`. The original is shared with other functions and with the plain bodies of loops."""
    twin = copy.copy(node)
    vars(twin).update(fields)
    return twin


def hooks_attribute(name: str, at: Placed) -> ast.expr:
    # On one line, or the compiler would move the whole call to the line where the attribute ends.
    place: Any = {
        "lineno": at.lineno,
        "end_lineno": at.lineno,
        "col_offset": at.col_offset,
        "end_col_offset": at.col_offset,
    }
    return ast.Attribute(ast.Name(HOOKS, ast.Load(), **place), name, ast.Load(), **place)


def hook(name: str, site: Site, at: Placed, *args: ast.expr, keywords: Sequence[ast.keyword] = ()) -> ast.expr:
    return ast.copy_location(ast.Call(hooks_attribute(name, at), [ast.Constant(site.index), *args], list(keywords)), at)


def is_warm(site: Site, at: Placed) -> ast.expr:
    return ast.Compare(ast.Constant(site.index), [ast.NotIn()], [hooks_attribute("cold", at)])


def current_value(target: ast.expr) -> ast.expr:
    """An expression for what was just assigned to `target`, which runs none of the user's code."""
    match target:
        case ast.Name(name):
            return ast.Name(name, ast.Load())
        case ast.Starred(ast.Name(name)):
            return ast.Starred(ast.Name(name, ast.Load()), ast.Load())
        case ast.Tuple(items) | ast.List(items):
            return ast.Tuple([current_value(item) for item in items], ast.Load())
    return ast.Constant(None)


def stops_on(operator: ast.operator) -> bool | None:
    """The bool that settles `operator` whatever its other operand is."""
    return {ast.BitOr: True, ast.BitAnd: False}.get(type(operator))


def words_in(node: ast.AST) -> frozenset[str]:
    names = (part.attr if isinstance(part, ast.Attribute) else getattr(part, "value", None) for part in ast.walk(node))
    return frozenset(name for name in names if isinstance(name, str))


def literal(node: ast.expr) -> ast.Constant | None:
    """`node` as a constant, if it is a literal that is safe to evaluate now."""
    match node:
        case ast.Constant():
            return node
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
            return ast.Constant(-number)
        case ast.Tuple(items) if all(isinstance(item, ast.Constant) for item in items):
            return ast.Constant(ast.literal_eval(node))
    return None
