"""The queries on the tables of LangGraph's SQLite and Postgres savers. Their number never grows with the data."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, cast

import msgspec
import sqlalchemy as sa

from ..schema import Layout, among
from .channels import ERROR, INTERRUPT, SENDS, send_parts
from .decoding import DAMAGE, decode
from .rows import UNREAD, Checkpoint, Header, Key, TaskRows, ThreadOutline, WriteRow, read_checkpoint, read_metadata

EDIT_PATH = "~__interrupt__"


def _table(name: str, *columns: str) -> sa.TableClause:
    return sa.table(name, *map(sa.column, ("thread_id", "checkpoint_ns", *columns)))


CHECKPOINTS = _table("checkpoints", "checkpoint_id", "parent_checkpoint_id", "type", "checkpoint", "metadata")
SQLITE_WRITES = _table("writes", "checkpoint_id", "task_id", "task_path", "idx", "channel", "type", "value")
POSTGRES_WRITES = _table("checkpoint_writes", "checkpoint_id", "task_id", "task_path", "idx", "channel", "type", "blob")
POSTGRES_BLOBS = _table("checkpoint_blobs", "channel", "version", "type", "blob")

_SQLITE_BODIES = """
    SELECT c.thread_id, c.checkpoint_ns, c.checkpoint_id, c.type, c.checkpoint
    FROM json_each(:keys) k CROSS JOIN checkpoints c
    WHERE c.thread_id = json_extract(k.value, '$[0]') AND c.checkpoint_ns = json_extract(k.value, '$[1]')
        AND c.checkpoint_id = json_extract(k.value, '$[2]')
"""
_POSTGRES_BODIES = """
    SELECT c.thread_id, c.checkpoint_ns, {id}, CAST(c.checkpoint AS text), b.channels, b.types, b.blobs
    FROM json_array_elements(CAST(:keys AS json)) k
    JOIN checkpoints c ON c.thread_id = k.value ->> 0 AND c.checkpoint_ns = k.value ->> 1 AND {id} = k.value ->> 2
    CROSS JOIN LATERAL (
        SELECT array_agg(b.channel) AS channels, array_agg(b.type) AS types, array_agg(
            CASE WHEN :whole OR octet_length(b.blob) < 300 OR b.channel ~ '^(__pregel_|join)' THEN b.blob END
        ) AS blobs
        FROM jsonb_each_text(c.checkpoint -> 'channel_versions') v
        JOIN checkpoint_blobs b ON b.thread_id = c.thread_id AND b.checkpoint_ns = c.checkpoint_ns
            AND b.channel = v.key {same_version}
    ) b
