"""Collects the attempts of one launch and stores them in batches."""

import os
import socket
import sys
import threading
import time
import uuid
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Final

import psutil
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint, CheckpointTuple
from msgspec.structs import replace

from ...debug_log import log_caught
from ...errors import DatabaseError
from ...model.decisions import Decision
from ...model.topology import Topology
from ...model.trace import NO_STOP, Failure, Launch, Mutation, Status, Stop
from ...privacy import environment_secrets
from ...store import TraceWriter
from ..compat import channel_ops, checkpoint_ops, task_config
from ..compat.ast_lock import parser_lock
from ..compat.channel_ops import Writes
from ..compat.graph_parts import Graph
from ..compat.node_parts import PregelNode
from ..load.graph_shape import with_subgraph
from .attempt_draft import CURRENT, Draft

if TYPE_CHECKING:
    from ..replay.supplier import Supplier
    from ..run.gate import Gate
    from .saving.delivery import Delivery

RECORDER_PREFIX: Final = f"{task_config.PRIVATE}recorder_of_"
RECORDER: Final = f"{RECORDER_PREFIX}{__package__}"
"""The config key. Each copy of our package has its own suffix."""

_BURST = 50
_PER_SECOND = 10
_WRITES_TIMEOUT = 2.0


class FlushRate:
    """A token bucket: the trace is stored before each checkpoint up to this rate, and in batches above it."""

    def __init__(self) -> None:
        self._left, self._counted_at = float(_BURST), time.monotonic()

    def allows(self) -> bool:
        """Threads may race here, which only moves a write."""
        now = time.monotonic()
        left = min(_BURST, self._left + (now - self._counted_at) * _PER_SECOND)
        self._left, self._counted_at = left - (left >= 1), now
        return left >= 1


@dataclass(frozen=True)
class StoredResult:
    """What a task had done when one of its routers failed."""

    writes: Writes
    decisions: tuple[Decision, ...]


def new_launch(thread: str, **details: Any) -> Launch:
    return Launch(
        id=uuid.uuid4().hex,
        thread=thread,
        started=time.time(),
        python=sys.executable,
        environment=environment_secrets.for_launch(),
        host=socket.gethostname(),
        pid=os.getpid(),
        process_started=psutil.Process().create_time(),
        **details,
    )


