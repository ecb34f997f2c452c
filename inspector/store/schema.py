"""Our trace tables, and what kind of database a connection leads to."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, Final

import msgspec
import sqlalchemy as sa

from ..errors import DatabaseError
from ..model.record import Record

FORMAT_VERSION: Final = 1

TRACE = sa.MetaData()

FORMAT = sa.Table("inspector_format", TRACE, sa.Column("version", sa.Integer, nullable=False))

LAUNCHES = sa.Table(
    "inspector_launches",
    TRACE,
    sa.Column("thread_id", sa.Text, primary_key=True),
    sa.Column("launch_id", sa.Text, primary_key=True),
    sa.Column("started", sa.Double, nullable=False),
    sa.Column("ended", sa.Double),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("topology", sa.Text, nullable=False),  # a hash in TEXTS
    sa.Column("data", sa.Text, nullable=False),
)

ATTEMPTS = sa.Table(
    "inspector_attempts",
    TRACE,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("thread_id", sa.Text, nullable=False),
    sa.Column("task_id", sa.Text, nullable=False),
    sa.Column("decisions", sa.Text),  # NULL when it made none; ahead of `data`, which can be long
    sa.Column("data", sa.Text, nullable=False),
    sa.Index("inspector_attempts_by_task", "thread_id", "task_id"),
)

TEXTS = sa.Table(
    "inspector_texts",
    TRACE,
    sa.Column("hash", sa.Text, primary_key=True),
    sa.Column("data", sa.Text, nullable=False),
)

TEXT_USES = sa.Table(
    "inspector_text_uses",
    TRACE,
    sa.Column("thread_id", sa.Text, primary_key=True),
    sa.Column("hash", sa.Text, primary_key=True),
)

THREADS = sa.Table(
    "inspector_threads",
    TRACE,
    sa.Column("thread_id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, server_default=""),
    sa.Column("note", sa.Text, nullable=False, server_default=""),
    sa.Column("revision", sa.Integer, nullable=False, server_default="0"),  # counts changes to existing rows
)

_NAMES = ("checkpoints", "writes", "checkpoint_writes", "checkpoint_blobs", FORMAT.name)
_COLUMNS = {
    "sqlite": sa.text(
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.name IN :names"
    ).bindparams(sa.bindparam("names", _NAMES, expanding=True)),
    "postgresql": sa.text(
        "SELECT t.relname, c.attname FROM pg_class t JOIN pg_attribute c ON c.attrelid = t.oid"
        " WHERE t.relname IN :names AND pg_table_is_visible(t.oid) AND NOT c.attisdropped"
    ).bindparams(sa.bindparam("names", _NAMES, expanding=True)),
}


class Layout(Record, frozen=True, kw_only=True):
    """Which tables exist. A database in use can gain some at any time."""

    postgres: bool
    checkpoints: bool
    task_paths: bool
    shallow: bool  # Postgres's shallow saver keeps only the newest checkpoint
    trace: bool


def read_layout(connection: sa.Connection, label: str) -> Layout:
    postgres = connection.dialect.name == "postgresql"
    columns: dict[str, set[str]] = defaultdict(set)
    for table, column in connection.execute(_COLUMNS[connection.dialect.name]):
        columns[table].add(column)
    if "thread_ts" in columns["checkpoints"]:
        raise DatabaseError(f"{label} was written by LangGraph 0.1.", "Databases from 0.2 onwards can be read.")
    if columns["checkpoints"] and not columns["checkpoints"] >= {"thread_id", "checkpoint_ns", "checkpoint"}:
        raise DatabaseError(
            f"{label} has a table named checkpoints that is not LangGraph's.", "Choose another database."
        )
    if columns[FORMAT.name]:
        _check_version(connection.scalar(sa.select(sa.func.max(FORMAT.c.version))), label)
    writes = columns["checkpoint_writes" if postgres else "writes"]
    return Layout(
        postgres=postgres,
        checkpoints=bool(columns["checkpoints"] and writes),
        task_paths="task_path" in writes,
        shallow=postgres and "checkpoint_id" not in columns["checkpoints"],
        trace=bool(columns[FORMAT.name]),
    )


def _check_version(version: object, label: str) -> None:
    if version is not None and version != FORMAT_VERSION:
        raise DatabaseError(
            f"{label} holds traces in format {version}, and this release reads format {FORMAT_VERSION}.",
            "Upgrade graph-inspector to open it.",
        )


def among(connection: sa.Connection, column: sa.ColumnElement[Any], values: Collection[str]) -> sa.ColumnElement[bool]:
    """`column IN values` with one parameter, so that there is no limit to their number."""
    if len(values) == 1:
        return column == next(iter(values))
    if connection.dialect.name == "postgresql":
        return column == sa.any_(sa.literal(list(values), sa.ARRAY(sa.Text)))
    items = sa.func.json_each(msgspec.json.encode(list(values)).decode()).table_valued("value")
    return column.in_(sa.select(items.c.value))