"""


class Saver:
    """One transaction's view of the checkpoint tables."""

    def __init__(self, connection: sa.Connection, layout: Layout) -> None:
        self.connection = connection
        self.layout = layout
        self.writes = POSTGRES_WRITES if layout.postgres else SQLITE_WRITES
        self.value = self.writes.c["blob" if layout.postgres else "value"]
        self.path = self.writes.c.task_path if layout.task_paths else sa.literal_column("''")
        self.id: sa.ColumnElement[Any] = CHECKPOINTS.c.checkpoint_id
        self.parent_id: sa.ColumnElement[Any] = CHECKPOINTS.c.parent_checkpoint_id
        if layout.shallow:
            self.id, self.parent_id = sa.literal_column("(checkpoint ->> 'id')"), sa.null()

    def heads(self, only: Collection[str] | None = None) -> dict[str, str]:
        """Each thread's newest checkpoint of the root graph."""
        return {thread: id_ for thread, id_ in self._stream(self._heads(only)) if id_}

    def newest_threads(self, limit: int) -> list[str]:
        query = self._heads(None).order_by(sa.desc("head").nulls_last()).limit(limit)
        return [thread for thread, _ in self._stream(query)]

    def _heads(self, only: Collection[str] | None) -> sa.Select[Any]:
        c = CHECKPOINTS.c
        # Unlike GROUP BY, this skips through the index instead of reading every checkpoint's entry.
        named = sa.select(c.thread_id).distinct()
        threads = (named if only is None else named.where(self._in(c.thread_id, only))).subquery()
        head = sa.select(sa.func.max(self.id)).where(c.thread_id == threads.c.thread_id, c.checkpoint_ns == "")
        return sa.select(threads, head.scalar_subquery().label("head"))

    def head_channels(self) -> list[tuple[str, str, str]]:
        """Thread, task and channel of the writes on each newest checkpoint that has an error or an interrupt."""
        w, signal, newer = self.writes, self.writes.alias("signal"), CHECKPOINTS
        is_superseded = sa.exists().where(
            newer.c.thread_id == signal.c.thread_id, newer.c.checkpoint_ns == "", self.id > signal.c.checkpoint_id
        )
        stuck = sa.select(signal.c.thread_id, signal.c.checkpoint_ns, signal.c.checkpoint_id).where(
            signal.c.idx.in_((-1, -3)), signal.c.checkpoint_ns == "", ~is_superseded
        )
        place = sa.tuple_(w.c.thread_id, w.c.checkpoint_ns, w.c.checkpoint_id)
        return self._rows(sa.select(w.c.thread_id, w.c.task_id, w.c.channel).where(place.in_(stuck)))

    def outlines(self, threads: Collection[str]) -> dict[str, ThreadOutline]:
        outlines = {thread: ThreadOutline() for thread in threads}
        c = CHECKPOINTS.c
        metadata: sa.ColumnElement[Any] = c.metadata
        if self.layout.postgres:  # older releases repeat every write in the metadata
            metadata = sa.literal_column("CAST(metadata - 'writes' AS text)")
        query = sa.select(c.thread_id, c.checkpoint_ns, self.id, self.parent_id, metadata)
        for thread, namespace, id_, parent, data in self._stream(query.where(self._in(c.thread_id, threads))):
            outlines[thread].headers.append(Header(str(namespace), str(id_), parent, read_metadata(data)))
        for outline in outlines.values():
            outline.headers.sort(key=lambda header: header.id)
        self._add_tasks(outlines)
        return outlines

    def _add_tasks(self, outlines: dict[str, ThreadOutline]) -> None:
        w = self.writes.c
        is_wanted = self._in(w.thread_id, outlines)
        order = (w.thread_id, w.checkpoint_ns, w.checkpoint_id, w.task_id, w.idx)
        signal = sa.case((w.channel.in_((ERROR, INTERRUPT, SENDS)), sa.func.coalesce(w.type, "")))
        query = sa.select(
            w.thread_id,
            w.checkpoint_id,
            w.task_id,
            self.path,
            w.channel,
            signal,
            sa.case((w.channel.in_((ERROR, INTERRUPT, SENDS)), self.value)),
        )
        task, last = TaskRows("", "", ()), None
        for thread, checkpoint, id_, path, channel, tag, data in self._stream(query.where(is_wanted).order_by(*order)):
            if last != (id_, path, checkpoint, thread):
                last = (id_, path, checkpoint, thread)
                task = _task_rows(outlines[thread], checkpoint, str(id_), str(path))
            task.channels += (str(channel),)
            if tag is not None:
                value = decode(tag, data)
                task.signals += ((channel, send_parts(value)[0] if channel == SENDS else value),)

    def checkpoints(self, keys: Collection[Key], *, routing_only: bool = False) -> Iterator[tuple[Key, Checkpoint]]:
        """One at a time, since together they can be far larger than memory."""
        for row in self.bodies(keys, whole=not routing_only):
            if self.layout.postgres:
                yield row[:3], _assemble(*row[3:])
            else:
                yield row[:3], read_checkpoint(*row[3:], routing_only=routing_only)

    def bodies(self, keys: Collection[Key], *, whole: bool) -> Iterator[Any]:
        """The key, then SQLite's type and bytes, or Postgres's JSON and its blobs' channels, types and bytes."""
        sql = _SQLITE_BODIES
        if self.layout.shallow:
            sql = _POSTGRES_BODIES.format(id="(c.checkpoint ->> 'id')", same_version="")
        elif self.layout.postgres:
            sql = _POSTGRES_BODIES.format(id="c.checkpoint_id", same_version="AND b.version = v.value")
        if keys:
            yield from self._stream(sa.text(sql), keys=msgspec.json.encode(list(keys)).decode(), whole=whole)

    def metadata(self, key: Key) -> Any:
        """Of one checkpoint, as the driver gives it."""
        c = CHECKPOINTS.c
        here = (column == part for column, part in zip((c.thread_id, c.checkpoint_ns, self.id), key, strict=True))
        return next((data for (data,) in self._rows(sa.select(c.metadata).where(*here))), None)

    @property
    def write_columns(self) -> tuple[sa.ColumnElement[Any], ...]:
        """Those of a `WriteRow`."""
        w = self.writes.c
        return w.checkpoint_id, w.task_id, self.path, w.channel, w.type, self.value

    def written(self, thread: str, namespace: str, checkpoints: Collection[str], channel: str = "") -> list[WriteRow]:
        """The write rows on some checkpoints, each task's in order."""
        w = self.writes.c
        query = sa.select(*self.write_columns).where(
            w.thread_id == thread, w.checkpoint_ns == namespace, self._in(w.checkpoint_id, checkpoints)
        )
        if channel:
            query = query.where(w.channel == channel)
        return [WriteRow(*row) for row in self._rows(query.order_by(w.checkpoint_id, w.task_id, w.idx))]

    def revision(self, thread: str) -> tuple[object, ...]:
        c, w = CHECKPOINTS.c, self.writes.c
        newest = sa.select(sa.func.max(self.id)).where(c.thread_id == thread, c.checkpoint_ns == "").scalar_subquery()
        counts = [sa.select(sa.func.count()).where(table.thread_id == thread).scalar_subquery() for table in (c, w)]
        # A new error or question replaces the old row, which changes no count.
        signals = sa.select(self.value).where(
            w.thread_id == thread, w.checkpoint_ns == "", w.checkpoint_id == newest, w.idx < 0
        )
        return (*self._rows(sa.select(newest, *counts)), hash(frozenset(self._rows(signals))))

    def _in(self, column: sa.ColumnElement[Any], values: Collection[str]) -> sa.ColumnElement[bool]:
        return among(self.connection, column, values)

    def _rows(self, query: sa.Executable) -> list[Any]:
        return list(self._stream(query))

    def _stream(self, query: sa.Executable, **parameters: object) -> Iterator[Any]:
        """The driver's own tuples. No column needs converting, and wrapping each row would cost a third more."""
        if self.layout.checkpoints:
            with self.connection.execute(query, parameters) as result:
                yield from cast(Iterable[Any], result.cursor)


def _task_rows(outline: ThreadOutline, checkpoint: str, task_id: str, path: str) -> TaskRows:
    """The record that a row belongs to. An edit can borrow the id of a task that has rows of its own."""
    tasks = (outline.edits if path.startswith(EDIT_PATH) else outline.tasks).setdefault(checkpoint, [])
    if not tasks or tasks[-1].id != task_id:
        tasks.append(TaskRows(task_id, path, ()))
    tasks[-1].path = tasks[-1].path or path
    return tasks[-1]


def _assemble(text: str, channels: list[str] | None, tags: list[str], blobs: list[bytes | None]) -> Checkpoint:
    """Postgres keeps scalars in the checkpoint's JSON and the rest in blobs. A blob wins."""
    try:
        checkpoint = msgspec.json.decode(text, type=Checkpoint)
    except DAMAGE:
        return Checkpoint(unreadable="damaged")
    for channel, tag, blob in zip(channels or (), tags or (), blobs or (), strict=True):
        if tag != "empty":
            checkpoint.channel_values[channel] = UNREAD if blob is None and tag != "null" else decode(tag, blob)
    return checkpoint
