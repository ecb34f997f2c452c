"""The stored bytes of one thread, field by field, read through the store's read-only connections."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from ...model.recording import Recording
from ...model.runs import Step
from ...store import Database
from ...store.checkpoints.decoding import DAMAGE, as_bytes, why_unreadable
from ...store.checkpoints.rows import WriteRow
from ...store.checkpoints.saver_queries import Saver
from ...store.stored_recording import StoredRecording

_CACHED = 8
_LANGGRAPHS_OWN = ("source", "step", "parents", "writes", "run_id", "thread_id")


class Blob(NamedTuple):
    tag: str | None
    data: bytes


@dataclass
class Body:
    blobs: dict[str, Blob] = field(default_factory=dict)
    versioned: Collection[str] = ()  # every channel that was ever written
    unreadable: str = ""


class _UndecodedCheckpoint(msgspec.Struct):
    channel_values: dict[str, msgspec.Raw]
    channel_versions: dict[str, msgspec.Raw]


class Rows:
    def __init__(self, database: Database, recording: Recording) -> None:
        self._database = database
        self._thread = recording.run.thread
        held = recording.held if isinstance(recording, StoredRecording) else None
        self.are_held = held is not None  # in memory, as are those of the recording
        self._at_hand: Saver | None = held.saver if held else None
        self.body = lru_cache(_CACHED)(self._read_body)
        self.written_on = lru_cache(_CACHED)(self._read_writes)

    @contextmanager
    def together(self) -> Iterator[None]:
        """Reads made inside share one transaction, which costs more to begin than they do."""
        if self._at_hand:
            yield
            return
        with self._database.reading() as opened:
            self._at_hand = Saver(*opened)
            try:
                yield
            finally:
                self._at_hand = None

    def configured(self, step: Step) -> dict[str, Any]:
        """The scalars of the run's config, which LangGraph copies into the metadata of each checkpoint."""
        with self._saver() as saver:
            stored = saver.metadata((self._thread, step.namespace, step.id))
        try:
            items = (stored if isinstance(stored, dict) else dict(json.loads(as_bytes(stored)))).items()
        except DAMAGE:
            return {}
        scalars = ((str(key), value) for key, value in items if isinstance(value, str | int | float))
        return {key: value for key, value in scalars if key not in _LANGGRAPHS_OWN and not key.startswith("__")}

    def _read_body(self, namespace: str, checkpoint_id: str) -> Body:
        with self._saver() as saver:
            rows = list(saver.bodies([(self._thread, namespace, checkpoint_id)], whole=True))
            read = _postgres_body if saver.layout.postgres else _sqlite_body
        try:
            return read(*rows[0][3:]) if rows else Body(unreadable="no longer in the database")
        except DAMAGE:
            return Body(unreadable="damaged")

    def _read_writes(self, namespace: str, checkpoint_id: str) -> list[WriteRow]:
        with self._saver() as saver:
            return saver.written(self._thread, namespace, [checkpoint_id])

    @contextmanager
    def _saver(self) -> Iterator[Saver]:
        with self.together():
            assert self._at_hand
            yield self._at_hand


def _sqlite_body(tag: str | None, data: Any) -> Body:
    if tag != "msgpack":
        return Body(unreadable="stored as JSON" if tag == "json" else why_unreadable(tag))
    packed = msgspec.msgpack.decode(data, type=_UndecodedCheckpoint)
    return Body({name: Blob(tag, bytes(raw)) for name, raw in packed.channel_values.items()}, packed.channel_versions)


def _postgres_body(text: str, names: list[str] | None, tags: list[str] | None, data: list[Any] | None) -> Body:
    """Scalars are inline, and a blob wins over them."""
    checkpoint = json.loads(text)
    inline = checkpoint.get("channel_values") or {}
    blobs = {name: Blob("msgpack", msgspec.msgpack.encode(value)) for name, value in inline.items()}
    for name, tag, blob in zip(names or (), tags or (), data or (), strict=True):
        if tag != "empty":
            blobs[name] = Blob(tag, as_bytes(blob))
    return Body(blobs, checkpoint["channel_versions"])
