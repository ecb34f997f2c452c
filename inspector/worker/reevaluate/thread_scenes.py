"""One stored thread beside today's code: it sets up the scene of any task."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from ...analysis.state.lineage import Lineage
from ...errors import NotFoundError
from ...model.recording import Recording
from ...model.runs import EDIT, Step, Task
from ...store import Database
from ..rebuild.rebuilder import Rebuilder
from ..rebuild.rebuilt_task import RebuiltTask
from ..rebuild.reviver import UnreadableError
from .current_graph import CurrentGraph, Exits
from .router_scene import NotEvaluatedError, RouterScene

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
        self._rebuilder = Rebuilder(code.loaded.graph, database, recording, code.reviver)
        self._scenes = lru_cache(_KEPT_SCENES)(self._set_up)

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
            with self._rebuilder.reading():
                yield from tasks[start : start + _BATCH]

    def exits(self, step: Step, task: Task) -> list[Exits] | None:
        """Of the task's node or, for an edit, of the nodes that ran last. None if today's graph lacks one of them."""
        tasks: Sequence[Task] = [task]
        if task.node == EDIT and not task.routed_as:
            tasks = origin.tasks if (origin := self._rebuilder.origin(step)) else ()
        found = [
            self.code.exits(step, node, self.recording)
            for node in dict.fromkeys(it.routed_as or it.node for it in tasks)
        ]
        return None if None in found else list(filter(None, found))

    def scene(self, step: Step, task: Task, exits: Exits) -> RouterScene:
        """Raises NotEvaluatedError."""
        return self._scenes(step.id, task.id, exits)

    def _set_up(self, step_id: str, task_id: str, exits: Exits) -> RouterScene:
        step = self.timeline.step(step_id)
        task = next(task for task in step.tasks if task.id == task_id)

        def build(afresh: bool) -> RebuiltTask:
            if afresh:
                self._rebuilder.forget()
            try:
                return self._rebuilder.view(exits.graph, step, task, exits.node)
            except UnreadableError as error:
                raise NotEvaluatedError(str(error)) from None

        with self._rebuilder.reading():
            setting = self._rebuilder.setting(step, exits.node, self.launch_of(step))
            return RouterScene(exits, step, task, setting, build)
