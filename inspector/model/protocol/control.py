"""What the pages and the command line ask of a worker, and what they hear back."""

from typing import Literal, TypeAlias

from ..decisions import Decision
from ..record import Record
from ..topology import Topology
from ..trace import Failure, Launch, Status, Stop
from ..values import Json

DEFAULT_MAX_STEPS = 500

STOPPED = Stop("request", "Stopped on request.")
"""The status of a run that was stopped is `paused`, since it can be resumed."""


class GraphInfo(Record, frozen=True, kw_only=True):
    """A graph that a target offers."""

    target: str  # names exactly this graph, from any folder
    name: str
    description: str = ""
    topology: Topology
    input_schema: Json = None  # JSON Schema
    context_schema: Json = None
    config_schema: Json = None  # of the `configurable` values that its code is seen to read
    examples: dict[str, Json] = {}  # title to input, from the module's EXAMPLES or INPUT


class Breakpoint(Record, frozen=True, kw_only=True):
    """`subject` is a node for before, after and edge, a path for change, and an expression for condition."""

    kind: Literal["before", "after", "edge", "change", "condition"]
    subject: str
    target: str = ""  # of an edge
    scope: tuple[str, ...] = ()  # the subgraph that a node is in


class Edit(Record, frozen=True, kw_only=True):
    path: str
    value: Json
    append: bool = False  # go through the reducer, or add to the list, instead of setting


class RunSettings(Record, frozen=True, kw_only=True):
    """What a graph is given besides its input."""

    config: dict[str, Json] = {}
    context: Json = None
    kept: tuple[Literal["config", "context"], ...] = ()  # these stay as the thread had them

    def over(self, last: Launch | None) -> tuple[dict[str, Json], Json]:
        config = last.config if last and "config" in self.kept else self.config
        return config, last.context if last and "context" in self.kept else self.context


class Start(Record, frozen=True, kw_only=True, tag=True):
    """Run a graph on a new thread, or as a later turn of an existing one."""

    target: str
    db: str
    thread: str
    input: Json = None  # None takes a sample's first example
    config: dict[str, Json] = {}
    context: Json = None
    kept: tuple[Literal["config", "context"], ...] = ()  # as in RunSettings
    leaf: str = ""  # the last step of the branch that gets the turn; by default the newest branch
    seen: tuple[str, ...] | None = None  # the launches that were over when this was asked for; by default, now


class Resume(Record, frozen=True, kw_only=True, tag=True):
    """Go on from where a branch paused, failed or was interrupted."""

    db: str
    thread: str
    target: str = ""  # by default, the one recorded
    leaf: str = ""  # the branch's last step; by default the newest branch
    answers: dict[str, Json] = {}  # by interrupt id
    seen: tuple[str, ...] | None = None  # as in Start
    live: bool = False  # of a replay, from here on; see `ReplySource`
    accepts: bool = False


class CallEdit(Record, frozen=True, kw_only=True):
    """A recorded call with another request, or another reply."""

    task_id: str
    call_id: str
    prompt: list[Json] | None = None  # in place of the recorded messages
    descriptions: dict[str, str] = {}  # by tool
    settings: dict[str, Json] = {}
    reply: Json = None  # a model's message, a tool's result or a retriever's documents
    edited: tuple[str, ...] = ()  # the parts that differ from the record, for the fork to say


class Fork(Record, frozen=True, kw_only=True, tag=True):
    """Start a new branch from the state after a step."""

    db: str
    thread: str
    target: str = ""
    step_id: str
    edits: tuple[Edit, ...] = ()
    rerun: bool = False  # branch off before the step instead, so that its nodes run again
    settings: RunSettings | None = None  # by default, those that the step ran with
    next_nodes: tuple[str, ...] | None = None  # in place of those that are due; for repeating an update_state
    reuse: bool = False  # serve the replies of the branch that is left, wherever the request is the same
    leaf: str = ""  # the last step of that branch; by default the newest through the step
    call: CallEdit | None = None  # the step runs again, and this call of it gets the edited reply


class Replay(Record, frozen=True, kw_only=True, tag=True):
    """Run today's code on the inputs and answers of `original`, into the new thread `thread`."""

    db: str
    thread: str
    original: str
    thread_id: str = ""  # what the original was called when it ran, if it has been copied under another name
    target: str = ""
    leaf: str = ""
    live: bool = False
    accepts: bool = False
    in_batch: bool = False  # it may not be kept, so no alternatives are searched for
    seen: tuple[str, ...] | None = ()


Order: TypeAlias = Start | Resume | Fork | Replay


class Pace(Record, frozen=True, kw_only=True):
    paused: bool = False  # wait before the first node
    max_steps: int = DEFAULT_MAX_STEPS
    breakpoints: tuple[Breakpoint, ...] = ()
    hold: bool = False  # at a pause, keep the worker alive and waiting rather than ending it
    debug_port: int | None = None  # wait there for an editor's debugger before the graph is loaded


class ForkPreview(Record, frozen=True, kw_only=True):
    """What a fork would do, found without running a node or writing anything."""

    before: dict[str, Json]  # previews of the edited paths
    after: dict[str, Json]
    decisions: tuple[Decision, ...] = ()  # the step's routers on the changed state
    next_nodes: tuple[str, ...] = ()
    run_again: tuple[str, ...] = ()  # nodes that already ran on the original branch and may run again
    warnings: tuple[str, ...] = ()


class Progress(Record, frozen=True, kw_only=True):
    """Where a live run is."""

    status: Status = "running"
    alive: bool = True  # False once the worker has ended
    held: bool = False  # paused with its worker waiting, so that step and proceed work
    revision: int = 0  # grows whenever more of the run has been stored
    reason: str = ""  # why it paused or stopped
    nodes: tuple[str, ...] = ()  # running now, or waiting to
    streamed: str = ""  # the model output of the running nodes so far
    error: Failure | None = None
    launch: str = ""  # once it has ended: its id, and the last checkpoint of its branch
    head: str = ""
