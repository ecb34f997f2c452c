"""What every check is given, and what it gives back."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ...model.decisions import Decision
from ...model.derivations import Provenance
from ...model.findings import Severity
from ...model.paths import StatePath, field_of
from ...model.previews import literal
from ...model.record import Record
from ...model.recording import Recording
from ...model.runs import EDIT, Step, Task
from ...model.timeline import Visit
from ...model.topology import START, Field, Node, Router, Scope, Source, Topology
from ...model.trace import Attempt, Call
from ...model.values import MISSING, Json, Value, is_message
from ...privacy.masking import mask
from ..routing.decision_evidence import Decisions
from ..state.stable_paths import Place
from ..state.task_input import graph_of

SAMPLED_VISITS = 50
"""Checks that must read states do so for this many visits of each node, and at the end of each branch."""

_LAMBDA = "<lambda>"


class At(NamedTuple):
    """One task of a thread."""

    step: Step
    task: Task


class Fault(Record, frozen=True, kw_only=True):
    """A finding before it has its code. Faults alike in node, field and `about` are reported once."""

    severity: Severity
    message: str
    fix: str
    at: At
    field: str | None = None
    node: str | None = ""  # by default the task's; None where no one node is at fault
    location: str | None = None  # by default the node's first line
    about: str = ""


class CheckInput:
    """One thread, with the views of it that the checks share."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.timeline = recording.timeline
        self.decisions = Decisions(recording)
        self._attempts = recording.all_attempts()
        self._recorded = recording.all_decisions()
        self._graphs: dict[str, Topology | None] = {}

    @cached_property
    def tasks(self) -> list[At]:
        """Of all branches and subgraphs, oldest first."""
        return [At(step, task) for step in self.timeline.steps if step.source != "input" for task in step.tasks]

    @cached_property
    def branches(self) -> list[list[Visit]]:
        """Newest first."""
        return [self.timeline.walk(leaf) for leaf in reversed(self.timeline.leaves)]

    @cached_property
    def passes(self) -> list[list[Step]]:
        """The steps of each call of a graph or subgraph, from its input to where it ended or now stands."""
        passes: dict[str, list[Step]] = {}
        for visits in self.branches:
            current: dict[tuple[str, str | None], list[Step]] = {}
            begun = []
            for visit in visits:
                step, key = visit.step, (visit.step.namespace, visit.step.parent_task)
                if key not in current or visit.task.node == START:
                    current[key] = []
                    begun.append(current[key])
                if not current[key] or current[key][-1] is not step:
                    current[key].append(step)
            passes |= {steps[-1].id: steps for steps in begun}
        return list(passes.values())

    @cached_property
    def _passes_by_step(self) -> dict[str, list[Step]]:
        return {step.id: steps for steps in reversed(self.passes) for step in steps}

    def pass_of(self, step: Step) -> list[Step]:
        """On the newest branch that has the step."""
        return self._passes_by_step.get(step.id, [step])

    def later(self, at: At) -> list[At]:
        """The tasks of the later steps of the same call of the same graph."""
        return [At(step, task) for step in self.pass_of(at.step) if step.id > at.step.id for task in step.tasks]

    @cached_property
    def sampled(self) -> list[Step]:
        """The completed steps whose states are worth reading. A node's fault shows early, whatever the run's length."""
        visits: Counter[tuple[Scope, str]] = Counter()
        last = {(leaf.parent_id if leaf.source == "pending" else leaf.id) for leaf in self.timeline.leaves}
        steps = []
        for step in self.timeline.steps:
            if step.source not in ("input", "pending"):
                nodes = {(step.scope, task.node) for task in step.tasks}
                visits.update(nodes)
                if step.id in last or any(visits[node] <= SAMPLED_VISITS for node in nodes):
                    steps.append(step)
        return steps

    @cached_property
    def made(self) -> list[tuple[At, Decision]]:
        """The recorded decisions."""
        return [(at, decision) for at in self.tasks for decision in self._recorded.get(at.task.id, ())]

    @cached_property
    def tried(self) -> list[tuple[At, Attempt]]:
        return [(at, attempt) for at in self.tasks for attempt in self.attempts(at.task)]

    @cached_property
    def calls(self) -> list[tuple[At, Attempt, Call]]:
        return [(at, attempt, call) for at, attempt in self.tried for call in attempt.calls]

    @cached_property
    def writers(self) -> dict[tuple[Scope, str], At]:
        """The first task that wrote each field."""
        return {(at.step.scope, field): at for at in reversed(self.tasks) for field in at.task.wrote}

    @cached_property
    def first_visits(self) -> dict[Scope, dict[str, At]]:
        """By graph, the first task of each node that ran."""
        visits: dict[Scope, dict[str, At]] = defaultdict(dict)
        for at in self.tasks:
            if at.task.status != "waiting":
                visits[at.step.scope].setdefault(at.task.node, at)
        return dict(visits)

    def attempts(self, task: Task) -> Sequence[Attempt]:
        return self._attempts.get(task.id, ())

    def decisions_of(self, task: Task) -> Sequence[Decision]:
        return self._recorded.get(task.id, ())

    def graph(self, step: Step) -> Topology | None:
        if step.id not in self._graphs:
            self._graphs[step.id] = graph_of(self.recording, step)
        return self._graphs[step.id]

    def node(self, step: Step, name: str) -> Node | None:
        graph = self.graph(step)
        return graph.node(name) if graph else None

    def router(self, step: Step, decision: Decision) -> Router | None:
        node = self.node(step, decision.node)
        routers = node.routers if node and decision.kind == "router" else ()
        return next((router for router in routers if router.name == decision.router), None)

    def field(self, step: Step, name: str) -> Field | None:
        graph = self.graph(step)
        return next((field for field in graph.fields if field.name == name), None) if graph else None

    def written(self, at: At, field: str) -> Value:
        """What the task wrote to the field, or MISSING."""
        writes = self.recording.writes(at.step)
        return next((w.value for w in reversed(writes) if (w.task_id, w.field) == (at.task.id, field)), MISSING)

    def writer_of(self, step: Step, path: StatePath) -> At | None:
        """The task that set what `path` holds after `step`."""
        writer = self.decisions.lineage.as_of(step, Place.of(self.recording.state(step).values, path))
        found = self.timeline.find_task(writer.task_id) if writer else None
        return At(*found) if found else None

    def own_reads(self, at: At) -> list[str]:
        """The paths that a node and its routers were seen to read, unless their code is a library's."""
        node = self.node(at.step, at.task.node)
        is_own = node is not None and place(node.source) is not None
        paths = [path for attempt in self.attempts(at.task) if is_own for path in attempt.reads or ()]
        for decision in filter(place_of_decision, self.decisions_of(at.task)):
            paths += (*(cause.path for cause in decision.explanation.driven_by), *decision.explanation.also_read)
        return paths

    def provenance(self, task: Task) -> Provenance | None:
        return next((one.provenance for one in reversed(self.attempts(task)) if one.provenance), None)

    def fields_read(self, task: Task) -> set[str] | None:
        """By the node itself. None where it may have read more than was seen."""
        attempts = self.attempts(task)
        if not attempts or any(one.reads is None or not one.reads_complete for one in attempts):
            return None
        fields = {field_of(path) for one in attempts for path in one.reads or ()}
        return None if "" in fields else fields

    def is_subgraph(self, at: At) -> bool:
        """Whether the node is a compiled graph or called one."""
        return bool(self.timeline.inside(at.task))


