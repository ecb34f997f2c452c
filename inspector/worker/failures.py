"""An exception as the user should see it: their own frames, and none of ours or LangGraph's."""

import os
import site
import sysconfig
import traceback
from functools import lru_cache
from pathlib import Path

from ..debug_log import log_caught
from ..errors import InspectorError
from ..locations import PACKAGE, SAMPLES
from ..model.previews import CUT, clean_text
from ..model.trace import Failure

_MAX_MESSAGE = 4000
_MAX_TRACEBACK = 20_000

_LIBRARY_FOLDERS = tuple(
    os.path.join(os.path.realpath(folder), "")  # noqa: PTH118 (a Path drops the trailing separator)
    for folder in (*(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")), *site.getsitepackages())
)
_PLUMBING = ("langgraph", "langchain_core", "asyncio", "concurrent", "importlib")


@lru_cache(maxsize=4096)
def is_users(file: str) -> bool:
    """Whether a file or folder is the user's own, rather than ours, Python's or an installed package's."""
    if file.startswith("<frozen"):
        return False
    path = Path(os.path.realpath(file))
    if path.is_relative_to(SAMPLES):
        return True
    installed = f"{path}{os.sep}".startswith(_LIBRARY_FOLDERS) or "site-packages" in path.parts
    return not installed and not path.is_relative_to(PACKAGE)


def failure_of(error: BaseException) -> Failure:
    if isinstance(error, InspectorError):
        return Failure(kind=type(error).__name__, message=clean_text(str(error)))
    report = traceback.TracebackException.from_exception(error)
    _trim(report, set())
    own = [frame for frame in report.stack if is_users(frame.filename)]
    file, line = (own[-1].filename, own[-1].lineno) if own else ("", None)
    if isinstance(error, SyntaxError) and error.filename:
        file, line = error.filename, error.lineno
    text = "".join(report.format())
    return Failure(
        kind=type(error).__name__,
        message=clean_text(_message(error)),
        traceback=clean_text(text if len(text) <= _MAX_TRACEBACK else CUT + text[-_MAX_TRACEBACK:]),
        file=clean_text(file),
        line=line,
    )


def summary(error: BaseException) -> str:
    return clean_text(f"{type(error).__name__}: {_message(error)}".removesuffix(": "))


def _message(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"The code called sys.exit({error.code!r})."
    try:
        text = str(error)
    except Exception:
        log_caught("printing an error")
        return "(its message cannot be printed)"
    return text if len(text) <= _MAX_MESSAGE else text[:_MAX_MESSAGE] + CUT


def _trim(report: traceback.TracebackException, seen: set[int]) -> None:
    """Keep the user's frames, and those of the libraries that they called."""
    seen.add(id(report))
    kept: list[traceback.FrameSummary] = []
    for frame in report.stack:
        if is_users(frame.filename) or (kept and not _is_plumbing(frame.filename)):
            kept.append(frame)
    report.stack[:] = kept
    notes = getattr(report, "__notes__", None) or ()
    report.__notes__ = [note for note in notes if not str(note).startswith("During task with name")] or None
    for inner in (report.__cause__, report.__context__, *(report.exceptions or ())):
        if inner is not None and id(inner) not in seen:
            _trim(inner, seen)


def _is_plumbing(file: str) -> bool:
    path = Path(file)
    return file.startswith("<frozen") or path.is_relative_to(PACKAGE) or any(part in _PLUMBING for part in path.parts)
