"""Finds the syntax tree of a loaded function, and proves that it is the text which the function was compiled from."""

import __future__

import ast
import copy
import functools
import itertools
import linecache
import os
import sys
import textwrap
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import CodeType, FunctionType, MethodType
from typing import Any, TypeAlias

from ...model.previews import CUT, clean_text
from ...model.topology import Reuse, Source
from ...syntax_facts import parses_content, reuse_in

FunctionNode: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_NESTED_FLAG = 0x10
_MAX_WRAPPERS = 50
_MAX_EXCERPT = 200
_MAX_CACHED = 4096

# Neither the parser nor the warning filters may be used from two threads at once.
PARSER_LOCK = threading.RLock()
_definitions: dict[int, tuple[CodeType, "Definition | None"]] = {}


def _renew_lock() -> None:
    global PARSER_LOCK
    PARSER_LOCK = threading.RLock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_renew_lock)  # the thread that held it does not exist in the child


@dataclass(frozen=True)
class Definition:
    """A function's syntax tree, with what is needed to compile it as it was compiled before."""

    node: FunctionNode
    code: CodeType
    lines: Sequence[str]
    imports: tuple[str, ...]  # the compiler treats a call on an imported name specially

    @functools.cached_property
    def source(self) -> Source:
        if isinstance(self.node, ast.Lambda):
            text = self._segment(self.node)
        else:
            text = textwrap.dedent("".join(self.lines[self.code.co_firstlineno - 1 : self.node.end_lineno]))
        code = self.code
        return Source(
            name=code.co_name, file=code.co_filename, line=code.co_firstlineno, text=clean_text(text.rstrip())
        )

    def excerpt(self, node: ast.expr | ast.stmt | ast.pattern) -> str:
        """The text of `node`, on one line and of bounded length."""
        text = " ".join(line.strip() for line in self._segment(node).splitlines())
        return text if len(text) <= _MAX_EXCERPT else text[:_MAX_EXCERPT] + CUT

    def _segment(self, node: ast.expr | ast.stmt | ast.pattern) -> str:
        lines = [line.encode() for line in self.lines[node.lineno - 1 : node.end_lineno]]
        lines[-1] = lines[-1][: node.end_col_offset]
        lines[0] = lines[0][node.col_offset :]
        return b"".join(lines).decode(errors="replace")

    def scopes(self) -> list[tuple[str, bool]]:
        """The names of the enclosing scopes, outermost first, each with whether it is a class."""
        names = self.code.co_qualname.split(".")
        return [
            (name, following != "<locals>" and not name.startswith("<"))
            for name, following in itertools.pairwise(names)
            if name != "<locals>"
        ]

    def compile(self, node: FunctionNode) -> CodeType:
        """Compile `node` inside empty copies of the scopes around the original. Nothing is executed."""
        statement: ast.stmt = ast.Expr(_bare(node)) if isinstance(node, ast.Lambda) else _bare(node)
        scopes = self.scopes()
        free = [name for name in self.code.co_freevars if name != "__class__"]
        if free and all(is_class for _, is_class in scopes):
            scopes.insert(0, ("<type parameters>", False))
        for name, is_class in reversed(scopes):
            scope: Any = ast.parse("class _: pass" if is_class else "def _(): pass").body[0]
            scope.name, scope.body = name, [statement]
            if not is_class:
                scope.args.args, free = [ast.arg(variable) for variable in free], []
            statement = scope
        imports = [ast.Import([ast.alias(name)]) for name in self.imports]
        module = ast.fix_missing_locations(ast.Module([*imports, statement], []))
        flags = self.code.co_flags & __future__.annotations.compiler_flag
        with PARSER_LOCK, warnings.catch_warnings(action="ignore"):
            code: CodeType = compile(module, self.code.co_filename, "exec", flags, dont_inherit=True)
        for _ in range(len(scopes) + 1):
            code = next(constant for constant in code.co_consts if isinstance(constant, CodeType))
        return code


def definition_of(function: FunctionType) -> Definition | None:
    """None when there is no source, or when the text on disk is no longer what was loaded."""
    code = function.__code__
    if (known := _definitions.get(id(code))) is None:
        with PARSER_LOCK:
            found = _find(code, function.__globals__)
            if found is None:
                linecache.checkcache(code.co_filename)
                found = _find(code, function.__globals__)
            if len(_definitions) >= _MAX_CACHED:
                _definitions.clear()
            known = _definitions[id(code)] = code, found
    return known[1]


