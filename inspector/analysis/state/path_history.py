"""The values that one path took over a run."""

from collections.abc import Iterator

from ...model.paths import parse_path, value_at
from ...model.previews import preview
from ...model.record import Record
from ...model.recording import Recording
from ...model.runs import EDIT, Step
from ...model.timeline import Timeline
from ...model.topology import Scope
from ...model.values import MISSING, Value
from .identity import identical
from .task_input import is_edit, state_with_defaults


class Point(Record, frozen=True, kw_only=True):
    step: Step
    value: Value  # MISSING, a number, or a preview: a long run's whole values would not fit in memory
    nodes: tuple[str, ...]  # who wrote the field; empty when it changed with no write
    changed: bool
    size: int | None = None  # the length of a text, list or dict
    is_default: bool = False  # nothing has set the field, so nodes get the schema's value


def steps_in(timeline: Timeline, leaf: Step | None, scope: Scope) -> list[Step]:
    """The completed steps of a branch that belong to one graph, over all its calls."""
    steps = {visit.step.id: visit.step for visit in timeline.walk(leaf) if visit.step.source != "pending"}
    return [step for step in steps.values() if step.scope == scope]


def history(recording: Recording, leaf: Step | None, path: str, scope: Scope) -> list[Point]:
    keys = parse_path(path)
    field = str(keys[0]) if keys else ""
    points = []
    last = MISSING
    for step, value in _values(recording, steps_in(recording.timeline, leaf, scope), path, field):
        nodes = tuple(dict.fromkeys(task.node for task in step.tasks if field in task.wrote))
        changed = not identical(value, last)
        if nodes or changed:
            points.append(
                Point(
                    step=step,
                    value=value if value is MISSING or isinstance(value, float) else preview(value),
                    nodes=nodes or ((EDIT,) if is_edit(step) else ()),
                    changed=changed,
                    size=len(value) if isinstance(value, str | list | dict) else None,
                    is_default=value is not MISSING and bool(keys) and field not in recording.state(step).values,
                )
            )
        last = value
    return points


def _values(recording: Recording, steps: list[Step], path: str, field: str) -> Iterator[tuple[Step, Value]]:
    """Steps that did not write the field are read only if the last of them shows that it changed regardless."""
    keys = parse_path(path)

    def read(step: Step) -> Value:
        return value_at(state_with_defaults(recording, step).as_seen, keys)

    last = MISSING
    quiet: list[Step] = []
    for step in (*steps, None):
        if step and not is_edit(step) and not any(field in task.wrote for task in step.tasks):
            quiet.append(step)
            continue
        if quiet and not identical(read(quiet[-1]), last):
            yield from ((one, read(one)) for one in quiet if not recording.state(one).unreadable)
        quiet = []
        if step and not recording.state(step).unreadable:
            last = read(step)
            yield step, last
