"""Turns a thread's rows into steps.

Writes hang on the checkpoint that a step starts from, and are not labelled by the child that they led to.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Literal

from msgspec.structs import replace

from ...model.runs import EDIT, RETURN, UNKNOWN, Hop, Step, Task, scope_of
from ...model.topology import END, START, Scope, Topology
from .channels import COMMAND_TASK, NOT_NODES, NOT_OUTPUT, is_field
from .edit_routes import routed_as
from .rows import Checkpoint, Header, TaskRows, ThreadOutline, time_of
from .subgraph_steps import reconcile
from .task_names import Name, Namer, Wiring, edit_task_id, name_in_path, with_callers
from .task_reader import build_task

_UNREAD = Checkpoint(unreadable="not read")
_name_in_path = lru_cache(maxsize=4096)(name_in_path)


class StepBuilder:
    """Ask it which checkpoint bodies it needs, then hand those to `build`. Most steps need none."""

    def __init__(self, outline: ThreadOutline, graph: Topology | None = None) -> None:
        """`graph` is the code that the user has attached."""
        self._outline = outline
        self._graph = graph
        self._headers = {header.id: header for header in outline.headers}
        self._bodies: Mapping[str, Checkpoint] = {}
        self._wirings: dict[Scope, Wiring] = defaultdict(Wiring)
        self._steps: dict[str, Step] = {}
        self._edit_counts: dict[str | None, int] = defaultdict(int)
        self.continued_by: dict[str | None, str] = {}
        """By checkpoint, its oldest `loop` child: the only one that the writes on it are known to belong to."""
        self.edit_rows: dict[str, list[str]] = {}
        """By `update` step, the task ids on its parent under which its writes are stored."""
        for header in outline.headers:
            source = _source(header)
            if source == "loop":
                self.continued_by.setdefault(header.parent_id, header.id)
            elif source != "input":
                self._edit_counts[header.parent_id] += 1

    def needed(self) -> Iterator[Header]:
        """The checkpoints whose tasks cannot be told from the write rows alone."""
        tasks, continued_by = self._outline.tasks, self.continued_by
        has_calls = any(RETURN in task.channels for rows in tasks.values() for task in rows)
        for header in self._outline.headers:
            id_ = header.id
            if (
                has_calls
                or id_ not in continued_by
                or id_ in self._edit_counts
                or continued_by.get(header.parent_id) != id_
                or header.parent_id not in tasks
                or not _are_named(tasks.get(id_))
            ):
                yield header

    def build(self, bodies: Mapping[str, Checkpoint]) -> list[Step]:
        self._bodies = bodies
        for id_, body in bodies.items():
            wiring = self._wiring(self._headers[id_])
            wiring.learn(body)
            for rows in self._outline.tasks.get(id_, ()):
                wiring.learn_channels(rows.channels)
        for id_ in bodies.keys() - self.continued_by.keys() if self._graph else ():
            self._learn_last_edges(self._headers[id_])
        for header in self._outline.headers:
            self._steps[header.id] = self._completed(header)
        parents = {header.parent_id for header in self._outline.headers}
        pending = [self._pending(self._headers[id_], id_ in parents) for id_ in bodies if id_ not in self.continued_by]
        steps = [*self._steps.values(), *filter(None, pending)]
        return self._link_subgraphs(steps) if any(step.namespace for step in steps) else steps

    def open_ends(self, step: Step) -> list[str]:
        """The nodes of a last step from which a static edge may lead on, with nothing stored to show it.

        In formats 1 and 2 such an edge shows only once its target has run, so a stop before it looks like the end.
        """
        nodes = self._bodies.get(step.id, _UNREAD).node_channels()
        if not nodes:
            return []
        went_on = (one for one in self._steps.values() if one.id in self.continued_by and not one.namespace)
        known = {task.node for one in went_on for task in one.tasks}
        known.update(node.name for node in (self._graph.nodes if self._graph else ()))
        return [node for node in nodes if node not in known and node != START]

    def _learn_last_edges(self, header: Header) -> None:
        """From today's code, but only the static edges that the thread itself cannot show."""
        graph, wiring = self._graph and self._graph.inside(scope_of(header.namespace)), self._wiring(header)
        for node in self._bodies[header.id].node_channels():
            if graph and not wiring.listeners.get(node):
                fixed = (edge.target for edge in graph.edges if edge.source == node and edge.kind == "static")
                wiring.listeners[node].update(target for target in fixed if target != END)

    def _completed(self, header: Header) -> Step:
        source, number = _source(header), header.metadata.step
        parent = self._steps.get(header.parent_id or "")
        if type(number) is not int:
            number = parent.number + 1 if parent else -1
        tasks: tuple[Task, ...] = ()
        if source == "loop" and parent:
            tasks = self._loop_tasks(header, parent, skips=number > parent.number + 1)
        elif source in ("update", "fork"):
            tasks = (self._edit_task(header, number),)
        return Step(
            id=header.id,
            parent_id=header.parent_id,
            namespace=header.namespace,
            number=number,
            source=source,
            tasks=tasks,
            time=time_of(header.id),
        )

    def _loop_tasks(self, header: Header, parent: Step, *, skips: bool) -> tuple[Task, ...]:
        rows = self._outline.tasks.get(parent.id, [])
        if skips and not rows:
            return ()  # exit durability stores only the end of a call
        tasks = self._tasks(parent, rows, header)
        ran_again = self.continued_by[parent.id] != header.id
        if ran_again:  # the same tasks ran again, and their writes were not stored
            tasks = tuple(Task(id=it.id, node=it.node, send_index=it.send_index, caller=it.caller) for it in tasks)
        if skips and not any(task.path.startswith("~~") for task in rows):
            return (*tasks, Task(id=header.id, node=UNKNOWN))
        if len(tasks) == 1 and (ran_again or not rows):
            return (replace(tasks[0], hops=self._hops_from(header, parent.number + 1)),)
        return tasks

    def _tasks(self, start: Step, rows: list[TaskRows], end: Header | None) -> tuple[Task, ...]:
        """The tasks between `start` and `end`, in the order in which their writes apply."""
        body, completed = self._bodies.get(start.id), end is not None
        if body is None and len(rows) == 1 and (name := _name_in_path(rows[0].path)):
            return (build_task(rows[0], name, completed=completed),)
        others = (COMMAND_TASK, edit_task_id(start.id) if start.id in self._edit_counts else "")
        by_id = {task.id: task for task in rows if task.id not in others}
        header = self._headers[start.id]
        hops = [hop for task in start.tasks for hop in task.hops] if body else []
        names = self._namer(header, start.number, hops).names(list(by_id.values()))
        if end and body:
            after = self._bodies.get(end.id, _UNREAD)
            names = {id_: name for id_, name in names.items() if id_ in by_id or _ran(name, body, after)}
        tasks = [
            build_task(by_id.get(id_) or TaskRows(id_, "", ()), name, completed=completed)
            for id_, name in sorted(names.items(), key=lambda item: (item[1].path, item[0]))
        ]
        if body and len(tasks) > 1:
            tasks = with_callers(tasks, names)
        if body and body.v < 3:
            return tuple(_without_node_channel(task, self._wiring(header)) for task in tasks)
        return tuple(tasks)

    def _edit_task(self, header: Header, number: int) -> Task:
        parent = header.parent_id or ""
        if header.metadata.source == "update" and self._edit_counts[parent] == 1:
            stored = [task.id for task in self._outline.edits.get(parent, ())]
            self.edit_rows[header.id] = stored or [edit_task_id(parent)]
        body, before = self._bodies.get(header.id, _UNREAD), self._bodies.get(parent, _UNREAD).channel_versions
        nodes = body.node_channels()
        wrote = tuple(
            channel
            for channel, version in body.channel_versions.items()
            if version != before.get(channel) and is_field(channel)
            if body.v > 2 or (channel in body.channel_values and channel not in nodes)
        )
        task = Task(id=header.id, node=EDIT, wrote=wrote, hops=self._hops_from(header, number))
        is_stock = header.metadata.source == "update" and header.metadata.edited_fields is None
        if not is_stock or parent not in self._steps or body.unreadable:
            return task
        return replace(task, routed_as=self._routed_as(task, body, self._steps[parent]))

    def _routed_as(self, edit: Task, body: Checkpoint, start: Step) -> str:
        header = self._headers[start.id]
        planned = self._namer(header, start.number, []).planned()
        borrowed = [planned[rows.id].node for rows in self._outline.edits.get(start.id, ()) if rows.id in planned]
        before = self._bodies.get(start.id, _UNREAD)
        new = [] if before.unreadable else sorted(body.versions_seen.keys() - before.versions_seen.keys() - NOT_NODES)
        return routed_as(
            edit,
            stored_as=body.node_channels() or borrowed or new,
            history=self._history(start),
            old_hops=self._hops_from(header, start.number),
            is_time_travel=start.id in self.continued_by,
            graph=self._graph and self._graph.inside(start.scope),
        )

    def _history(self, step: Step) -> list[Step]:
        """From `step` back to the first."""
        steps = {step.id: step}
        while (parent := self._steps.get(step.parent_id or "")) and parent.id not in steps:
            steps[parent.id] = step = parent
        return list(steps.values())

    def _pending(self, header: Header, has_children: bool) -> Step | None:
        start = self._steps[header.id]
        rows = self._outline.tasks.get(start.id, [])
        if start.id in self._edit_counts and not any(task.path for task in rows):
            rows = _without_borrowed_output(rows)
        tasks = self._tasks(start, rows, None)
        if not tasks or (has_children and start.source != "loop" and all(t.status == "waiting" for t in tasks)):
            return None  # an edit that was only edited again is no branch of its own
        return Step(
            id=f"{start.id}+",
            parent_id=start.id,
            namespace=start.namespace,
            number=start.number + 1,
            source="pending",
            tasks=tasks,
        )

    def _hops_from(self, header: Header, number: int) -> tuple[Hop, ...]:
        planned = sorted(self._namer(header, number, []).planned().values())
        return tuple(
            Hop(target=name.node, via="edge" if name.send_index is None else "send")
            for name in planned
            if name.node != START
        )

    def _namer(self, header: Header, number: int, hops: list[Hop]) -> Namer:
        body = self._bodies.get(header.id, _UNREAD)
        return Namer(header.id, header.namespace, number + 1, body, self._wiring(header), hops)

    def _wiring(self, header: Header) -> Wiring:
        return self._wirings[scope_of(header.namespace)]

    def _link_subgraphs(self, steps: list[Step]) -> list[Step]:
        started_from: dict[tuple[str | None, str], str] = {}
        for step in steps:
            for task in step.tasks:
                started_from.setdefault((step.parent_id, task.node), task.id)
        return reconcile(
            [replace(step, parent_task=self._caller(step, started_from)) if step.namespace else step for step in steps]
        )

    def _caller(self, step: Step, started_from: Mapping[tuple[str | None, str], str]) -> str | None:
        parts = [part for part in step.namespace.split("|") if not part.isdigit()] or [step.namespace]
        node, _, task_id = parts[-1].partition(":")
        if task_id:
            return task_id
        # With checkpointer=True all calls share a namespace, and only the metadata tells them apart.
        header = self._headers[step.parent_id or "" if step.source == "pending" else step.id]
        parents = header.metadata.parents if isinstance(header.metadata.parents, dict) else {}
        nearest_first = sorted(map(str, parents.values()), reverse=True)
        return next((started_from[id_, node] for id_ in nearest_first if (id_, node) in started_from), None)