def source_of(function: Any) -> Source | None:
    """The text of the function behind any partials, methods, callable objects and decorators."""
    return definition.source if (definition := _definition_behind(function)) else None


def reuse_of(function: Any) -> Reuse | None:
    return reuse_in(definition.node) if (definition := _definition_behind(function)) else None


def parses_content_in(function: Any) -> bool:
    return (definition := _definition_behind(function)) is not None and parses_content(definition.node)


def _definition_behind(function: Any) -> Definition | None:
    return definition_of(inner) if isinstance(inner := innermost(function), FunctionType) else None


def name_of(function: Any) -> str:
    """What a person would call `function`: its own name, or its class's if it is a callable object."""
    for layer in reversed(list(_layers(function))):
        name = layer.__name__ if isinstance(layer, FunctionType | type) else getattr(layer, "__name__", None)
        if isinstance(layer, MethodType) or name == "__call__":
            continue
        return name if isinstance(name, str) else type(layer).__name__
    return type(function).__name__


def innermost(function: Any) -> Any:
    return list(_layers(function))[-1]


def _layers(function: Any) -> Iterator[Any]:
    for _ in range(_MAX_WRAPPERS):
        yield function
        if isinstance(function, functools.partial):
            function = function.func
        elif isinstance(function, MethodType):
            function = function.__func__
        elif "__wrapped__" in getattr(function, "__dict__", ()):
            function = function.__wrapped__
        elif callable(function) and isinstance(type(function).__call__, FunctionType):
            function = type(function).__call__
        else:
            return


def _find(code: CodeType, namespace: dict[str, Any]) -> Definition | None:
    lines = linecache.getlines(code.co_filename, namespace)
    functions, imports = _index("".join(lines))
    for node in functions.get((code.co_firstlineno, code.co_name), ()):
        # A notebook compiles each statement apart from the imports above it.
        for visible in dict.fromkeys((imports, ())):
            definition = Definition(node, code, lines, visible)
            try:
                if _fingerprint(definition.compile(node)) == _fingerprint(code):
                    return definition
            except (SyntaxError, ValueError, RecursionError):
                break
    return None


@functools.lru_cache(maxsize=32)
def _index(text: str) -> tuple[dict[tuple[int, str], list[FunctionNode]], tuple[str, ...]]:
    """A file's functions by first line and name, and the names that it imports at the top level."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return {}, ()
    functions: dict[tuple[int, str], list[FunctionNode]] = defaultdict(list)
    for node in ast.walk(module):
        if isinstance(node, ast.Lambda):
            functions[node.lineno, "<lambda>"].append(node)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first = node.decorator_list[0] if node.decorator_list else node
            functions[first.lineno, node.name].append(node)
    aliases = (node for node in walk_scope(module.body) if isinstance(node, ast.alias) and node.name != "*")
    return functions, tuple({(alias.asname or alias.name).partition(".")[0] for alias in aliases})


def walk_scope(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """Every node under `nodes`, without the insides of nested functions and classes."""
    waiting = list(nodes)
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, FunctionNode | ast.ClassDef):
            waiting.extend(ast.iter_child_nodes(node))


def _bare(node: FunctionNode) -> Any:
    """`node` without the parts that belong to the enclosing scope, so that it compiles to one code object."""
    bare: Any = copy.copy(node)
    bare.args = arguments = copy.copy(node.args)
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    for group in ("posonlyargs", "args", "kwonlyargs"):
        setattr(arguments, group, [ast.arg(argument.arg) for argument in getattr(arguments, group)])
    arguments.vararg = arguments.vararg and ast.arg(arguments.vararg.arg)
    arguments.kwarg = arguments.kwarg and ast.arg(arguments.kwarg.arg)
    if not isinstance(node, ast.Lambda):
        bare.returns, bare.type_params = None, []
        bare.decorator_list = [ast.copy_location(ast.Name("_", ast.Load()), first) for first in node.decorator_list[:1]]
    return bare


def _fingerprint(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_fingerprint, value))
    if isinstance(value, frozenset):
        return frozenset(map(_fingerprint, value))
    if not isinstance(value, CodeType):
        return type(value), repr(value) if isinstance(value, float | complex) else value
    return (
        (value.co_code, value.co_exceptiontable, value.co_firstlineno, value.co_linetable),
        (value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount, value.co_flags & ~_NESTED_FLAG),
        (value.co_name, value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars),
        _fingerprint(value.co_consts),
    )
