"""Stored runs for scripts and notebooks. A table's rows are the records that the commands print with --json."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from .errors import NotFoundError
from .export.run_file import Format, format_of
from .model.values import Json, to_json
from .present import json_documents
from .workspace.open_thread import OpenThread
from .workspace.run_source import RunSource, open_source
from .workspace.workers.interpreters import interpreter_for

if TYPE_CHECKING:
    from pandas import DataFrame


def open(db: str | Path | None = None, *, show_secrets: bool = False) -> "Runs":
    """Open a SQLite file, a Postgres URL or an Agent Server's URL, read-only. By default, the workspace."""
    return Runs(open_source(db, show_secrets=show_secrets))


def last_run(graph: Any, *, show_secrets: bool = False) -> "Run":
    """The latest run of a graph that `record` returned."""
    from .worker.record.in_process import recorded_graph  # already imported, if this graph is a recorded one

    stored = recorded_graph.last_run(graph)
    if stored is None:
        raise NotFoundError(
            "No run of this graph has been recorded from its latest call.",
            "Use `graph = record(graph)`, then invoke it. With `sample`, only some calls are kept.",
        )
    return open(stored.db, show_secrets=show_secrets).run(stored.thread)


class Runs:
    """One database. Each call sees it as it is then."""

    def __init__(self, source: RunSource) -> None:
        self._source = source

    def runs(self, limit: int | None = None) -> "DataFrame":
        """Newest first."""
        runs = self._source.runs(limit=limit)
        return _table(json_documents.runs_document(runs)["runs"], ("thread", "status", "steps"))

    def run(self, thread: str | None = None) -> "Run":
        """By default, the newest."""
        if thread is None and (thread := next(iter(self._source.threads()), None)) is None:
            raise NotFoundError(f"{self._source.label} holds no runs.", "Run or record a graph first.")
        return Run(self._source.thread(thread))

    def close(self) -> None:
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Runs in {self._source.label}>"


class Run:
    """One thread, as it was when it was opened. A notebook displays it as a report."""

    def __init__(self, shown: OpenThread) -> None:
        self._shown = shown
        self.thread: str = shown.id
        self.status: str = shown.run.status

    @property
    def state(self) -> Json:
        """At the end of the newest branch, as plain data."""
        return to_json(self._shown.state().values)

    def steps(self, *, state: bool = False) -> "DataFrame":
        """Every stored checkpoint, of all branches and subgraphs, oldest first."""
        shown = self._shown.in_full()
        document = json_documents.steps_document(shown, shown.timeline.steps, with_state=state)
        return _table(document["steps"], ("checkpoint_id", "step", "nodes", "changes"))

    def decisions(self, *, graph: str | None = None) -> "DataFrame":
        """Those of the newest branch, in the order made. `graph` is a target whose code explains a stock run."""
        shown = self._shown.explained(graph, interpreter_for(graph)) if graph else self._shown
        document = json_documents.decisions_document(shown.decisions(), shown)
        return _table(document["decisions"], ("step", "node", "targets"))

    def origin(self, path: str, *, step: int | None = None, text: str = "") -> "DataFrame":
        """The links behind the value at `path`, by default at the end. With `text`, `is_first` marks where it began."""
        question = self._shown.question(path, None if step is None else self._shown.step_numbered(step))
        return _table(json_documents.chain_document(self._shown.origin(question, text=text))["links"], ())

    def findings(self) -> "DataFrame":
        return _table(
            json_documents.findings_document(self._shown.findings)["findings"], ("code", "severity", "message")
        )

    def export(
        self, path: str | Path, *, format: Format | None = None, redact: Sequence[str] = (), force: bool = False
    ) -> None:
        """As the `export` command. `force` replaces a file that exists."""
        paths = [redact] if isinstance(redact, str) else redact
        kind = format or format_of(Path(path))
        self._shown.write_file(Path(path), self._shown.export(kind, redact=paths).content, force=force)

    def _repr_html_(self) -> str:
        from .export.html_report import inline_html  # the templates are slow to import

        return inline_html(self._shown.in_full())

    def __repr__(self) -> str:
        return f"<Run {self.thread!r}, {self.status}>"


def _table(rows: Sequence[json_documents.Document], columns_if_empty: Sequence[str]) -> "DataFrame":
    from pandas import DataFrame

    # As objects, or pandas would turn None into NaN and a column of step numbers with a gap into floats.
    return DataFrame(rows, columns=None if rows else list(columns_if_empty), dtype=object)