def _source(header: Header) -> Literal["input", "loop", "update", "fork"]:
    source = header.metadata.source
    if source in ("loop", "input", "update", "fork"):
        return source  # type: ignore[no-any-return]
    return "loop" if header.parent_id else "input"


def _are_named(rows: list[TaskRows] | None) -> bool:
    if not rows:
        return False
    if len(rows) == 1:
        return _name_in_path(rows[0].path) is not None
    return all(_name_in_path(task.path) for task in rows)


def _ran(name: Name, before: Checkpoint, after: Checkpoint) -> bool:
    """Whether a planned task that left no rows, as a cache hit may, did run.

    The plan is not proof: saving is in the background, so a join can be stored with arrivals from later steps.
    """
    if name.send_index is not None:
        return True
    return after.versions_seen.get(name.node) not in (None, before.versions_seen.get(name.node))


def _without_node_channel(task: Task, wiring: Wiring) -> Task:
    """In formats 1 and 2 a node takes its static edges by writing to a channel of its own name."""
    if task.node not in task.wrote:
        return task
    static = [Hop(target=node) for node in sorted(wiring.listeners.get(task.node, ()))]
    wrote = tuple(field for field in task.wrote if field != task.node)
    return replace(task, wrote=wrote, hops=tuple(hop for hop in static if hop not in task.hops) + task.hops)


def _without_borrowed_output(rows: list[TaskRows]) -> list[TaskRows]:
    """An edit made as a planned node stores its writes under that node's id, and no path tells them apart."""
    if any(NOT_OUTPUT.issuperset(task.channels) for task in rows if task.id != COMMAND_TASK):
        return rows
    return [
        replace(
            task,
            channels=tuple(channel for channel in task.channels if channel in NOT_OUTPUT),
            signals=tuple(signal for signal in task.signals if signal[0] in NOT_OUTPUT),
        )
        for task in rows
    ]
