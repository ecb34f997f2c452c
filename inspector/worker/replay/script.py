"""What the user did to a recorded thread, as the orders that do it again: inputs, answers and edits."""

import dataclasses
from collections.abc import Sequence
from itertools import dropwhile
from typing import Any

from langgraph.types import Command
from pydantic import BaseModel

from ...analysis.replay.likeness import Likeness
from ...analysis.replay.recorded_branch import RecordedBranch
from ...errors import InputError, LoadError
from ...model.protocol.control import Edit, Fork, Replay, Resume, RunSettings, Start
from ...model.recording import Recording
from ...model.runs import EDIT, Step, Task
from ...model.timeline import Visit
from ...model.topology import START
from ...model.trace import Launch
from ...model.values import MISSING, same, to_json
from ...store import Database
from ...store.checkpoints.channels import COMMAND_TASK, RESUME, is_field
from ..load.module_import import forget_modules, import_place
from ..load.targets import locate
from ..rebuild.reviver import Reviver, UnreadableError
from ..rebuild.stored_bytes import Rows
from ..record.whole_values import Whole
from ..run.fork_plan import Branching, plan_fork
from ..run.plans import Plan, enter, plan_resume, plan_start
from .task_pairs import TaskPairs


def require_replayable(branch: RecordedBranch) -> None:
    first = branch.recording.timeline.branch(branch.leaf)[0]
    if first.source != "input" or first.parent_id:
        cause = "The input with which this thread began is not among its checkpoints."
        raise InputError(cause, "Fork it from a stored step instead, with --reuse.")
    if any(visit.task.node == EDIT and visit.depth for visit in branch.walk):
        cause = "This branch was edited inside a subgraph, which a replay cannot do again."
        raise InputError(cause, "Replay the branch that it was forked from, with --checkpoint.")


