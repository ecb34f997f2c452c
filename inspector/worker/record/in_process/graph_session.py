"""What the calls of a recorded graph share: its instrumented nodes, and the way to its database."""

import hashlib
import os
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ....debug_log import carrying_on
from ....model.topology import Topology
from ....store import locate
from ...compat.ast_lock import parser_lock
from ...compat.graph_parts import Graph
from ...compat.node_parts import PregelNode
from ...failures import summary
from ...load.graph_shape import topology_of
from .. import RecordingWarning
from ..instrumented_graph import instrument_nodes
from ..recorder import FlushRate
from ..saving.delivery import Delivery
from ..saving.outbox import Outbox, outbox_for
from .graph_source import GraphSource


@dataclass(frozen=True)
class RecordedRun:
    db: str
    thread: str


class Outlet:
    """A database to record in. Its first fault is a warning, and each run stored in it goes to `on_stored`."""

    def __init__(self, db: str | Path, on_stored: Callable[[RecordedRun], None], sample: float = 1.0) -> None:
        self.db = str(db)
        self._sample = sample
        self._failed: set[str] = set()  # threads outside the sample that were stored all the same
        with carrying_on("locating the database"):  # reported at the first call
            self.db = locate(db).address
        self.on_stored = on_stored
        self._outbox: Outbox | None = None
        self.on_loss: Callable[[str], None] | None = None  # told as well, as a program may filter the warning
        self._warned = False

    def outbox(self) -> Outbox:
        if self._outbox is None or self._outbox.pid != os.getpid():
            self._outbox = outbox_for(self.db)
        return self._outbox

    def is_sampled(self, thread: str) -> bool:
        """By the thread's id, so that every turn and every process agrees, and `random` is left alone."""
        digest = hashlib.sha256(thread.encode(errors="replace")).digest()
        return int.from_bytes(digest[:4]) < self._sample * 2**32 or thread in self._failed

    def keep(self, thread: str) -> None:
        """What follows a stored failure is stored too."""
        if not self.is_sampled(thread):
            self._failed.add(thread)

    def on_fault(self, error: Exception) -> None:
        self.warn(summary(error))

    def warn(self, cause: str) -> None:
        if self._warned:
            return
        self._warned = True
        if self.on_loss:
            self.on_loss(f"A run could not be recorded in full. {cause}")
        message = f"graph-inspector could not record a run in full. The run itself is not affected. {cause}"
        try:
            warnings.warn(message, RecordingWarning, stacklevel=1)
        except RecordingWarning:  # their program turns warnings into errors
            print(message, file=sys.stderr)


class GraphSession:
    """It is the `_inspector` of a graph that `record()` returned."""

    def __init__(self, outlet: Outlet, origin: GraphSource) -> None:
        self.outlet = outlet
        self.origin = origin
        self.flush_rate = FlushRate()  # one for all its calls, or a stream of short ones would never be batched
        self.latest: Delivery | None = None
        self.kept: object = None  # keeps alive the nodes whose ids are its key in `record_every_graph`
        self._prepared: tuple[tuple[PregelNode, ...], dict[str, PregelNode], Topology] | None = None

    def prepared(self, graph: Graph) -> tuple[dict[str, PregelNode], Topology]:
        nodes = tuple(graph.nodes.values())
        with parser_lock():
            if self._prepared is None or self._prepared[0] != nodes:
                self._prepared = nodes, instrument_nodes(graph), topology_of(graph, self.origin.name)
            return self._prepared[1:]
