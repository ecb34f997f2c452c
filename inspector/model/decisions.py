"""A routing decision, and what is known about why it went the way it did."""

from typing import Final, Literal, TypeAlias

from .paths import field_of
from .previews import Cut, Previewed
from .record import Record
from .topology import Source
from .values import Json

Evidence: TypeAlias = Literal["recorded", "reproduced", "edge_only"]
Sequel: TypeAlias = Literal["model", "tools", "end", "on"]
"""Where an agent goes next. `on` is any other node."""

SKIPPED_TURNS: Final = (
    "Only the first turns of a long loop or recursion were watched. The rest could reach no other state."
)


class Writer(Record, frozen=True, kw_only=True):
    """The task that last changed a path."""

    node: str
    step: int
    namespace: str = ""
    task_id: str = ""


class Cause(Previewed, frozen=True, kw_only=True):
    """A state path that drove a route, with a preview of what the router saw there."""

    path: str
    field: str
    missing: bool = False  # the path was absent, which is not the same as None
    size: int | None = None  # the length of a list, dict or set; None for an object, which is previewed as a dict too
    written_by: Writer | None = None  # filled in when read, from the run's history
    default: "Operand | None" = None  # what stood in for a missing value
    payload: bool = False  # it only went into what a Send carries


class CallShape(Record, frozen=True, kw_only=True):
    """How a value was got, if by one of the few calls whose meaning findings rely on."""

    name: Literal["len", "bool", "isinstance", "startswith", "endswith", "get"]
    affix: str = ""  # the literal that `startswith` or `endswith` was given
    folds_case: bool = False  # the text went through lower(), upper() or casefold() first
    table: str = ""  # `ROUTES` in `ROUTES.get(state["kind"])`
    key: str = ""  # `kind` there; empty if the key was worked out, and not just looked up


class Outside(Previewed, frozen=True, kw_only=True):
    """Something that drove a route and is not state: a constant, a config value, a call's result."""

    source: str
    call: CallShape | None = None


class Operand(Previewed, frozen=True, kw_only=True):
    """One side of a comparison, as it was evaluated."""

    source: str  # as written
    path: str | None = None  # set when the value is exactly what the state holds at that path
    paths: tuple[str, ...] = ()  # every state path that it was computed from
    missing: bool = False  # `path` was absent, and `value` is the default used
    constant: bool = False  # written as a literal
    unset: tuple["Operand", ...] = ()  # of a computed value, those of `paths` that were absent, with their defaults
    form: Literal["", "name", "length", "display"] = ""  # x, len(x), or ("a", "b")
    spelled: str = ""  # `source` with state written as its paths, as in `len(hits)`; empty where that is the same
    texts: tuple[str, ...] = ()  # the string literals that a value was computed with, apart from keys
    call: CallShape | None = None


class Check(Record, frozen=True, kw_only=True):
    """The smallest part of a test: one comparison, or the truth of one value (then `operator` is empty)."""

    left: Operand
    operator: str = ""  # as in Python: ==, <, in, is not, ...
    right: Operand | None = None
    result: bool  # of this comparison, before any `not` around it
    settled: bool = True  # False for an operand of `and` or `or` that did not settle its test


class Caught(Record, frozen=True, kw_only=True):
    """The exception that an `except` block was entered with."""

    kind: str
    message: str = ""


class Test(Record, frozen=True, kw_only=True):
    """One evaluation of a condition."""

    __test__ = False  # not a pytest class

    source: str
    line: int
    result: bool
    deciding: bool
    function: int = 0  # an index into Explanation.sources
    checks: tuple[Check, ...] = ()
    forgone: tuple[str, ...] = ()  # the route labels in the code that the other result leads to
    caught: Caught | None = None
    passed_over: bool = False  # it could have changed the result, but failed, and a later test held


class Explanation(Record, frozen=True, kw_only=True):
    """What watching one call of a router showed."""

    driven_by: tuple[Cause, ...] = ()
    also_read: tuple[str, ...] = ()
    outside: tuple[Outside, ...] = ()
    tests: tuple[Test, ...] = ()  # in the order made
    tests_left_out: int = 0  # a long loop's tests are not all kept
    precision: Literal["exact", "reads"] = "exact"
    note: str = ""  # why the precision is `reads`, or what else went unwatched
    sources: tuple[Source, ...] = ()  # the router first, then the helpers that it was followed into
    exit_line: int | None = None  # where the router returned or raised

    @property
    def fields_read(self) -> set[str]:
        return {*(cause.field for cause in self.driven_by), *map(field_of, self.also_read)}

    def function_in(self, file: str) -> str:
        """The name of the watched function, if the path of its file ends in `file`."""
        is_there = self.sources and self.sources[0].file.replace("\\", "/").endswith(f"/{file}")
        return self.sources[0].name if is_there else ""


