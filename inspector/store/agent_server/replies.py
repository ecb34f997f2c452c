"""The parts of an Agent Server's replies that we use."""

from datetime import datetime
from typing import Any

import msgspec

from ...model.runs import Hop
from ...model.values import Json
from ..checkpoints.task_names import PUSH


class ServerThread(msgspec.Struct):
    thread_id: str
    status: str
    created_at: datetime
    updated_at: datetime
    metadata: dict[str, Any] | None = None
    interrupts: dict[str, list[Json]] | None = None  # the open ones, by task id
    error: Json = None  # not in a list of threads

    def named(self, key: str) -> str:
        return str((self.metadata or {}).get(key) or "")

    @property
    def failure(self) -> str:
        if self.status != "error":
            return ""
        if isinstance(self.error, dict) and "message" in self.error:
            return f"{self.error.get('error', 'Error')}: {self.error['message']}"
        return str(self.error or "Its last run failed.")


class ServerTask(msgspec.Struct):
    id: str
    name: str
    path: list[Any] | None = None
    result: Json = None  # None until it has finished
    error: Json = None
    interrupts: list[Json] = []
    checkpoint: Json = None  # set if the server knows that it calls a subgraph

    @property
    def send_index(self) -> int | None:
        match self.path:
            case [kind, int(index), *_] if kind == PUSH:
                return index
        return None

    @property
    def trigger(self) -> Hop:
        return Hop(target=self.name, via="edge" if self.send_index is None else "send")


class _Place(msgspec.Struct):
    checkpoint_id: str
    checkpoint_ns: str = ""


class Snapshot(msgspec.Struct):
    """One checkpoint, with the tasks that start from it."""

    checkpoint: _Place
    parent_checkpoint: _Place | None = None
    values: Json = None
    metadata: dict[str, Any] = {}
    tasks: list[ServerTask] = []

    @property
    def id(self) -> str:
        return self.checkpoint.checkpoint_id

    @property
    def namespace(self) -> str:
        return self.checkpoint.checkpoint_ns

    @property
    def parent_id(self) -> str | None:
        return self.parent_checkpoint.checkpoint_id if self.parent_checkpoint else None

    @property
    def source(self) -> Json:
        return self.metadata.get("source")


class DrawnNode(msgspec.Struct):
    id: str | int
    metadata: dict[str, Any] | None = None


class DrawnEdge(msgspec.Struct):
    source: str | int
    target: str | int
    conditional: bool = False
    data: Json = None  # the label


class DrawnGraph(msgspec.Struct):
    nodes: list[DrawnNode]
    edges: list[DrawnEdge]
