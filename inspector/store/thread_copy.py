"""Copies a thread, with its trace, into a SQLite file that stock LangGraph can resume."""

import base64
import json
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from ..errors import DatabaseError, InputError
from ..model.record import Record
from ..model.recording import Recording
from ..model.runs import Step
from ..model.topology import START
from ..model.trace import PACKED, Attempt, Launch
from .checkpoints.channels import RESUME, SENDS
from .checkpoints.decoding import as_bytes, decode, why_unreadable
from .checkpoints.row_masking import LEFT_OUT, Rewrite, rewrite_checkpoint, rewrite_metadata, rewrite_value
from .checkpoints.saver_queries import CHECKPOINTS, SQLITE_WRITES, Saver
from .database import Database
from .location import locate
from .schema import LAUNCHES, read_layout
from .trace.trace_reader import TraceReader
from .trace.trace_writer import TraceRows, TraceWriter

R = TypeVar("R", bound=Record)

_STEPS_AT_ONCE = 50  # bounds the memory used, and how long the source is held in a transaction

SAVER_TABLES = (
    """CREATE TABLE IF NOT EXISTS checkpoints (
        thread_id TEXT NOT NULL, checkpoint_ns TEXT NOT NULL DEFAULT '', checkpoint_id TEXT NOT NULL,
        parent_checkpoint_id TEXT, type TEXT, checkpoint BLOB, metadata BLOB,
        PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id))""",
    """CREATE TABLE IF NOT EXISTS writes (
        thread_id TEXT NOT NULL, checkpoint_ns TEXT NOT NULL DEFAULT '', checkpoint_id TEXT NOT NULL,
        task_id TEXT NOT NULL, task_path TEXT NOT NULL DEFAULT '', idx INTEGER NOT NULL, channel TEXT NOT NULL,
        type TEXT, value BLOB,
        PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id, task_id, idx))""",
)


def copy_thread(
    source: Database,
    thread: str,
    destination: str | Path,
    *,
    as_thread: str | None = None,
    rewrite: Rewrite | None = None,
) -> None:
    """All or nothing. The destination is created if need be, and must not have the thread yet."""
    recording, place = source.recording(thread), locate(destination)
    if place.dialect != "sqlite":
        raise InputError(f"A thread cannot be copied to {place.label}.", "Give the path of a SQLite file.")
    if place.address == source.location and as_thread in (None, thread):
        raise InputError(f"{place.label} is where the thread already is.", "Give another file.")
    if rewrite:
        rewrite.learn(recording)
    with TraceWriter(place) as writer, writer.rows(as_thread or thread) as rows:
        _prepare(rows, place.label)
        copy = _Copy(source, recording, rows, rewrite)
        copy.checkpoints()
        copy.trace()


def export_thread(source: Database, thread: str, destination: str | Path, *, rewrite: Rewrite | None = None) -> None:
    """Write a thread as one compact file with no WAL, which opens even in a read-only folder. It replaces any other."""
    path = locate(Path(destination)).path
    if str(path) == source.location or Path(f"{path}-wal").exists():
        raise InputError(f"{path} is a database in use.", "Export to another file.")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".export-") as folder:
            draft = Path(folder, "draft.sqlite")
            copy_thread(source, thread, draft, rewrite=rewrite)
            with closing(sqlite3.connect(draft)) as connection:
                connection.executescript("PRAGMA journal_mode=DELETE; PRAGMA page_size=1024; VACUUM")
            draft.replace(path)
    except (OSError, sqlite3.Error) as error:
        reason = getattr(error, "strerror", error)
        raise DatabaseError(f"{path} cannot be written: {reason}.", "Check its folder and the free space.") from None


def _prepare(rows: TraceRows, label: str) -> None:
    for statement in SAVER_TABLES:
        rows.connection.exec_driver_sql(statement)
    if not read_layout(rows.connection, label).task_paths:
        rows.connection.exec_driver_sql("ALTER TABLE writes ADD COLUMN task_path TEXT NOT NULL DEFAULT ''")
    for table in (CHECKPOINTS, LAUNCHES):
        if rows.connection.scalar(sa.select(sa.exists().where(table.c.thread_id == rows.thread))):
            raise InputError(f"{label} already has a thread {rows.thread!r}.", "Copy it under another id.")