class Alternative(Record, frozen=True, kw_only=True):
    """A change of state that the real router has confirmed to lead elsewhere."""

    targets: tuple[str, ...]
    change: dict[str, Json]  # path to new value


class Limit(Record, frozen=True, kw_only=True):
    """A middleware's limit on model or tool calls, which was reached."""

    kind: Literal["model", "tool"]
    name: str  # the middleware's parameter, such as run_limit
    allowed: int
    count: int  # of the model calls made, or of the tool calls made and asked for
    counts_blocked: bool = False  # `count` includes calls that were blocked earlier


class Act(Record, frozen=True, kw_only=True):
    """One thing that a model, a reviewer, a middleware or a tool did."""

    kind: Literal[
        # The model
        "called", "answered", "cut_off", "unanswered", "garbled", "out_of_steps",
        "structured", "misshapen", "unstructured",
        # A reviewer or a middleware
        "approved", "edited", "rejected", "responded", "blocked", "jumped", "passed",
        # A tool
        "returned", "returned_directly", "not_alone", "failed", "handed_over", "outrun", "routed", "forwarded",
        # The entry of a swarm
        "resumed", "defaulted",
    ]  # fmt: skip
    tool: str = ""
    by: str = ""  # the middleware or node; empty for the model itself and for a reviewer
    instead: str = ""  # the tool that an edit calls
    others: tuple[str, ...] = ()  # the tools that keep `return_direct` from acting; the agent whose reply is forwarded
    arguments: Cause | None = None
    text: Cause | None = None  # an error, a reviewer's reason, or a middleware's message
    limits: tuple[Limit, ...] = ()


class Account(Record, frozen=True, kw_only=True):
    """A decision of a prebuilt agent in the agent's own terms. It is worked out when read, and never stored."""

    library: str  # whose code carried it out; empty when that is the user's own, or not known
    acts: tuple[Act, ...]
    outcome: Sequel
    causes: tuple[Cause, ...] = ()  # shown in place of the paths that the library's code compared
    reasons: Explanation | None = None  # the tests of the user's own tool or middleware


class Decision(Record, frozen=True, kw_only=True):
    """One evaluation of a conditional edge, or one node returning Command(goto=...)."""

    step: int
    namespace: str = ""
    task_id: str
    node: str
    router: str  # the node's own name for a Command
    kind: Literal["router", "command"] = "router"
    evidence: Evidence = "recorded"
    reason: str = ""  # why only the edge is known
    returned: Json = None
    returned_cut: Cut | None = None
    targets: tuple[str, ...] = ()  # one node for each branch or Send
    sends: bool = False
    to_parent: bool = False  # Command.PARENT: the targets are nodes of the enclosing graph
    fault: Literal["raised", "unmapped", "unknown"] | None = None
    error: str = ""  # the exception behind a fault
    error_kind: str = ""  # its class
    allowed: tuple[str, ...] = ()  # what it could have returned; given with a fault
    explanation: Explanation = Explanation()
    alternatives: tuple[Alternative, ...] | None = None  # None until they have been searched for
    no_alternative: str = ""  # why a search could not be made or finished
    tool: str = ""  # the tool that returned the Command, which `explanation` is then of
    hook: Explanation | None = None  # on the router of a middleware's hook, what drove the hook's own result
    limits: tuple[Limit, ...] = ()  # those that the hook found to be reached
    # These are filled in when read.
    account: Account | None = None
    subagent: str = ""  # the tool or subagent whose own graph made it, since the node around it is only `tools`
    idle: bool = False  # a library's check that let the run pass, and changed nothing
    made_at: Writer | None = None  # where its own task is idle, the earlier task whose work it acted on

    @property
    def passed_over(self) -> list[Test]:
        """The tests that failed on the way to the one that held, and whose other side leads elsewhere."""
        taken = {(str(self.returned),), self.targets}
        tests = (test for test in self.explanation.tests if test.passed_over)
        return [test for test in tests if not (test.forgone and test.forgone in taken)]

    @property
    def is_explained(self) -> bool:
        """Whether more than the edge is known, if only from the stored messages."""
        return self.evidence != "edge_only" or self.account is not None
