"""A run as one file to hand to someone else."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Final, Literal, TypeAlias

from ..errors import InputError
from ..model.runs import Step
from ..store import export_thread
from ..workspace.replay import Replay
from .documents import encode, export_document
from .shown import Shown

Format: TypeAlias = Literal["sqlite", "html", "json"]

_SUFFIXES: Final[dict[str, Format]] = {
    ".sqlite": "sqlite",
    ".sqlite3": "sqlite",
    ".db": "sqlite",
    ".html": "html",
    ".htm": "html",
    ".json": "json",
}


def format_of(path: Path) -> Format:
    if format := _SUFFIXES.get(path.suffix.lower()):
        return format
    raise InputError(f"The name {path} tells no format.", "End it in .html, .sqlite or .json, or give --format.")


def export_run(
    replay: Replay,
    format: Format,
    *,
    redact: Sequence[str] = (),
    show_secrets: bool = False,
    leaf: Step | None = None,
) -> bytes:
    """`leaf` chooses the branch of a report, and of the decisions in JSON. SQLite holds every branch."""
    shown = Shown(replay, show_secrets=show_secrets, redact=redact, thorough=True)
    if format == "json":
        return encode(export_document(shown, leaf), indent=True)
    if format == "html":
        from .report import report_html  # the templates are slow to import

        return report_html(shown, leaf).encode()
    if format != "sqlite":
        raise InputError(f"There is no format {format!r}.", "Choose html, sqlite or json.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.sqlite")
        export_thread(replay.database, replay.thread, path, rewrite=None if show_secrets else shown.masker)
        return path.read_bytes()
