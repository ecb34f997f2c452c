"""One branch in the compact form that the browser steps through by itself."""

import secrets
from collections import Counter
from collections.abc import Set
from functools import cached_property, lru_cache
from typing import Any

from ...analysis.agents.langchain_agent import hook_of
from ...analysis.loop_folding import Loop
from ...analysis.routing.taken_edges import Taken
from ...model.previews import shortened
from ...model.runs import EDIT, Step
from ...model.timeline import Visit
from ...model.topology import END, Scope
from ...present.folding import Folding
from ...present.graph_drawing import Drawing
from ...present.labels import brief_label, node_label, split_names
from ...present.task_calls import row_number
from ...workspace.open_thread import OpenThread
from ..session import Cursor

_TURN_WIDTH = 200


class Outline:
    def __init__(
        self, thread: OpenThread, leaf: Step, *, shows_idle: bool = False, kept: Set[tuple[Scope, str]] = frozenset()
    ) -> None:
        self.thread = thread
        self.leaf = leaf
        self.key = secrets.token_hex(6)
        self.visits = thread.timeline.walk(leaf)
        self.folding = Folding(thread, leaf, shows_idle=shows_idle, kept=kept)
        self.topology = self.folding.topology
        self.drawing = Drawing(self.folding.drawn)
        self._by_task = {visit.task.id: visit for visit in self.visits}
        overruled = thread.overruled(leaf)
        self._overruled = overruled | {
            self.folding.owner(one).task.id for one in self.visits if one.task.id in overruled
        }

    def locate(self, cursor: Cursor) -> Visit:
        """The visit that the cursor names, or else where it should land."""
        if cursor.task in self._by_task:
            return self._by_task[cursor.task]
        named = (visit for visit in self.visits if cursor.task and visit.task.id.startswith(cursor.task))
        numbered = (visit for visit in self.visits if not visit.depth and visit.step.number == cursor.step)
        found = next(named, None) or next(numbered, None)
        if found is None and cursor.step is not None:
            cursor.note = f"This branch has no step {cursor.step}."
        return found or self._landing(cursor)

    def has(self, task_id: str) -> bool:
        return task_id in self._by_task

    def rows_of(self, task_ids: Set[str]) -> list[int]:
        """The indexes of the listed visits that stand for these tasks."""
        visits = (self._by_task[task_id] for task_id in task_ids if task_id in self._by_task)
        return sorted({(self.folding.owner(one) if self.folding.is_folded(one) else one).index for one in visits})

    def decides(self, visit: Visit) -> bool:
        return visit.index in self.folding.deciding and not self.folding.is_folded(visit)

    def real_edge(self, part: str) -> Taken:
        """The graph's own edge behind a drawn one, which may cross folded nodes."""
        scope, edge = self.drawing.edges[part]
        drawn = Taken(scope=scope, source=edge.source, target=edge.target, kind=edge.kind)
        return self.folding.real_edge(drawn)

    def edges_taken(self, visit: Visit, drawing: Drawing | None = None) -> list[str]:
        hops = self.folding.hops(visit)
        ids = ((drawing or self.drawing).edge_id(hop.scope, hop.source, hop.target, hop.kind) for hop in hops)
        return [edge_id for edge_id in ids if edge_id]

    def parts_used(self, drawing: Drawing, before: int | None = None) -> set[str]:
        """The edges of `drawing` that the branch took, and their nodes."""
        edges = {
            part
            for visit in self.visits[:before]
            for part in self.edges_taken(visit, drawing)
            if not (visit.task.id in self._overruled and drawing.is_routed(part))
        }
        ends = (
            (scope, end) for scope, edge in map(drawing.edges.__getitem__, edges) for end in (edge.source, edge.target)
        )
        return edges | {drawing.node_ids[end] for end in ends}

    def _part(self, visit: Visit) -> str | None:
        """The node to light. For an edit, the one whose router it evaluated again."""
        decisions = self.thread.stored_decisions(visit.task.id) if visit.task.node == EDIT else ()
        scope, node = self.folding.place(visit)
        return self.drawing.node_ids.get((scope, decisions[0].node if decisions else node))

    def _landing(self, cursor: Cursor) -> Visit:
        unresolved = [visit for visit in self.visits if visit.task.status in ("failed", "interrupted")]
        stopped = [visit for visit in unresolved if visit.step.source == "pending"]
        stopped = [visit for visit in stopped if not self.thread.timeline.is_abandoned(visit.step)]
        if stopped and cursor.landing != "first decision":
            return max(stopped, key=lambda visit: (visit.task.status == "failed", visit.depth))
        listed = self.folding.listed or self.visits
        if self.thread.run.status == "running":
            return listed[-1]
        latest = next((visit for visit in reversed(listed) if visit.task.status != "waiting"), listed[-1])
        if cursor.landing == "first decision":
            return next(filter(self.decides, self.visits), latest)
        if cursor.landing == "outcome" and self.leaf.source != "pending":
            return next(filter(self.decides, reversed(self.visits)), latest)
        return latest

    @cached_property
    def packed(self) -> dict[str, Any]:
        """As `unpackOutline` in outline.js reads it."""
        drawing, folding = self.drawing, self.folding
        nodes: dict[tuple[str | None, str], int] = {}
        rows = []
        for visit in self.visits:
            task = visit.task
            node = nodes.setdefault((self._part(visit), folding.name(visit)), len(nodes))
            number, is_parallel = row_number(self.thread, visit)
            flags = int(self.decides(visit)), int(is_parallel), int(task.id in self._overruled)
            rows.append((node, number, visit.depth, folding.count(visit), task.status, *flags, self.edges_taken(visit)))
        labels = _row_labels({name for _, name in nodes}, {folding.name(visit) for visit in folding.listed})
        return {
            "key": self.key,
            "run": self.thread.id,
            "graph": drawing.key,
            "svg": drawing.svg(),
            "explained": self.thread.is_explained,
            "nodes": [(part, name, *labels[name]) for part, name in nodes],
            "visits": rows,
            "idle": sorted(folding.idle),
            "showsIdle": folding.shows_idle,
            "turns": [(index, shortened(said, _TURN_WIDTH)) for index, said in folding.turns.items()],
            "parts": {part: node_label(name) for (_, name), part in drawing.node_ids.items()},
            "exits": [part for (_, name), part in drawing.node_ids.items() if name == END],
            "edges": {
                part: {
                    "from": drawing.node_ids[scope, edge.source],
                    "to": drawing.node_ids[scope, edge.target],
                    "kind": edge.kind,
                    "routed": drawing.is_routed(part),
                }
                for part, (scope, edge) in drawing.edges.items()
            },
            "loops": [
                {"first": loop.first, "last": loop.last, "turns": loop.turns, "label": " → ".join(loop.nodes)}
                for loop in folding.entries(folding.listed)
                if isinstance(loop, Loop)
            ],
        }


def _row_labels(names: set[str], listed: set[str]) -> dict[str, tuple[str, str, str]]:
    """Each name in two parts, and a middleware's hook where the list has another of its hooks."""
    titles = {name: brief_label(name).rpartition(".")[0] if hook_of(name) else name for name in names}
    parts, uses = split_names(titles.values()), Counter(titles[name] for name in listed)
    return {
        name: (*parts[title], "" if name in listed and uses[title] == 1 else hook_of(name))
        for name, title in titles.items()
    }


@lru_cache(maxsize=4)
def outline_of(thread: OpenThread, branch: str = "", shows_idle: bool = False) -> Outline | None:
    """The newest branch through the step `branch`. None while the thread has no task to show."""
    leaf = thread.branch_end(branch)
    return Outline(thread, leaf, shows_idle=shows_idle) if leaf and thread.timeline.walk(leaf) else None
