"""A list of runs."""

from collections.abc import Sequence

from markupsafe import Markup

from ...model.runs import RunSummary
from ..labels import steps_cell
from ..run_rows import run_rows
from .environment import render


def runs_html(runs: Sequence[RunSummary], order: str | None = None) -> Markup:
    """With an `order`, such as "", "steps" or "-steps", runs can be ticked and each heading asks for its own."""
    rows = [row | {"steps": steps_cell(run)} for run, row in zip(runs, run_rows(runs), strict=True)]
    details = ("graph", "time", "steps", "input", "path")
    columns = [name for name in details if any(row.get(name) not in (None, "") for row in rows)]
    return render("runs", runs=list(zip(runs, rows, strict=True)), columns=columns, order=order)