def fields_read_by(decision: Decision) -> Iterator[str]:
    explanation = decision.explanation
    paths = (*(cause.path for cause in explanation.driven_by), *explanation.also_read)
    return iter(dict.fromkeys(filter(None, map(field_of, paths))))


def defaults_used(decision: Decision, field: str) -> list[Json]:
    """What stood in for an absent field wherever it was tested or drove the route. None where no default was given."""
    explanation = decision.explanation
    sides = [side for test in explanation.tests for check in test.checks for side in (check.left, check.right) if side]
    unset = (one for side in sides for one in (side, *side.unset) if one.missing and field_of(one.path or "") == field)
    causes = (cause for cause in explanation.driven_by if cause.missing and cause.field == field)
    return [*(one.value for one in unset), *(cause.default and cause.default.value for cause in causes)]


def quoted(value: Value, path: str = "", width: int = 60) -> str:
    """A value for a message. It is masked before it is cut, since half a secret has no shape to be known by."""
    if value is MISSING:
        return "not set"
    masked = mask(value, path)
    return literal([_brief(item) for item in masked[:width]] if isinstance(masked, list) else _brief(masked), width)


def _brief(value: Value) -> Value:
    return f"{value.get('type') or value['role']}: {value['content']}" if is_message(value) else value


def listed(names: Iterable[str], word: str = "and", limit: int = 6) -> str:
    unique = list(dict.fromkeys(names))
    *others, last = unique if len(unique) <= limit else [*unique[: limit - 1], f"{len(unique) - limit + 1} more"]
    return f"{', '.join(others)} {word} {last}" if others else last


def named(node: str) -> str:
    return {START: "the input", EDIT: "an edit"}.get(node, node)


def router_of(decision: Decision) -> str:
    return f"the router after {named(decision.node)}" if decision.router == _LAMBDA else decision.router


def reducer_of(field: Field | None) -> str:
    return f"reducer {field.reducer}" if field and field.reducer not in ("", _LAMBDA) else "reducer"


def is_installed(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file


def is_library_router(decision: Decision) -> bool:
    return any(is_installed(source.file) for source in decision.explanation.sources[:1])


def place(source: Source | None, line: int | None = None) -> str | None:
    """A line of a library is not where the user can mend anything."""
    return f"{source.file}:{line or source.line}" if source and source.file and not is_installed(source.file) else None


def place_of_decision(decision: Decision, function: int = 0, line: int | None = None) -> str | None:
    sources = decision.explanation.sources
    return place(sources[function], line or decision.explanation.exit_line) if function < len(sources) else None
