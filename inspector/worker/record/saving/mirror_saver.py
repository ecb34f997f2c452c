"""The checkpointer of a graph under `record()`: the user's own goes on as before, and ours gets a copy."""

from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_metadata,
)

from ....debug_log import log_caught
from ....tracing.static.signatures import signature_of
from ...compat.channel_ops import Writes
from ...compat.run_loop import hide_checkpointers
from ..recorder import Recorder
from .channel_versions import Renumbering, next_version
from .delivery import Delivery
from .destination import Destination
from .recording_saver import RecordingSaver, namespace_of
from .serializer import ForgivingSerializer, packed_checkpoint, packed_writes, refused_paths

_SERIALIZER = ForgivingSerializer()


class MirrorSaver(RecordingSaver):
    """The user's checkpointer raises as it always did. A fault of ours cuts the delivery short.

    Values are serialised at once, before a later node can change them in place, and written by the outbox's thread.
    """

    def __init__(self, recorder: Recorder, delivery: Delivery, theirs: BaseCheckpointSaver[Any] | None) -> None:
        super().__init__(recorder, BaseCheckpointSaver() if theirs is None else theirs)
        self._delivery = delivery
        self._has_theirs = theirs is not None
        self._is_shared: bool | None = None if self._has_theirs else False  # whether theirs writes to our database
        self._begun: set[str] = set()  # the namespaces that have a copied checkpoint
        self._renumberings: dict[str, Renumbering] = {}
        hide_checkpointers(_is_added, next_version)

    def is_added(self, config: RunnableConfig) -> bool:
        """Whether this graph, or this subgraph, would have run with no checkpointer."""
        return not self._has_theirs or self.is_forgetful(config)

    def get_next_version(self, current: Any, channel: None) -> Any:
        return self.source.get_next_version(current, channel)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if self.is_added(config):
            return None
        line = [self.source.get_tuple(config)]
        while parent := _before_edit(line[-1]):
            line.append(self.source.get_tuple(parent))
        return self._found_last_of(line)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if self.is_added(config):
            return None
        line = [await self.source.aget_tuple(config)]
        while parent := _before_edit(line[-1]):
            line.append(await self.source.aget_tuple(parent))
        return self._found_last_of(line)

    def _found_last_of(self, line: Sequence[CheckpointTuple | None]) -> CheckpointTuple | None:
        """`update_state` is no recorded call, so its checkpoints are copied when a call goes on from them."""
        self._delivery.proceed()
        for saved in reversed(line):
            if saved and saved.metadata.get("source") == "update" and self._is_copying:
                with self._guarded():
                    self._send_checkpoint(
                        saved.parent_config or _at_start(saved.config), saved.checkpoint, saved.metadata, None
                    )
        return self.found(line[0])

    def put(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: Any
    ) -> RunnableConfig:
        stored = config if self.is_added(config) else self.source.put(config, checkpoint, metadata, new_versions)
        self.recorder.wait_for_writes(namespace_of(config))
        self._copy_checkpoint(config, checkpoint, metadata, new_versions)
        self._delivery.wait()
        return stored

    async def aput(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: Any
    ) -> RunnableConfig:
        stored = config if self.is_added(config) else await self.source.aput(config, checkpoint, metadata, new_versions)
        # The step's writes are captured already: their tasks were started before this one.
        self._copy_checkpoint(config, checkpoint, metadata, new_versions)
        await self._delivery.await_()
        return stored

    def put_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = "") -> None:
        with self._copying_writes(config, writes, task_id, task_path):
            if not self.is_added(config):
                self.source.put_writes(config, writes, task_id, *_path_for(self.source.put_writes, task_path))

    async def aput_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = "") -> None:
        with self._copying_writes(config, writes, task_id, task_path):
            if not self.is_added(config):
                await self.source.aput_writes(config, writes, task_id, *_path_for(self.source.aput_writes, task_path))

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        return self.source.list(config, **options) if self._has_theirs else iter(())

    async def alist(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        if self._has_theirs:
            async for saved in self.source.alist(config, **options):
                yield saved

    async def aget_delta_channel_history(self, **options: Any) -> Any:
        return await self.source.aget_delta_channel_history(**options)

    def get_transcript(self, **options: Any) -> Any:
        return self._loaded(self.source.get_transcript(**options))

    async def aget_transcript(self, **options: Any) -> Any:
        return self._loaded(await self.source.aget_transcript(**options))

    def _loaded(self, transcript: Any) -> Any:
        with self._guarded():
            self.transcripts.note(transcript)
        return transcript

    @property
    def _is_copying(self) -> bool:
        return not self._is_shared and not self._delivery.is_cut

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log_caught("copying a checkpoint")
            self._delivery.cut(error)

    def _address(self, config: RunnableConfig) -> RunnableConfig:
        address = {"thread_id": self.recorder.launch.thread, "checkpoint_ns": namespace_of(config)}
        return {"configurable": address | {"checkpoint_id": config["configurable"].get("checkpoint_id")}}

    def _copy_checkpoint(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, versions: Any
    ) -> None:
        namespace = namespace_of(config)
        self.recorder.before_checkpoint()
        if self._is_copying:
            with self._guarded():
                # The first checkpoint is copied whole, since its parent may never have been recorded.
                changed = set(versions if namespace in self._begun else checkpoint["channel_versions"])
                self._begun.add(namespace)
                self._send_checkpoint(config, checkpoint, metadata, changed)
        self.recorder.at_checkpoint(namespace, checkpoint, new=True)

    def _send_checkpoint(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, changed: set[str] | None
    ) -> None:
        """`changed` is None for one that this call did not make, and that may have been copied before."""
        names = set(checkpoint["channel_versions"]) if changed is None else changed
        whole = self.transcripts.spelled_out(checkpoint)
        packed, size = packed_checkpoint(_SERIALIZER, whole, names if self._delivery.outbox.is_postgres else None)
        address, labels = self._address(config), get_checkpoint_metadata(config, metadata)
        self._delivery.send(
            lambda it: self._store_checkpoint(it, address, packed, labels, names, changed is None), size
        )

    @contextmanager
    def _copying_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str) -> Iterator[None]:
        """Serialise the writes before the user's saver runs, and send them after it, in case it shares our database."""
        packed: Writes = ()
        size, refused = 0, _SERIALIZER.collect()
        if self._is_copying:
            with self._guarded():
                packed, size = packed_writes(_SERIALIZER, writes)
        address = self._address(config)

        def store(destination: Destination) -> None:
            if not self._is_shared:
                with destination.storing() as saver:
                    saver.put_writes(address, packed, task_id, task_path)

        def send() -> None:
            if packed:
                with self._guarded():
                    self._delivery.send(store, size)

        if is_added := self.is_added(config):
            send()
        self.recorder.wrote(namespace_of(config), task_id, writes, refused_paths(writes, refused))
        try:
            yield
        finally:
            if not is_added:
                send()

    def _store_checkpoint(
        self,
        destination: Destination,
        address: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        changed: set[str],
        is_older: bool,
    ) -> None:
        """Runs in the outbox's thread."""
        with destination.storing() as saver:
            if is_older and destination.holds(self.recorder.launch.thread, checkpoint["id"]):
                return
            if self._is_shared is None:
                self._is_shared = destination.holds(self.recorder.launch.thread, checkpoint["id"])
            self._delivery.owns_checkpoints = not self._is_shared
            if self._is_shared:
                return
            if self._delivery.outbox.is_postgres and int in map(type, checkpoint["channel_versions"].values()):
                if (namespace := namespace_of(address)) not in self._renumberings:
                    self._renumberings[namespace] = Renumbering(destination.postgres_versions(address))
                checkpoint = self._renumberings[namespace].applied(checkpoint)
            versions = checkpoint["channel_versions"] if self._delivery.outbox.is_postgres else {}
            saver.put(address, checkpoint, metadata, {name: versions[name] for name in changed & versions.keys()})


def _before_edit(saved: CheckpointTuple | None) -> RunnableConfig | None:
    return saved.parent_config if saved and saved.metadata.get("source") == "update" else None


def _at_start(config: RunnableConfig) -> RunnableConfig:
    return {"configurable": {"checkpoint_ns": namespace_of(config)}}


def _is_added(checkpointer: object, config: RunnableConfig) -> bool:
    return isinstance(checkpointer, MirrorSaver) and checkpointer.is_added(config)


def _path_for(put_writes: Callable[..., Any], task_path: str) -> tuple[str, ...]:
    """Older checkpointers do not take it."""
    return (task_path,) if "task_path" in signature_of(put_writes).parameters else ()
