"""The rows of many small threads, read at once and held in memory. For a pass over a whole database.

A query costs more than all the rows of a small thread do, and looking into one thread takes dozens.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import sqlalchemy as sa

from ..model.topology import Source, Topology
from .checkpoints.rows import Key, WriteRow
from .checkpoints.saver_queries import CHECKPOINTS, POSTGRES_BLOBS, Saver
from .schema import ATTEMPTS, LAUNCHES, TEXT_USES, TEXTS, Layout, among
from .trace.trace_format import SHARED, load
from .trace.trace_reader import TraceReader


class HeldSaver(Saver):
    """It answers `bodies`, `metadata` and `written` after its transaction has ended."""

    def __init__(self, connection: sa.Connection, layout: Layout, threads: Collection[str]) -> None:
        super().__init__(connection, layout)
        c, w = CHECKPOINTS.c, self.writes.c
        query = sa.select(c.thread_id, c.checkpoint_ns, self.id, c.metadata).where(self._in(c.thread_id, threads))
        self._metadata = {row[:3]: row[3] for row in self._stream(query)}
        self._bodies = {row[:3]: row for row in super().bodies(self._metadata, whole=True)}
        self._written: dict[Key, list[WriteRow]] = defaultdict(list)
        query = sa.select(w.thread_id, w.checkpoint_ns, *self.write_columns).where(self._in(w.thread_id, threads))
        for row in self._stream(query.order_by(w.thread_id, w.checkpoint_ns, w.checkpoint_id, w.task_id, w.idx)):
            self._written[row[:3]].append(WriteRow(*row[2:]))

    def bodies(self, keys: Collection[Key], *, whole: bool) -> Iterator[Any]:
        return (self._bodies[key] for key in keys if key in self._bodies)

    def metadata(self, key: Key) -> Any:
        return self._metadata.get(key)

    def written(self, thread: str, namespace: str, checkpoints: Collection[str], channel: str = "") -> list[WriteRow]:
        rows = (row for id_ in sorted(set(checkpoints)) for row in self._written.get((thread, namespace, id_), ()))
        return [row for row in rows if not channel or row.channel == channel]


class HeldTrace(TraceReader):
    """It answers what a `StoredRecording` asks after its transaction has ended."""

    def __init__(self, connection: sa.Connection, layout: Layout, threads: Collection[str]) -> None:
        super().__init__(connection, layout)
        a = ATTEMPTS.c
        self._attempts: dict[str, list[Any]] = defaultdict(list)
        query = sa.select(a.thread_id, a.task_id, a.data, a.decisions).where(self._in(a.thread_id, threads))
        for thread, *row in self._rows(query.order_by(a.id)):
            self._attempts[thread].append(row)
        self._data = dict(self._rows(sa.select(TEXTS.c.hash, TEXTS.c.data).where(_is_used_by(connection, threads))))
        query = sa.select(LAUNCHES.c.topology).where(self._in(LAUNCHES.c.thread_id, threads)).distinct()
        self._topology_keys = {key for (key,) in self._rows(query)}
        self._topology = cache(lambda key: load(self._data.get(key), Topology))

    def topology(self, key: str) -> Topology | None:
        return self._topology(key)

    def deciding_tasks(self, thread: str) -> frozenset[str]:
        return frozenset(task for task, _ in self._decision_rows(thread, None))

    def _attempt_rows(self, thread: str, task_id: str | None) -> Sequence[Any]:
        return [row for row in self._attempts.get(thread, ()) if task_id in (None, row[0])]

    def _decision_rows(self, thread: str, task_id: str | None) -> Sequence[Any]:
        return [(task, text) for task, _, text in self._attempt_rows(thread, task_id) if text is not None]

    def _texts(self, keys: Collection[str]) -> dict[str, Any]:
        return {key: load(self._data[key], object) for key in keys if key in self._data}

    def _sources(self, thread: str) -> dict[str, Source]:
        return self._all_sources

    @cached_property
    def _all_sources(self) -> dict[str, Source]:
        keys = (key for key in self._data.keys() - self._topology_keys if not key.startswith(SHARED))
        return {key: source for key in keys if (source := load(self._data[key], Source))}


class HeldRows(NamedTuple):
    saver: HeldSaver
    trace: HeldTrace


def bytes_to_hold(connection: sa.Connection, layout: Layout, threads: Collection[str]) -> int:
    """An estimate that reads no checkpoint."""

    def total(column: sa.ColumnElement[Any], condition: sa.ColumnElement[bool]) -> int:
        size = sa.func.octet_length if layout.postgres else sa.func.length
        return int(connection.scalar(sa.select(sa.func.sum(size(column))).where(condition)) or 0)

    def own(table: Any) -> sa.ColumnElement[bool]:
        return among(connection, table.c.thread_id, threads)

    found = 0
    if layout.checkpoints:
        saver, body = Saver(connection, layout), CHECKPOINTS.c.checkpoint
        found += total(saver.value, own(saver.writes))
        found += total(sa.cast(body, sa.Text) if layout.postgres else body, own(CHECKPOINTS))
    if layout.checkpoints and layout.postgres:  # each checkpoint is read with its own copy of the blobs that it names
        counts = connection.scalars(
            sa.select(sa.func.count()).where(own(CHECKPOINTS)).group_by(CHECKPOINTS.c.thread_id)
        )
        found += max(counts, default=0) * total(POSTGRES_BLOBS.c.blob, own(POSTGRES_BLOBS))
    if layout.trace:
        found += total(ATTEMPTS.c.data, own(ATTEMPTS)) + total(TEXTS.c.data, _is_used_by(connection, threads))
    return found


def _is_used_by(connection: sa.Connection, threads: Collection[str]) -> sa.ColumnElement[bool]:
    return TEXTS.c.hash.in_(sa.select(TEXT_USES.c.hash).where(among(connection, TEXT_USES.c.thread_id, threads)))
