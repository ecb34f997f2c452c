"""The queries on the trace tables. A damaged row is labelled or left out, and never stops the rest."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, get_args

import sqlalchemy as sa
from msgspec.structs import replace

from ...model.decisions import Decision
from ...model.runs import UNKNOWN
from ...model.topology import Source, Topology
from ...model.trace import Attempt, Launch, Status
from ..schema import ATTEMPTS, LAUNCHES, TEXT_USES, TEXTS, THREADS, Layout, among
from .shared_values import filled, read_values
from .trace_format import SHARED, load, load_decisions

_A, _L = ATTEMPTS.c, LAUNCHES.c


class StoredLaunch(NamedTuple):
    launch: Launch
    topology: str  # its hash


class RunNote(NamedTuple):
    name: str = ""
    note: str = ""


class TraceReader:
    """One transaction's view of the trace. A database without trace tables reads as an empty trace."""

    def __init__(self, connection: sa.Connection, layout: Layout) -> None:
        self._connection = connection
        self._exists = layout.trace

    def launches(self, threads: Collection[str]) -> dict[str, list[StoredLaunch]]:
        """By thread, oldest first."""
        found = defaultdict(list)
        for *columns, topology in self._rows(_launches(_L.data, _L.topology).where(self._in(_L.thread_id, threads))):
            found[columns[0]].append(StoredLaunch(_launch(*columns), topology))
        return found

    def newest_launches(self, only: Collection[str] | None = None) -> dict[str, Launch]:
        """Of every thread, with just enough of each to tell its status."""
        query = _launches(sa.case((_L.ended.is_(None), _L.data)))
        rows = self._rows(query if only is None else query.where(self._in(_L.thread_id, only)))
        return {thread: _launch(*row) for thread, row in {row[0]: row for row in rows}.items()}

    def newest_threads(self, limit: int) -> list[str]:
        changed = sa.func.max(sa.func.coalesce(_L.ended, _L.started))
        query = sa.select(_L.thread_id).group_by(_L.thread_id).order_by(changed.desc()).limit(limit)
        return [thread for (thread,) in self._rows(query)]

    def annotations(self, threads: Collection[str]) -> dict[str, RunNote]:
        t = THREADS.c
        rows = self._rows(sa.select(t.thread_id, t.name, t.note).where(self._in(t.thread_id, threads)))
        return {thread: RunNote(str(name), str(note)) for thread, name, note in rows}

    def topology(self, key: str) -> Topology | None:
        rows = self._rows(sa.select(TEXTS.c.data).where(TEXTS.c.hash == key))
        return load(rows[0][0], Topology) if rows else None

    def attempts(self, thread: str, task_id: str | None = None) -> dict[str, list[Attempt]]:
        """By task, oldest first: those of one task, or all."""
        rows = self._attempt_rows(thread, task_id)
        sources = self._sources(thread) if any(row[2] for row in rows) else {}
        found = defaultdict(list)
        for task, data, decisions in rows:
            found[task].append(_attempt(task, data, decisions, sources))
        values = read_values((call for tries in found.values() for one in tries for call in one.calls), self._texts)
        return {task: [_with_shared(attempt, values) for attempt in tries] for task, tries in found.items()}

    def last_attempts(self, threads: Collection[str], task_ids: Collection[str]) -> dict[tuple[str, str], Attempt]:
        """By thread and task, without their decisions and what their calls share."""
        if not task_ids:
            return {}
        query = sa.select(_A.thread_id, _A.task_id, _A.data).order_by(_A.id)
        rows = self._rows(query.where(self._in(_A.thread_id, threads), self._in(_A.task_id, task_ids)))
        return {(thread, task): attempt for thread, task, data in rows if (attempt := load(data, Attempt))}

    def decisions(self, thread: str, task_id: str | None = None) -> dict[str, tuple[Decision, ...]]:
        """By task, those of its last attempt that made any."""
        rows = self._decision_rows(thread, task_id)
        sources = self._sources(thread) if rows else {}
        return {task: found for task, text in dict(rows).items() if (found := load_decisions(text, sources))}

    def deciding_tasks(self, thread: str) -> frozenset[str]:
        query = sa.select(_A.task_id).where(_A.thread_id == thread, _A.decisions.is_not(None))
        return frozenset(task for (task,) in self._rows(query))

    def revision(self, thread: str) -> tuple[object, ...]:
        attempts = sa.select(sa.func.count()).where(_A.thread_id == thread).scalar_subquery()
        changes = sa.select(THREADS.c.revision).where(THREADS.c.thread_id == thread).scalar_subquery()
        return tuple(map(tuple, self._rows(sa.select(attempts, changes))))

    def _attempt_rows(self, thread: str, task_id: str | None) -> Sequence[Any]:
        return self._rows(_of_thread(thread, task_id, _A.data, _A.decisions))

    def _decision_rows(self, thread: str, task_id: str | None) -> Sequence[Any]:
        return self._rows(_of_thread(thread, task_id, _A.decisions).where(_A.decisions.is_not(None)))

    def _texts(self, keys: Collection[str]) -> dict[str, Any]:
        rows = self._rows(sa.select(TEXTS.c.hash, TEXTS.c.data).where(self._in(TEXTS.c.hash, keys)))
        return {key: load(data, object) for key, data in rows}

    def _sources(self, thread: str) -> dict[str, Source]:
        topologies = sa.select(_L.topology).where(_L.thread_id == thread)
        query = sa.select(TEXTS.c.hash, TEXTS.c.data).join(TEXT_USES, TEXT_USES.c.hash == TEXTS.c.hash)
        is_source = TEXTS.c.hash.not_in(topologies) & ~TEXTS.c.hash.startswith(SHARED)
        rows = self._rows(query.where(TEXT_USES.c.thread_id == thread, is_source))
        return {key: source for key, data in rows if (source := load(data, Source))}

    def _in(self, column: sa.ColumnElement[Any], values: Collection[str]) -> sa.ColumnElement[bool]:
        return among(self._connection, column, values)

    def _rows(self, query: sa.Executable) -> Sequence[Any]:
        return self._connection.execute(query).all() if self._exists else ()


