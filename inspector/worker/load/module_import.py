"""Imports the user's module as their own program would, and always from its current source."""

import ast
import hashlib
import importlib
import importlib.machinery as machinery
import importlib.util
import linecache
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from types import CodeType, ModuleType

from ...debug_log import log_caught
from ...errors import InspectorError, LoadError
from ...locations import SAMPLES
from ...privacy import environment_secrets
from ...text_files import digest
from ..failures import failure_of, is_users, summary
from .targets import MANIFEST, TargetPlace, no_such_module

_PROJECT_MARKS = (MANIFEST, "pyproject.toml", "setup.py", "requirements.txt", ".git")
_CREDENTIAL_WORDS = ("api_key", "api key", "apikey", "credential", "access_key", "_token", "_secret")

_digests: dict[str, str] = {}
_modules: dict[str, ModuleType | None] = {}  # the user's, by name; None unless `_import_from` made it
_folders: list[str] = []


class _FreshLoader(machinery.SourceFileLoader):
    """Cached bytecode misses an edit that keeps the size within one second, so none is read or written."""

    def get_code(self, fullname: str) -> CodeType:
        data = self.get_data(self.path)
        _digests[self.path] = hashlib.sha256(data).hexdigest()
        _modules.setdefault(fullname, None)
        code = self.source_to_code(data, self.path)
        # With no modification time, the entry outlives edits, so explanations and tracebacks quote the running code.
        lines = importlib.util.decode_source(data).removesuffix("\n").split("\n")
        linecache.cache[self.path] = (len(data), None, [f"{line}\n" for line in lines], self.path)
        return code


def _fresh_finder(folder: str) -> machinery.FileFinder:
    if not Path(folder).is_dir() or not is_users(folder):
        raise ImportError
    return machinery.FileFinder(
        folder,
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (_FreshLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )


def loaded_files() -> dict[str, str]:
    """The user's source files imported so far, with the SHA-256 of each as it was read."""
    return dict(_digests)


def is_edited(files: Mapping[str, str]) -> bool:
    return any(digest(file) != known for file, known in files.items())


def forget_modules() -> None:
    """The user's modules are imported afresh next time, as they would be in a new process."""
    for name in _modules:
        sys.modules.pop(name, None)
    _modules.clear()
    _digests.clear()


def import_place(place: TargetPlace) -> ModuleType:
    with user_errors(f"Importing {place.file.name if place.file else place.module}"):
        if place.file is None:
            _prepare(place, [*place.folders, Path.cwd()], Path.cwd())
            try:
                return importlib.import_module(place.module)
            except ModuleNotFoundError as error:
                if f"{place.module}.".startswith(f"{error.name}."):
                    raise no_such_module(place.module) from None
                raise
        if not place.file.is_file():
            raise LoadError(f"There is no file {place.file}.", f"Mend the path in {place.prefix}.")
        root, name = _module_name(place.file, place.folders)
        if place.file.is_relative_to(SAMPLES):
            _prepare(place, [], Path.cwd())  # the folder around the samples holds our own app and pages
        else:
            _prepare(place, [root, *place.folders, _project(place.file.parent), Path.cwd()], place.file.parent)
        return _import_from(root, name)


@contextmanager
def user_errors(doing: str) -> Iterator[None]:
    """Turn whatever the user's code raises into a LoadError with their traceback."""
    try:
        yield
    except InspectorError:
        raise
    except BaseException as error:
        log_caught("loading the graph")
        failure = failure_of(error)
        where = f" at {Path(failure.file).name}:{failure.line}" if failure.file else ""
        cause = f"{doing} failed{where}: {summary(error)}"
        cause += "" if cause.endswith((".", "?", "!")) else "."
        raise LoadError(cause, _advice(error, failure.traceback), detail=failure.traceback) from None


def _advice(error: BaseException, traceback: str) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"Install {error.name} for {sys.executable}, or name your project's interpreter with --python."
    if isinstance(error, SystemExit | EOFError):
        return 'Move the code that runs the program under `if __name__ == "__main__":`.'
    from_environment = isinstance(error, KeyError) and "environ" in traceback
    if from_environment or any(word in summary(error).lower() for word in _CREDENTIAL_WORDS):
        return "Set the key in your environment, or in a .env file in the project's folder."
    return "Mend the code and try again."


def _module_name(file: Path, folders: tuple[Path, ...]) -> tuple[Path, str]:
    """The folder to import from, and the file's dotted name below it."""
    parts = [] if file.stem == "__init__" else [file.stem]
    folder = file.parent
    levels = _relative_depth(file)  # a package need not have an __init__.py
    if file.is_relative_to(SAMPLES):
        levels = len(file.relative_to(SAMPLES).parts)
    while folder != folder.parent and (levels > 0 or ((folder / "__init__.py").exists() and folder not in folders)):
        parts.insert(0, folder.name)
        folder, levels = folder.parent, levels - 1
    return folder, "/".join(parts or [file.stem])


def _relative_depth(file: Path) -> int:
    with suppress(SyntaxError, ValueError):  # the import will report it
        imports = (node for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.ImportFrom))
        return max((node.level for node in imports), default=0)
    return 0


