"""A thread as it may be shown or shared: every record leaves through the masker."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from ..analysis.agents.idle_steps import is_idle
from ..analysis.agents.langchain_agent import hook_of
from ..analysis.agents.tools_run import tools_run
from ..analysis.analysed_thread import AnalysedThread
from ..analysis.concurrency import Strand
from ..analysis.origins.chain import WHOLE, Reach, chain_of
from ..analysis.origins.consequences import consequences_of
from ..analysis.origins.makings import question_about
from ..analysis.origins.waypoints import Question
from ..analysis.replay.recorded_branch import RecordedBranch, reuse_of
from ..analysis.replay.report import ReplayReport, Tally, effects_of, report_on, tally_of
from ..analysis.routing.decision_evidence import Repeat, finishing_order
from ..analysis.routing.driving_paths import driving_paths
from ..analysis.routing.taken_edges import Taken, hops_of
from ..analysis.state.task_input import state_with_defaults
from ..errors import InputError, NotFoundError
from ..model.changes import StepDiff
from ..model.decisions import Decision, Writer
from ..model.derivations import Chain, Consequences, Making
from ..model.findings import Finding
from ..model.paths import overlaps, parse_path
from ..model.protocol.control import Progress
from ..model.runs import Interrupt, RunSummary, State, Step, Task
from ..model.timeline import Timeline, Visit
from ..model.topology import START, Topology
from ..model.trace import Call, Failure, Launch
from ..model.values import Value
from .masked_recording import MaskedRecording
from .masking import Masker, Unmasked
from .redaction import Redactor

_READ_SINGLY = 30  # tasks


class Pending(NamedTuple):
    """A task of a step that has not completed, and so has no checkpoint."""

    step: Step
    task: Task
    error: Failure | None


class MaskedThread:
    """The only form in which a view gets a thread. Whatever it returns is masked.

    Run an analysis on `recording` where masked values will do. What needs the real ones, such as whether a secret
    changed and who wrote it, is a method here.

    Finding every copy of a secret means reading every state, which a long thread gets only with `thorough`.
    """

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
        self._analysed = analysed
        self._redact = redact
        self._thorough = thorough or bool(redact)
        self._reports: dict[str, ReplayReport] = {}  # by leaf
        self.id = analysed.thread
        self.is_masked = not show_secrets
        self.recording = (
            MaskedRecording(analysed.recording, lambda: self._masker) if self.is_masked else analysed.recording
        )
        self.leaf: Step | None = None  # the end of the branch that is meant where none is named; by default the newest
        if redact and (unmatched := self._masker.unmatched):
            fields = ", ".join(self.state().values) or "none"
            raise InputError(
                f"Nothing in this run is at {' or '.join(map(repr, unmatched))}, so nothing would be redacted.",
                f"Check the path. The state's fields are {fields}.",
            )

    # The thread as a whole

    @cached_property
    def run(self) -> RunSummary:
        return self.recording.run

    @property
    def timeline(self) -> Timeline:
        return self.recording.timeline

    @property
    def target(self) -> str:
        """What the newest launch says that it ran."""
        return self._analysed.target

    @property
    def losses(self) -> tuple[str, ...]:
        """What is not known of it because it was read from an Agent Server."""
        return self._analysed.losses

    @property
    def is_explained(self) -> bool:
        """Whether its decisions were recorded, or have been reproduced from its code."""
        return self._analysed.recording.run.recorded or bool(self._analysed.reproduced)

    def require_runnable(self) -> None:
        self._analysed.require_runnable()

    def topology(self, step: Step | None = None) -> Topology:
        """The graph to draw: the recorded one, with any hop that it did not declare."""
        return self._masker.record(self._analysed.topology(step))

    def follow(self, progress: Progress) -> None:
        """Show how one launch ended, though another has since run on a branch of its own, or storing its end failed."""
        leaf = self.timeline.leaf_of(self.timeline.step(progress.head)) if progress.head else None
        if leaf and (leaf is not self.timeline.leaves[-1] or self.recording.launches[-1].id != progress.launch):
            self.leaf = leaf
            completed = (step for step in self.timeline.branch(leaf) if step.source not in ("input", "pending"))
            steps = sum([task.node for task in step.tasks] != [START] for step in completed)
            self.run = replace(self.run, status=progress.status, reason=self._masker.text(progress.reason), steps=steps)
        if progress.error and (self.leaf or self.run.status != "failed"):
            self.failure = self._masker.record(progress.error)
            self.run = replace(self.run, status="failed", reason=f"{self.failure.kind}: {self.failure.message}")

    @cached_property
    def failure(self) -> Failure | None:
        """What ended the newest branch, if it failed."""
        if self.run.status != "failed":
            return None
        launches = self.recording.launches
        if launches and launches[-1].error:
            return launches[-1].error
        return next((one.error for one in self.pending_on() if one.error), Failure(kind="", message=self.run.reason))

    @property
    def findings(self) -> list[Finding]:
        return [self._masker.record(finding) for finding in self._analysed.findings]  # none needs no masker

    def findings_if_quick(self) -> list[Finding]:
        """A long run is diagnosed only when its findings are asked for."""
        return self._masker.records(self._analysed.findings_if_quick())

    # Replays, and forks that reuse replies

    def replay_report(self, leaf: Step | None = None) -> ReplayReport | None:
        """None unless the branch is a replay. Raises NotFoundError if its original has been deleted."""
        recording, end = self._analysed.recording, self._end(leaf)
        reuse = reuse_of(recording, end)
        if not (end and reuse and reuse.original):
            return None
        if end.id not in self._reports:
            analysed = AnalysedThread(self._analysed.database, reuse.original)
            report = self._masker.record(report_on(RecordedBranch(analysed.recording, reuse), recording, end))
            self._reports[end.id] = MaskedThread(analysed, show_secrets=not self.is_masked)._masker.record(report)
        return self._reports[end.id]

    def reuse_tally(self, leaf: Step | None = None) -> Tally | None:
        """None unless the branch is a fork that reuses replies."""
        recording, end = self._analysed.recording, self._end(leaf)
        reuse = reuse_of(recording, end)
        if not (end and reuse) or reuse.original:
            return None
        return self._masker.record(tally_of(RecordedBranch(recording, reuse), recording, end))

    def effects(self, leaf: Step | None = None) -> Sequence[tuple[str, str]]:
        """Each node with something that it was seen to do outside the graph."""
        recording = self._analysed.recording
        effects = effects_of(recording, recording.timeline.walk(self._end(leaf)))
        return [(node, self._masker.text(source)) for node, source in effects]

    def _end(self, leaf: Step | None) -> Step | None:
        return self._real(leaf) if (leaf := leaf or self.leaf) else self._analysed.leaf()

    # Branches and steps

    def branch_end(self, branch: str = "") -> Step | None:
        """The end of the newest branch through the step whose id ends in `branch`, or else of the newest of all."""
        leaf = self._analysed.leaf(branch)
        return leaf and self.timeline.step(leaf.id)

    def step_numbered(self, number: int) -> Step:
        """The root graph's step with that number, on the newest branch."""
        return self.timeline.step(self._analysed.step_numbered(number).id)

    def launch_of(self, step: Step) -> Launch | None:
        return self.recording.launch_of(step)

    def state(self, step: Step | None = None) -> State:
        """By default, at the end of the newest branch."""
        step = step or self.leaf or self.branch_end()
        return state_with_defaults(self.recording, step) if step else State(values={})

    def inferred_fields(self, step: Step) -> tuple[str, ...]:
        """`state(step).inferred`, without the cost of masking the state."""
        return self._analysed.recording.state(self._real(step)).inferred

    def diff(self, step: Step) -> StepDiff:
        return self._masker.record(self._analysed.diff(step.id))

    def writer(self, step: Step, task: Task, path: str, *, before_update: bool = False) -> Writer | None:
        """Who last changed `path` as the task's routers saw it, or with `before_update` as its node did."""
        return self._analysed.lineage.writer(*self._real_task(step, task), path, before_update=before_update)

    def store_calls(self, step: Step) -> list[tuple[Task, Call]]:
        """The reads and writes of the long-term store, by every attempt of the step's tasks."""
        return self._calls(step, lambda call: call.kind == "store")

    def failed_calls(self, step: Step) -> list[tuple[Task, Call]]:
        """Likewise, the model, tool and retriever calls that raised."""
        return self._calls(step, lambda call: call.error is not None and call.kind not in ("store", "chain"))

    def _calls(self, step: Step, is_wanted: Callable[[Call], bool]) -> list[tuple[Task, Call]]:
        attempts = self._analysed.recording.all_attempts()
        return [
            (task, self._masker.record(call))
            for task in (step.tasks if step.source != "input" else ())
            for attempt in attempts.get(task.id, ())
            for call in attempt.calls
            if is_wanted(call)
        ]

    def tools_run(self, visit: Visit) -> list[str]:
        """The names of the tools or subagents behind a task of a tool node."""
        names = tools_run(self._analysed.recording, *self._real_task(visit.step, visit.task))
        return [self._masker.text(name) for name in names]

    def task_strand(self, step: Step, task: Task) -> Strand | None:
        """For a call of a `@task` function, its place among those of its caller."""
        return self._analysed.task_strands(step.id)[task.id] if task.caller else None

    def subgraph_strand(self, step: Step) -> Strand | None:
        """For a subgraph's step, the place of that call among those made in the same outer step."""
        caller = self._analysed.timeline.find_task(step.parent_task) if step.parent_task else None
        return self._analysed.subgraph_strands(caller[0].id).get((step.parent_task, step.namespace)) if caller else None

    # Decisions

    def decides(self, step: Step, task: Task) -> bool:
        """Whether the task is known to have made a choice."""
        return self._analysed.decisions.decides(step, task)

    def is_idle(self, visit: Visit) -> bool:
        """Whether it is a middleware's step that changed nothing. See `decisions_told_at` for what its router did."""
        return is_idle(self._analysed.recording, *self._real_task(visit.step, visit.task))

    def idle_among(self, visits: Sequence[Visit]) -> set[int]:
        hooks = [visit for visit in visits if hook_of(visit.task.node)]
        if len(hooks) > _READ_SINGLY:
            self._analysed.recording.all_attempts()  # one query instead of one for each task
        return {visit.index for visit in hooks if self.is_idle(visit)}

    def decisions_told_at(self, visit: Visit, leaf: Step | None = None) -> list[Decision]:
        """The task's own, and those that the idle steps after it carried out for it, as for a model's tool call."""
        told, visits = self.decisions_of(visit.step, visit.task), self.timeline.walk(leaf or self.leaf)
        for at in range(visit.index + 1, len(visits)):
            if visits[at].depth > visit.depth:
                continue
            if not self.is_idle(visits[at]):
                break
            later = self.decisions_of(visits[at].step, visits[at].task)
            told += [one for one in later if one.made_at and one.made_at.task_id == visit.task.id]
        return told

    def decisions(self, leaf: Step | None = None) -> list[Decision]:
        """Those of a branch, in the order made."""
        self._analysed.recording.all_decisions()  # one query instead of one for each task
        visits = finishing_order(self.timeline.walk(leaf or self.leaf))
        return [decision for visit in visits for decision in self.decisions_of(visit.step, visit.task)]

    def decisions_in(self, step: Step) -> list[Decision]:
        if step.source == "input":
            return []
        return [decision for task in step.tasks for decision in self.decisions_of(step, task)]

    def decisions_told_in(self, step: Step) -> list[Decision]:
        """With those that are listed under its number, although an idle step after it holds them."""
        leaf = self.timeline.leaf_of(step)
        visits = (visit for visit in self.timeline.walk(leaf) if visit.step.id == step.id)
        return [decision for visit in visits for decision in self.decisions_told_at(visit, leaf)]

    def decisions_of(self, step: Step, task: Task) -> list[Decision]:
        return self._masker.records(self._real_decisions(step, task))

    def seen(self, step: Step, task: Task, decision: Decision) -> dict[str, Value]:
        """The state that the decision was made on."""
        state: dict[str, Value] = self._masker.value(
            self._analysed.decisions.seen(*self._real_task(step, task), decision)
        )
        return state

    def stored_decisions(self, task_id: str) -> list[Decision]:
        """Those recorded or reproduced, without the look-up of who set each value."""
        return self._masker.records(self._analysed.stored_decisions(task_id))

    def hops(self, visit: Visit, topology: Topology | None) -> list[Taken]:
        """The edges that a task took. They hold only names, so this is quick enough for a pass over every task."""
        return hops_of(visit, self._analysed.stored_decisions(visit.task.id), topology)

    def overruled(self, leaf: Step | None = None) -> set[str]:
        """The tasks whose routers a fork's edit evaluated again, so that this branch did not follow their choice."""
        return self._analysed.overruled(leaf and self._real(leaf))

    def repeats(self, step: Step, task: Task, leaf: Step | None = None) -> dict[str, Repeat]:
        """By router, its previous decision on the branch and what has changed since."""
        return {
            decision.router: self._masker.record(repeat)
            for decision in self._real_decisions(step, task)
            if (repeat := self._analysed.decisions.since_last_time(decision, leaf and self._real(leaf)))
        }

    def driving_changes(self, step: Step) -> list[str]:
        """The paths that the step changed and its routers then decided on. None of them saw a sibling's writes."""
        causes = list(driving_paths(self._analysed.recording, self._real(step), self._analysed.decisions_at))
        return [
            self._masker.path(change.path)
            for change in self._analysed.diff(step.id).changes
            if any(node in change.nodes and overlaps(parse_path(change.path), path) for node, path in causes)
        ]

    # Origins

    def question(self, path: str, step: Step | None = None) -> Question:
        """About the state after a step, by default at the end of the newest branch."""
        if (step := step or self.leaf or self.branch_end()) is None:
            raise NotFoundError(f"Thread {self.id!r} has no steps yet.", "Ask again once it has stored one.")
        return Question(path, step.id)

    def question_about(self, decision: Decision, path: str) -> Question | None:
        """About a value that the decision was made on. None for a decision that this thread does not hold."""
        found = self.timeline.find_task(decision.task_id)
        return question_about(decision, found[0], path) if found and path else None

    def origin(self, question: Question, reach: Reach = WHOLE, text: str = "") -> Chain:
        """With `text`, it also tells where that first appeared. The search sees only what is not masked."""
        analysed = self._analysed
        return self._masker.record(
            chain_of(analysed.recording, analysed.lineage, question, self._masker.value, reach, text)
        )

    def makings(self, decision: Decision) -> dict[str, Making]:
        """By path, how the values that drove a decision came to be set, where that is known."""
        found = self._masker.records(self._analysed.makings.behind(decision, self._masker.value))
        return {making.path: making for making in found}

    def consequences(self, question: Question, leaf: Step | None = None) -> Consequences:
        analysed, end = self._analysed, leaf or self.leaf
        return self._masker.record(
            consequences_of(
                analysed.recording,
                analysed.lineage,
                question,
                end and self._real(end),
                analysed.stored_decisions,
                self._masker.value,
            )
        )

    def routes_in(self, found: Consequences) -> list[tuple[Decision, int]]:
        """The decisions that a value had a part in, each with the index of the link that drove it."""
        return [
            (decision, at)
            for task_id, router, at in found.routes
            if (located := self.timeline.find_task(task_id))
            for decision in self.decisions_of(*located)
            if decision.router == router
        ]

    # Where it stands still

    def pending_in(self, steps: Sequence[Step]) -> list[Pending]:
        pending = (self.timeline.step(step.id) for step in steps if step.source == "pending")
        return [Pending(step, task, self.failure_of(task)) for step in pending for task in step.tasks]

    def pending_on(self, leaf: Step | None = None) -> list[Pending]:
        """Where a branch stands still, outermost graph first."""
        leaf = leaf or self.leaf or self.branch_end()
        pending = self.pending_in([leaf] if leaf else [])
        for one in pending:  # grows as it goes, to reach subgraphs of any depth
            if one.task.status != "finished":
                pending += self.pending_in(self.timeline.inside(one.task))
        return pending

    def questions(self, leaf: Step | None = None) -> list[tuple[str, Interrupt]]:
        """The interrupts that await an answer, each with the innermost node that raised it."""
        waiting = (one.task for one in self.pending_on(leaf) if one.task.status == "interrupted")
        return list({asked.id: (task.node, asked) for task in waiting for asked in task.interrupts}.values())

    def failed_questions(self, leaf: Step | None = None) -> list[tuple[str, Interrupt]]:
        """Likewise, those that can be answered again because their node failed."""
        leaf = leaf or self.leaf or self.branch_end()
        failed = self.timeline.failed_questions(leaf) if leaf else []
        return list({asked.id: (visit.task.node, asked) for visit, asked in failed}.values())

    def failure_of(self, task: Task) -> Failure | None:
        if task.status != "failed":
            return None
        attempts = self.recording.attempts(task.id)
        return (attempts[-1].error if attempts else None) or Failure(kind="", message=task.error)

    @cached_property
    def _masker(self) -> Masker:
        if not self.is_masked:
            return Unmasked()
        masker, recording = Redactor(self._redact) if self._redact else Masker(), self._analysed.recording
        (masker.learn if self._thorough else masker.learn_for_screen)(recording)
        return masker

    def _real(self, step: Step) -> Step:
        """Analyses tell steps apart by identity, and the masked timeline holds a copy of a step with an error."""
        return self._analysed.timeline.step(step.id)

    def _real_task(self, step: Step, task: Task) -> tuple[Step, Task]:
        real = self._real(step)
        return real, task if real is step else next((one for one in real.tasks if one.id == task.id), task)

    def _real_decisions(self, step: Step, task: Task) -> Sequence[Decision]:
        return self._analysed.decisions_at(*self._real_task(step, task))
