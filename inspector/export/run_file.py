"""A run as one file to hand to someone else."""

from pathlib import Path
from typing import Final, Literal, TypeAlias

from ..errors import InputError
from ..model.runs import Step
from ..present.json_documents import encode, export_document
from ..privacy.masked_thread import MaskedThread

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


def rendered(shown: MaskedThread, format: Format, leaf: Step | None) -> bytes:
    """The report or the JSON. A SQLite file is a copy of the stored rows, which the facade makes."""
    if format == "json":
        return encode(export_document(shown, leaf), indent=True)
    if format != "html":
        raise InputError(f"There is no format {format!r}.", "Choose html, sqlite or json.")
    from .html_report import report_html  # the templates are slow to import

    return report_html(shown, leaf).encode()
