"""A thread as its checkpoints tell it: steps, the tasks that made them and what those wrote."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import PureWindowsPath
from typing import Final, Literal, TypeAlias

from .record import Record
from .topology import Scope, Topology
from .trace import Caller, EnvironmentSecrets, Status
from .values import Value

EDIT: Final = "__edit__"
"""The node of the one task of an `update` or `fork` step. That task's id is the step's id."""

UNKNOWN: Final = "__unknown__"
"""The node of a task whose name is stored nowhere."""

RETURN: Final = "__return__"
"""The channel to which a `@task` function's result is written."""

HANDLER_PREFIX: Final = "__error_handler__"
SHARED_HANDLER: Final = "__default_error_handler__"

SERVER_LOSSES: Final = (
    "Edges are inferred from the tasks that ran next, and the graph is the server's drawing of today's code.",
    "Values are JSON: a model is a dict, a set or a date a list, bytes are base64 and NaN is null.",
    "A Send has no argument, an error no traceback, and the update of a resuming Command shows one step early.",
)
"""What an Agent Server's API loses of every thread, compared with its checkpoints."""

TaskStatus: TypeAlias = Literal["finished", "failed", "interrupted", "waiting"]


# The records that a long thread has by the ten thousand form no cycles, so `gc=False` spares the collector them.
class Hop(Record, frozen=True, kw_only=True, gc=False):
    """A stored trigger from a task to a node. Hops to END are never stored."""

    target: str
    via: Literal["edge", "send", "join"] = "edge"


class Interrupt(Record, frozen=True, kw_only=True):
    id: str
    value: Value
    response_schema: Value = None  # the JSON Schema of its answer, where the graph gave one


class Task(Record, frozen=True, kw_only=True, gc=False):
    id: str
    node: str
    status: TaskStatus = "finished"
    wrote: tuple[str, ...] = ()  # state fields, changed or not
    hops: tuple[Hop, ...] = ()
    possible_hops: tuple[Hop, ...] = ()  # those that an Agent Server's API neither shows nor rules out
    send_index: int | None = None  # set when a Send started it
    error: str = ""  # as stored; it outlives a successful resume
    interrupts: tuple[Interrupt, ...] = ()  # likewise; they are pending only while the status is `interrupted`
    caller: Caller | None = None  # set for a call of a `@task` function
    handles: Caller | None = None  # set for an error handler: the task that failed
    routed_as: str = ""  # set for an edit by update_state that changed the course: the node whose edges it took


class Step(Record, frozen=True, kw_only=True, gc=False):
    """A checkpoint with the tasks that produced it.

    A step that has not been completed has no checkpoint. Its source is `pending` and its id is its parent's plus "+".
    """

    id: str
    parent_id: str | None
    namespace: str = ""
    number: int
    source: Literal["input", "loop", "update", "fork", "pending"] = "loop"
    tasks: tuple[Task, ...] = ()  # in the order in which their writes apply
    parent_task: str | None = None  # in a subgraph, the task that called it
    time: float | None = None  # seconds since the epoch

    @property
    def scope(self) -> Scope:
        return scope_of(self.namespace)

    def in_call_order(self) -> list[tuple[int, Task]]:
        """Its tasks, each followed by the `@task` calls that it made, with how deeply they are nested."""
        if not any(task.caller for task in self.tasks):
            return [(0, task) for task in self.tasks]
        ids = {task.id for task in self.tasks}
        calls: dict[str | None, list[Task]] = defaultdict(list)
        for task in sorted(self.tasks, key=lambda task: task.caller.index if task.caller else -1):
            calls[task.caller.task_id if task.caller and task.caller.task_id in ids else None].append(task)
        ordered, stack = [], [(0, task) for task in reversed(calls[None])]
        while stack:
            ordered.append(last := stack.pop())
            stack += [(last[0] + 1, task) for task in reversed(calls[last[1].id])]
        return ordered


def is_error_handler(node: str) -> bool:
    return node.startswith(HANDLER_PREFIX) or node == SHARED_HANDLER


def scope_of(namespace: str) -> Scope:
    """The node names in a checkpoint namespace, without their task ids and call counters."""
    if not namespace:
        return ()
    names = tuple(part.partition(":")[0] for part in namespace.split("|") if not part.isdigit())
    if HANDLER_PREFIX[1:] not in namespace:
        return names
    # LangGraph names an error handler as if it were inside the node that failed.
    return tuple(name for name, inner in zip(names, (*names[1:], ""), strict=True) if not is_error_handler(inner))


