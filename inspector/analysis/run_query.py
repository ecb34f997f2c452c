"""Find runs, and steps within a run."""

from collections.abc import Iterable, Iterator

from ..model.record import Record
from ..model.recording import Recording
from ..model.runs import Step, Task
from ..model.topology import END, START
from ..model.values import Value, is_message
from .agents.idle_steps import idle_after
from .agents.tools_run import named_scope
from .state.conditions import Condition
from .state.task_input import is_edit, state_with_defaults

_SPELLINGS = {START: "START", END: "END"}


class Query(Record, frozen=True, kw_only=True):
    """A run matches if it meets every part that is given, each at any step of any branch or subgraph."""

    node: str | None = None
    edge: tuple[str, str] | None = None  # source and target
    text: str | None = None  # in the thread's id, name or note, an error, a question or a state value, in any case
    condition: Condition | str | None = None

    @property
    def nodes(self) -> list[str]:
        """Those that it names, but for START and END."""
        ends = (*_SPELLINGS, *_SPELLINGS.values())
        named = dict.fromkeys((self.node, *(self.edge or ())))
        return [name for name in named if name and name.rpartition("/")[2] not in ends]


def matches(recording: Recording, query: Query) -> bool:
    """The parts that the timeline can answer are tried first, so most runs are ruled out without reading a state."""
    steps = recording.timeline.steps
    if query.node and not _visited(recording, query.node):
        return False
    if query.edge and not _took(recording, *query.edge):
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


def names_of(recording: Recording, step: Step, node: str) -> set[str]:
    """What a search may call it: `model`, or `billing/model` as it is printed inside a subgraph or a subagent."""
    scopes = {step.scope, named_scope(recording, step)}
    spellings = {node, _SPELLINGS.get(node, node)}
    return {"/".join((*scope[at:], name)) for scope in scopes for at in range(len(scope) + 1) for name in spellings}


def _is(recording: Recording, step: Step, node: str, name: str) -> bool:
    if "/" not in name:
        return name in (node, _SPELLINGS.get(node))
    return name.endswith((node, _SPELLINGS.get(node, node))) and name in names_of(recording, step, node)


def _visited(recording: Recording, name: str) -> bool:
    ran = ((step, task) for step in recording.timeline.steps for task in step.tasks if task.status != "waiting")
    return any(_is(recording, step, task.node, name) for step, task in ran)


def _took(recording: Recording, source: str, target: str) -> bool:
    return any(_is(recording, step, node, target) for step, node in _targets(recording, source))


def _targets(recording: Recording, source: str) -> Iterator[tuple[Step, str]]:
    """Where `source` led. That includes the nodes beyond idle middleware, since those edges are the ones shown."""
    for step in recording.timeline.steps:
        for task in step.tasks if step.source != "input" else ():
            if task.status == "finished" and _is(recording, step, task.routed_as or task.node, source):
                for leaving in (task, *(idle for _, idle in idle_after(recording, step))):
                    yield from ((step, node) for node in _onward(recording, step, leaving))
            for decision in recording.decisions(task.id) if is_edit(step) else ():
                if _is(recording, step, decision.node, source):
                    yield from ((step, node) for node in decision.targets)


def _onward(recording: Recording, step: Step, task: Task) -> list[str]:
    """No hop is stored to END, or for a handoff to the enclosing graph."""
    decisions = recording.decisions(task.id) if step.namespace and not task.hops else ()
    handoffs = [node for decision in decisions if decision.to_parent for node in decision.targets]
    return [hop.target for hop in task.hops] or handoffs or [END]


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
