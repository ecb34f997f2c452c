"""What is said of one task: how it ended, where it led, what sent it and what it read."""

from collections.abc import Iterator, Mapping, Sequence

from ..analysis.agents.tools_run import named_scope
from ..analysis.approvals import ReviewedCall, review_of
from ..analysis.routing.clauses import Phrase
from ..analysis.routing.taken_edges import Taken
from ..model.decisions import Decision
from ..model.record import Record
from ..model.runs import EDIT, Step, Task
from ..model.timeline import Visit
from ..model.topology import START, Topology
from ..model.trace import Failure
from ..model.values import Value
from ..privacy.masked_thread import MaskedThread
from .decision_view import BranchContext, DecisionView, Mention, addresses_of, decision_view, mention, route_view
from .labels import failure_label, node_in, node_label, targets_label
from .task_calls import TaskCallView, task_calls, timing_notes

_OUTCOMES = {
    "finished": "has finished",
    "failed": "failed",
    "interrupted": "is waiting for an answer",
    "waiting": "has not finished",
}
_ABANDONED = {
    "finished": "finished, but a new input came before its step did",
    "interrupted": "was not answered: a new input came instead",
    "waiting": "did not finish: a new input came first",
}
_READS_TRACED = 8  # finding who set a value means a search of the history
_LOOK_BACK = 50  # parallel tasks searched for the decision that led to a node


class TaskOutcomeView(Record, frozen=True, kw_only=True):
    """How far a task got."""

    name: str
    status: str
    outcome: str  # the status as the rest of a sentence that starts with the name
    questions: Sequence[Value]
    to_review: Sequence[ReviewedCall]  # the calls in those that are standard requests for approval
    failure: Failure | None
    handled_by: Task | None
    is_abandoned: bool  # the thread went on without it, so there is nothing to answer


class Arrival(Record, frozen=True, kw_only=True):
    by: Mention
    sentence: Sequence[Phrase]
    addresses: Mapping[str, str]


class VisitView(Record, frozen=True, kw_only=True):
    task: TaskOutcomeView
    heading: str  # empty where its decisions have headings that say as much
    decisions: Sequence[DecisionView]
    notes: Sequence[str]
    calls: Sequence[TaskCallView]  # in the functional API: this task, then those that it called
    arrival: Arrival | None  # why a task that made no decision was run
    reads: Sequence[tuple[str, Mention]]
    is_library: bool  # the node is a library's, so what it read is folded away
    was_answered: bool


def task_view(shown: MaskedThread, step: Step, task: Task) -> TaskOutcomeView:
    waiting = task.interrupts if task.status == "interrupted" else ()
    handlers = (other for other in step.tasks if other.handles and other.handles.task_id == task.id)
    handler = next(handlers, None) if task.status == "failed" else None
    is_abandoned = shown.timeline.is_abandoned(step)
    outcomes = _OUTCOMES | _ABANDONED if is_abandoned else _OUTCOMES
    return TaskOutcomeView(
        name=node_in(named_scope(shown.recording, step), task.node),
        status=task.status,
        outcome="failed, so its error handler ran" if handler else outcomes[task.status],
        questions=[asked.value for asked in waiting],
        to_review=[call for review in filter(None, map(review_of, waiting)) for call in review.calls],
        failure=shown.failure_of(task),
        handled_by=handler,
        is_abandoned=is_abandoned,
    )