@dataclass
class _Copy:
    source: Database
    recording: Recording
    rows: TraceRows
    rewrite: Rewrite | None

    def checkpoints(self) -> None:
        steps = (step for step in self.recording.timeline.steps if step.source != "pending")
        while batch := {step.id: step for step in islice(steps, _STEPS_AT_ONCE)}:
            with self.source.reading() as (connection, layout):
                saver = Saver(connection, layout)
                checkpoints, writes = list(self._checkpoint_rows(saver, batch)), list(self._write_rows(saver, batch))
            for table, rows in ((CHECKPOINTS, checkpoints), (SQLITE_WRITES, writes)):
                if rows:
                    named = [dict(zip(table.c.keys(), (self.rows.thread, *row), strict=True)) for row in rows]
                    self.rows.connection.execute(table.insert(), named)

    def trace(self) -> None:
        run = self.recording.run
        with self.source.reading() as (connection, layout):
            trace = TraceReader(connection, layout)
            launches = trace.launches([run.thread]).get(run.thread, [])
            topologies = {key: trace.topology(key) for key in {stored.topology for stored in launches}}
        for launch, key in launches:
            topology = topologies[key]
            launch = replace(self._rewritten(self._settled(launch)), thread=self.rows.thread, owns_checkpoints=True)
            launch = replace(launch, masked=True) if self.rewrite else launch
            self.rows.add_launch(launch, topology and self._rewritten(topology))
        for attempts in self.recording.all_attempts().values():
            self.rows.add_attempts([self._rewritten_attempt(attempt) for attempt in attempts])
        if run.name or run.note:
            self.rows.annotate(*(self.rewrite.text(text) if self.rewrite else text for text in (run.name, run.note)))

    def _settled(self, launch: Launch) -> Launch:
        """No process is running the copy."""
        run = self.recording.run
        if launch.ended is not None or launch.id != self.recording.launches[-1].id:
            return launch
        if run.status == "running":
            return replace(launch, ended=run.updated, status="paused", reason="It was copied while it was running.")
        return replace(launch, ended=run.updated, status=run.status, reason=run.reason)

    def _rewritten(self, record: R) -> R:
        return self.rewrite.record(record) if self.rewrite else record

    def _rewritten_attempt(self, attempt: Attempt) -> Attempt:
        """Masking a record drops its packed replies. They are put back, masked as a checkpoint's values are."""
        masked = self._rewritten(attempt)
        if self.rewrite is None or masked.calls is attempt.calls:
            return masked
        calls = []
        for call, shown in zip(attempt.calls, masked.calls, strict=True):
            is_safe = call.kind != "store" or shown.output == call.output  # an item's key can make it secret
            for name in (name for name in PACKED if is_safe and call.shared.get(name)):
                data = rewrite_value(self.rewrite, RESUME, "msgpack", base64.b64decode(call.shared[name]))[1]
                shown = replace(shown, shared=shown.shared | {name: base64.b64encode(data).decode()})
            calls.append(shown)
        return replace(masked, calls=tuple(calls))

    def _checkpoint_rows(self, saver: Saver, steps: dict[str, Step]) -> Iterator[tuple[Any, ...]]:
        thread, c = self.recording.run.thread, CHECKPOINTS.c
        column = sa.cast(c.metadata, sa.Text) if saver.layout.postgres else c.metadata
        is_wanted = (c.thread_id == thread) & c.checkpoint_ns.in_({s.namespace for s in steps.values()})
        query = sa.select(saver.id, column).where(is_wanted, saver.id.in_(steps))
        metadata = {id_: as_bytes(data) for id_, data in saver.connection.execute(query)}
        keys = [(thread, step.namespace, step.id) for step in steps.values()]
        for _, namespace, id_, *body in list(saver.bodies(keys, whole=True)):
            tag, data = self._packed(saver, steps[id_], *body) if saver.layout.postgres else body
            if self.rewrite:
                tag, data = rewrite_checkpoint(self.rewrite, tag, as_bytes(data))
                metadata[id_] = rewrite_metadata(self.rewrite, metadata[id_])
            yield namespace, id_, steps[id_].parent_id, tag, data, metadata[id_]

    def _write_rows(self, saver: Saver, steps: dict[str, Step]) -> Iterator[tuple[Any, ...]]:
        w = saver.writes.c
        columns = (w.checkpoint_ns, w.checkpoint_id, w.task_id, saver.path, w.idx, w.channel, w.type, saver.value)
        query = sa.select(*columns).where(
            w.thread_id == self.recording.run.thread,
            w.checkpoint_ns.in_({step.namespace for step in steps.values()}),
            w.checkpoint_id.in_(steps),
        )
        for *place, channel, tag, data in saver.connection.execute(query):
            if self.rewrite:
                tag, data = rewrite_value(self.rewrite, channel, tag, as_bytes(data))
            yield *place, channel, tag, data

    def _packed(self, saver: Saver, step: Step, text: str, *blobs: list[Any] | None) -> tuple[str, bytes]:
        """A Postgres checkpoint as SQLite stores one: a single object with the blobs spliced in."""
        body = json.loads(text)
        values = body.setdefault("channel_values", {})
        for channel, tag, data in zip(*(column or () for column in blobs), strict=True):
            if tag != "empty":
                values[channel] = self._spliced(channel, tag, data)
        if body.get("v", 4) < 4 and step.parent_id:  # its Sends are kept only as its parent's writes
            sends = saver.written(self.recording.run.thread, step.namespace, [step.parent_id], SENDS)
            sends.sort(key=lambda row: row.task_path)
            body["pending_sends"] = [self._spliced(SENDS, row.tag, row.data) for row in sends]
        return "msgpack", msgspec.msgpack.encode(body)

    def _spliced(self, channel: str, tag: str | None, data: bytes | None) -> Any:
        if tag == "msgpack":
            return msgspec.Raw(data or b"")
        if tag == "json":
            return json.loads(data or b"null")
        if tag in ("null", "bytes", "bytearray"):
            return decode(tag, data)
        if self.rewrite:
            return LEFT_OUT
        field = "input" if channel == START else f"field {channel!r}"
        raise InputError(
            f"The thread cannot be copied to SQLite, because its {field} is {why_unreadable(tag)}.",
            "Resume or fork it in its own database instead.",
        )
