"""Which exercises the learner has solved and with what, remembered in the workspace folder."""

import os
import threading
from pathlib import Path
from typing import Any

import msgspec

from ..errors import InputError
from ..locations import WORKSPACE_FOLDER
from ..model.protocol.control import Edit
from .parts import Exercise, Lesson

_WRITING = threading.Lock()


class LessonProgress:
    """Reads the file each time, so that every tab sees the same."""

    def __init__(self, folder: Path | None = None) -> None:
        self.file = (folder or Path.cwd()) / WORKSPACE_FOLDER / "progress.json"
        self._answers_file = self.file.with_name("answers.json")

    def solved(self, lesson: Lesson) -> set[str]:
        """The keys of the lesson's solved exercises."""
        return self._keys().get(lesson.slug, set()) & {exercise.key for exercise in lesson.exercises}

    def answer(self, lesson: Lesson, exercise: Exercise) -> str | Edit | None:
        """The one that solved it, where that was kept."""
        return self._answers().get(lesson.slug, {}).get(exercise.key)

    def mark_solved(self, lesson: Lesson, exercise: Exercise, answer: str | Edit | None = None) -> None:
        with _WRITING:
            if answer is not None:
                answers = self._answers()
                answers.setdefault(lesson.slug, {})[exercise.key] = answer
                _write(self._answers_file, answers)
            _write(self.file, self._keys() | {lesson.slug: self.solved(lesson) | {exercise.key}})

    def reset(self, lesson: Lesson) -> None:
        with _WRITING:
            _write(self.file, self._keys() | {lesson.slug: set()})
            _write(self._answers_file, self._answers() | {lesson.slug: {}})

    def _keys(self) -> dict[str, set[str]]:
        return _read(self.file, dict[str, set[str]])

    def _answers(self) -> dict[str, dict[str, str | Edit]]:
        return _read(self._answers_file, dict[str, dict[str, str | Edit]])


def _read(file: Path, kind: Any) -> dict[str, Any]:
    try:
        by_lesson: dict[str, Any] = msgspec.json.decode(file.read_bytes(), type=kind)
    except (OSError, ValueError, msgspec.DecodeError):
        return {}  # a lost tick is not worth locking the learner out for
    return by_lesson


def _write(file: Path, by_lesson: object) -> None:
    draft = file.with_suffix(f".{os.getpid()}.tmp")
    try:
        file.parent.mkdir(exist_ok=True)
        draft.write_bytes(msgspec.json.encode(by_lesson, order="sorted"))
        draft.replace(file)
    except OSError as error:
        cause = f"Progress cannot be saved in {file}: {error.strerror}."
        raise InputError(cause, "Start in a folder that you can write to.") from None
