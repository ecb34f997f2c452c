"""Whether a stored thread is a run of a graph that has been loaded today.

A name proves nothing, since many graphs are in a file called graph.py. Nor does a path: a file may have been moved.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from ...model.protocol.control import GraphInfo
from ...model.record import Record
from ...model.recording import Recording
from ...model.runs import EDIT, UNKNOWN
from ...model.topology import START, Node, Topology

_NAMED = 4


class Fit(Record, frozen=True, kw_only=True):
    """`kind` is one of:

    own       it was recorded from this graph, perhaps before that was moved; or it is stock, and all of it is there
    copy      it was recorded from much the same code in another place, where that still is
    partial   it is stock, and most of its nodes and fields are there
    other     anything else
    """

    kind: Literal["own", "copy", "partial", "other"]
    nodes: tuple[str, ...] = ()  # of the thread, that the graph lacks
    fields: tuple[str, ...] = ()
    is_recorded: bool = False
    origin: str = ""  # the other target that it was recorded from

    @property
    def is_usable(self) -> bool:
        """Whether the graph may stand for the run's code without the user's say."""
        return self.kind in ("own", "partial")

    @property
    def difference(self) -> str:
        """A sentence, unless there is none."""
        parts = [
            f"the {noun}{'s' * (len(names) > 1)} {', '.join(names[:_NAMED])}{' and more' * (len(names) > _NAMED)}"
            for noun, names in (("node", self.nodes), ("field", self.fields))
            if names
        ]
        if parts:
            return f"The run has {' and '.join(parts)}, which this graph lacks."
        return "" if self.kind == "own" else f"The run was recorded from {self.origin or 'other code'}."


def fit_of(recording: Recording, graph: Topology, target: str) -> Fit:
    """`target` is what `graph` was loaded from."""
    recorded = recording.topology()
    if recorded:
        nodes, fields = {node.name for node in recorded.nodes}, {field.name for field in recorded.fields}
    else:
        tasks = [task for step in recording.timeline.steps if not step.namespace for task in step.tasks]
        nodes = {task.node for task in tasks if not task.caller}
        fields = {field for task in tasks for field in task.wrote} if graph.fields else set()
    nodes -= {START, EDIT, UNKNOWN}
    lacked_nodes = tuple(sorted(nodes - {node.name for node in graph.nodes}))
    lacked_fields = tuple(sorted(fields - {field.name for field in graph.fields}))
    targets = [launch.target for launch in recording.launches if launch.target]
    origin = targets[-1] if targets and target not in targets else ""

    kind: Literal["own", "copy", "partial", "other"]
    if target in targets and len(lacked_nodes) < len(nodes):
        kind = "own"
    elif (nodes and len(lacked_nodes) * 2 >= len(nodes)) or (fields and len(lacked_fields) * 2 >= len(fields)):
        kind = "other"
    elif not recorded:
        kind = "partial" if lacked_nodes or lacked_fields else "own"
    elif not _shares_most_code(recorded, graph):
        kind = "other"
    else:
        kind = "copy" if _is_elsewhere(recorded, origin, graph, target) else "own"
    return Fit(kind=kind, nodes=lacked_nodes, fields=lacked_fields, is_recorded=bool(recorded), origin=origin)


def fits_of(recording: Recording, graphs: Iterable[GraphInfo]) -> list[tuple[GraphInfo, Fit]]:
    """The likeliest first."""
    fits = [(graph, fit_of(recording, graph.topology, graph.target)) for graph in graphs]
    return sorted(fits, key=lambda pair: (pair[1].kind != "own", pair[0].name != recording.run.graph))


def _shares_most_code(recorded: Topology, graph: Topology) -> bool:
    """Or is in the very same files, however much those have been edited."""
    pairs = [(_code(node), _code(twin)) for node in recorded.nodes if (twin := graph.node(node.name))]
    compared = [then == now for then, now in pairs if then or now]
    return sum(compared) * 2 >= len(compared) or _files(recorded) == _files(graph) != set()


def _code(node: Node) -> list[str]:
    """Agents that one library built differ only in their tools."""
    own = [node.source.text] if node.source and not node.source.library else []
    return [*own, *sorted(node.tools)]


def _files(graph: Topology) -> set[str]:
    routers = (router.source for node in graph.nodes for router in node.routers)
    sources = (*routers, *(source for node in graph.nodes for source in (node.source, *node.tools.values())))
    return {source.file for source in sources if source and not source.library}


def _is_elsewhere(recorded: Topology, origin: str, graph: Topology, target: str) -> bool:
    """A file and a langgraph.json can name one graph, but two files, or two names in one, are two graphs."""
    then, now = (Path(one.rpartition(":")[0]) for one in (origin, target))
    places = _files(recorded) - _files(graph) | ({str(then)} if origin and then.suffix == now.suffix else set())
    return any(map(os.path.isfile, places))
