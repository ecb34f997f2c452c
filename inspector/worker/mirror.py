"""The checkpointer of a graph under `record()`: the user's own goes on as before, and ours gets a copy."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointMetadata, CheckpointTuple

from .destination import Destination
from .internals import Writes
from .recorder import Recorder
from .savers import RecordingSaver, namespace_of


class MirrorSaver(RecordingSaver):
    """The user's checkpointer raises as it always did. A fault of ours goes to `on_fault` and ends the copying."""

    def __init__(
        self,
        recorder: Recorder,
        destination: Destination,
        theirs: BaseCheckpointSaver[Any] | None,
        on_fault: Callable[[Exception], None],
    ) -> None:
        super().__init__(recorder, destination, destination.saver if theirs is None else theirs)
        self._has_theirs = theirs is not None
        self._on_fault = on_fault
        self._copying = True
        self._begun: set[str] = set()  # the namespaces that have a copied checkpoint

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self.found(self.source.get_tuple(config)) if self._is_theirs(config) else None

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self.found(await self.source.aget_tuple(config)) if self._is_theirs(config) else None

    def put(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: Any
    ) -> RunnableConfig:
        stored = self.source.put(config, checkpoint, metadata, new_versions) if self._is_theirs(config) else config
        self._copy_checkpoint(config, checkpoint, metadata, new_versions)
        return stored

    async def aput(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: Any
    ) -> RunnableConfig:
        stored = config
        if self._is_theirs(config):
            stored = await self.source.aput(config, checkpoint, metadata, new_versions)
        await asyncio.to_thread(self._copy_checkpoint, config, checkpoint, metadata, new_versions)
        return stored

    def put_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = "") -> None:
        try:
            if self._is_theirs(config):
                self.source.put_writes(config, writes, task_id, *_path_for(self.source.put_writes, task_path))
        finally:
            self._copy_writes(config, writes, task_id, task_path)

    async def aput_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = "") -> None:
        try:
            if self._is_theirs(config):
                await self.source.aput_writes(config, writes, task_id, *_path_for(self.source.aput_writes, task_path))
        finally:
            await asyncio.to_thread(self._copy_writes, config, writes, task_id, task_path)

    def alist(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        return self.source.alist(config, **options)

    async def aget_delta_channel_history(self, **options: Any) -> Any:
        return await self.source.aget_delta_channel_history(**options)

    def get_transcript(self, **options: Any) -> Any:
        return self.source.get_transcript(**options)

    async def aget_transcript(self, **options: Any) -> Any:
        return await self.source.aget_transcript(**options)

    def _is_theirs(self, config: RunnableConfig) -> bool:
        return self._has_theirs and not self.is_forgetful(config)

    def _ours(self, config: RunnableConfig) -> RunnableConfig:
        address = {"thread_id": self.recorder.launch.thread, "checkpoint_ns": namespace_of(config)}
        return {**config, "configurable": {**config["configurable"], **address}}

    def _copy_checkpoint(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, versions: Any
    ) -> None:
        namespace = namespace_of(config)
        try:
            if self._copying and self._has_theirs and not self._begun:
                # If it is there already, the destination is the checkpointer's own database.
                self._copying = not self.destination.holds(self.recorder.launch.thread, checkpoint["id"])
            if self._copying:
                if namespace not in self._begun:  # its parent may predate the recording, so no value is left out
                    versions = checkpoint["channel_versions"]
                self.store_checkpoint(self._ours(config), checkpoint, metadata, versions)
                self._begun.add(namespace)
                return
        except Exception as error:
            self._give_up(error)
        self.recorder.before_checkpoint(namespace)
        self.recorder.at_checkpoint(namespace, checkpoint, new=True)

    def _copy_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str) -> None:
        if not self._copying:
            self.recorder.wrote(namespace_of(config), task_id, writes, {})
            return
        try:
            self.store_writes(self._ours(config), writes, task_id, task_path)
        except Exception as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        self._copying = False
        self._on_fault(error)


def _path_for(put_writes: Callable[..., Any], task_path: str) -> tuple[str, ...]:
    """Older checkpointers do not take it."""
    return (task_path,) if "task_path" in inspect.signature(put_writes).parameters else ()
