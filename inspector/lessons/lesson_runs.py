"""Records a lesson's runs and forks, each once.

Each has a thread of its own, named after all that went into it. A turn, resume or fork goes on in a copy of the thread
before it, so the earlier parts of a lesson keep showing what they showed. Likewise each has its own copy of the chat
histories that the samples keep outside of checkpoints.
"""

import hashlib
import os
import shutil
import threading
from contextlib import closing, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..errors import InputError, InspectorError, NotFoundError, WorkerError
from ..model.protocol.control import Edit, Fork, Order, Pace, Resume, Start
from ..model.recording import Recording
from ..model.values import Json
from ..store import Database, copy_thread, open_database, open_for_writing
from ..text_files import digest
from ..workspace.workers.interpreters import OURS
from ..workspace.workers.live_run import LiveRun
from .lesson_files import file_of
from .parts import Lesson, LessonRun, RunSize

_TIMEOUT = 300
_MODEL_VARIABLE = "GRAPH_INSPECTOR_MODEL"
_HISTORY_VARIABLE = "GRAPH_INSPECTOR_HISTORY_URL"
_RECORDING = threading.RLock()  # two tabs may open the same lesson at once


class LessonRuns:
    def __init__(self, lesson: Lesson, db: Path) -> None:
        self._runs = lesson.runs
        self._prefix = f"lesson-{lesson.slug}"
        self._db = str(db.resolve())
        self._histories = db.resolve().with_name("lesson_chats")
        open_for_writing(self._db).close()
        self.database: Database = open_database(self._db)
        self._recorded: list[Recording] = []

    def up_to(self, index: int) -> list[Recording]:
        """In order, since a run may depend on what an earlier one left behind, such as a chat history."""
        with _RECORDING:
            for run in self._runs[len(self._recorded) : index + 1]:
                self._recorded.append(self._run(run, self._recorded[-1] if run.kind != "new" else None))
            return self._recorded[: index + 1]

    def fork(self, index: int, step_id: str, edit: Edit) -> Recording:
        run, original = self._runs[index], self.up_to(index)[-1]
        thread = f"{original.run.thread}-fork-{_digest(step_id, edit)}"
        order = Fork(db=self._db, thread=thread, target=run.graph, step_id=step_id, edits=(edit,))
        with _RECORDING:
            return self._record(order, run, original)

    def forget(self) -> None:
        """Deletes the runs and their forks, so that they are made afresh."""
        with _RECORDING:
            self._recorded.clear()
            for thread in self.database.threads():
                if thread.startswith(f"{self._prefix}-run"):
                    self._delete(thread)

    def size(self, run: LessonRun) -> RunSize:
        recording = self.up_to(run.run)[-1]
        sizes = self.database.checkpoint_sizes(recording.run.thread)
        attempts = [attempt for task in recording.all_attempts().values() for attempt in task]
        prompts = [call.input for attempt in attempts for call in attempt.calls if call.kind == "model"]
        return RunSize(
            name=run.name or recording.run.graph,
            checkpoints=len(sizes),
            checkpoint_bytes=sum(sizes),
            model_calls=len(prompts),
            prompt_characters=sum(map(_characters, prompts)),
        )

    def _run(self, run: LessonRun, before: Recording | None) -> Recording:
        file = file_of(run.graph)
        origin = (before and before.run.thread, file and file.read_bytes(), os.environ.get(_MODEL_VARIABLE))
        made_of = _digest(origin, run.kind, run.graph, run.input, run.config, run.context, run.max_steps)
        thread = f"{self._prefix}-run{run.run + 1}-{made_of}"
        order: Order
        if before and run.kind == "resume":
            order = Resume(db=self._db, thread=thread, target=run.graph, answers=_answers(before, run.input))
        else:
            order = Start(
                db=self._db, thread=thread, target=run.graph, input=run.input, config=run.config, context=run.context
            )
        return self._record(order, run, before)

    def _record(self, order: Order, run: LessonRun, before: Recording | None) -> Recording:
        history = self._history(order.thread)
        with suppress(NotFoundError):
            stored = self.database.recording(order.thread)
            has_ended = len(stored.launches) > (len(before.launches) if before else 0) and stored.launches[-1].ended
            if has_ended and history.exists() and not _is_edited(stored):
                return stored
            self._delete(order.thread)
        try:
            self._start_history(history, before or next(reversed(self._recorded[: run.run]), None))
            if before:
                copy_thread(self.database, before.run.thread, self._db, as_thread=order.thread)
            interpreter = replace(OURS, variables=((_HISTORY_VARIABLE, f"sqlite:///{history}"),))
            _finish(LiveRun(order, Pace(max_steps=run.max_steps), interpreter))
        except InspectorError:
            self._delete(order.thread)
            raise
        return self.database.recording(order.thread)

    def _delete(self, thread: str) -> None:
        with closing(open_for_writing(self._db)) as writer:
            writer.delete(thread)
        self._history(thread).unlink(missing_ok=True)

    def _history(self, thread: str) -> Path:
        return self._histories / f"{thread}.sqlite"

    def _start_history(self, history: Path, earlier: Recording | None) -> None:
        try:
            history.parent.mkdir(exist_ok=True)
            if earlier and self._history(earlier.run.thread).exists():  # another tab may have started over
                shutil.copyfile(self._history(earlier.run.thread), history)
            else:
                history.write_bytes(b"")
        except OSError as error:
            cause = f"{history} cannot be written: {error.strerror}."
            raise InputError(cause, "Start in a folder that you can write to.") from None


def _is_edited(recording: Recording) -> bool:
    """Whether the graph's file, or a module that it imported, has changed since."""
    return any(digest(file) != known for launch in recording.launches for file, known in launch.files.items())


def _finish(live: LiveRun) -> None:
    """A graph that fails is a run like any other. A worker that dies or hangs is not."""
    progress = live.wait(_TIMEOUT)
    if progress.alive:
        live.stop()
        raise WorkerError(f"The run had not ended after {_TIMEOUT} seconds.", "Give the lesson a shorter run.")
    if progress.error and progress.error.kind == WorkerError.__name__:
        raise WorkerError(progress.error.message, detail=progress.error.traceback)


def _answers(interrupted: Recording, answer: Json) -> dict[str, Json]:
    tasks = [visit.task for visit in interrupted.timeline.walk() if visit.task.status == "interrupted"]
    if not tasks:
        raise InputError("The run before this one is not waiting for an answer.", "Use `turn` for a later turn.")
    return {interrupt.id: answer for task in tasks for interrupt in task.interrupts}


def _characters(prompt: Json) -> int:
    """The length of the text in a prompt, a message, or a message's content blocks."""
    if isinstance(prompt, dict):
        return _characters(prompt.get("content", prompt.get("text")))
    if isinstance(prompt, list):
        return sum(map(_characters, prompt))
    return len(prompt) if isinstance(prompt, str) else 0


def _digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:8]
