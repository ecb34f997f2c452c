"""Which exercises the learner has solved, remembered in the workspace folder."""

import os
import threading
from pathlib import Path

import msgspec

from ..errors import InputError
from ..locations import WORKSPACE_FOLDER
from .parts import Exercise, Lesson

_WRITING = threading.Lock()


class LessonProgress:
    """Reads the file each time, so that every tab sees the same."""

    def __init__(self, folder: Path | None = None) -> None:
        self.file = (folder or Path.cwd()) / WORKSPACE_FOLDER / "progress.json"

    def solved(self, lesson: Lesson) -> set[str]:
        """The keys of the lesson's solved exercises."""
        return self._read().get(lesson.slug, set()) & {exercise.key for exercise in lesson.exercises}

    def mark_solved(self, lesson: Lesson, exercise: Exercise) -> None:
        with _WRITING:
            self._write(lesson, self.solved(lesson) | {exercise.key})

    def reset(self, lesson: Lesson) -> None:
        with _WRITING:
            self._write(lesson, set())

    def _read(self) -> dict[str, set[str]]:
        try:
            return msgspec.json.decode(self.file.read_bytes(), type=dict[str, set[str]])
        except (OSError, ValueError, msgspec.DecodeError):
            return {}  # a lost tick is not worth locking the learner out for

    def _write(self, lesson: Lesson, solved: set[str]) -> None:
        draft = self.file.with_suffix(f".{os.getpid()}.tmp")
        try:
            self.file.parent.mkdir(exist_ok=True)
            draft.write_bytes(msgspec.json.encode(self._read() | {lesson.slug: solved}, order="sorted"))
            draft.replace(self.file)
        except OSError as error:
            raise InputError(
                f"Progress cannot be saved in {self.file}: {error.strerror}.",
                "Start in a folder that you can write to.",
            ) from None
