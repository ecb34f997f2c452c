"""The state as one task saw it, which in a parallel step is no checkpoint's.

This is for reading, without the user's reducers. `worker/rebuild` runs them, by the same `routers_saw`.
"""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from ...model.recording import Recording
from ...model.runs import State, Step, Task, Write, routers_saw
from ...model.topology import END, START, Topology
from ...model.trace import Attempt
from ...model.values import MISSING, Json, Opaque, Unordered, Value, same
from .identity import id_of, identical

UNKNOWN_VALUE = Opaque("not known: a reducer made it from several writes")
_PREVIOUS = "__previous__"


def is_edit(step: Step) -> bool:
    return step.source in ("update", "fork")


def graph_of(recording: Recording, step: Step) -> Topology | None:
    """The recorded graph or subgraph that `step` belongs to."""
    root = recording.topology(step)
    return root.inside(step.scope) if root else None


def state_with_defaults(recording: Recording, step: Step) -> State:
    """The state after `step`, with the defaults that a Pydantic model or a dataclass would fill in."""
    state = recording.state(step)
    if state.unreadable or step.source == "input":
        return state
    defaults = {field: value for field, value in recording.defaults(step).items() if field not in state.values}
    return replace(state, defaults=defaults) if defaults else state


def without_result(values: Mapping[str, Value]) -> dict[str, Value]:
    """An entrypoint's result is no state. Nor is what it saves for its next call, unless that is something else."""
    is_echo = END in values and same(values.get(_PREVIOUS, MISSING), values[END])
    return {name: value for name, value in values.items() if name != END and not (is_echo and name == _PREVIOUS)}


def dropped_by(step: Step, attempt: Attempt) -> dict[str, Json]:
    """The keys that LangGraph discarded. A subgraph that takes only some of its parent's state loses none."""
    if attempt.node == START:
        return {} if step.namespace else attempt.dropped
    # A prebuilt agent hands back LangGraph's own count of steps with the rest of its state.
    return {key: value for key, value in attempt.dropped.items() if key not in ("remaining_steps", "is_last_step")}


def reducer_of(recording: Recording, step: Step, field: str) -> str | None:
    """The reducer's name, empty for a plain field, and None where the schema was not recorded."""
    graph = graph_of(recording, step)
    return next((one.reducer for one in graph.fields if one.name == field), None) if graph else None


def input_of(recording: Recording, step: Step, task: Task) -> dict[str, Value]:
    """What the node was called with."""
    if task.send_index is not None:
        sent = recording.sent(step, task)
        return sent if isinstance(sent, dict) else {}
    return _with_writes(recording, step, lambda write: write.task_id != task.id and routers_saw(step, task, write))


def routed_on(recording: Recording, step: Step, task: Task) -> dict[str, Value]:
    """What the node's routers were called with: its own writes are applied, and its siblings' are not."""
    if step.source != "pending" and len(step.tasks) < 2:
        return recording.state(step).values
    return _with_writes(recording, step, lambda write: routers_saw(step, task, write))


def _with_writes(recording: Recording, step: Step, is_seen: Callable[[Write], bool]) -> dict[str, Value]:
    values = dict(recording.state_before(step).values)
    writes = recording.writes(step)
    unseen = {write.field for write in writes if not is_seen(write)}
    for write in filter(is_seen, writes):
        field, old = write.field, values.get(write.field, MISSING)
        result = MISSING if step.source == "pending" else recording.state(step).values.get(field, MISSING)
        if field not in unseen and step.source != "pending":
            values[field] = result
        elif write.overwrite or reducer_of(recording, step, field) == "":
            values[field] = write.value
        elif result is MISSING or not identical(old, result):
            values[field] = _reduced(old, write.value)
    return {field: value for field, value in values.items() if value is not MISSING}


def _reduced(old: Value, written: Value) -> Value:
    """What the usual reducers make of one write. The real one's result for that write alone is stored nowhere."""
    if old is MISSING:
        return written
    if isinstance(old, Unordered) and isinstance(written, list):
        return Unordered([*old, *(item for item in written if item not in old)])
    if isinstance(old, list):
        items = written if isinstance(written, list) else [written]
        revised = {id_of(item): item for item in items if id_of(item) is not None}
        kept = [revised.pop(id_of(item), item) for item in old]
        return [*kept, *(item for item in items if id_of(item) is None or id_of(item) in revised)]
    if isinstance(old, dict) and isinstance(written, dict):
        return old | written
    return UNKNOWN_VALUE
