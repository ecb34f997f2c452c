"""What checkpoints lack and the recorder adds: launches, attempts and the calls made inside a node."""

from typing import Final, Literal, NamedTuple, TypeAlias

from .decisions import Decision
from .derivations import Provenance
from .previews import Cut
from .record import Record
from .values import Json

Status: TypeAlias = Literal["running", "paused", "interrupted", "failed", "finished", "unfinished"]
StopCode: TypeAlias = Literal["step_limit", "breakpoint", "static_interrupt", "request", "no_reply", "replayed"]


class Stop(NamedTuple):
    """Why a run paused: a code to act on, and a sentence to show."""

    code: StopCode | None = None
    reason: str = ""


NO_STOP = Stop()


class Failure(Record, frozen=True, kw_only=True):
    kind: str  # the exception's class
    message: str
    traceback: str = ""  # the user's own frames
    file: str = ""
    line: int | None = None


class Supply(Record, frozen=True, kw_only=True):
    """Where the reply to a call came from, in a replay or in a fork that reuses replies."""

    how: Literal["reused", "accepted", "edited", "live", "stopped"]  # accepted: reused though the request changed
    task_id: str = ""  # with `call_id`, the recorded call that it repeats or differs from
    call_id: str = ""
    # Why it could not simply be reused: its request changed, or is new; the state that a tool is handed changed; the
    # record is cut; the recorded call never ended; the recorded task has no attempt, as when a cache answered.
    gap: Literal["", "changed", "new", "state", "cut", "unended", "unrecorded"] = ""
    edits: tuple[str, ...] = ()  # what the user edited, such as `prompt[0]` or `reply`


PACKED: Final = ("packed", "packed_writes")
"""The parts of a call's `shared` that only a replay can read."""


class Call(Record, frozen=True, kw_only=True):
    """A model, tool, retriever, chain or store call made inside a node.

    `input` and `output` are, for a model, the messages sent and the reply, each with `type` and `content`; for a
    tool, its arguments and result; for a retriever, the query and the documents (`page_content`, `metadata`).

    A store call is named `get`, `search`, `list_namespaces`, `put` or `delete`. Its `input` holds the arguments by name
    (`namespace`, `key`, `value`, `query` and so on), and its `output` the items found (`namespace`, `key`, `value`).

    `details` of a model: `model` and `provider`, where reported; and `tool_required` when it had to use a tool.

    `shared` holds the large values that many calls repeat, each of which is stored once: a model's `tools`, its or a
    retriever's `settings`, a tool's `artifact`, and the images and other files of `input` and `output`, where a file's
    name stands in its place. `packed` is the reply as LangGraph would checkpoint it, where JSON loses its types,
    and `packed_writes` likewise what a tool wrote to the state by itself.

    `form` is what else a replay needs to give the reply again:
        is_packed, is_tuple the reply is in `packed`, where a tuple has become a list
        has_writes          it has `packed_writes`
        chunks              the length of each piece of a streamed reply
        others              a model's further replies, where several were asked for
        message             the other fields of the ToolMessage that a tool's result came in
        times               when each item from a store was created and updated
        error               the classes, arguments and attributes of what was raised

    `details` of a tool:
        description         as the model is told it; empty when it has none
        undescribed         the names of its arguments that have no description; absent when not known
        location            file:line of its function, where it has one
        status              "error" when it answered with an error message instead of raising

    `details` of the chain of a RunnableWithMessageHistory, and of no other call:
        session_id          the session; a dict when several config keys name it
        input_messages_key, history_messages_key, output_messages_key       as configured, or None
        input_keys, output_keys     the keys that really came in and went out; None for a value that is no dict
        history_loaded      how many stored messages were loaded; absent when loading failed
        history_in_prompt   whether they reached a model's prompt; None when none were loaded or no model was called
        listener_error      what LangChain swallowed while saving the turn, such as "KeyError('answer')"; else absent
    """

    id: str
    parent: str | None = None
    kind: Literal["model", "tool", "retriever", "chain", "store"]
    name: str
    started: float
    seconds: float = 0
    input: Json = None  # for a model, the messages actually sent
    input_cut: Cut | None = None  # of a tool's arguments; or of a prompt that keeps only its first and latest messages
    output: Json = None
    error: Failure | None = None
    input_tokens: int | None = None  # only as the provider reported them
    output_tokens: int | None = None
    details: dict[str, Json] = {}
    shared: dict[str, Json] = {}
    form: dict[str, Json] = {}
    is_whole: bool = False  # False for a chain, and in older runs, which hold previews without types or settings
    lacks: tuple[Literal["request", "reply"], ...] = ()  # what was too large to keep
    is_open: bool = False  # it had not ended when its task did
    supply: Supply | None = None

    @property
    def tools(self) -> list[Json]:
        """Those bound to a model: `name`, `description`, `undescribed` arguments and, in newer runs, `parameters`."""
        return self.shared.get("tools") or self.details.get("tools") or []


