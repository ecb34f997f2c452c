"""What the text of a TARGET names: files or modules, and the project around them. Nothing is imported here."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...errors import LoadError, suggestion
from ...locations import SAMPLES, sample_names
from ...text_files import decode_text

MANIFEST = "langgraph.json"
_FORMS = "A target is file.py[:name], module:name, langgraph.json[:graph], a folder that holds one, or a sample's name."
_MODULE = re.compile(r"[^\W\d]\w*(\.\w+)*")


@dataclass(frozen=True)
class TargetPlace:
    """Where to look for a graph. Exactly one of `file` and `module` is set."""

    prefix: str  # the target without a name, spelled so that it works from any folder
    file: Path | None = None
    module: str = ""
    attribute: str = ""  # empty: look through the module
    title: str = ""  # the graph's key in langgraph.json
    description: str = ""
    folders: tuple[Path, ...] = ()  # to import from, besides the file's own
    env_file: Path | None = None
    env: dict[str, str] = field(default_factory=dict)
    store_index: dict[str, Any] = field(default_factory=dict)  # `store.index` in langgraph.json


def locate(target: str) -> list[TargetPlace]:
    """More than one place only for a langgraph.json without a graph's name."""
    if not target.strip():
        raise LoadError("No graph was named.", _FORMS)
    for location, name in _readings(target):
        path = _existing(location)
        if path and path.is_dir() and (path / MANIFEST).is_file():
            return _from_manifest(path / MANIFEST, name)
        if path and path.is_file():
            return _from_manifest(path, name) if path.suffix == ".json" else [_from_file(path, name)]
    location, _, name = target.partition(":")
    if location in sample_names():
        return [_from_file(SAMPLES / f"{location}.py", name)]
    if not name and (folder := _existing(location)):
        raise LoadError(f"The folder {folder} has no {MANIFEST}.", "Name the file that holds the graph, as file.py.")
    if location.endswith((".py", ".json", ".ipynb")) or not _MODULE.fullmatch(location):
        missing = Path(_readings(target)[-1][0]).absolute()
        beside = (path.name for path in missing.parent.iterdir()) if _existing(str(missing.parent)) else ()
        raise LoadError(f"There is no file {missing}.", suggestion(missing.name, beside) + _FORMS)
    return [TargetPlace(prefix=location, module=location, attribute=name)]


def no_such_module(name: str) -> LoadError:
    samples = sample_names()
    return LoadError(
        f"There is no file, module or sample named {name!r}.",
        f"{suggestion(name, samples)}{_FORMS} The samples are {', '.join(samples)}.",
    )


def _readings(target: str) -> list[tuple[str, str]]:
    """A path may hold a colon itself, so the whole text is tried first."""
    location, colon, name = target.rpartition(":")
    return [(target, ""), (location, name)] if colon and location else [(target, "")]


def _existing(location: str) -> Path | None:
    try:
        path = Path(location).expanduser()
        return path.resolve() if path.exists() else None
    except (OSError, ValueError, RuntimeError):
        return None


def _from_file(path: Path, name: str) -> TargetPlace:
    if path.suffix == ".ipynb":
        raise LoadError(
            f"{path.name} is a notebook, which cannot be imported.",
            "In the notebook, use `from inspector import record` and `graph = record(graph)`.",
        )
    if path.suffix != ".py":
        raise LoadError(f"{path} is not a Python file.", _FORMS)
    is_sample = path.parent == SAMPLES and path.stem in sample_names()
    return TargetPlace(prefix=path.stem if is_sample else str(path), file=path, attribute=name)


def _from_manifest(path: Path, name: str) -> list[TargetPlace]:
    try:
        manifest = json.loads(decode_text(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise LoadError(f"{path} cannot be read: {error}.", "Mend it, or name the graph's file instead.") from None
    graphs = manifest.get("graphs") if isinstance(manifest, dict) else None
    if not graphs or not isinstance(graphs, dict):
        raise LoadError(f"{path} lists no graphs.", 'It needs an entry such as "graphs": {"agent": "./app.py:graph"}.')
    if name and name not in graphs:
        raise LoadError(f"{path} has no graph {name!r}.", f"{suggestion(name, graphs)}It has: {', '.join(graphs)}.")
    return [_from_entry(path, manifest, title) for title in ([name] if name else graphs)]


def _from_entry(path: Path, manifest: dict[str, Any], title: str) -> TargetPlace:
    entry = manifest["graphs"][title]
    details = entry if isinstance(entry, dict) else {"path": entry}
    location, _, attribute = str(details.get("path")).rpartition(":")
    if not location or not attribute:
        raise LoadError(f"The graph {title!r} in {path} is {entry!r}.", 'Write it as "./file.py:name".')
    if location.endswith((".ts", ".js", ".mts", ".mjs")):
        raise LoadError(f"The graph {title!r} in {path} is written in JavaScript.", "Only Python graphs can be run.")
    root = path.parent
    is_file = location.endswith(".py") or "/" in location
    listed = manifest.get("dependencies")
    dependencies = [root / str(item) for item in listed] if isinstance(listed, list) else []
    env, store = manifest.get("env"), manifest.get("store")
    index = store.get("index") if isinstance(store, dict) else None
    return TargetPlace(
        prefix=str(path),
        file=(root / location).resolve() if is_file else None,
        module="" if is_file else location,
        attribute=attribute,
        title=title,
        description=str(details.get("description", "")),
        folders=tuple(folder.resolve() for folder in (*dependencies, root) if _existing(str(folder))),
        env_file=root / env if isinstance(env, str) else None,
        env={key: str(value) for key, value in env.items() if value is not None} if isinstance(env, dict) else {},
        store_index=index if isinstance(index, dict) else {},
    )
