"""Removing recorded threads, and giving their space back. An application's own checkpoints are never touched."""

from collections.abc import Collection, Iterable
from itertools import islice
from typing import TYPE_CHECKING

import sqlalchemy as sa

from ..model.recording import Recording
from .checkpoints.saver_queries import CHECKPOINTS, POSTGRES_BLOBS, POSTGRES_WRITES, SQLITE_WRITES
from .schema import ATTEMPTS, LAUNCHES, TEXT_USES, TEXTS, THREADS, among, read_layout

if TYPE_CHECKING:
    from .trace.trace_writer import TraceWriter

TEXTS_LOCK = 0x696E7371
"""Postgres's advisory lock: shared by writers who come to use a text, and taken whole to remove the unused ones."""

_AT_ONCE = 200  # threads in one transaction, so that other writers never wait long
_TRACE: tuple[sa.TableClause, ...] = (LAUNCHES, ATTEMPTS, TEXT_USES, THREADS)


def owns_checkpoints(recording: Recording, *, is_workspace: bool) -> bool:
    """Whether a thread's checkpoints are our copy. Where no launch says, they are only in the workspace."""
    said = {launch.owns_checkpoints for launch in recording.launches}
    if is_workspace:
        return False not in said
    ran = (step for step in recording.timeline.steps if step.source in ("input", "loop"))
    return said - {None} == {True} and all(recording.launch_of(step) for step in ran)


def delete_threads(writer: "TraceWriter", threads: Iterable[str], *, with_checkpoints: Collection[str]) -> None:
    """The trace of each, and the checkpoints of those in `with_checkpoints`."""
    waiting = iter(threads)
    while batch := list(islice(waiting, _AT_ONCE)):
        with writer.transaction(forgetting=batch) as connection:
            layout = read_layout(connection, writer.location.label)
            writes = (POSTGRES_WRITES, POSTGRES_BLOBS) if layout.postgres else (SQLITE_WRITES,)
            whole = [thread for thread in batch if thread in with_checkpoints]
            tables = [(table, batch) for table in _TRACE]
            tables += [(table, whole) for table in (CHECKPOINTS, *writes) if layout.checkpoints and whole]
            for table, names in tables:
                connection.execute(table.delete().where(among(connection, table.c.thread_id, names)))
    with writer.transaction() as connection:
        if writer.location.dialect == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(TEXTS_LOCK)))
        unused = sa.except_(sa.select(TEXTS.c.hash), sa.select(TEXT_USES.c.hash))
        connection.execute(TEXTS.delete().where(TEXTS.c.hash.in_(unused)))


def reclaim_space(writer: "TraceWriter") -> int:
    """The bytes by which the database has shrunk. Postgres keeps most of them for new rows: more would lock it."""
    with writer.raw() as connection:
        if writer.location.dialect == "sqlite":
            size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            statements = ["VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"]
        else:
            size = "SELECT pg_database_size(current_database())"
            tables = (*_TRACE, TEXTS, CHECKPOINTS, POSTGRES_WRITES, POSTGRES_BLOBS)
            found = (it.name for it in tables if connection.execute("SELECT to_regclass(%s)", (it.name,)).fetchone()[0])
            statements = [f"VACUUM {name}" for name in found]
        before = connection.execute(size).fetchone()[0]
        for statement in statements:
            connection.execute(statement)
        return max(int(before - connection.execute(size).fetchone()[0]), 0)
