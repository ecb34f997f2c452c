"""One lesson being taken: where to look, what is asked, and whether an answer is right."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from ..analysis.findings import diagnose
from ..errors import InputError, InspectorError
from ..model.findings import Finding
from ..model.protocol.control import Edit
from ..model.recording import Recording
from ..privacy.masked_recording import MaskedRecording
from ..privacy.masking import Masker
from .judge import Judge
from .lesson_files import lesson_error
from .lesson_runs import LessonRuns
from .parts import (
    ChangeField,
    Exercise,
    Find,
    Lesson,
    Measure,
    Part,
    PosedExercise,
    Predict,
    RunSize,
    Scene,
    Show,
    Verdict,
)
from .progress import LessonProgress


def _masked_judge(recording: Recording, findings: Sequence[Finding] = ()) -> Judge:
    """A verdict quotes the run, and a teacher's graph may hold a real key."""
    masker = Masker()
    masker.learn_for_screen(recording)
    return Judge(MaskedRecording(recording, lambda: masker), [masker.record(finding) for finding in findings])


class LessonSession:
    """Nothing is run or written before `start`. After it, a run is recorded when a part first needs it."""

    def __init__(self, lesson: Lesson, db: Path, progress: LessonProgress | None = None) -> None:
        self.lesson = lesson
        self._db = db
        self._progress = progress or LessonProgress()
        self._opened: LessonRuns | None = None
        self._judges: dict[int, Judge] = {}

    @property
    def started(self) -> bool:
        return self._opened is not None

    @property
    def solved(self) -> set[str]:
        return self._progress.solved(self.lesson)

    def start(self) -> None:
        """Allows the lesson's code to run, and records its first run."""
        self._opened = self._opened or LessonRuns(self.lesson, self._db)
        self._judge(self.lesson.parts[0])

    def start_over(self) -> None:
        """Forgets the learner's progress, the recorded runs and their chat histories. It runs nothing."""
        self._progress.reset(self.lesson)
        if self._opened:
            self._opened.forget()
        elif self._db.exists():
            runs = LessonRuns(self.lesson, self._db)
            with closing(runs.database):
                runs.forget()
        self._judges.clear()

    def close(self) -> None:
        if self._opened:
            self._opened.database.close()
        self._opened = None
        self._judges.clear()

    def scene(self, part: Part) -> Scene:
        """The visit that a Show names. For any other part, the end of its run."""
        judge = self._judge(part)
        with self._blaming(part):
            return judge.scene(part.node, part.visit) if isinstance(part, Show) else judge.ending()

    def question(self, part: Exercise) -> PosedExercise:
        judge = self._judge(part)
        with self._blaming(part):
            if isinstance(part, Predict):
                return judge.ask_route(part)
            if isinstance(part, ChangeField):
                return judge.ask_change(part)
            assert isinstance(part, Find)
            return judge.ask_find(part)

    def edit(self, part: ChangeField, field: str, typed: str) -> Edit:
        return self._judge(part).edit(part, field, typed)

    def answer(self, part: Exercise, answer: str | Edit) -> Verdict:
        """`answer` is one of the question's choices, or an Edit for a change. A right one is remembered."""
        verdict = self._verdict(part, answer)
        if verdict.correct:
            self._progress.mark_solved(self.lesson, part, answer)
        return verdict

    def solution(self, part: Exercise) -> Verdict | None:
        """The verdict on the answer that solved it. None for a change that was not kept or is no longer right."""
        given = self._progress.answer(self.lesson, part)
        choices = () if isinstance(part, ChangeField) else self.question(part).choices
        answers = [given] if isinstance(given, Edit) else sorted(choices, key=lambda choice: choice != given)
        return next((verdict for answer in answers if (verdict := self._verdict(part, answer)).correct), None)

    def _verdict(self, part: Exercise, answer: str | Edit) -> Verdict:
        question, judge = self.question(part), self._judge(part)
        if isinstance(part, ChangeField) and isinstance(answer, Edit):
            fork = self._runs.fork(part.run, question.scene.visit.step.id, answer)
            verdict = judge.judge_change(part, answer, _masked_judge(fork))
        elif isinstance(part, Predict) and isinstance(answer, str) and answer in question.choices:
            verdict = judge.judge_route(part, answer)
        elif isinstance(part, Find) and isinstance(answer, str) and answer in question.choices:
            verdict = judge.judge_find(part, answer)
        else:
            wanted = "Give a field and its new value." if isinstance(part, ChangeField) else "Pick one of its choices."
            raise InputError("That is not an answer to this question.", wanted)
        return verdict

    def measure(self, part: Measure) -> list[RunSize]:
        self._judge(part)
        return [self._runs.size(run) for run in self.lesson.runs[: part.run + 1]]

    @property
    def _runs(self) -> LessonRuns:
        if self._opened is None:
            raise InputError("This lesson has not been started.", "Start it to run the code that it names.")
        return self._opened

    def _judge(self, part: Part) -> Judge:
        runs = self._runs
        if part.run not in self._judges:
            for run in self.lesson.runs[: part.run + 1]:
                with self._blaming(run):
                    *earlier, recording = runs.up_to(run.run)
            self._judges[part.run] = _masked_judge(recording, diagnose(recording, others=earlier))
        return self._judges[part.run]

    @contextmanager
    def _blaming(self, part: Part) -> Iterator[None]:
        """Leads the teacher from an error to the block behind it."""
        try:
            yield
        except InspectorError as error:
            raise lesson_error(self.lesson.file, part.line, error.cause, error.next_step, detail=error.detail) from None
