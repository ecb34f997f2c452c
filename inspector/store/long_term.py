"""Reads and empties the table in which LangGraph's SQLite and Postgres stores keep their items."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Final

import sqlalchemy as sa

from ..model.memories import StoredItem

NOTES: Final = "graph-inspector-notes"
"""Under this namespace we keep what the table has no column for: an item's own `index`, or that it was deleted."""

_COLUMNS = ("prefix", "key", "value", "created_at", "updated_at", "expires_at")
_ITEMS = sa.table("store", *map(sa.column, _COLUMNS))
_IS_CURRENT = _ITEMS.c.expires_at.is_(None) | (_ITEMS.c.expires_at > sa.func.current_timestamp())


def read_items(
    connection: sa.Connection,
    namespace: Sequence[str] = (),
    key: str | None = None,
    *,
    below: bool = True,
) -> list[StoredItem]:
    """Oldest first. `below` takes in the namespaces that begin with this one."""
    if not _has_items(connection):
        return []
    prefix, c = ".".join(namespace), _ITEMS.c
    query = sa.select(c.prefix, c.key, c.value, c.created_at, c.updated_at).where(_IS_CURRENT)
    if not below:
        query = query.where(c.prefix == prefix)
    elif namespace:
        query = query.where((c.prefix == prefix) | (sa.func.substr(c.prefix, 1, len(prefix) + 1) == f"{prefix}."))
    if key is not None:
        query = query.where(c.key == key)
    order = sa.column("rowid") if connection.dialect.name == "sqlite" else c.created_at  # SQLite keeps whole seconds
    return [
        StoredItem(
            namespace=tuple(row.prefix.split(".")),
            key=row.key,
            value=json.loads(row.value) if isinstance(row.value, str | bytes) else row.value,
            created=_seconds(row.created_at),
            updated=_seconds(row.updated_at),
        )
        for row in connection.execute(query.order_by(order))
    ]


def count_items(connection: sa.Connection) -> dict[tuple[str, ...], int]:
    """By namespace, without our notes."""
    if not _has_items(connection):
        return {}
    query = sa.select(_ITEMS.c.prefix, sa.func.count()).where(_IS_CURRENT).group_by(_ITEMS.c.prefix)
    counts = {tuple(prefix.split(".")): count for prefix, count in connection.execute(query)}
    return {namespace: counts[namespace] for namespace in sorted(counts) if namespace[0] != NOTES}


def delete_items(connection: sa.Connection) -> None:
    if _has_items(connection):
        connection.execute(_ITEMS.delete())


def _has_items(connection: sa.Connection) -> bool:
    """The table is made at the first write, and an application may have another of the same name."""
    tables = sa.inspect(connection)
    return tables.has_table(_ITEMS.name) and {it["name"] for it in tables.get_columns(_ITEMS.name)} >= {*_COLUMNS}


def _seconds(moment: Any) -> float:
    known: datetime = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return known.replace(tzinfo=known.tzinfo or UTC).timestamp()
