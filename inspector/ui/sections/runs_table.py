"""The runs of one database: filters and an order, which its link names, and the search that they may need."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import Any, get_args

import streamlit as st

from ...analysis.run_query import Query
from ...analysis.state.conditions import Condition
from ...errors import InputError
from ...model.runs import RunSummary
from ...model.trace import Status
from ...present.labels import counted
from ...present.run_rows import SORT_KEYS
from ...workspace.background_search import Search
from ...workspace.query_check import check_condition, check_nodes
from ...workspace.run_source import RunSource
from ..chrome import notice

PAGE_SIZE = 50
ORDER = "runs.sort"  # its key in the session
_TYPED = ("text", "node", "edge", "where")
_YEARS = range(1971, 3000)  # in which every platform can place a midnight


@dataclass(frozen=True)
class Filters:
    statuses: tuple[Status, ...] = ()
    days: tuple[date, ...] = ()
    text: str = ""
    node: str = ""
    edge: str = ""
    where: str = ""
    order: str = ""  # a column, after a minus if it descends; empty for those that need attention, then the newest

    def link(self) -> dict[str, str]:
        lists = {"status": ",".join(self.statuses), "days": ",".join(map(date.isoformat, self.days))}
        return lists | {name: getattr(self, name) for name in _TYPED} | {"sort": self.order}

    def threads(self, source: RunSource) -> list[str]:
        """Those that pass the filters which need no look inside a run."""
        names = source.threads(attention_first=not self.order, **self._bounds())
        return names[::-1] if self.order == "time" else names

    def runs(self, source: RunSource, offset: int = 0, limit: int | None = None) -> list[RunSummary]:
        """Of `threads`, without listing them all where an Agent Server can be asked for just these."""
        if self.order == "time":
            return source.runs_of(self.threads(source)[offset:][:limit])
        return source.runs(offset, limit, attention_first=not self.order, **self._bounds())

    def count(self, source: RunSource) -> int:
        return len(source.threads(**self._bounds())) if self.statuses or self.days else source.count()

    def _bounds(self) -> dict[str, Any]:
        since = _midnight(self.days[0]) if self.days else None
        until = _midnight(self.days[-1] + timedelta(days=1)) if self.days else None
        return {"statuses": self.statuses, "since": since, "until": until}

    def query(self) -> Query | None:
        if not (self.node or self.edge or self.text or self.where):
            return None
        node, edge = (typed.replace(" › ", "/") for typed in (self.node, self.edge))  # as the pages write a subgraph
        source, arrow, target = edge.replace("→", "->").partition("->")
        if self.edge and not (arrow and source.strip() and target.strip()):
            raise InputError(f"{self.edge!r} is not an edge.", "Write it like judge -> rewrite.")
        return Query(
            node=node or None,
            edge=(source.strip(), target.strip()) if self.edge else None,
            text=self.text or None,
            condition=Condition(self.where) if self.where else None,
        )


def _midnight(day: date) -> float:
    return datetime.combine(day, time()).timestamp()


def set_filters(link: Mapping[str, str]) -> None:
    """As `Filters.link` named them. What cannot be read is left out."""
    days: list[date] = []
    with suppress(ValueError):
        days = sorted(map(date.fromisoformat, link.get("days", "").split(",")[:2]))
    order = link.get("sort", "")
    st.session_state.update({f"runs.{name}": link.get(name, "") for name in _TYPED})
    st.session_state["runs.status"] = [one for one in get_args(Status) if one in link.get("status", "").split(",")]
    st.session_state.pop("runs.days", None)  # a range needs a default, beside which Streamlit wants no other value
    st.session_state["runs.linked_days"] = [day for day in days if day.year in _YEARS]
    st.session_state[ORDER] = order if order.removeprefix("-") in (*SORT_KEYS, "time") else ""


def filters() -> Filters:
    if ORDER not in st.session_state:
        set_filters({})
    text, status, days, node, edge, where = st.columns([3.6, 2.4, 2.8, 1.8, 2.2, 2.6])

    def kept(name: str) -> dict[str, Any]:
        return {"key": f"runs.{name}", "persist_state": "session"}

    first, last = date(_YEARS[0], 1, 1), date(_YEARS[-1], 12, 31)
    return Filters(
        text=text.text_input("Search", placeholder="Id, name, note, error or state", **kept("text")).strip(),
        statuses=tuple(status.multiselect("Status", get_args(Status), placeholder="any", **kept("status"))),
        days=tuple(days.date_input("Date", st.session_state["runs.linked_days"], first, last, **kept("days"))),
        node=node.text_input("Node visited", **kept("node")).strip(),
        edge=edge.text_input("Edge taken", placeholder="judge -> rewrite", **kept("edge")).strip(),
        where=where.text_input("Condition", placeholder="retry_count >= 3", **kept("where")).strip(),
        order=st.session_state[ORDER],
    )


def searched(source: RunSource, wanted: Filters, pulse: Hashable, key: str) -> tuple[list[str] | None, bool]:
    """The threads found so far, in order, or None if no run needs to be looked into; and whether that is all.

    The search goes on in the background, and catches up when `pulse` changes. One for other filters is cancelled.
    """
    sort_key = SORT_KEYS.get(wanted.order.removeprefix("-"))
    listed = replace(wanted, order="-time") if sort_key else wanted
    asked = source.label, source.show_secrets, source.attached, listed, sort_key
    was_asked, seen, search = st.session_state.get(key, (None, None, None))
    if was_asked != asked:
        if search:
            search.cancel()
        st.session_state[key] = None, None, None
        query = wanted.query()
        st.session_state[f"{key}.remark"] = wanted.where and check_condition(source, Condition(wanted.where))
        search = Search(source, partial(listed.threads, source), query, sort_key) if query or sort_key else None
        seen = pulse
    elif search and seen != pulse and search.catch_up():
        seen = pulse
    st.session_state[key] = asked, seen, search
    if search is None:
        return None, True
    if remark := st.session_state[f"{key}.remark"]:
        notice(remark)
    is_over = search.is_over(wait=0.4)
    found: list[str] = search.found(descending=wanted.order.startswith("-"))
    if not is_over:
        _progress(search, len(found))
    elif seen != pulse:  # it ended just too late to catch up
        st.rerun()
    elif search.looked_at < search.total:
        notice(f"The search was cancelled after {search.looked_at:,} of {counted(search.total, 'run')}.")
    elif not found and (remark := check_nodes(source, wanted.query() or Query())):
        notice(remark)
    if unreadable := search.unreadable:
        thread, cause = next(iter(unreadable.items()))
        notice(f"{counted(len(unreadable), 'run')} could not be searched. {thread}: {cause}", "bad")
    return found, is_over


@st.fragment(run_every=0.5)
def _progress(search: Search, shown: int) -> None:
    found = search.count
    if search.is_over() or (found and not shown):
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        words = f"Searched {search.looked_at:,} of {counted(search.total, 'run')}, found {found:,}"
        st.progress(search.looked_at / max(search.total, 1), words)
        st.button("Cancel", on_click=search.cancel, key=f"cancel.{id(search)}")
