"""Where a graph passed to `record()` came from, so that its runs can be resumed and forked from the app."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from ..model.topology import Topology
from . import internals
from .failures import is_users
from .importing import digest
from .internals import Graph
from .runnables import first_function


class Origin:
    def __init__(self, graph: Graph, caller: FrameType | None, name: str | None, target: str | None) -> None:
        self._identity = _identity(graph)
        self._target = target or ""
        self._files: dict[str, str] | None = None
        while caller and not is_users(caller.f_code.co_filename):
            caller = caller.f_back
        functions = (first_function(node.bound) for node in graph.nodes.values())
        homes = [*(getattr(it, "__globals__", {}) for it in functions), caller.f_globals if caller else {}]
        self._modules = list({id(home): home for home in homes if _file_of(home)}.values())
        file = _file_of(self._modules[0]) if self._modules else None
        self.name = name or internals.given_name(graph) or (file.stem if file else "graph")

    def target(self) -> str:
        """Looked for at each call until found, since `graph = record(...)` assigns the name only afterwards."""
        self._target = self._target or next(self._targets(), "")
        return self._target

    def files(self, topology: Topology) -> dict[str, str]:
        if self._files is None:
            files = {*_source_files(topology), *(str(_file_of(module)) for module in self._modules)}
            self._files = {file: known for file in sorted(files) if is_users(file) and (known := digest(file))}
        return self._files

    def _targets(self) -> Iterator[str]:
        for module in self._modules:
            if module.get("__name__") == "__main__" and _is_run_by_its_top_level(module):
                continue
            found = [
                (not isinstance(value, Pregel), name)
                for name, value in list(module.items())
                if issubclass(type(value), Pregel | StateGraph) and _identity(value) is self._identity
            ]
            for _, name in sorted(found, key=lambda item: item[0]):
                if module.get("__name__") != "__main__" or name in _importable_names(module):
                    yield f"{_file_of(module)}:{name}"


def _identity(graph: Any) -> object:
    """The same for a builder, its compiled graphs and their copies."""
    if isinstance(graph, StateGraph):
        return graph
    return internals.builder_of(graph) or next(iter(graph.nodes.values()))


def _file_of(module: dict[str, Any]) -> Path | None:
    file = module.get("__file__")
    is_source = isinstance(file, str) and file.endswith(".py") and is_users(file) and Path(file).is_file()
    return Path(str(file)).resolve() if is_source else None


def _unguarded(module: dict[str, Any]) -> list[ast.stmt]:
    """The statements of a script that importing it would run."""
    try:
        body = ast.parse(Path(module["__file__"]).read_bytes()).body
    except (OSError, SyntaxError, ValueError):
        return []
    return [it for it in body if not (isinstance(it, ast.If) and "__main__" in ast.unparse(it.test))]


def _importable_names(module: dict[str, Any]) -> set[str]:
    nodes = (node for statement in _unguarded(module) for node in ast.walk(statement))
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def _is_run_by_its_top_level(module: dict[str, Any]) -> bool:
    """Loading such a script again would run its graph again, which nobody asked for."""
    for frame in sys._current_frames().values():
        top: FrameType | None = frame
        while top and not (top.f_globals is module and top.f_code.co_name == "<module>"):
            top = top.f_back
        if top:
            line = top.f_lineno
            return any(it.lineno <= line <= (it.end_lineno or 0) for it in _unguarded(module))
    return False


def _source_files(topology: Topology) -> Iterator[str]:
    for node in topology.nodes:
        yield from (source.file for source in (node.source, *(router.source for router in node.routers)) if source)
        if node.subgraph:
            yield from _source_files(node.subgraph)