class Mutation(Record, frozen=True, kw_only=True):
    """State changed in place."""

    path: str
    by: Literal["node", "router", "reducer"] = "node"
    rebinds: bool = False  # it set or removed a field of the state object itself, which is that call's own
    file: str = ""
    line: int | None = None


class Effect(Record, frozen=True, kw_only=True):
    """I/O, or a change to an object that outlives the call."""

    source: str
    file: str = ""
    line: int | None = None
    is_stored: bool = False  # it is a write to the long-term store


class Swallowed(Record, frozen=True, kw_only=True):
    """An interrupt() whose exception was caught, so that the run did not pause."""

    question: Json
    function: str  # that caught it
    file: str
    line: int  # within its `try`


class Caller(Record, frozen=True, kw_only=True):
    """The task that called a `@task` function, or whose failure started an error handler."""

    task_id: str
    node: str
    index: int = 0  # how many calls it had made before


class Attempt(Record, frozen=True, kw_only=True):
    """One try of one task. A retry or a resume is another attempt under the same task id."""

    launch: str
    namespace: str = ""
    task_id: str
    node: str
    step: int
    started: float  # seconds since the epoch
    seconds: float = 0
    outcome: Literal["finished", "failed", "interrupted", "stopped"] = "finished"
    caller: Caller | None = None
    arguments: dict[str, Json] | None = None  # of a `@task` or an `@entrypoint`: previews, by parameter
    reads: tuple[str, ...] | None = None  # state paths that the node read; None when it could not be watched
    reads_complete: bool = True  # False when the whole state went to code that could not be watched
    returned: tuple[str, ...] = ()  # every key of its update
    dropped: dict[str, Json] = {}  # returned keys that are not in the schema, with previews
    dropped_cut: tuple[str, ...] = ()  # those whose preview is cut
    decisions: tuple[Decision, ...] = ()
    calls: tuple[Call, ...] = ()
    output: str = ""  # printed and logged
    error: Failure | None = None
    original: str = ""  # in a replay, or a fork that reuses replies: the id of the task that it repeats
    blocked: Effect | None = None  # the connection or unrecorded call before which a replay stopped it
    questions: tuple[Json, ...] = ()  # the payloads of the interrupts that ended it
    answers: tuple[Json, ...] = ()  # the resume values that it was given
    swallowed: tuple[Swallowed, ...] = ()
    provenance: Provenance | None = None  # None when the node could not be watched
    mutations: tuple[Mutation, ...] = ()
    effects: tuple[Effect, ...] = ()
    unserialisable: dict[str, str] = {}  # path to type, of values that cannot be checkpointed
    missing: tuple[str, ...] = ()  # what the recorder failed to capture, in words


class Fingerprint(Record, frozen=True, kw_only=True):
    """Enough to find a secret in a text, and too little to work it out."""

    start: str
    length: int
    digest: str


class EnvironmentSecrets(Record, frozen=True, kw_only=True):
    """How to recognise the secrets that a run had in its environment variables."""

    files: tuple[str, ...] = ()
    fingerprints: tuple[Fingerprint, ...] = ()


class ReplySource(Record, frozen=True, kw_only=True):
    """The branch whose recorded replies a launch is served."""

    original: str = ""  # the thread that is replayed; empty for a fork, which reuses its own
    thread_id: str = ""  # of a replay: the id that the graph is told, which is the one that it was told then
    leaf: str  # the branch's last step
    after: str = ""  # of a fork: the last step that it kept
    fresh: str = ""  # of a fork: the step that the user asked to run again, whose calls are really made
    live: bool = False  # a request with no recorded reply is really sent
    accepts: bool = False  # a changed request gets the recorded reply all the same


class Launch(Record, frozen=True, kw_only=True):
    """One call of a graph on a thread: the first run, a later turn, a resume or a fork."""

    id: str
    thread: str
    kind: Literal["run", "resume", "fork"] = "run"
    graph: str = ""  # its name
    target: str = ""  # loads it again from any folder; empty when that is not known
    folder: str = ""  # where it was started
    python: str = ""  # the interpreter that ran it
    started: float
    ended: float | None = None
    status: Status = "running"
    stop: StopCode | None = None
    reason: str = ""  # why it paused or stopped, in words
    error: Failure | None = None
    input: Json = None
    config: dict[str, Json] = {}  # the `configurable` values
    context: Json = None
    reuse: ReplySource | None = None
    owns_checkpoints: bool | None = None  # False when the application's own saver writes them here; None if not known
    masked: bool = False  # it is from an export in which secrets were masked
    files: dict[str, str] = {}  # the user's source files, with the SHA-256 of each
    environment: EnvironmentSecrets = EnvironmentSecrets()
    host: str = ""
    pid: int = 0
    process_started: float = 0  # tells the process from a later one with the same id
