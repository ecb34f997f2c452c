"""The shape of a graph: its nodes, edges and fields, and the source behind them."""

import re
from typing import Final, Literal, TypeAlias

from .previews import Previewed
from .record import Record

START: Final = "__start__"
END: Final = "__end__"

Scope: TypeAlias = tuple[str, ...]
"""The subgraph nodes that lead to a graph, outermost first. Empty for the root graph."""

EdgeKind: TypeAlias = Literal["static", "conditional", "command", "send", "join", "seen"]
"""`seen` is a hop in a stock database, which does not store what kind of edge it was."""

_LIBRARY_FILE = re.compile(r"(?:site|dist)-packages/((?:langchain|langgraph|deepagents)\w*)/")
_LIBRARY_NAMES = {"langchain": "LangChain", "langchain_core": "LangChain", "langgraph": "LangGraph"}


class Source(Record, frozen=True, kw_only=True):
    """The text of one function as it was when it ran."""

    name: str
    file: str
    line: int  # of the first line of `text`
    text: str

    @property
    def library(self) -> str:
        """The agent library that it is part of. Empty for the user's own code."""
        found = _LIBRARY_FILE.search(self.file.replace("\\", "/"))
        return _LIBRARY_NAMES.get(found[1], found[1].replace("_", "-")) if found else ""


class Field(Record, frozen=True, kw_only=True):
    name: str
    type: str = ""
    reducer: str = ""  # its name, such as add_messages; empty when a write replaces the value
    is_input: bool = True
    is_output: bool = True
    default: Previewed | None = None  # what a Pydantic model or a dataclass gives it while it is not set
    unused_default: Previewed | None = None  # one that a TypedDict declares, to no effect


class Router(Record, frozen=True, kw_only=True):
    """The function behind one set of conditional edges."""

    name: str
    source: Source | None = None
    targets: dict[str, str] | None = None  # returned label to node; None when it declares none
    sees: tuple[str, ...] | None = None  # the fields of its input schema, when that hides some


class Reuse(Record, frozen=True, kw_only=True):
    """What a node's code puts back into its update, where a reducer will add it a second time."""

    whole_state: bool = False  # as in `return state`
    fields: tuple[str, ...] = ()  # as in `{"log": state["log"] + new}`


class Node(Record, frozen=True, kw_only=True):
    name: str
    source: Source | None = None
    routers: tuple[Router, ...] = ()
    subgraph: "Topology | None" = None
    sees: tuple[str, ...] | None = None
    deferred: bool = False
    reuse: Reuse | None = None  # None when it has no source
    parses_content: bool = False  # its code takes a message's text apart, as `json.loads(reply.content)` does
    fallbacks: tuple[str, ...] = ()  # the keys for which its code has a default, as in `state.get("n", 0)`
    tools: dict[str, Source] = {}  # of a ToolNode, the user's own by name
    direct_tools: tuple[str, ...] = ()  # of a ToolNode, those that have return_direct
    wrappers: tuple[Source, ...] = ()  # the user's middleware around its model or tool calls


class Edge(Record, frozen=True, kw_only=True):
    """A join is one `join` edge from each node that it waits for."""

    source: str
    target: str
    kind: EdgeKind
    router: str = ""
    label: str = ""  # what the router returns to take it, when that is not the target's name
    waits_for: tuple[str, ...] = ()  # all the sources of a join
    declared: bool = True  # False for a hop that was only observed


class Topology(Record, frozen=True, kw_only=True):
    """`nodes` starts with START, which holds the entry routers. END is only ever an edge's target."""

    name: str
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]
    fields: tuple[Field, ...] = ()

    def node(self, name: str) -> Node | None:
        return next((node for node in self.nodes if node.name == name), None)

    def leads_to(self, start: str, goal: str) -> bool:
        reached, frontier = {END}, {start}
        while frontier := frontier - reached:
            reached |= frontier
            frontier = {edge.target for edge in self.edges if edge.source in frontier}
        return goal in reached

    def graphs(self, scope: Scope = ()) -> "list[tuple[Scope, Topology]]":
        """This graph and every subgraph in it, each with its scope."""
        inner = (node.subgraph.graphs((*scope, node.name)) for node in self.nodes if node.subgraph)
        return [(scope, self), *(found for graphs in inner for found in graphs)]

    def field_names(self) -> list[str]:
        """Of this graph and its subgraphs."""
        return list(dict.fromkeys(field.name for _, graph in self.graphs() for field in graph.fields))

    def inside(self, scope: Scope) -> "Topology | None":
        """The subgraph that `scope` leads to."""
        if not scope:
            return self
        node = self.node(scope[0])
        return node.subgraph.inside(scope[1:]) if node and node.subgraph else None
