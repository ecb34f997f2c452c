"""A lesson as an ordered list of parts, and what comes of a learner's answer. No part holds its own answer."""

from collections.abc import Set
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta

from ..model.decisions import Decision
from ..model.findings import Finding
from ..model.record import Record
from ..model.timeline import Visit
from ..model.topology import Source
from ..model.values import Json

Count: TypeAlias = Annotated[int, Meta(ge=1)]
Name: TypeAlias = Annotated[str, Meta(min_length=1)]

LESSON_MAX_STEPS = 50


class Part(Record, frozen=True, kw_only=True):
    line: int  # where it starts in the lesson's file
    run: int  # the run that it is about, as an index into Lesson.runs


class Prose(Part, frozen=True, kw_only=True):
    text: str  # Markdown


class LessonRun(Part, frozen=True, kw_only=True):
    """A real run, which the parts after it are about. A turn or a resume goes on from the run before."""

    kind: Literal["new", "turn", "resume"] = "new"
    name: str = ""
    graph: Name  # a target that loads from any folder
    input: Json = None  # of a resume, the answer
    config: dict[str, Json] = {}
    context: Json = None
    max_steps: Count = LESSON_MAX_STEPS


class Show(Part, frozen=True, kw_only=True):
    """The debugger at one visit. Here and below, a node inside a subgraph is written `subgraph/node`."""

    node: Name
    visit: Count = 1
    tab: Literal["diff", "state", "calls", "code", "origin"] = "diff"


class Measure(Part, frozen=True, kw_only=True):
    """The sizes of the lesson's runs so far."""


class Exercise(Part, frozen=True, kw_only=True):
    key: str  # names it in the learner's progress
    question: Name


class Predict(Exercise, frozen=True, kw_only=True):
    node: Name
    visit: Count = 1


class ChangeField(Exercise, frozen=True, kw_only=True):
    """Fork after a visit so as to reach a node that the run did not reach, or to reach it sooner."""

    node: Name
    visit: Count = 1
    reach: Name


class Find(Exercise, frozen=True, kw_only=True):
    """With a node, find a field that drove its route. Without, find what the run's findings point at.

    With a text as well, find the node in which that first appeared, going back from `path` after the visit.
    """

    node: str = ""
    visit: Count = 1
    path: str = ""
    text: str = ""
    pick: Literal["field", "node", "code"] = "field"
    code: str = ""  # the kind of finding to look for; by default, any error or warning
    choices: dict[str, str] = {}  # when picking a code: those on offer, each with its wording


class Lesson(Record, frozen=True, kw_only=True):
    slug: str  # for links
    title: Name
    summary: str = ""
    file: str
    bundled: bool
    parts: tuple[Part, ...]  # the first is the front matter's run

    @property
    def runs(self) -> list[LessonRun]:
        return [part for part in self.parts if isinstance(part, LessonRun)]

    @property
    def exercises(self) -> list[Exercise]:
        return [part for part in self.parts if isinstance(part, Exercise)]

    def revealed(self, solved: Set[str]) -> tuple[Part, ...]:
        """The parts up to the first unsolved exercise. What follows it would give the answer away."""
        for at, part in enumerate(self.parts):
            if isinstance(part, Exercise) and part.key not in solved:
                return self.parts[: at + 1]
        return self.parts

    def is_complete(self, solved: Set[str]) -> bool:
        return all(exercise.key in solved for exercise in self.exercises)


class Scene(Record, frozen=True, kw_only=True):
    """A place to open the debugger at, on the newest branch of a thread."""

    thread: str
    visit: Visit


class PosedExercise(Record, frozen=True, kw_only=True):
    """What a learner needs to answer an exercise. Nothing in it tells the answer."""

    scene: Scene
    choices: dict[str, str]  # answer to its label; for a change, the fields of the state
    sources: tuple[Source, ...] = ()  # the code that decides the route at the scene


class Verdict(Record, frozen=True, kw_only=True):
    correct: bool
    text: str  # plain text: what really happened, and why
    scene: Scene  # where to see it; for a change, in the fork
    decisions: tuple[Decision, ...] = ()
    findings: tuple[Finding, ...] = ()


class RunSize(Record, frozen=True, kw_only=True):
    name: str
    checkpoints: int
    checkpoint_bytes: int  # of them all, as stored
    model_calls: int
    prompt_characters: int  # the text of every message sent to a model
