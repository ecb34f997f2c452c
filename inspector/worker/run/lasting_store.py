"""Makes an InMemoryStore last, by keeping a copy of its items in the run's database.

The InMemoryStore still answers every call, so its order, filters and semantic search stay as the graph knows them, and
SQLite needs no vector extension. Before a read it catches up with the database, and each write is passed on to
LangGraph's own SQLite or Postgres store.
"""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any
from weakref import WeakKeyDictionary

import orjson
from langgraph.store.base import BaseStore, GetOp, Item, Op, PutOp, Result, SearchOp
from langgraph.store.memory import InMemoryStore

from ...errors import postgres_missing
from ...model.memories import StoredItem
from ...model.values import Json
from ...store import Connections, locate
from ...store.long_term import NOTES, read_items
from ..compat import memory_store
from ..compat.memory_store import Address, Places
from ..lifetime import cleanup
from ..load.graph_loader import LoadedGraph, load
from ..parent_line import tell
from ..record.attempt_draft import CURRENT
from ..record.saving.destination import explained

_SETUP_LOCK = 0x6C677374
_SETUP_SECONDS = 2.0
_DISCARDING: ContextVar[bool] = ContextVar("discarding", default=False)


class LastingStore(InMemoryStore):
    __slots__ = ()  # the layout of an InMemoryStore, so that one can become this in place

    supports_ttl = True

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        ledger, ops = _LEDGERS[self], _permitted(ops)
        if (texts := ledger.catch_up(self, ops)) and self.embeddings:
            ledger.embedded(self, texts, self.embeddings.embed_documents(list(texts)))
        results = super().batch(ops)
        ledger.keep(ops)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        ledger, ops = _LEDGERS[self], _permitted(ops)
        if (texts := await asyncio.to_thread(ledger.catch_up, self, ops)) and self.embeddings:
            ledger.embedded(self, texts, await self.embeddings.aembed_documents(list(texts)))
        results = await super().abatch(ops)
        await asyncio.to_thread(ledger.keep, ops)
        return results


def load_with_store(target: str, config: Mapping[str, Json], context: Json, db: str) -> LoadedGraph:
    """The graph, with a store whose items last in `db`."""
    return load(target, config, context, lambda store: _make_lasting(store, db))


def _make_lasting(store: BaseStore, db: str) -> None:
    """In place, since nodes may also reach it through their module. Any other kind of store is left alone."""
    if type(store) is InMemoryStore:
        _LEDGERS[store] = _Ledger(db, memory_store.addresses_in(store))
        store.__class__ = LastingStore


@contextmanager
def discarding_writes() -> Iterator[None]:
    """For code that has already had its effect, such as a router that is evaluated again."""
    token = _DISCARDING.set(True)
    try:
        yield
    finally:
        _DISCARDING.reset(token)


def _permitted(ops: Iterable[Op]) -> list[Op]:
    """A discarded write becomes a search for nothing, which keeps the results in step with the calls."""
    discard = _DISCARDING.get()
    return [SearchOp(op.namespace, limit=0) if discard and isinstance(op, PutOp) else op for op in ops]