def _import_from(root: Path, name: str) -> ModuleType:
    """Import `a/b/c` as `a.b.c`, with `a` taken from `root` whatever else has that name."""
    top, *rest = name.split("/")
    is_package = (root / top).is_dir() and (bool(rest) or not (root / f"{top}.py").is_file())
    file = root / top / "__init__.py" if is_package else root / f"{top}.py"
    alias = top.replace(".", "_")
    if alias in sys.modules and _modules.get(alias) is not sys.modules[alias] and not _is_at(alias, file):
        alias += "_"  # their `types.py` must not replace a module that is in use
    if alias not in sys.modules or not _is_at(alias, file):
        loader = _FreshLoader(alias, str(file)) if file.is_file() else None
        spec = machinery.ModuleSpec(alias, loader, origin=str(file), is_package=is_package)
        spec.has_location = loader is not None
        if is_package:
            spec.submodule_search_locations = [str(file.parent)]
        module = sys.modules[alias] = _modules[alias] = importlib.util.module_from_spec(spec)
        try:
            if loader:
                loader.exec_module(module)
        except BaseException:
            del sys.modules[alias]
            raise
    return importlib.import_module(".".join([alias, *rest]))


def _is_at(name: str, file: Path) -> bool:
    module = sys.modules[name]
    return getattr(module, "__file__", None) == str(file) or str(file.parent) in getattr(module, "__path__", ())


def _project(folder: Path) -> Path:
    marked = (above for above in (folder, *folder.parents) if any((above / m).exists() for m in _PROJECT_MARKS))
    return next((above for above in marked if above != Path.home()), folder)


def _prepare(place: TargetPlace, folders: list[Path], home: Path) -> None:
    """Put the user's folders first on the path, read their .env, and forget modules that have been edited."""
    if _fresh_finder not in sys.path_hooks:
        sys.path_hooks.insert(0, _fresh_finder)
        sys.path_importer_cache.clear()
    found = [*folders, *(folder / "src" for folder in folders), *([home] if folders else [])]
    wanted = [str(folder) for folder in dict.fromkeys(found) if folder.is_dir()]
    if wanted != _folders or is_edited(_digests):
        forget_modules()
        for folder in _folders:
            with suppress(ValueError):
                sys.path.remove(folder)
        sys.path[:0] = _folders[:] = wanted
    importlib.invalidate_caches()
    _read_env(place, home)


def _set_variables(variables: dict[str, str]) -> None:
    environment_secrets.announce(variables)
    for name, value in variables.items():
        try:
            os.environ.setdefault(name, value)
        except (OSError, ValueError) as error:  # a NUL, an = in the name, or a letter that the locale lacks
            cause = f"The environment variable {name!r} cannot be set: {error}."
            raise LoadError(cause, "Check it in .env or in the `env` of langgraph.json.") from None


def _read_env(place: TargetPlace, home: Path) -> None:
    """The real environment wins, then the nearest file."""
    _set_variables(place.env)
    project = _project(home)
    nearby = [folder / ".env" for folder in (home, *home.parents) if folder.is_relative_to(project)]
    for file in (place.env_file, *nearby, Path.cwd() / ".env"):
        if file and file.is_file():
            try:
                _set_variables(environment_secrets.read_env_file(file))
                environment_secrets.loaded_files[str(file)] = None
            except (OSError, ValueError) as error:
                raise LoadError(f"{file} cannot be read: {error}.", "Save it as UTF-8.") from None
    if not any(key.startswith(("LANGSMITH_TRACING", "LANGCHAIN_TRACING")) for key in os.environ):
        os.environ["LANGSMITH_TRACING"] = "false"
