"""Runs as the rows of a table, and the orders that they can be put in."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from ..model.runs import RunSummary, graph_labels
from .labels import path_label, run_input_label, status_label

_SIGNS = {"failed": "✗", "interrupted": "?", "finished": "✓", "running": "▶"}

SORT_KEYS: dict[str, Callable[[RunSummary], Any]] = {
    "status": lambda run: run.status,
    "run": lambda run: (run.name or run.thread).casefold(),
    "graph": lambda run: (run.graph.casefold(), run.graph_file),
    "steps": lambda run: run.tasks or run.steps or 0,
    "input": lambda run: run_input_label(run, 120).casefold(),
    "path": lambda run: path_label(run.path).casefold(),
}
"""By column. Time has none, since a database orders its threads by time without loading them."""


def run_rows(runs: Sequence[RunSummary]) -> list[dict[str, Any]]:
    graphs = graph_labels(runs)
    table = [
        {
            "status": f"{_SIGNS.get(run.status, '…')} {status_label(run)}",
            "run": run.name or run.thread,
            "graph": graphs[run.graph_key],
            "time": f"{datetime.fromtimestamp(run.updated):%Y-%m-%d %H:%M:%S}" if run.updated else "",
            "steps": run.steps,
            "input": run_input_label(run, 120),
            "path": path_label(run.path),
            "note": " · ".join(filter(None, [run.note, run.reason])),
            "thread": run.thread,
        }
        for run in runs
    ]
    unknown = ("steps", "path") if all(run.steps is None for run in runs) else ()  # as in an Agent Server's list
    return [{name: cell for name, cell in row.items() if name not in unknown} for row in table]
