"""Find runs, and steps within a run."""

from collections.abc import Iterable, Iterator

from ..model.record import Record
from ..model.recording import Recording
from ..model.runs import Step
from ..model.topology import END, START
from ..model.values import Value, is_message
from .state.conditions import Condition
from .state.task_input import is_edit, state_with_defaults

_SPELLINGS = {"START": START, "END": END}


class Query(Record, frozen=True, kw_only=True):
    """A run matches if it meets every part that is given, each at any step of any branch or subgraph."""

    node: str | None = None
    edge: tuple[str, str] | None = None  # source and target
    text: str | None = None  # in the thread's id, name or note, an error, a question or a state value, in any case
    condition: Condition | str | None = None

    @property
    def nodes(self) -> list[str]:
        """Those that it names, but for START and END."""
        named = filter(None, (self.node, *(self.edge or ())))
        return [name for name in named if _SPELLINGS.get(name, name) not in (START, END)]


def matches(recording: Recording, query: Query) -> bool:
    """The parts that the timeline can answer are tried first, so most runs are ruled out without reading a state."""
    steps = recording.timeline.steps
    if query.node and not any(task.node == query.node and task.status != "waiting" for s in steps for task in s.tasks):
        return False
    if query.edge and not _took(recording, *(_SPELLINGS.get(name, name) for name in query.edge)):
        return False
    if query.text and not _mentions(recording, query.text.casefold()):
        return False
    return not query.condition or _first(recording, _parsed(query.condition), reversed(steps)) is not None


def first_step_where(recording: Recording, condition: Condition | str, leaf: Step | None = None) -> Step | None:
    """The first step of a branch, subgraphs included, after which the condition holds."""
    steps = {visit.step.id: visit.step for visit in recording.timeline.walk(leaf)}
    return _first(recording, _parsed(condition), sorted(steps.values(), key=lambda step: step.id))


def _parsed(condition: Condition | str) -> Condition:
    return Condition(condition) if isinstance(condition, str) else condition


def _first(recording: Recording, condition: Condition, steps: Iterable[Step]) -> Step | None:
    for step in steps:
        if step.source in ("input", "pending"):
            continue
        state = state_with_defaults(recording, step)
        # A subgraph that lacks the fields says nothing about them: there, `not approved` would always hold.
        foreign = step.namespace and condition.fields and not any(field in state.as_seen for field in condition.fields)
        if not state.unreadable and not foreign and condition.holds(state.as_seen):
            return step
    return None


def _took(recording: Recording, source: str, target: str) -> bool:
    for step in recording.timeline.steps:
        for task in step.tasks:
            if (task.routed_as or task.node) != source or task.status != "finished" or step.source == "input":
                continue
            if any(hop.target == target for hop in task.hops) or (target == END and not task.hops):
                return True
        if is_edit(step):
            decisions = (decision for task in step.tasks for decision in recording.decisions(task.id))
            if any(decision.node == source and target in decision.targets for decision in decisions):
                return True
    return False


def _mentions(recording: Recording, text: str) -> bool:
    """Whatever was ever in the state was written to it or is in it at the end of a branch, unless changed in place."""
    timeline, run = recording.timeline, recording.run
    errors = (task.error for step in timeline.steps for task in step.tasks)
    if any(text in found.casefold() for found in (run.thread, run.name, run.note, run.reason, *errors)):
        return True
    questions = (asked.value for step in timeline.steps for task in step.tasks for asked in task.interrupts)
    if any(text in found.casefold() for found in _texts(questions)):
        return True
    whole = (*timeline.leaves, *(step for step in timeline.steps if is_edit(step) or not step.tasks))
    if any(text in found.casefold() for step in whole for found in _texts(recording.state(step).values.values())):
        return True
    written = (write.value for step in timeline.steps for write in recording.writes(step))
    return any(text in found.casefold() for found in _texts(written))


def _texts(values: Iterable[Value]) -> Iterator[str]:
    for value in values:
        stack = [value]
        while stack:
            item = stack.pop()
            if isinstance(item, str):
                yield item
            elif is_message(item):
                stack += (part for key, part in item.items() if key not in ("type", "id"))
            elif isinstance(item, dict):
                stack += item.values()
            elif isinstance(item, list | tuple):
                stack += item
            elif type(item) in (int, float) and abs(item) < 1e100:
                yield str(item)
