"""Who reads, writes and routes on each field, and how large the fields grow."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from ...model.decisions import Decision
from ...model.paths import field_of
from ...model.record import Record
from ...model.recording import Recording
from ...model.runs import EDIT, UNKNOWN, Step
from ...model.topology import END, START, Field, Scope, Topology
from .identity import fingerprint
from .path_history import steps_in
from .task_input import without_result

Use = Literal["reads", "writes", "drives"]


class Actor(Record, frozen=True, kw_only=True):
    """A node, or one of its routers. A Command's goto is the node's own."""

    node: str
    router: str = ""


class Cell(Record, frozen=True, kw_only=True):
    """The ids of the tasks in which an actor was seen to use a field, oldest first."""

    field: str
    actor: Actor
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    drives: tuple[str, ...] = ()


class Usage(Record, frozen=True, kw_only=True):
    """One graph's matrix. Only cells with some use are listed."""

    fields: tuple[Field, ...]
    actors: tuple[Actor, ...]  # in the order in which they first ran
    cells: tuple[Cell, ...]
    unwatched: tuple[Actor, ...] = ()  # may have read more than is listed

    def cell(self, field: str, actor: Actor) -> Cell | None:
        return next((cell for cell in self.cells if cell.field == field and cell.actor == actor), None)


class Size(Record, frozen=True, kw_only=True):
    """About how many bytes a field took in a step's checkpoint."""

    step: Step
    field: str
    bytes: int


def usage(
    recording: Recording,
    leaf: Step | None = None,
    scope: Scope = (),
    reproduced: Mapping[str, Sequence[Decision]] | None = None,
    attached: Topology | None = None,
) -> Usage:
    """What was observed on one branch of the graph at `scope`. Nothing is assumed from the schema."""
    attempts, decisions = recording.all_attempts(), {**(reproduced or {}), **recording.all_decisions()}
    uses: dict[tuple[str, Actor, Use], dict[str, None]] = defaultdict(dict)
    watched: dict[Actor, bool] = {}

    def note(actor: Actor, use: Use, fields: Iterable[str], task_id: str) -> None:
        for field in filter(None, fields):
            uses[field, actor, use][task_id] = None

    for visit in recording.timeline.walk(leaf):
        task = visit.task
        if visit.step.scope != scope or task.node == UNKNOWN or task.status == "waiting":
            continue
        node, tries = Actor(node=task.node), attempts.get(task.id, ())
        complete = bool(tries) and all(one.reads is not None and one.reads_complete for one in tries)
        watched[node] = watched.get(node, True) and (complete or task.node in (START, EDIT))
        kept = without_result(recording.state(visit.step).values) if END in task.wrote else task.wrote
        note(node, "writes", (name for name in task.wrote if name in kept), task.id)
        # A Send's argument is not the state, and nor is that of an entrypoint or a task.
        if task.send_index is None and not task.caller and not recording.timeline.is_entrypoint(visit.step, task):
            note(node, "reads", (field_of(path) for one in tries for path in one.reads or ()), task.id)
        for decision in decisions.get(task.id, ()):
            actor = node if decision.kind == "command" else Actor(node=decision.node, router=decision.router)
            watched[actor] = watched.get(actor, True) and decision.evidence != "edge_only"
            causes = [cause.field for cause in decision.explanation.driven_by]
            note(actor, "reads", (*causes, *map(field_of, decision.explanation.also_read)), task.id)
            note(actor, "drives", causes if decision.explanation.precision == "exact" else (), task.id)

    def cell(field: str, actor: Actor) -> Cell:
        reads, writes, drives = (tuple(uses.get((field, actor, use), ())) for use in _USES)
        return Cell(field=field, actor=actor, reads=reads, writes=writes, drives=drives)

    root = recording.topology(leaf) or attached
    graph = root.inside(scope) if root else None
    fields = {field.name: field for field in graph.fields} if graph else {}
    return Usage(
        fields=tuple((fields | {name: fields.get(name, Field(name=name)) for name, _, _ in uses}).values()),
        actors=tuple(watched),
        cells=tuple(cell(*key) for key in dict.fromkeys((field, actor) for field, actor, _ in uses)),
        unwatched=tuple(actor for actor, complete in watched.items() if not complete),
    )


_USES: tuple[Use, ...] = ("reads", "writes", "drives")


def field_sizes(recording: Recording, leaf: Step | None = None, scope: Scope = (), points: int = 100) -> list[Size]:
    """Each field's size at every step, or at `points` evenly spaced steps of a longer run, its last among them."""
    steps = steps_in(recording.timeline, leaf, scope)
    if len(steps) > points:
        steps = [steps[(len(steps) - 1) * (at + 1) // points] for at in range(points)]
    return [
        Size(step=step, field=field, bytes=size_of(value))
        for step in steps
        for field, value in without_result(recording.state(step).values).items()
    ]


def size_of(value: object) -> int:
    encoded = fingerprint(value)
    return len(encoded) if isinstance(encoded, bytes | str) else 0
