"""Which Python runs a project's code. Looking for one runs nothing."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Final, Literal

from ...errors import InputError
from ...locations import SAMPLES, sample_behind
from ...model.record import Record
from ...model.recording import Recording

_PROGRAMS = ("bin/python", "Scripts/python.exe", "python.exe")
_LANGGRAPH = ("lib/python3*/site-packages/langgraph/pregel", "Lib/site-packages/langgraph/pregel")
_REASONS = {
    "named": "as named",
    "recorded": "which the run recorded",
    "active": "from the active environment",
    "nearby": "found beside the project",
    "ours": "Graph Inspector's own, as no active or nearby environment has LangGraph",
    "bundled": "Graph Inspector's own",
}


class Interpreter(Record, frozen=True, kw_only=True):
    path: str  # links are not followed, since an environment's python is a link out of it
    how: Literal["named", "recorded", "active", "nearby", "ours", "bundled"]
    variables: tuple[tuple[str, str], ...] = ()  # set in its environment, over ours

    def __str__(self) -> str:
        return f"{self.path} ({_REASONS[self.how]})"

    def is_at(self, path: str) -> bool:
        """`python` and `python3` in one environment are the same."""
        ours, other = Path(self.path), Path(path)
        return ours.parent.resolve() == other.parent.resolve() and ours.resolve() == other.resolve()


OURS: Final = Interpreter(path=sys.executable, how="bundled")


def interpreter_for(target: str, named: str | None = None, recorded: str = "") -> Interpreter:
    """`recorded` comes from a database, so pass it only where the user has asked to run the recorded code."""
    if named:
        return Interpreter(path=_named(named), how="named")
    if sample_behind(target) or _folder_of(target).is_relative_to(SAMPLES):
        return OURS
    if recorded and shutil.which(recorded):  # the run may be from another machine
        return Interpreter(path=recorded, how="recorded")
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if (folder := os.environ.get(variable)) and (program := _with_langgraph(Path(folder))):
            return Interpreter(path=program, how="active")
    if program := next(filter(None, map(_with_langgraph, _environments_near(_folder_of(target)))), ""):
        return Interpreter(path=program, how="nearby")
    return Interpreter(path=sys.executable, how="ours")


def recorded_python(recording: Recording) -> str:
    """Of the newest launch that says."""
    return next((launch.python for launch in reversed(recording.launches) if launch.python), "")


def loan_variables() -> dict[str, str]:
    """Tell another Python where our libraries are. `worker/boot/borrowing.py` is the other side."""
    return {"GRAPH_INSPECTOR_PREFIX": sys.prefix, "GRAPH_INSPECTOR_LIBRARIES": os.pathsep.join(filter(None, sys.path))}


def _named(text: str) -> str:
    path = os.path.expanduser(text)  # noqa: PTH111 (a Path would lose the ./ that keeps it from being searched for)
    program = _program_in(Path(path)) if os.path.isdir(path) else shutil.which(path)  # noqa: PTH112
    if not program:
        raise InputError(
            f"There is no Python at {text}.", "Give an interpreter, such as .venv/bin/python, or its environment."
        )
    return os.path.abspath(program)  # noqa: PTH100


def _folder_of(target: str) -> Path:
    """Where the target's file is. A module is looked for from the current folder."""
    for location in (target, target.rpartition(":")[0]):
        if location and os.path.exists(path := os.path.expanduser(location)):  # noqa: PTH110, PTH111 (never raise)
            found = Path(path).resolve()
            return found if found.is_dir() else found.parent
    return Path.cwd()


def _environments_near(start: Path) -> Iterator[Path]:
    """Those in `start` and the folders above it, up to the root of its repository, the usual names first."""
    for folder in (start, *start.parents):
        if folder != start and not _is_own(folder):
            return  # in a shared folder such as /tmp, anyone could have left one
        usual = (folder / name for name in (".venv", "venv", "env", ".conda"))
        yield from usual
        if folder == start or any((folder / mark).exists() for mark in ("pyproject.toml", "langgraph.json", ".git")):
            yield from sorted(config.parent for config in folder.glob("*/pyvenv.cfg"))
        if (folder / ".git").exists():
            return


def _is_own(folder: Path) -> bool:
    status = folder.stat()
    return sys.platform == "win32" or (status.st_uid == os.getuid() and not status.st_mode & 0o002)


def _with_langgraph(environment: Path) -> str:
    has_it = any(any(environment.glob(pattern)) for pattern in _LANGGRAPH)
    return _program_in(environment.absolute()) if has_it else ""


def _program_in(environment: Path) -> str:
    return next(filter(None, (shutil.which(str(environment.absolute() / name)) for name in _PROGRAMS)), "")
