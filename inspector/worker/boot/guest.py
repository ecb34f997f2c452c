"""Loads our package into a project's interpreter. This file is loaded by its path, and Python 3.6 can parse it."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

ALIAS = "_graph_inspector"
"""The name of our package there, which leaves `inspector` free for a module of the user's."""

_OLDEST_PYTHON = (3, 11)
_HERE = Path(__file__).resolve().parent


class Unsupported(Exception):
    """Its message is one sentence that says what is too old or missing."""


def load(module: str) -> ModuleType:
    """Imports one of our modules, such as `worker.request_loop`."""
    if ALIAS not in sys.modules:
        _check_versions()
        if os.environ.get("GRAPH_INSPECTOR_PREFIX", sys.prefix) == sys.prefix:
            _import_file(ALIAS, _HERE.parent.parent / "__init__.py")
        else:
            libraries = os.environ["GRAPH_INSPECTOR_LIBRARIES"].split(os.pathsep)
            _import_file(ALIAS + "_borrowing", _HERE / "borrowing.py").begin(ALIAS, _HERE.parent.parent, libraries)
    return importlib.import_module(ALIAS + "." + module)


def leave_environment_unchanged() -> None:
    """Stop Python from writing .pyc files into the project's environment. It still reads them, and writes ours."""
    if os.environ.get("GRAPH_INSPECTOR_PREFIX", sys.prefix) == sys.prefix:
        return
    loader: Any = importlib.machinery.SourceFileLoader
    write = loader.set_data

    def write_elsewhere(self: Any, path: str, *data: Any, **options: Any) -> None:
        if not path.startswith(sys.prefix + os.sep):
            write(self, path, *data, **options)

    loader.set_data = write_elsewhere


def _check_versions() -> None:
    if sys.version_info[:2] < _OLDEST_PYTHON:
        found = sys.version.split()[0]
        raise Unsupported(f"Graph Inspector needs Python 3.11 or later, and {sys.executable} is {found}.")
    from importlib import metadata

    try:
        found = metadata.version("langgraph")
    except metadata.PackageNotFoundError:
        found = "none"
    if found == "none" or found.startswith("0."):
        raise Unsupported(f"Graph Inspector needs LangGraph 1.0 or later, and {sys.executable} has {found}.")


def _import_file(name: str, file: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, str(file))
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
