"""Where a graph passed to `record()` came from, so that its runs can be resumed and forked from the app."""

import ast
import functools
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from ....model.topology import Topology
from ....text_files import digest
from ...compat import graph_parts
from ...compat.ast_lock import parser_lock
from ...compat.graph_parts import Graph
from ...compat.runnable_parts import first_function
from ...failures import is_users

_SEARCHES = 2  # of all the modules, for a graph that has no name in any


class GraphSource:
    """Making one touches no file, so that it can be done in an event loop."""

    def __init__(self, graph: Graph, caller: FrameType | None, name: str | None, target: str | None) -> None:
        self._identity = _identity(graph)
        self._target = target or ""
        self._name = name or graph_parts.given_name(graph)
        self._files: dict[str, str] | None = None
        self._searches = 0
        self._nodes = tuple(graph.nodes.values())
        self._callers: list[tuple[str, dict[str, Any]]] = []
        while caller:
            self._callers.append((caller.f_code.co_filename, caller.f_globals))
            caller = caller.f_back

    @functools.cached_property
    def name(self) -> str:
        file = _file_of(self._modules[0]) if self._modules else None
        return self._name or (file.stem if file else "graph")

    @functools.cached_property
    def _modules(self) -> list[dict[str, Any]]:
        caller = next((module for file, module in self._callers if is_users(file)), {})
        functions = (first_function(node.bound) for node in self._nodes)
        homes = [*(getattr(it, "__globals__", {}) for it in functions), caller]
        return list({id(home): home for home in homes if _file_of(home)}.values())

    def target(self) -> str:
        """Looked for at each call until found, since `graph = record(...)` assigns the name only afterwards."""
        self._target = self._target or next(self._targets(), "")
        return self._target

    def files(self, topology: Topology) -> dict[str, str]:
        if self._files is None:
            files = {*_source_files(topology), *(str(_file_of(module)) for module in self._modules)}
            self._files = {file: known for file in sorted(files) if is_users(file) and (known := digest(file))}
        return self._files

    def _other_modules(self) -> Iterator[dict[str, Any]]:
        """A prebuilt agent's nodes are a library's, so they do not lead to the module that holds it."""
        self._searches += 1
        if self._searches <= _SEARCHES:
            modules = (vars(module) for module in list(sys.modules.values()) if type(module) is ModuleType)
            yield from filter(_file_of, modules)

    def _targets(self) -> Iterator[str]:
        for module in chain(self._modules, self._other_modules()):
            found = [
                (not isinstance(value, Pregel), name)
                for name, value in list(module.items())
                if issubclass(type(value), Pregel | StateGraph) and _identity(value) is self._identity
            ]
            if found and module.get("__name__") == "__main__" and _is_run_by_its_top_level(module):
                continue
            for _, name in sorted(found, key=lambda item: item[0]):
                if module.get("__name__") != "__main__" or name in _top_level(module["__file__"]).names:
                    yield f"{_file_of(module)}:{name}"


def _identity(graph: Any) -> object:
    """The same for a builder, its compiled graphs and their copies."""
    if isinstance(graph, StateGraph):
        return graph
    return graph_parts.builder_of(graph) or next(iter(graph.nodes.values()))


def _file_of(module: dict[str, Any]) -> Path | None:
    file = module.get("__file__")
    is_source = isinstance(file, str) and file.endswith(".py") and is_users(file) and Path(file).is_file()
    return Path(str(file)).resolve() if is_source else None


class _TopLevel(NamedTuple):
    """The statements of a script that importing it would run."""

    lines: list[range]
    names: set[str]  # those that they assign


def _top_level(file: str) -> _TopLevel:
    with parser_lock():  # around the cache too, or each thread that came before the first result would parse it
        return _parsed_top_level(file)


@functools.cache
def _parsed_top_level(file: str) -> _TopLevel:
    try:
        body = ast.parse(Path(file).read_bytes()).body
    except (OSError, SyntaxError, ValueError):
        body = []
    unguarded = [it for it in body if not (isinstance(it, ast.If) and "__main__" in ast.unparse(it.test))]
    nodes = (node for statement in unguarded for node in ast.walk(statement))
    names = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return _TopLevel([range(it.lineno, (it.end_lineno or 0) + 1) for it in unguarded], names)


def _is_run_by_its_top_level(module: dict[str, Any]) -> bool:
    """Loading such a script again would run its graph again, which nobody asked for."""
    for frame in sys._current_frames().values():
        top: FrameType | None = frame
        while top and not (top.f_globals is module and top.f_code.co_name == "<module>"):
            top = top.f_back
        if top:
            line = top.f_lineno
            return any(line in lines for lines in _top_level(module["__file__"]).lines)
    return False


def _source_files(topology: Topology) -> Iterator[str]:
    for node in topology.nodes:
        yield from (source.file for source in (node.source, *(router.source for router in node.routers)) if source)
        if node.subgraph:
            yield from _source_files(node.subgraph)
