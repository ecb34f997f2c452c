"""Builds the pieces of syntax tree that the rewriter puts around the user's code."""

import ast
import copy
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

from ..runtime.sites import Site
from ..static.known_code import HOOKS
from ..static.static_writes import dotted

N = TypeVar("N", bound=ast.AST)
Placed: TypeAlias = ast.expr | ast.stmt | ast.pattern
Loop: TypeAlias = ast.For | ast.AsyncFor | ast.While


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


def with_cold_turns(watched: Loop, written: Loop, site: Site) -> ast.stmt:
    """The watched loop, which hands over to the one that was written once it has gone cold."""
    if isinstance(written, ast.While):
        plain = changed(written, orelse=watched.orelse)
        ending = watched.orelse or [ast.copy_location(ast.Pass(), written)]
        return changed(watched, orelse=[ast.copy_location(ast.If(is_warm(site, written), ending, [plain]), written)])
    assert not isinstance(watched, ast.While)
    turn = hook("turn", site, written.iter, current_value(written.target))
    switch = ast.If(ast.BoolOp(ast.And(), [is_warm(site, written), turn]), watched.body, written.body)
    watched = changed(watched, body=[ast.copy_location(switch, written.body[0])])
    if isinstance(written, ast.AsyncFor):
        return watched  # beside an `await`, the switch in each turn costs nothing
    at = written.iter
    items = ast.copy_location(ast.Call(hooks_attribute("iterate", at), [watched.iter, ast.Constant(None)], []), at)
    rest = changed(written, iter=hook("rest", site, at), orelse=watched.orelse)
    return changed(watched, iter=hook("while_warm", site, at, items), orelse=[rest])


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


def loaded_in(nodes: Sequence[ast.AST]) -> Iterator[tuple[str, ...]]:
    """The variables that `nodes` use, each with the constant keys that follow it."""
    for node in nodes:
        if isinstance(node, ast.expr) and (names := dotted(node, with_keys=True)):
            yield names
        else:
            yield from loaded_in(list(ast.iter_child_nodes(node)))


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
