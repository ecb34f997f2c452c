"""What a node made each written value from, and the chain that follows such values back through a run."""

from typing import Literal, TypeAlias

from .decisions import Check, Outside
from .previews import Previewed
from .record import Record

How: TypeAlias = Literal["computed", "tested", "handed", "read", "matched"]
"""A value was made from its origin, or chosen by a test of it. Code that was not watched was only `handed` it.
Where nothing better is known, the node `read` it, or it `matched` a text that was searched for."""

Gap: TypeAlias = Literal["unwatched", "turns", "cut", "coarse", "reads", "writer", "mutated", "lost", "more"]
"""Why some origins of a value may be missing. `present/origins/link_view.py` has the words for each."""


class CodeLine(Record, frozen=True, kw_only=True):
    file: str
    line: int
    text: str


class Ingredient(Record, frozen=True, kw_only=True):
    """One thing that went into a value."""

    kind: Literal["state", "outside", "answer", "call"] = "state"
    path: str = ""  # in the task's input, where the empty path is all of it; or in a call's result
    outside: Outside | None = None  # the text and value of what is not state
    names: tuple[str, ...] = ()  # of that, the variable which it is part of and its last attribute
    call: int = 0  # an index into Provenance.handovers
    how: How = "computed"
    is_same: bool = False  # the value is this very thing, so a part of one is that part of the other
    is_size: bool = False  # only its number of items counted
    is_unset: bool = False  # the node found nothing at the path


class Derivation(Record, frozen=True, kw_only=True):
    """How the value at one path was made. It also stands for every path below that has no derivation of its own."""

    path: str = ""
    ingredients: tuple[Ingredient, ...] = ()
    keeps: tuple[str, ...] = ()  # the lists and dicts of the input whose items it holds, as `log` in `log + [line]`
    checks: tuple[Check, ...] = ()  # the comparisons that chose it, or whose result it is
    code: CodeLine | None = None
    gap: Gap | None = None
    is_coarse: bool = False  # it has parts whose own derivations were left out


class Handover(Record, frozen=True, kw_only=True):
    """A call to code that was not watched, such as a model, a subgraph or a library."""

    given: tuple[Derivation, ...]  # first all of its arguments; for a subgraph, then each path of the input
    calls: tuple[str, ...] = ()  # the ids of the model, tool, retriever and store calls that it made
    graph_run: int | None = None  # set when it ran a subgraph: how many the task had started before


class Parcel(Record, frozen=True, kw_only=True):
    """The argument of one Send."""

    derivations: tuple[Derivation, ...]
    by_router: bool = False  # it was made from the state after the node's update


class Provenance(Record, frozen=True, kw_only=True):
    """What watching one attempt showed of the values that left it."""

    writes: tuple[Derivation, ...] = ()  # by their path in the update
    kept: tuple[str, ...] = ()  # fields that were only handed back, as by `return state`
    parcels: tuple[Parcel, ...] = ()  # in the order sent; a long list lacks its end
    by_tools: dict[str, tuple[Derivation, ...]] = {}  # by call, the update of a Command that a tool returned
    handovers: tuple[Handover, ...] = ()


class Link(Previewed, frozen=True, kw_only=True):
    """One value in a chain of origins."""

    kind: Literal["state", "input", "default", "edit", "answer", "model", "tool", "retriever", "store", "outside"]
    node: str
    step: int
    namespace: str = ""
    task_id: str = ""
    path: str = ""  # in the state after that step, or in the argument of a Send
    field: str = ""
    name: str = ""  # of a call; the text of a constant
    how: How | None = None  # its part in the first link that it feeds
    feeds: tuple[int, ...] = ()  # the indexes of the links that it went into
    is_copy: bool = False  # it only handed on its one origin
    is_merged: bool = False  # a reducer made it, and the node is only the last that wrote to it
    is_unmerged: bool = False  # it is what the node wrote, before the reducer
    is_sent: bool = False  # it is in the argument of a Send
    is_size: bool = False  # only its number of items counted
    is_unset: bool = False  # nothing was there
    checks: tuple[Check, ...] = ()
    code: CodeLine | None = None
    gap: Gap | None = None
    address: str = ""  # asks for the chain that starts at this link


class Chain(Record, frozen=True, kw_only=True):
    """The value that was asked about, then its origins, the nearest first."""

    links: tuple[Link, ...]
    first: int | None = None  # the index of the earliest link that holds a text which was searched for
    excerpt: str = ""  # that text, with what stands around it there
    moved_to: str = ""  # the path that was asked about, if the value stood elsewhere when it was written


class Making(Record, frozen=True, kw_only=True):
    """How a value that drove a route came to be set."""

    path: str  # as the decision names it
    writes: tuple[Link, ...]  # its last write; if that was a plain copy, then back to the write that made the value
    checks: tuple[Check, ...] = ()  # the tests that chose it there
    origins: tuple[Link, ...] = ()  # the first few things that went into it there
    has_more: bool = False
    left_from_turn: int | None = None  # the turn that made it, counted from 1, if that is not the decision's own


class Consequences(Record, frozen=True, kw_only=True):
    """What a value went on to affect, oldest first. Here a link `feeds` on the earlier links that affected it."""

    links: tuple[Link, ...]  # the first is the value itself
    routes: tuple[tuple[str, str, int], ...] = ()  # the task and router of each decision, and the link that drove it
    is_cut: bool = False
    is_partial: bool = False  # a later step's origins were not recorded in full