class Script:
    """It keeps no place of its own: how far the new thread has come says what is next."""

    def __init__(self, order: Replay, database: Database, branch: RecordedBranch, pairs: TaskPairs) -> None:
        self._order, self._database, self._branch, self._pairs = order, database, branch, pairs
        self._recorded = branch.recording
        self._likeness = Likeness(self._recorded)
        self._steps = self._recorded.timeline.branch(branch.leaf)
        self._events = _events(self._steps)
        self._rows = Rows(database, self._recorded)
        self._process: tuple[int, float] | None = None  # that ran the part being repeated

    def next_event(self, own: Recording | None) -> Plan | Branching | None:
        """The next input or edit, if there is one."""
        steps = own.timeline.branch() if own else []
        done = len(_events(steps))
        if done >= len(self._events):
            return None
        event, completed = self._events[done], [step for step in steps if step.source != "pending"]
        self._change_process(event)
        planned = self._edit(event, own) if own and event.source != "input" else self._turn(event)
        plan = planned if isinstance(planned, Plan) else planned.plan
        plan.last_step = self._last_step(done, completed[-1].number + 1 if completed else -1)
        return planned

    def going_on(self, own: Recording, plan: Plan | None = None) -> Plan | None:
        """Past a pause, or with the recorded answers. `plan` is the user's own resume, which needs only its end."""
        at, number = self._place(own)
        if (last_step := self._last_step(at, number)) is not None and own.timeline.leaves[-1].number > last_step:
            return plan
        was = self._step_numbered(own.timeline.leaves[-1].number - number + self._events[at].number)
        if plan := plan or self.answering(own, was):
            plan.last_step = last_step
        return plan

    def is_at_event(self, own: Recording) -> bool:
        """Whether the original was left here too, for a new input or an edit."""
        at, number = self._place(own)
        if at + 1 >= len(self._events):
            return False
        return own.timeline.leaves[-1].number - number == self._events[at + 1].number - self._events[at].number

    def answering(self, own: Recording, was: Step | None = None) -> Plan | None:
        """None if a question has no recorded answer. `was` is the recorded step that is being resumed."""
        leaf = own.timeline.leaves[-1]
        pending = dropwhile(lambda visit: visit.step is not leaf, own.timeline.walk())
        waiting = [visit for visit in pending if visit.task.status == "interrupted"]
        if was:
            self._change_process(was)
        reviver = self._reviver(own)
        answers = {
            visit.task.interrupts[0].id: answer
            for visit in waiting
            if visit.task.interrupts and (answer := self._answer(own, visit, reviver)) is not MISSING
        }
        if waiting and not answers:
            return None
        plan = plan_resume(Resume(db=self._order.db, thread=own.run.thread, answers=answers), own)
        has_update = any(write.node == EDIT for write in own.writes(leaf))
        if was and not has_update and (update := self._update_with(was, reviver)):
            plan.input = dataclasses.replace(plan.input or Command(), update=update)
        return plan

    def _turn(self, event: Step) -> Plan:
        order, launch = self._order, self._recorded.launch_of(event)
        recorded = next((it.target for it in (launch, *self._recorded.launches[::-1]) if it and it.target), "")
        if not (target := order.target or recorded):
            raise LoadError("This thread does not say which graph ran it.", "Name the graph, as file.py:name.")
        if launch and target == recorded:  # other code, such as another checkout's, runs where it is asked to
            enter(launch.folder)
        settings = self._settings(event, launch)
        start = Start(target=target, db=order.db, thread=order.thread, config=settings.config, context=settings.context)
        return plan_start(start, lambda graph: self._input(event, launch, Reviver([graph])))

    def _input(self, event: Step, launch: Launch | None, reviver: Reviver) -> Any:
        blob = self._rows.body("", event.id).blobs.get(START)
        try:
            if blob is None:
                raise UnreadableError("is not stored")
            return self._as_given(reviver.revive(*blob), event)
        except UnreadableError as error:
            if launch is None:
                raise InputError(f"The input at step {event.number} {error}.", "Start a new run with it.") from None
            return launch.input

    def _as_given(self, given: Any, event: Step) -> Any:
        """A model is stored with all its fields, but LangGraph writes those that are None only if they were set."""
        copied = self._step_numbered(event.number + 1)
        if isinstance(given, BaseModel) and copied and copied.source == "loop":
            given.model_fields_set.intersection_update(field for task in copied.tasks for field in task.wrote)
        return given

    def _edit(self, event: Step, own: Recording) -> Branching:
        before, after = self._recorded.state_before(event).values, self._recorded.state(event).values
        changed = [field for field, value in after.items() if not same(before.get(field, MISSING), value)]
        blobs, reviver = self._rows.body("", event.id).blobs, self._reviver(own)
        edits = (Edit(path=it, value=_revived(reviver, blobs.get(it), to_json(after[it]))) for it in changed)
        launch, attempts = self._recorded.launch_of(event), self._branch.attempts(event.id)
        hops = [hop for task in event.tasks for hop in task.hops]
        has_sends = any(hop.via != "edge" for hop in hops)
        # Our fork says whether it asked the routers again. Of update_state, only where it led is known.
        reroutes = any(attempt.decisions for attempt in attempts) if attempts else has_sends
        leaf = own.timeline.leaves[-1]
        order = Fork(
            db=self._order.db,
            thread=own.run.thread,
            step_id=(reroutes and leaf.source == "pending" and leaf.parent_id) or leaf.id,
            edits=tuple(edits),
            settings=self._settings(event, launch) if launch else None,
            next_nodes=None if attempts or has_sends else tuple(hop.target for hop in hops),
        )
        return plan_fork(order, self._database, own, guarded=False)

    def _reviver(self, own: Recording) -> Reviver:
        """Stored objects are built of today's classes, so their modules are imported first."""
        import_place(locate(own.launches[-1].target)[0])
        return Reviver([])

    def _settings(self, step: Step, launch: Launch | None) -> RunSettings:
        if launch is None:
            return RunSettings(config=self._rows.configured(step))
        return RunSettings(config=launch.config, context=launch.context)

    def _answer(self, own: Recording, visit: Visit, reviver: Reviver) -> Any:
        """An approval of one thing is none of another, so a changed question has none unless changes are accepted."""
        if (original := self._pairs.of(visit.task.id)) is None:
            return MISSING
        attempts = self._branch.attempts(original.task.id)
        rows = self._rows.written_on(original.step.namespace, original.step.parent_id or "")
        stored = {it.task_id: _revived(reviver, (it.tag, it.data), []) for it in rows if it.channel == RESUME}
        own_answers = stored.get(original.task.id, [])
        answers = own_answers if isinstance(own_answers, list) else [own_answers]
        if attempts:  # a saver may keep only a task's first answer, but it keeps that one's type
            typed = [*answers, stored.get(COMMAND_TASK)]
            answers = [next((it for it in typed if Whole(it).value == one), one) for one in attempts[-1].answers]
        asking = own.attempts(visit.task.id)[-1]
        asked = [
            it
            for it in attempts
            if self._likeness.same_questions(it, asking) and len(it.answers) >= len(asking.answers)
        ]
        if not asked and any(it.questions for it in attempts) and not self._order.accepts:
            return MISSING
        at = len((asked[0] if asked else asking).answers)
        return answers[at] if at < len(answers) else MISSING

    def _update_with(self, was: Step, reviver: Reviver) -> list[tuple[str, Any]]:
        """That of the Command which resumed `was`."""
        if not any(write.task_id == COMMAND_TASK for write in self._recorded.writes(was)):
            return []
        rows = (row for row in self._rows.written_on("", was.parent_id or "") if row.task_id == COMMAND_TASK)
        return [(row.channel, _revived(reviver, (row.tag, row.data), None)) for row in rows if is_field(row.channel)]

    def _place(self, own: Recording) -> tuple[int, int]:
        """Which event the new thread repeated last, and the number of its step there."""
        events = _events(own.timeline.branch())
        return min(len(events), len(self._events)) - 1, events[-1].number

    def _last_step(self, at: int, number: int) -> int | None:
        """Where the recorded run was left unfinished after event `at`, which has `number` in the new thread."""
        event, last = self._events[at], self._steps[-1]
        if at + 1 < len(self._events):
            last = self._steps[self._steps.index(self._events[at + 1]) - 1]
            abandoned = [one.task for one in self._branch.walk if one.step.id == f"{last.id}+"]
            if last.source == "loop" and not abandoned and not any(task.hops for task in last.tasks):
                return None
            return last.number + _were_tried(abandoned) - event.number + number
        is_paused = last.source == "pending" and not _were_tried(last.tasks)
        return last.number - 1 - event.number + number if is_paused else None

    def _step_numbered(self, number: int) -> Step | None:
        return next((step for step in self._steps if step.number == number), None)

    def _change_process(self, step: Step) -> None:
        """What a module holds, such as a counter or a cache, lasts as long as it did when the thread was recorded."""
        launch = self._recorded.launch_of(step)
        process = (launch.pid, launch.process_started) if launch else (0, 0.0)
        if process != self._process:
            forget_modules()
        self._process = process


def _events(steps: list[Step]) -> list[Step]:
    return [step for step in steps if step.source in ("input", "update", "fork")]


def _were_tried(tasks: Sequence[Task]) -> bool:
    return any(task.status in ("failed", "interrupted") for task in tasks)


def _revived(reviver: Reviver, stored: tuple[Any, Any] | None, otherwise: Any) -> Any:
    try:
        return reviver.revive(*stored) if stored else otherwise
    except UnreadableError:
        return otherwise