class Write(Record, frozen=True, kw_only=True):
    """An update as a task returned it, before the reducer."""

    task_id: str
    node: str  # EDIT for the update of a Command that resumed the run
    field: str
    value: Value
    overwrite: bool = False


def saw_resume(step: Step, task: Task) -> bool:
    """Whether `task` saw the update that came with a resume. A sibling that finished before the pause did not."""
    return bool(task.interrupts or task.error) or not any(other.interrupts or other.error for other in step.tasks)


def routers_saw(step: Step, task: Task, write: Write) -> bool:
    """A task's routers see its own writes and the update of a resume, but not what a parallel task wrote."""
    return write.task_id == task.id or (write.node == EDIT and saw_resume(step, task))


class State(Record, frozen=True, kw_only=True):
    """The state fields at one checkpoint, without LangGraph's routing channels."""

    values: dict[str, Value]
    inferred: tuple[str, ...] = ()  # fields rebuilt from their writes with a guessed reducer
    unreadable: str = ""  # why the checkpoint as a whole cannot be read
    defaults: dict[str, Value] = {}  # what the schema gives the fields that are not set; see `state_with_defaults`

    @property
    def as_seen(self) -> dict[str, Value]:
        """What a node is given."""
        return self.values | self.defaults


class Served(Record, frozen=True, kw_only=True):
    """What is known of a thread that was read through an Agent Server's API, beside its steps."""

    graph: str = ""
    drawing: Topology | None = None
    failure: str = ""
    possible_hops: dict[str, tuple[Hop, ...]] = {}  # by task id
    unlisted_tasks: tuple[str, ...] = ()  # inferred, with only the net effect of their writes
    has_hidden_subgraphs: bool = False
    unsearched_tasks: int = 0  # not searched for a hidden subgraph

    @property
    def losses(self) -> tuple[str, ...]:
        own = {
            "The server gave no drawing, so only the edges taken are shown.": not self.drawing,
            "Where a node's edge cannot be inferred, as beside a parallel node, it is left out.": self.possible_hops,
            "The server left out some tasks, as it does after a join. They and their writes are inferred, so a "
            "write may be credited to a node beside them.": self.unlisted_tasks,
            "In a subgraph that the server cannot see, nodes have no names and only the parent's fields "
            "show.": self.has_hidden_subgraphs,
            f"{self.unsearched_tasks:,} tasks were not searched for subgraphs that the server cannot "
            "see.": self.unsearched_tasks,
        }
        return (*SERVER_LOSSES, *(loss for loss, applies in own.items() if applies))


class RunSummary(Record, frozen=True, kw_only=True):
    """One thread, as a row of a list."""

    thread: str
    status: Status
    steps: int | None  # completed in the root graph on the newest branch, the input aside; None in a server's list
    tasks: int | None = None  # finished on that branch, if it is an entrypoint's: all of one call is a single step
    graph: str = ""
    graph_file: str = ""  # tells graphs of one name apart
    started: float | None = None
    updated: float | None = None
    input: Value = None  # a preview
    said: str = ""  # the start of the user's first message in that input
    path: tuple[str, ...] = ()  # the root graph's nodes on the newest branch, in order
    reason: str = ""  # why it failed, paused or stopped
    may_go_on: bool = False  # it is `finished` as far as is stored, which before LangGraph 0.3 is no proof
    recorded: bool = False  # whether it has a trace
    environments: tuple[EnvironmentSecrets, ...] = ()  # of its launches, so that a list can be masked
    name: str = ""
    note: str = ""
    served: Served | None = None

    @property
    def graph_key(self) -> str:
        """Equal for the runs of one graph. Empty for all stock threads."""
        return f"{self.graph_file}:{self.graph}" if self.graph_file else self.graph


def graph_labels(runs: Iterable[RunSummary]) -> dict[str, str]:
    """By `graph_key`. A name that several graphs share gains as much of the path as tells them apart."""
    files: dict[str, dict[str, tuple[str, ...]]] = defaultdict(dict)
    for run in runs:
        files[run.graph][run.graph_key] = PureWindowsPath(run.graph_file).parts  # it splits on either separator
    labels = {}
    for name, paths in files.items():
        for key, parts in paths.items():
            others = [other for other_key, other in paths.items() if other_key != key]
            length = next((n for n in range(1, len(parts)) if all(it[-n:] != parts[-n:] for it in others)), len(parts))
            place = "/".join(part.strip("\\") for part in parts[-length:])
            is_named_by_file = PureWindowsPath(place).stem == name
            labels[key] = name if not (others and parts) else place if is_named_by_file else f"{name} ({place})"
    return labels
