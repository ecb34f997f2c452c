"""What is said of a step's changes: which drove a route, who made each, and what LangGraph dropped."""

from collections.abc import Sequence, Set
from typing import NamedTuple

from ..analysis.agents.deep_agents import DELTA_REDUCERS
from ..analysis.state.private_keys import is_private
from ..analysis.state.task_input import dropped_by, reducer_of, without_result
from ..model.changes import Change, FieldDiff
from ..model.previews import literal
from ..model.record import Record
from ..model.runs import RETURN, Step, Task, Write
from ..model.topology import END, START
from ..model.values import Json
from ..privacy.masked_thread import MaskedThread
from .decision_view import Mention
from .labels import node_in, node_label


class ChangeView(NamedTuple):
    change: Change
    drove: bool
    by: str  # empty where the step's one task wrote it


class FieldView(Record, frozen=True, kw_only=True):
    name: str
    drove: bool
    changes: Sequence[ChangeView]
    unchanged: str  # said of a field that was written and has no changes
    inferred: str
    kept: int  # items or keys that stayed as they were
    returned: Sequence[Write]  # where the changes do not show what the nodes returned
    reducer: str


class DiffView(Record, frozen=True, kw_only=True):
    fields: Sequence[FieldView]  # those that drove a route come first
    untouched: Sequence[str]
    driving: Set[str]  # the fields that drove a route, written or not
    applied: bool
    unreadable: str
    dropped: Sequence[str]
    passed_up: Mention | None = None  # the caller, whose step holds an update that left by Command.PARENT


def diff_view(shown: MaskedThread, step: Step, task: Task | None = None) -> DiffView:
    """With a `task`, the dropped keys and the deciding fields are only that task's."""
    diff = shown.diff(step)
    tasks = () if step.source == "input" else (task,) if task else step.tasks
    drove = set(shown.driving_changes(step))
    driving = {change.field for change in diff.changes if change.path in drove}
    decisions = [decision for one in tasks for decision in shown.decisions_of(step, one)]
    driving.update(cause.field for decision in decisions for cause in decision.explanation.driven_by)
    unchanged = "written but unchanged" if diff.applied else "written, but not yet in the state"
    if shown.timeline.is_abandoned(step):
        unchanged = "written, but a new input came before it reached the state"

    def by(change: Change) -> str:
        names = ", ".join(map(node_label, dict.fromkeys(change.nodes)))
        return "no stored write" if not names else f"by {names}" if len(step.tasks) > 1 else ""

    def field_view(field: FieldDiff) -> FieldView:
        is_guess = field.inferred and reducer_of(shown.recording, step, field.field) not in DELTA_REDUCERS
        return FieldView(
            name=field.field,
            drove=field.field in driving,
            changes=[ChangeView(change, change.path in drove, by(change)) for change in field.changes],
            unchanged="" if field.changes else "written" if diff.unreadable else unchanged,
            inferred=f"{field.field} is inferred from its writes, with a guessed reducer." if is_guess else "",
            kept=field.kept if field.changes else 0,
            returned=field.writes if field.merged or not diff.applied else (),
            reducer=(field.merged and reducer_of(shown.recording, step, field.field)) or "",
        )

    dropped = (
        _dropped(one, key, value)
        for one in tasks
        for attempt in shown.recording.attempts(one.id)
        for key, value in dropped_by(step, attempt).items()
        if not is_private(shown.recording, step, one, key)
    )
    results = {RETURN}  # a task's result is no state, and neither is an entrypoint's
    if any(field.field == END for field in diff.fields):
        values = shown.state(step).values
        results |= {END, *(values.keys() - without_result(values).keys())}
    fields = (field_view(field) for field in diff.fields if field.field not in results)
    return DiffView(
        fields=sorted(fields, key=lambda field: (not field.drove, not field.changes)),
        untouched=diff.untouched,
        driving=driving,
        applied=diff.applied,
        unreadable=diff.unreadable and f"What changed is not known. {diff.unreadable}",
        dropped=list(dict.fromkeys(dropped)),
        passed_up=_passed_up(shown, step) if any(decision.to_parent for decision in decisions) else None,
    )


def _passed_up(shown: MaskedThread, step: Step) -> Mention | None:
    if (found := shown.timeline.find_task(step.parent_task or "")) is None:
        return None
    where = f"{node_in(found[0].scope, found[1].node)}, step {found[0].number}"
    return Mention("It left by Command.PARENT, so any update is written to the parent graph, by", where, found[1].id)


def _dropped(task: Task, key: str, value: Json) -> str:
    lead, schema = ("The input had", "input") if task.node == START else ("Returned", "state's")
    return f"{lead} {key} = {literal(value)}, which LangGraph dropped: it is not in the {schema} schema."