def _launches(*more: sa.ColumnElement[Any]) -> sa.Select[Any]:
    return sa.select(_L.thread_id, _L.launch_id, _L.started, _L.ended, _L.status, *more).order_by(_L.started)


def _of_thread(thread: str, task_id: str | None, *columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
    query = sa.select(_A.task_id, *columns).where(_A.thread_id == thread).order_by(_A.id)
    return query if task_id is None else query.where(_A.task_id == task_id)


def _launch(thread: str, id_: str, started: Any, ended: Any, status: Any, data: Any) -> Launch:
    if data is not None and (launch := load(data, Launch)):
        return launch
    return Launch(
        id=id_,
        thread=thread,
        started=started if isinstance(started, float) else 0,
        ended=ended if isinstance(ended, float) else None,
        status=status if status in _STATUSES else "unfinished",
        reason="" if data is None else "The record of this launch is damaged.",
    )


_STATUSES = get_args(Status)


def _attempt(task_id: str, data: Any, decisions_text: Any, sources: Mapping[str, Source]) -> Attempt:
    attempt = load(data, Attempt) or Attempt(
        launch="", task_id=task_id, node=UNKNOWN, step=0, started=0, missing=("its details, whose record is damaged",)
    )
    if decisions_text is None:
        return attempt
    decisions = load_decisions(decisions_text, sources)
    if decisions is None:
        return replace(attempt, missing=(*attempt.missing, "its decisions, whose record is damaged"))
    return replace(attempt, decisions=decisions)


def _with_shared(attempt: Attempt, values: Mapping[str, object]) -> Attempt:
    return replace(attempt, calls=tuple(filled(call, values) for call in attempt.calls)) if attempt.calls else attempt
