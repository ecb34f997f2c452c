"""A thread as it may be shown or shared: every record leaves through the masker."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from ..analysis.analysed_thread import AnalysedThread
from ..analysis.routing.decision_evidence import finishing_order
from ..errors import InputError
from ..model.changes import StepDiff
from ..model.control import ForkPreview, Progress
from ..model.decisions import Decision
from ..model.findings import Finding
from ..model.paths import StatePath, absolute, overlaps, parse_path
from ..model.runs import Interrupt, Run, State, Step, Task
from ..model.topology import START
from ..model.trace import Call, Failure
from ..model.values import Value
from .masking import Masker
from .redaction import Redactor

R = TypeVar("R", bound=msgspec.Struct)

_SEARCHED_WHOLE = 150  # steps


class Unmasked(Masker):
    """Hides nothing, for when the user asks to see secrets."""

    def text(self, text: str) -> str:
        return text

    def value(self, value: Value, path: str | StatePath = ()) -> Value:
        return value

    def record(self, record: R) -> R:
        return record


def masker_for(show_secrets: bool) -> Masker:
    return Unmasked() if show_secrets else Masker()


def masked_runs(runs: Sequence[Run], show_secrets: bool) -> list[Run]:
    """An error may quote a secret of the input, which is all of a run that a list has at hand."""
    masker = masker_for(show_secrets)
    for run in runs:
        if run.reason:
            masker.learn_value(run.input)
    return [masker.record(run) for run in runs]


class Pending(NamedTuple):
    """A task of a step that has not completed, and so has no checkpoint."""

    step: Step
    task: Task
    error: Failure | None


class MaskedThread:
    """Finding every copy of a secret means reading every state, which a long thread gets only with `thorough`."""

    def __init__(
        self,
        analysed: AnalysedThread,
        *,
        show_secrets: bool = False,
        redact: Sequence[str] = (),
        thorough: bool = False,
    ) -> None:
        if redact and show_secrets:
            raise InputError("Redacting masks secrets too, so they cannot also be shown.", "Ask for one or the other.")
        self.analysed = analysed
        self.timeline = analysed.timeline
        self.leaf: Step | None = None  # the end of the branch that is meant where none is named; by default the newest
        self.masker = Redactor(redact) if redact else masker_for(show_secrets)
        if show_secrets:
            return
        if thorough or redact or len(self.timeline.steps) <= _SEARCHED_WHOLE:
            self.masker.learn(analysed.recording)
        else:
            self._learn_ends()
        if unmatched := self.masker.unmatched:
            fields = ", ".join(self.state().values) or "none"
            raise InputError(
                f"Nothing in this run is at {' or '.join(map(repr, unmatched))}, so nothing would be redacted.",
                f"Check the path. The state's fields are {fields}.",
            )

    @cached_property
    def run(self) -> Run:
        return self.masker.record(self.analysed.recording.run)

    def follow(self, progress: Progress) -> None:
        """Show how one launch ended, though another has since run on a branch of its own."""
        if not progress.head:
            return
        leaf = self.timeline.leaf_of(self.timeline.step(progress.head))
        if leaf is self.timeline.leaves[-1] and self.analysed.recording.launches[-1].id == progress.launch:
            return
        self.leaf = leaf
        reason = self.masker.text(progress.reason)
        completed = (step for step in self.timeline.branch(leaf) if step.source not in ("input", "pending"))
        steps = sum([task.node for task in step.tasks] != [START] for step in completed)
        self.run = replace(self.run, status=progress.status, reason=reason, steps=steps)
        if progress.error:
            self.fail(progress.error)

    def fail(self, error: Failure) -> None:
        """Show a failure that the database could not be told of."""
        self.failure = self.masker.record(error)
        self.run = replace(self.run, status="failed", reason=f"{self.failure.kind}: {self.failure.message}")

    @cached_property
    def failure(self) -> Failure | None:
        """What ended the newest branch, if it failed."""
        if self.run.status != "failed":
            return None
        launches = self.analysed.recording.launches
        if launches and launches[-1].error:
            return self.masker.record(launches[-1].error)
        return next((one.error for one in self.pending_on() if one.error), Failure(kind="", message=self.run.reason))

    @property
    def findings(self) -> list[Finding]:
        return [self.masker.record(finding) for finding in self.analysed.findings]

    def state(self, step: Step | None = None) -> State:
        """By default, at the end of the newest branch."""
        step = step or self.leaf or self.analysed.leaf()
        return self.masker.record(self.analysed.recording.state(step)) if step else State(values={})

    def diff(self, step: Step) -> StepDiff:
        return self.masker.record(self.analysed.diff(step.id))

    def decisions(self, leaf: Step | None = None) -> list[Decision]:
        """Those of a branch, in the order made."""
        self.analysed.recording.all_decisions()  # one query instead of one for each task
        visits = finishing_order(self.timeline.walk(leaf or self.leaf))
        return [decision for visit in visits for decision in self.decisions_of(visit.step, visit.task)]

    def decisions_in(self, step: Step) -> list[Decision]:
        if step.source == "input":
            return []
        return [decision for task in step.tasks for decision in self.decisions_of(step, task)]

    def decisions_of(self, step: Step, task: Task) -> list[Decision]:
        return [self.masker.record(decision) for decision in self.analysed.decisions_at(step, task)]

    def store_calls(self, step: Step) -> list[tuple[Task, Call]]:
        """The reads and writes of the long-term store, by every attempt of the step's tasks."""
        attempts = self.analysed.recording.all_attempts()
        return [
            (task, self.masker.record(call))
            for task in (step.tasks if step.source != "input" else ())
            for attempt in attempts.get(task.id, ())
            for call in attempt.calls
            if call.kind == "store"
        ]

    def driving_changes(self, step: Step) -> list[str]:
        """The paths that the step changed and its routers then decided on. None of them saw a sibling's writes."""
        values = self.analysed.recording.state(step).values
        causes = [
            (task.node, absolute(values, parse_path(cause.path)))
            for task in (step.tasks if step.source != "input" else ())
            for decision in self.analysed.decisions_at(step, task)
            if decision.kind == "router"
            for cause in decision.explanation.driven_by
            if cause.path
        ]
        return [
            change.path
            for change in self.analysed.diff(step.id).changes
            if any(node in change.nodes and overlaps(parse_path(change.path), path) for node, path in causes)
        ]

    def pending_in(self, steps: Sequence[Step]) -> list[Pending]:
        return [
            Pending(step, self.masker.record(task), self._error_of(task))
            for step in steps
            if step.source == "pending"
            for task in step.tasks
        ]

    def pending_on(self, leaf: Step | None = None) -> list[Pending]:
        """Where a branch stands still, outermost graph first."""
        leaf = leaf or self.leaf or self.analysed.leaf()
        pending = self.pending_in([leaf] if leaf else [])
        for one in pending:  # grows as it goes, to reach subgraphs of any depth
            if one.task.status != "finished":
                pending += self.pending_in(self.timeline.inside(one.task))
        return pending

    def questions(self, leaf: Step | None = None) -> list[tuple[str, Interrupt]]:
        """The interrupts that await an answer, each with the innermost node that raised it."""
        waiting = (one.task for one in self.pending_on(leaf) if one.task.status == "interrupted")
        return list({asked.id: (task.node, asked) for task in waiting for asked in task.interrupts}.values())

    def preview(self, preview: ForkPreview) -> ForkPreview:
        def masked(values: dict[str, Value]) -> dict[str, Value]:
            return {path: self.masker.value(value, path) for path, value in values.items()}

        for path, value in preview.after.items():
            self.masker.learn_value(value, parse_path(path))
        return replace(
            preview,
            before=masked(preview.before),
            after=masked(preview.after),
            decisions=tuple(map(self.masker.record, preview.decisions)),
            warnings=tuple(map(self.masker.text, preview.warnings)),
        )

    def _error_of(self, task: Task) -> Failure | None:
        if task.status != "failed":
            return None
        attempts = self.analysed.recording.attempts(task.id)
        return self.masker.record((attempts and attempts[-1].error) or Failure(kind="", message=task.error))

    def _learn_ends(self) -> None:
        """Secrets mostly arrive with the input or the config, or are still in the state at the end."""
        recording = self.analysed.recording
        for launch in recording.launches:
            for value in (launch.input, launch.config, launch.context):
                self.masker.learn_value(value)
        branch = self.timeline.branch()
        for step in (*branch[:2], *branch[-1:]):
            self.masker.learn_value(recording.state(step).values)
