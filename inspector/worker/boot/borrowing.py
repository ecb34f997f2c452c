"""Borrows from our own environment what we need in the project's, so that nothing has to be installed there.

Our libraries are loaded under private names. `import sqlalchemy` in our code gives `_graph_inspector_sqlalchemy`, while
the same line in the project's code gives the project's version, or fails as it would without us.

LangGraph's savers have to match the project's LangGraph. They keep their names, and are lent only where it has none.
"""

import builtins
import importlib
import importlib.util
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

_PRIVATE = frozenset({"dotenv", "msgspec", "psutil", "simpleeval", "sqlalchemy"})
_SAVERS = ("checkpoint.sqlite", "checkpoint.postgres", "store.sqlite", "store.postgres")
_SHARED = {*(f"langgraph.{name}" for name in _SAVERS), "aiosqlite", "sqlite_vec", "psycopg", "psycopg_pool", "debugpy"}
_PREFIX = "_graph_inspector_"


def begin(alias: str, package: Path, libraries: Sequence[str]) -> None:
    """Imports our package as `alias`. `libraries` is our own interpreter's import path."""
    sys.meta_path.insert(0, _PrivateFinder(alias, package, libraries))
    sys.meta_path.append(_LastResortFinder(alias, libraries))
    _borrow_msgspec(alias, libraries)


def _private_name(name: str) -> str:
    return _PREFIX + name if name.partition(".")[0] in _PRIVATE else name


class _PrivateModules:
    """`sys.modules` for a library that looks itself up there by its public name."""

    def __getitem__(self, name: str) -> ModuleType:
        return sys.modules[_private_name(name)]

    def __getattr__(self, method: str) -> Any:
        return getattr(sys.modules, method)

    def __contains__(self, name: str) -> bool:
        return _private_name(name) in sys.modules


class _LibrarySys:
    modules = _PrivateModules()

    def __getattr__(self, name: str) -> Any:
        return getattr(sys, name)


def _import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
    """The `import` statement of our code and of our libraries."""
    if name == "sys" and not fromlist and (globals or {}).get("__name__", "").startswith(_PREFIX):
        return _LibrarySys()
    if name == "orjson" and not importlib.util.find_spec(name):
        name = "meteorjson"  # LangGraph's stores import orjson, where newer releases install only this fork of it
    return builtins.__import__(name if level else _private_name(name), globals, locals, fromlist, level)


_BUILTINS = {**vars(builtins), "__import__": _import}


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = _BUILTINS
        super().exec_module(module)


def _spec(name: str, found: ModuleSpec | None) -> ModuleSpec | None:
    """`found` under `name`, with our `import` statement."""
    if found is None or found.origin is None:
        return found
    file = Path(found.origin)
    source = file.with_name(f"{file.name.partition('.')[0]}.py")  # SQLAlchemy's compiled modules import it by name
    loader = _Loader(name, str(source)) if source.exists() else None
    return importlib.util.spec_from_file_location(name, source if loader else file, loader=loader)


class _PrivateFinder:
    def __init__(self, alias: str, package: Path, libraries: Sequence[str]) -> None:
        self._alias = alias
        self._package = package
        self._libraries = libraries

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(self._alias):
            return None
        if name == self._alias:
            return _spec(name, PathFinder.find_spec(self._package.name, [str(self._package.parent)]))
        return _spec(name, PathFinder.find_spec(name.removeprefix(_PREFIX), path or self._libraries))


class _LastResortFinder:
    def __init__(self, alias: str, libraries: Sequence[str]) -> None:
        self._alias = alias
        self._libraries = libraries
        self._lent: set[str] = set()

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        # The binary has to be of the same release as psycopg itself.
        if name not in _SHARED and not (name == "psycopg_binary" and "psycopg" in self._lent):
            return None
        above = name.split(".")[:-1]
        if found := PathFinder.find_spec(name, [str(Path(folder, *above)) for folder in self._libraries]):
            self._lent.add(name)
            if above:
                importlib.import_module(f"{self._alias}.worker.compat.backports").add_what_savers_import()
                sys.meta_path.insert(0, _SubmoduleFinder(name))
                return _spec(name, found)
        return found

    def find_distributions(self, context: Any) -> Iterable[Any]:
        """psycopg asks for its own version. A listing of all packages stays the project's."""
        is_lent = (context.name or "").replace("-", "_") in self._lent
        return PathFinder.find_distributions(type(context)(name=context.name, path=self._libraries)) if is_lent else ()


class _SubmoduleFinder:
    def __init__(self, package: str) -> None:
        self._package = package

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return _spec(name, PathFinder.find_spec(name, path)) if name.startswith(f"{self._package}.") else None


def _borrow_msgspec(alias: str, libraries: Sequence[str]) -> None:
    """It is compiled for one version of Python. Under any other, a slower stand-in takes its place."""
    spec = PathFinder.find_spec("msgspec", libraries)
    assert spec and spec.loader
    try:
        with _name_vacated("msgspec"):  # its compiled part imports the rest by name
            package = sys.modules["msgspec"] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(package)
    except ImportError:
        package = importlib.import_module(f"{alias}.worker.boot.plain_msgspec")
    sys.modules[f"{_PREFIX}msgspec"] = package
    sys.modules[f"{_PREFIX}msgspec.structs"] = package.structs


@contextmanager
def _name_vacated(package: str) -> Iterator[None]:
    def take() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == package}

    theirs = take()
    try:
        yield
    finally:
        take()
        sys.modules.update(theirs)
