"""One stored thread beside today's code: it sets up the scene of any task."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

from langchain_core.runnables import RunnableConfig

from ...analysis.state.lineage import Lineage
from ...errors import NotFoundError
from ...model.recording import Recording
from ...model.runs import EDIT, Step, Task
from ...store import Database
from ..rebuild.rebuilder import Rebuilder, View
from ..rebuild.reviver import UnreadableError
from ..rebuild.stored_bytes import Rows
from ..run.plans import Plan
from .current_graph import CurrentGraph, Exits
from .router_scene import NotEvaluatedError, RouterScene, Setting

_BATCH = 50
_KEPT_SCENES = 4  # so that a what-if reads nothing


class ThreadScenes:
    def __init__(self, code: CurrentGraph, database: Database, recording: Recording) -> None:
        self.code = code
        self.thread = recording.run.thread
        self.recording = recording
        self.timeline = self.recording.timeline
        self.launch_of = recording.launch_of
        self.lineage = Lineage(recording)
        self._rows = Rows(database, self.thread)
        self._rebuilder = Rebuilder(self.recording, self._rows, code.reviver)
        self._scenes = lru_cache(_KEPT_SCENES)(self._set_up)
        self._configured = lru_cache(_KEPT_SCENES)(self._read_configured)

    def find(self, task_id: str) -> tuple[Step, Task]:
        if (found := self.timeline.find_task(task_id)) is None:
            raise NotFoundError(f"Thread {self.thread!r} has no task {task_id!r}.", "Open the run again.")
        return found

    def tasks(self) -> list[tuple[Step, Task]]:
        """Of every branch, oldest first, each once."""
        tasks = ((step, task) for step in self.timeline.steps for task in step.tasks)
        return [(step, task) for step, task in tasks if self.find(task.id)[0] is step]

    def in_batches(self, tasks: Sequence[tuple[Step, Task]]) -> Iterator[tuple[Step, Task]]:
        """The same tasks, with one transaction for the reads of many."""
        for start in range(0, len(tasks), _BATCH):
            with self._rows.together():
                yield from tasks[start : start + _BATCH]

    def origin(self, step: Step) -> Step | None:
        """The step whose nodes ran last: itself, unless it is an edit."""
        found: Step | None = step
        while found and found.source in ("update", "fork"):
            found = self.timeline.parent(found)
        return found

    def routing_nodes(self, step: Step, task: Task) -> list[str]:
        """The nodes whose routers decide for a task. An edit is routed by those of the step that it changes."""
        if task.node != EDIT:
            return [task.node]
        origin = self.origin(step)
        return list(dict.fromkeys(other.node for other in origin.tasks)) if origin else []

    def scene(self, step: Step, task: Task, exits: Exits) -> RouterScene:
        """Raises NotEvaluatedError."""
        return self._scenes(step.id, task.id, exits)

    def _set_up(self, step_id: str, task_id: str, exits: Exits) -> RouterScene:
        step = self.timeline.step(step_id)
        task = next(task for task in step.tasks if task.id == task_id)

        def build(afresh: bool) -> View:
            if afresh:
                self._rebuilder.forget()
            try:
                return self._view(step, task, exits)
            except UnreadableError as error:
                raise NotEvaluatedError(str(error)) from None

        with self._rows.together():
            return RouterScene(exits, step, task, self._setting(step, exits.node), build)

    def _view(self, step: Step, task: Task, exits: Exits) -> View:
        view = self._rebuilder.view(exits.graph, step, task)
        if task.node == EDIT:
            self._hide_siblings(view, step, exits)
        elif isinstance(view.returned, dict) and self.launch_of(step) and _may_see_dropped(exits):
            for attempt in self.recording.attempts(task.id)[-1:]:
                for name, value in attempt.dropped.items():
                    view.returned.setdefault(name, value)
                for name in attempt.dropped_cut:
                    view.doubts[name] = "is not in the schema, and only the start of its value was recorded"
        return view

    def _hide_siblings(self, view: View, step: Step, exits: Exits) -> None:
        """After an edit too, a router sees the edited fields but not what a parallel node wrote to the others."""
        origin = self.origin(step)
        if origin is None or len(origin.tasks) < 2 or not self.launch_of(step):
            return
        edited: set[str] = set()
        while step is not origin:
            edited.update(name for attempt in self.recording.attempts(step.id) for name in attempt.returned)
            step = self.timeline.step(step.parent_id or "")
        task = next(task for task in origin.tasks if task.node == exits.node)
        own = self._rebuilder.view(exits.graph, origin, task)
        view.channels |= {name: channel for name, channel in own.channels.items() if name not in edited}
        view.doubts |= {name: doubt for name, doubt in own.doubts.items() if name not in edited}

    def _setting(self, step: Step, node: str) -> Setting:
        launch, began = self.launch_of(step), self._call_starts[step.id]
        scalars = self._configured(began.id)
        config = Plan(self.code.loaded, launch, None).config if launch else RunnableConfig(configurable={})
        config["configurable"] = {**scalars, **config["configurable"], "thread_id": self.thread}
        config["metadata"] = {
            **scalars,
            "thread_id": self.thread,
            "langgraph_node": node,
            "langgraph_step": step.number,
        }
        return Setting(config, launch and launch.context, step.number - began.number - 1, recorded=bool(launch))

    def _read_configured(self, step_id: str) -> dict[str, Any]:
        step = self.timeline.step(step_id)
        return self._rows.configured(self.timeline.parent(step) or step if step.source == "pending" else step)

    @cached_property
    def _call_starts(self) -> dict[str, Step]:
        """For each step, the first that the same call of the graph made."""
        starts: dict[str, Step] = {}
        for step in self.timeline.steps:
            parent = self.timeline.parent(step)
            goes_on = parent and parent.id in starts and not self._begins_call(step, parent)
            starts[step.id] = starts[parent.id] if parent and goes_on else step
        return starts

    def _begins_call(self, step: Step, parent: Step) -> bool:
        if step.source in ("input", "update", "fork"):
            return step.source == "input"
        is_resumed = step.source == "loop" and any(task.interrupts or task.error for task in step.tasks)
        return is_resumed or parent.source in ("update", "fork") or self.launch_of(step) is not self.launch_of(parent)


def _may_see_dropped(exits: Exits) -> bool:
    return any(router.branch.spec.input_schema is None for router in exits.routers)