class Recorder:
    """Safe across threads. It never raises into the run: a failure to store goes to `on_fault`."""

    def __init__(
        self,
        writer: "TraceWriter | Delivery",
        launch: Launch,
        topology: Topology,
        on_fault: Callable[[Exception], None],
        rate: FlushRate | None = None,
    ) -> None:
        self.launch = launch
        self.revision = 0
        self.fault: Exception | None = None  # why the trace is behind; it is tried again at each change of status
        self.gate: Gate | None = None
        self.supplier: Supplier | None = None  # of recorded replies
        self.failed_routes: dict[str, tuple[Decision, ...]] = {}  # by task, what it decided before a router failed
        self.stored_results: dict[str, StoredResult] = {}
        self.callers: set[str] = set()  # the tasks that have called a subgraph
        self.forgetful: set[str] = set()  # the namespaces of subgraphs compiled with checkpointer=False
        self.subgraphs: dict[tuple[PregelNode, ...], dict[str, PregelNode]] = {}
        self._writer = writer
        self._topology = topology
        self._on_fault = on_fault
        self._changed = threading.Condition()
        self._storing = threading.Lock()
        self._open: dict[str, tuple[Draft, float]] = {}
        self._unwritten: dict[str, Draft] = {}  # ended, but their writes have not reached the checkpointer
        self._ready: list[Draft] = []
        self._rate = rate or FlushRate()
        self._last_root: Checkpoint | None = None
        self._asked = False
        self._ended = threading.Event()
        _recorders.add(self)

    def renew_locks(self) -> None:
        """In a forked process, which lacks the threads that may have held them."""
        self._changed, self._storing, self._ended = threading.Condition(), threading.Lock(), threading.Event()

    def begin(self) -> None:
        """The one method that raises, since nothing has run yet."""
        self._writer.begin(self.launch, self._topology)
        threading.Thread(target=self._store_leftovers, name="graph-inspector", daemon=True).start()

    def set_status(self, status: Status, stop: Stop = NO_STOP, error: Failure | None = None, *, ended: bool) -> None:
        """Everything recorded so far is stored first, so that a status is never ahead of its steps."""
        if ended:
            self._ended.set()
            with self._changed:
                for draft in self.running():
                    draft.outcome = "failed" if draft.error else "stopped"
                    self.close(draft, writes_follow=False)
                self._ready += self._unwritten.values()
                self._unwritten.clear()
        self.fault = None
        self.flush()
        ended_at = time.time() if ended else None
        self.launch = replace(
            self.launch, status=status, stop=stop.code, reason=stop.reason, error=error, ended=ended_at
        )
        self._store(lambda: self._writer.update(self.launch))

    # Tasks

    def open(self, draft: Draft) -> None:
        with self._changed:
            if retried := self._unwritten.pop(draft.task_id, None):
                self._ready.append(retried)
            if slow_to_cancel := self._open.get(draft.task_id):
                self._ready.append(slow_to_cancel[0])
                slow_to_cancel[0].seconds = self._clock() - slow_to_cancel[1]
            self._open[draft.task_id] = draft, self._clock()

    def close(self, draft: Draft, *, writes_follow: bool) -> None:
        with self._changed:
            opened = self._open.get(draft.task_id)
            if opened is None or opened[0] is not draft:  # a timeout or a stop has given up on it
                return
            del self._open[draft.task_id]
            draft.seconds = self._clock() - opened[1]
            if writes_follow:
                self._unwritten[draft.task_id] = draft
            else:
                self._ready.append(draft)
        if self.gate:
            self.gate.leave(draft)

    def add(self, draft: Draft) -> None:
        with self._changed:
            self._ready.append(draft)

    def draft(self, task_id: str) -> Draft | None:
        opened = self._open.get(task_id)
        return opened[0] if opened else self._unwritten.get(task_id)

    def running(self) -> list[Draft]:
        with self._changed:
            return [draft for draft, _ in self._open.values()]

    @property
    def settled(self) -> bool:
        """Whether every task that has ended has had its writes stored."""
        return not self._unwritten

    def is_first_call(self, caller: Draft, config: RunnableConfig) -> bool:
        """Whether a task of a resumed launch is only now calling its subgraph."""
        is_first = caller.task_id not in self.callers
        self.callers.add(caller.task_id)
        return is_first and self.gate is not None and bool(config["configurable"].get(task_config.RESUMING))

    def note_subgraph(self, caller: Draft, graph: Graph) -> None:
        scope = (*caller.scope, caller.node)
        with parser_lock():
            known = self._topology.inside(scope)
            if known and graph.nodes.keys() <= {node.name for node in known.nodes}:
                return
            self._topology = with_subgraph(self._topology, scope, graph)
        self._store(lambda: self._writer.set_topology(self.launch, self._topology))

    def note_reducer(self, field: str, update: Any, change: Mutation) -> None:
        with self._changed:
            drafts = [*filter(None, [CURRENT.get()]), *self._unwritten.values(), *reversed(self._ready)]
            for draft in drafts:
                if field in draft.update and draft.update[field] is update:
                    draft.mutations.append(change)
                    return

    def _clock(self) -> float:
        """Stands still while the run is held at a pause."""
        return time.perf_counter() - (self.gate.seconds_held if self.gate else 0)

    # Checkpoints

    def wrote(self, namespace: str, task_id: str, writes: Writes, unserialisable: Mapping[str, str]) -> None:
        with self._changed:
            self.revision += 1
            if not namespace and any(channel == channel_ops.INTERRUPT for channel, _ in writes):
                self._asked = True
            if draft := self._unwritten.pop(task_id, None):
                draft.unserialisable.update(unserialisable)
                self._ready.append(draft)
                self._changed.notify_all()

    def wait_for_writes(self, namespace: str) -> None:
        """LangGraph stores a step's writes in the background. Wait, or the next node could mutate them first."""

        def written() -> bool:
            return not any(d.namespace == namespace and d.outcome == "finished" for d in self._unwritten.values())

        with self._changed:
            self._changed.wait_for(written, _WRITES_TIMEOUT)

    def before_checkpoint(self) -> None:
        if self._rate.allows():
            self.flush()

    def at_checkpoint(self, namespace: str, checkpoint: Checkpoint, *, new: bool) -> None:
        with self._changed:
            self.revision += new
            if not namespace:
                self._last_root = checkpoint

    @property
    def has_checkpoint(self) -> bool:
        return self._last_root is not None

    def without_failed_routes(self, saved: CheckpointTuple) -> CheckpointTuple:
        """LangGraph would take a task whose router failed for done, and end the run. Its output is held back here."""
        pending = saved.pending_writes or []
        failed = self.failed_routes.keys() & {task_id for task_id, _, _ in pending}
        for task_id in failed:
            writes = [
                (name, value) for id_, name, value in pending if id_ == task_id and name not in channel_ops.CONTROL
            ]
            self.stored_results[task_id] = StoredResult(writes, self.failed_routes.pop(task_id))
        return saved._replace(pending_writes=[it for it in pending if it[0] not in failed]) if failed else saved

    def outcome(self, graph: Graph) -> tuple[Status, Sequence[str]]:
        """How a call that raised nothing has ended, and the nodes that are still to run."""
        waiting = checkpoint_ops.waiting_nodes(graph, self._last_root) if self._last_root else []
        return "interrupted" if self._asked else "paused" if waiting else "finished", waiting

    # Storing

    def flush(self) -> None:
        with self._storing:
            if self.fault or not self._ready:
                return
            with self._changed:
                drafts, self._ready = self._ready, []
            self._store(lambda: self._writer.add(self.launch.thread, [it.finished(self.launch.id) for it in drafts]))
            if self.fault:
                with self._changed:
                    self._ready[:0] = drafts

    def _store(self, write: Callable[[], None]) -> None:
        try:
            write()
            self.revision += 1
        except Exception as error:
            log_caught("storing the trace")
            if isinstance(error, DatabaseError):  # any other fault would only come back
                self.fault = error
            self._on_fault(error)

    def _store_leftovers(self) -> None:
        while not self._ended.wait(0.25):
            self.flush()


_recorders: weakref.WeakSet[Recorder] = weakref.WeakSet()


def _after_fork() -> None:
    CURRENT.set(None)  # what the child does is no part of the task that forked it
    for recorder in _recorders:
        recorder.renew_locks()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
