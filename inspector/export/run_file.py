"""A run as one file to hand to someone else."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Final, Literal, TypeAlias

from ..analysis.analysed_thread import AnalysedThread
from ..errors import InputError
from ..model.previews import MASK
from ..model.runs import Step
from ..present.json_documents import encode, export_document
from ..privacy.masked_thread import MaskedThread
from ..store import copy_thread, export_thread, open_database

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
    analysed: AnalysedThread,
    format: Format,
    *,
    redact: Sequence[str] = (),
    show_secrets: bool = False,
    leaf: Step | None = None,
) -> bytes:
    """`leaf` chooses the branch of a report, and of the decisions in JSON. SQLite holds every branch."""
    shown = MaskedThread(analysed, show_secrets=show_secrets, redact=redact, thorough=True)
    thread = shown.masker.text(analysed.thread).replace(MASK, "redacted")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as opened:
        if thread != analysed.thread:  # threads are often named after a user, so the id may be one of the copies
            copy_thread(analysed.database, analysed.thread, Path(folder, "renamed.sqlite"), as_thread=thread)
            analysed = AnalysedThread(
                opened.enter_context(open_database(Path(folder, "renamed.sqlite"))), thread, analysed.reproduced
            )
            shown, leaf = MaskedThread(analysed, redact=redact, thorough=True), leaf and analysed.leaf(leaf.id)
        if format == "json":
            return encode(export_document(shown, leaf), indent=True)
        if format == "html":
            from .html_report import report_html  # the templates are slow to import

            return report_html(shown, leaf).encode()
        if format != "sqlite":
            raise InputError(f"There is no format {format!r}.", "Choose html, sqlite or json.")
        path = Path(folder, "run.sqlite")
        export_thread(analysed.database, thread, path, rewrite=None if show_secrets else shown.masker)
        return path.read_bytes()