def visit_view(
    branch: BranchContext, visit: Visit, focus: str = "", *, in_list: bool = False, in_lesson: bool = False
) -> VisitView:
    """`in_list` leaves out what the steps above it tell, and `in_lesson` what would give an answer away."""
    shown, step, task = branch.shown, visit.step, visit.task
    decisions, attempts = _told(branch, visit, in_list), shown.recording.attempts(task.id)
    view, taken = task_view(shown, step, task), shown.hops(visit, branch.topology)
    is_carried = any(decision.task_id != task.id for decision in decisions)  # by the hooks that its edge leads to
    notes = [] if is_carried else list(_fixed_edges(taken, branch.topology, decided=bool(decisions)))
    graph = branch.topology.inside(step.scope)
    node = graph.node(task.node) if graph else None
    taken = [hop for hop in taken if not task.handles or hop.target != task.node]
    calls = task_calls(shown, step, task)
    if task.status in ("interrupted", "waiting") or (view.failure and not decisions):
        heading = f"{view.name} {view.outcome}"
    elif decisions:
        heading = ""
    elif task.caller:
        heading = f"{view.name}, called by {node_label(task.caller.node)}"
    elif shown.timeline.is_entrypoint(step, task):
        heading, notes = f"Entrypoint {view.name}", []
    elif task.node == EDIT:
        heading = "A new branch starts here"
        notes = [f"An edit set {', '.join(task.wrote)}." if task.wrote else "The state was left as it was."]
    else:
        heading = f"{view.name} → {targets_label([edge.target for edge in taken])}" if taken else view.name
        if taken and not (shown.is_explained or in_list or task.node == START):
            notes.append("Whether a router chose this is not stored. The graph's code can tell, once it is attached.")
    notes += [*timing_notes(calls), *_handled(shown, task), *(() if in_list else _subgraph_notes(shown, step))]
    reads = attempts[-1].reads if attempts and task.node != EDIT and not in_list else None
    return VisitView(
        task=view,
        heading=heading,
        decisions=[decision_view(decision, None if in_lesson else branch, focus, shown) for decision in decisions],
        notes=notes,
        calls=calls,
        arrival=None if decisions or in_list or task.caller else _arrival(shown, visit),
        reads=list(_reads(shown, visit, reads or ())),
        is_library=bool(node and node.source and node.source.library),
        was_answered=step.source == "pending" and bool(attempts and attempts[-1].answers),
    )


def _told(branch: BranchContext, visit: Visit, in_list: bool) -> list[Decision]:
    told = branch.shown.decisions_told_at(visit, branch.leaf)
    if in_list:
        told = [one for one in told if (one.made_at or one).task_id == visit.task.id]
    return [one for one in told if not one.idle] or told


def _handled(shown: MaskedThread, task: Task) -> Iterator[str]:
    found = shown.timeline.find_task(task.handles.task_id) if task.handles else None
    if found and (failure := shown.failure_of(found[1])):
        yield f"It ran because {found[1].node} failed with {failure_label(failure)}"


def _subgraph_notes(shown: MaskedThread, step: Step) -> Iterator[str]:
    if (strand := shown.subgraph_strand(step)) and strand.overlapped:
        yield f"Subgraph call {strand.number} of {strand.of} in the outer step: it ran at the same time as another."


def _fixed_edges(taken: Sequence[Taken], root: Topology, *, decided: bool) -> Iterator[str]:
    for hop in taken:
        target = node_label(hop.target)
        if hop.kind == "join" and (graph := root.inside(hop.scope)):
            joins = (edge for edge in graph.edges if edge.target == hop.target and hop.source in edge.waits_for)
            if join := next(joins, None):
                yield f"{target} runs once all of {', '.join(join.waits_for)} have finished."
        elif hop.kind == "static" and decided:
            yield f"A fixed edge also leads to {target}, whatever the state holds."
        elif hop.kind == "static":
            yield f"No decision here: the edge to {target} is always taken."


def _arrival(shown: MaskedThread, visit: Visit) -> Arrival | None:
    if before := shown.timeline.parent(visit.step):
        for task in before.tasks[:_LOOK_BACK]:
            for decision in shown.decisions_of(before, task):
                if visit.task.node in decision.targets and decision.is_explained and not decision.idle:
                    by, sentence = mention("Sent here by", decision.made_at or decision), route_view(decision).sentence
                    return Arrival(by=by, sentence=sentence, addresses=addresses_of(shown, decision))
    return None


def _reads(shown: MaskedThread, visit: Visit, paths: Sequence[str]) -> Iterator[tuple[str, Mention]]:
    for count, path in enumerate(paths):
        writer = shown.writer(visit.step, visit.task, path, before_update=True) if count < _READS_TRACED else None
        yield path, mention("set by", writer) if writer else Mention("")