class _Ledger:
    """What one store has in the database. Items that its module seeded are not copied: each import puts them back."""

    def __init__(self, db: str, seeds: set[Address]) -> None:
        self._location = locate(db)
        self._seeds = seeds
        self._reader = Connections(self._location)
        cleanup.callback(self._reader.close)
        self._durable: BaseStore | None = None
        self._lock = threading.Lock()
        self._known: dict[Address, Any] = {}  # each value as it was last read from or written to the database
        self._unembedded: dict[Address, PutOp] = {}

    def catch_up(self, store: InMemoryStore, ops: Sequence[Op]) -> Mapping[str, Places]:
        """Take in what other runs have changed. Returns the texts that a semantic search still needs embedded."""
        with self._lock:
            for op in ops:
                if isinstance(op, GetOp):
                    self._refresh(store, op.namespace, op.key)
                elif not isinstance(op, PutOp):
                    self._refresh(store, op.namespace_prefix if isinstance(op, SearchOp) else (), None)
            searched = [tuple(op.namespace_prefix) for op in ops if isinstance(op, SearchOp) and op.query]
            due = {at: put for at, put in self._unembedded.items() if any(_is_in(at, it, None) for it in searched)}
            return memory_store.texts_to_embed(store, due)

    def embedded(self, store: InMemoryStore, texts: Mapping[str, Places], vectors: list[list[float]]) -> None:
        with self._lock:
            memory_store.place_vectors(store, texts, vectors)
            for namespace, key, _ in (place for places in texts.values() for place in places):
                self._unembedded.pop((namespace, key), None)

    def keep(self, ops: Sequence[Op]) -> None:
        with self._lock:
            for op in (op for op in ops if isinstance(op, PutOp)):
                address = op.namespace, op.key
                self._unembedded.pop(address, None)
                try:
                    value = None if op.value is None else orjson.loads(orjson.dumps(dict(op.value)))
                except TypeError as error:
                    _warn(f"The store's item {'/'.join((*op.namespace, op.key))} lasts only for this run: {error}.")
                    value = None  # an earlier value must not come back in its place
                note: dict[str, Any] | None = None
                if op.value is None and address in self._seeds:
                    note = {"deleted": True}
                elif value is not None and op.index is not None:
                    note = {"index": op.index}
                self._write(op._replace(value=value), PutOp((NOTES, *op.namespace), op.key, note))
                if value is None:
                    self._known.pop(address, None)
                else:
                    self._known[address] = value

    def _refresh(self, store: InMemoryStore, namespace: tuple[str, ...], key: str | None) -> None:
        if self._location.dialect == "sqlite" and not self._location.path.exists():
            return
        namespace = tuple(map(str, namespace))
        with self._reader.transaction() as connection:
            items = read_items(connection, namespace, key, below=key is None)
            noted = read_items(connection, (NOTES, *namespace), key, below=key is None)
        stored = {(it.namespace, it.key): it for it in items if it.namespace[0] != NOTES}
        notes = {(it.namespace[1:], it.key): it.value for it in noted}
        gone = [at for at in self._known if at not in stored and _is_in(at, namespace, key)]
        for address in (*gone, *(at for at, note in notes.items() if note.get("deleted") and at in self._seeds)):
            self._known.pop(address, None)
            self._unembedded.pop(address, None)
            memory_store.place_item(store, address, None)
        for address, item in stored.items():
            if self._known.get(address) != item.value:
                self._known[address] = orjson.loads(orjson.dumps(item.value))  # a node may change its own copy
                self._unembedded[address] = PutOp(*address, item.value, notes.get(address, {}).get("index"))
                memory_store.place_item(store, address, _item(item))

    def _write(self, *puts: PutOp) -> None:
        with explained(self._location):
            if self._durable is None:
                self._durable = self._open()
            self._durable.batch(puts)

    def _open(self) -> BaseStore:
        """At the first write, so that a graph without memories adds no tables."""
        connections = Connections(self._location, writable=True)
        cleanup.callback(connections.close)
        connection = cleanup.enter_context(connections.raw())
        if self._location.dialect == "sqlite":
            return _sqlite_store(connection)
        return _postgres_store(connection)


def _sqlite_store(connection: sqlite3.Connection) -> BaseStore:
    from langgraph.store.sqlite import SqliteStore

    store = SqliteStore(connection)
    deadline = time.monotonic() + _SETUP_SECONDS
    while True:
        try:
            store.setup()
            return store
        except sqlite3.DatabaseError:  # its migrations are not atomic, and another process may be half-way through
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def _postgres_store(connection: Any) -> BaseStore:
    try:
        from langgraph.store.postgres import PostgresStore
    except ImportError:
        raise postgres_missing() from None
    store = PostgresStore(connection)
    # A session that waited for the lock would deadlock with the other's CREATE INDEX CONCURRENTLY.
    while not connection.execute("SELECT pg_try_advisory_lock(%s)", (_SETUP_LOCK,)).fetchone()[0]:
        time.sleep(0.05)
    try:
        store.setup()
    finally:
        connection.execute("SELECT pg_advisory_unlock(%s)", (_SETUP_LOCK,))
    return store


_LEDGERS: WeakKeyDictionary[InMemoryStore, _Ledger] = WeakKeyDictionary()


def _is_in(address: Address, namespace: tuple[str, ...], key: str | None) -> bool:
    return address[0][: len(namespace)] == namespace if key is None else address == (namespace, key)


def _item(stored: StoredItem) -> Item:
    created, updated = (datetime.fromtimestamp(seconds, UTC) for seconds in (stored.created, stored.updated))
    return Item(value=stored.value, key=stored.key, namespace=stored.namespace, created_at=created, updated_at=updated)


def _warn(text: str) -> None:
    tell(text)
    if draft := CURRENT.get():
        draft.lacks(text)
