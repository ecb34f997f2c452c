"""The checkpointer that a recorded graph is given. It passes everything on, and keeps the recorder in step."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import Any, Self

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointMetadata, CheckpointTuple

from ...compat.channel_ops import Writes
from ...compat.stored_values import Transcripts
from ..recorder import Recorder
from .channel_versions import next_version
from .destination import Destination, explained
from .serializer import refused_paths


def namespace_of(config: RunnableConfig) -> str:
    return str(config["configurable"].get("checkpoint_ns", ""))


class RecordingSaver(BaseCheckpointSaver[Any]):
    """What the worker's saver and the saver under `record()` share. Both read from `source`."""

    def __init__(self, recorder: Recorder, source: BaseCheckpointSaver[Any]) -> None:
        super().__init__(serde=source.serde)
        self.recorder = recorder
        self.source = source
        self.transcripts = Transcripts()

    def is_forgetful(self, config: RunnableConfig) -> bool:
        """A subgraph compiled with checkpointer=False is recorded, but must find nothing when it starts."""
        return namespace_of(config).startswith(tuple(self.recorder.forgetful))

    def found(self, saved: CheckpointTuple | None) -> CheckpointTuple | None:
        if saved:
            self.recorder.at_checkpoint(namespace_of(saved.config), saved.checkpoint, new=False)
        return saved

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        return self.source.list(config, **options)

    def get_delta_channel_history(self, **options: Any) -> Any:
        return self.source.get_delta_channel_history(**options)

    def with_allowlist(self, extra_allowlist: Any) -> Self:
        self.source = self.source.with_allowlist(extra_allowlist)
        return self


class WorkerSaver(RecordingSaver):
    """Makes one branch of a thread look like its latest, so that LangGraph goes on from there without a replay."""

    def __init__(self, recorder: Recorder, destination: Destination, heads: dict[str, str | None]) -> None:
        super().__init__(recorder, destination.saver)
        self.destination = destination
        self.heads = dict(heads)  # by namespace, the branch's last checkpoint; None where it has none

    def get_next_version(self, current: Any, channel: None) -> Any:
        return next_version(current)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        config, namespace = self._own(config), namespace_of(config)
        if self.is_forgetful(config):
            return None
        if namespace in self.heads and not config["configurable"].get("checkpoint_id"):
            if (head := self.heads[namespace]) is None:
                return None
            thread = config["configurable"]["thread_id"]
            config = {"configurable": {"thread_id": thread, "checkpoint_ns": namespace, "checkpoint_id": head}}
        with explained(self.destination.location):
            saved = self.source.get_tuple(config)
        return self.found(saved and self.recorder.without_failed_routes(saved))

    def put(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: Any
    ) -> RunnableConfig:
        namespace = namespace_of(config)
        self.recorder.wait_for_writes(namespace)
        self.recorder.before_checkpoint()
        with self.destination.storing() as saver:
            stored = saver.put(self._own(config), self.transcripts.spelled_out(checkpoint), metadata, new_versions)
        self.recorder.at_checkpoint(namespace, checkpoint, new=True)
        self.heads[namespace] = checkpoint["id"]
        return stored

    def put_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = "") -> None:
        refused = self.destination.serializer.collect()
        try:
            with self.destination.storing() as saver:
                saver.put_writes(self._own(config), writes, task_id, task_path)
        finally:
            self.recorder.wrote(namespace_of(config), task_id, writes, refused_paths(writes, refused))

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        return super().list(config and self._own(config), **options)

    def get_delta_channel_history(self, **options: Any) -> Any:
        return super().get_delta_channel_history(**{**options, "config": self._own(options["config"])})

    def _own(self, config: RunnableConfig) -> RunnableConfig:
        """A replayed graph is told its original's thread id, so that whatever it makes of that id is the same."""
        launch = self.recorder.launch
        if launch.reuse and launch.reuse.thread_id:
            return {**config, "configurable": {**config["configurable"], "thread_id": launch.thread}}
        return config

    # An async graph uses the sync saver too: LangGraph's async one for SQLite is slower.

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, config)

    async def aput(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: Any
    ) -> RunnableConfig:
        return await asyncio.to_thread(self.put, config, checkpoint, metadata, new_versions)

    async def aput_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = "") -> None:
        await asyncio.to_thread(self.put_writes, config, writes, task_id, task_path)

    async def alist(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        for saved in await asyncio.to_thread(lambda: [*self.list(config, **options)]):
            yield saved

    async def aget_delta_channel_history(self, **options: Any) -> Any:
        return await asyncio.to_thread(self.get_delta_channel_history, **options)
