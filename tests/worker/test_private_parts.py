"""Only `worker/compat` may lean on what LangGraph and LangChain keep private, so a new release is met in one place."""

import ast
import re

import pytest

from inspector.locations import PACKAGE

WORKER = PACKAGE / "worker"
# No other part of the package may import LangGraph at all: see the import rules in pyproject.toml.
FILES = [PACKAGE / "api.py", PACKAGE / "testing.py", *sorted(WORKER.rglob("*.py"))]
PYTHONS_OWN = {
    *("_asdict", "_fields", "_replace", "_name", "_value_", "_parser"),
    *("_current_frames", "_exit", "_get_running_loop", "_getframe"),
}
OUR_OWN = {"_inspector", "_options"}


def is_private(name):
    return bool(re.fullmatch(r"_[^_]\w*", name))


def private_uses(source):
    nodes = list(ast.walk(ast.parse(source)))
    known = PYTHONS_OWN | OUR_OWN | {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    known |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    for node in nodes:
        match node:
            case ast.Attribute(value=ast.Name(id="self"), ctx=ast.Store()):
                known.add(node.attr)
    for node in nodes:
        match node:
            case ast.Import() | ast.ImportFrom(level=0):
                for alias in node.names:
                    path = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                    if path.startswith("lang") and any(map(is_private, path.split("."))):
                        yield path
            case (
                ast.Attribute(attr=name)
                | ast.Call(func=ast.Name(id="getattr" | "hasattr" | "setattr"), args=[_, ast.Constant(value=name), *_])
            ) if is_private(name) and name not in known:
                yield name
            case ast.Constant(value=str(text)) if text.startswith("__pregel"):
                yield text


def test_only_compat_touches_private_parts():
    outside = [file for file in FILES if not file.is_relative_to(WORKER / "compat")]
    assert outside
    assert [(file.name, use) for file in outside for use in private_uses(file.read_bytes())] == []


@pytest.mark.parametrize(
    ("source", "use"),
    [
        ("from langgraph.pregel._loop import PregelLoop", "langgraph.pregel._loop.PregelLoop"),
        ("from langgraph.pregel import _retry", "langgraph.pregel._retry"),
        ("import langchain_core._api", "langchain_core._api"),
        ("graph._migrate_checkpoint(saved)", "_migrate_checkpoint"),
        ("self._data.clear()", "_data"),
        ("getattr(store, '_vectors', None)", "_vectors"),
        ("config['__pregel_send']", "__pregel_send"),
    ],
)
def test_each_kind_of_private_use_is_noticed(source, use):
    assert list(private_uses(source)) == [use]
