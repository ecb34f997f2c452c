"""The runs of one database: filters, a background search and a paged table."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any, get_args

import streamlit as st

from ...analysis.run_query import Query
from ...analysis.state.conditions import Condition
from ...errors import InputError
from ...model.runs import Run
from ...model.trace import Status
from ...present.labels import counted, input_label, path_label
from ...workspace.background_search import Search
from ...workspace.run_source import RunSource
from ..chrome import notice

PAGE_SIZE = 50
_SIGNS = {"failed": "✗", "interrupted": "?", "finished": "✓", "running": "▶"}


@dataclass(frozen=True)
class Filters:
    statuses: tuple[Status, ...]
    days: tuple[date, ...]
    node: str
    edge: str
    text: str
    condition: str

    def runs(self, source: RunSource, offset: int = 0, limit: int | None = None) -> list[Run]:
        """Those that pass the filters which need no look inside a run."""
        return source.runs(offset, limit, attention_first=True, **self._bounds())

    def count(self, source: RunSource) -> int:
        return len(source.threads(**self._bounds())) if self.statuses or self.days else source.count()

    def _bounds(self) -> dict[str, Any]:
        since = _midnight(self.days[0]) if self.days else None
        until = _midnight(self.days[-1] + timedelta(days=1)) if self.days else None
        return {"statuses": self.statuses, "since": since, "until": until}

    def query(self) -> Query | None:
        if not (self.node or self.edge or self.text or self.condition):
            return None
        source, arrow, target = self.edge.replace("→", "->").partition("->")
        if self.edge and not (arrow and source.strip() and target.strip()):
            raise InputError(f"{self.edge!r} is not an edge.", "Write it like judge -> rewrite.")
        return Query(
            node=self.node or None,
            edge=(source.strip(), target.strip()) if self.edge else None,
            text=self.text or None,
            condition=Condition(self.condition) if self.condition else None,
        )


def _midnight(day: date) -> float:
    return datetime.combine(day, time()).timestamp()


def filters() -> Filters:
    status, days, node, edge, text, condition = st.columns([3, 3, 2, 2.4, 2.6, 3])
    chosen_days = days.date_input("Date", [], persist_state="session", key="runs.days")
    kept: dict[str, Any] = {"persist_state": "session"}
    return Filters(
        statuses=tuple(status.multiselect("Status", get_args(Status), placeholder="any", key="runs.status", **kept)),
        days=tuple(chosen_days),
        node=node.text_input("Node visited", key="runs.node", **kept).strip(),
        edge=edge.text_input("Edge taken", placeholder="judge -> rewrite", key="runs.edge", **kept).strip(),
        text=text.text_input("Text in the state", key="runs.text", **kept).strip(),
        condition=condition.text_input("Condition", placeholder="retry_count >= 3", key="runs.if", **kept).strip(),
    )


def searched(source: RunSource, wanted: Filters) -> Search | None:
    """The search for these filters, which goes on in the background. A search for other filters is cancelled."""
    asked = source.label, source.show_secrets, wanted, source.count()
    earlier: tuple[object, Search | None] = st.session_state.get("runs.search", (None, None))
    if earlier[0] == asked:
        return earlier[1]
    if earlier[1]:
        earlier[1].cancel()
    query = wanted.query()
    search = Search(source, wanted.runs(source), query) if query else None
    st.session_state["runs.search"] = asked, search
    return search


def search_progress(search: Search) -> None:
    @st.fragment(run_every=0.5)
    def progress() -> None:
        if search.is_over():
            st.rerun()
        with st.container(horizontal=True, vertical_alignment="center"):
            words = f"Searched {search.looked_at:,} of {counted(search.total, 'run')}, found {len(search.found):,}"
            st.progress(search.looked_at / max(search.total, 1), words)
            st.button("Cancel", on_click=search.cancel)

    if not search.is_over(wait=0.4):
        progress()
    elif search.looked_at < search.total:
        notice(f"The search was cancelled after {search.looked_at:,} of {counted(search.total, 'run')}.")
    if search.unreadable:
        notice(f"{counted(len(search.unreadable), 'run')} could not be searched. {search.unreadable[0]}", "bad")


def rows(runs: Sequence[Run]) -> list[dict[str, Any]]:
    table = [
        {
            "status": f"{_SIGNS.get(run.status, '…')} {run.status}",
            "run": run.name or run.thread,
            "graph": run.graph,
            "time": f"{datetime.fromtimestamp(run.updated):%Y-%m-%d %H:%M:%S}" if run.updated else "",
            "steps": run.steps,
            "input": input_label(run.input, 120),
            "path": path_label(run.path),
            "note": " · ".join(filter(None, [run.note, run.reason])),
        }
        for run in runs
    ]
    unknown = ("steps", "path") if all(run.steps is None for run in runs) else ()  # as in an Agent Server's list
    return [{name: cell for name, cell in row.items() if name not in unknown} for row in table]
