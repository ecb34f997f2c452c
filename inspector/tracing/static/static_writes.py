"""The variables, and the places in objects, that a piece of code would change if it ran, as far as its text tells.

    plan = {"next": "bot"}
    if state["angry"]: plan["next"] = "human"
    return plan["next"]
    # {"angry": False} -> driven by angry

The write was skipped, so only the text shows that the result depends on the test.
"""

import ast
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from .function_source import walk_scope
from .known_code import MUTATORS


class PassedArgument(NamedTuple):
    """A call that is handed an object, and may change it."""

    callee: tuple[str, ...]  # a dotted name
    place: int | str | None  # the position or keyword of the argument; None for the object whose method it is


class StaticWrite(NamedTuple):
    """A change that some code would make if it ran."""

    name: str
    keys: tuple[Hashable, ...] | None  # None binds the name; otherwise the place inside it, as far as it is constant
    line: int
    spelling: str | None = None  # the text of the value, if that is a constant
    helper: PassedArgument | None = None  # set if the object is only passed to a call, which may or may not change it


def dotted(node: ast.expr, *, with_keys: bool = False) -> tuple[str, ...]:
    """The names in `a.b.c`, or in `a["b"].c` with keys. Empty for any other expression."""
    match node:
        case ast.Name(name):
            return (name,)
        case ast.Attribute(owner, name) | ast.Subscript(owner, ast.Constant(str(name))):
            start = dotted(owner, with_keys=with_keys) if with_keys or isinstance(node, ast.Attribute) else ()
            return (*start, name) if start else ()
    return ()


def changed_by(node: ast.AST) -> Iterator[StaticWrite]:
    """What one store, deletion or call of a collection's method changes."""
    match node:
        case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store() | ast.Del()):
            yield from _place(node, ())
        case ast.Call(ast.Attribute(owner, method)) if method in MUTATORS or method in ("write", "writelines"):
            for keys in _keys_changed(method, node):
                yield from _place(owner, keys)


def through_aliases(writes: Sequence[StaticWrite], nodes: Sequence[ast.AST]) -> Iterator[StaticWrite]:
    """After `part = whole["key"]` among `nodes`, a change to `part` is one to `whole`."""
    bindings = Counter(write.name for write in writes if write.keys is None)
    for node in walk_scope(nodes):
        match node:
            case ast.Assign([ast.Name(alias)], value) if bindings[alias] == 1:
                for write in writes:
                    if write.name == alias and write.keys is not None:
                        yield from (found._replace(helper=write.helper) for found in _place(value, write.keys))


def through_parameters(write: StaticWrite, parameters: Sequence[str], call: ast.Call) -> Iterator[StaticWrite]:
    """A nested function's change to its parameter, as a change to what `call` gives it."""
    given = dict(zip(parameters, call.args, strict=False)) | {word.arg or "": word.value for word in call.keywords}
    if write.name in given and write.keys is not None and write.helper is None:
        yield from _place(given[write.name], write.keys)


def passed_arguments(call: ast.Call) -> Iterator[StaticWrite]:
    if not (callee := dotted(call.func)):
        return
    if len(callee) > 1:
        yield StaticWrite(callee[0], callee[1:-1], call.lineno, helper=PassedArgument(callee, None))
    given: dict[int | str, ast.expr] = dict(enumerate(call.args))
    given.update({word.arg: word.value for word in call.keywords if word.arg})
    for place, value in given.items():
        if names := dotted(value, with_keys=True):
            yield StaticWrite(names[0], names[1:], call.lineno, helper=PassedArgument(callee, place))


def _keys_changed(method: str, call: ast.Call) -> list[tuple[Hashable, ...]]:
    match method, call.args:
        case "pop" | "setdefault", [ast.Constant(str(key)), *_]:
            return [(key,)]
        case "update", [ast.Dict(keys)] if not call.keywords:
            return [(key.value,) if isinstance(key, ast.Constant) else () for key in keys]
        case "update", []:
            return [(keyword.arg,) if keyword.arg else () for keyword in call.keywords]
    return [()]


def _place(node: ast.expr, keys: tuple[Hashable, ...]) -> Iterator[StaticWrite]:
    match node:
        case ast.Name(name):
            yield StaticWrite(name, keys, node.lineno)
        case ast.Attribute(owner, key) | ast.Subscript(owner, ast.Constant(str(key))):
            yield from _place(owner, (key, *keys))
        case ast.Call(ast.Attribute(owner, "get" | "setdefault"), [ast.Constant(str(key)), *_]):
            yield from _place(owner, (key, *keys))
        case ast.Subscript(owner) | ast.Call(ast.Attribute(owner, "get" | "setdefault")):
            yield from _place(owner, ())
