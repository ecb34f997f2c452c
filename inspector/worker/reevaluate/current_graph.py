"""Today's graph, as re-evaluation asks about it: which graph ran a step, and what can lead out of a node."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from langgraph.pregel import Pregel

from ...analysis.agents.tools_run import named_scope
from ...model.recording import Recording
from ...model.runs import Step
from ...model.topology import Scope
from ...tracing import source_of
from ..compat import agent_parts, graph_parts, node_parts
from ..compat.graph_parts import Graph
from ..compat.runnable_parts import first_function
from ..load.graph_loader import LoadedGraph
from ..rebuild.reviver import Reviver
from ..record.decision_capture import WatchedRouter, routers_of


@dataclass(eq=False)
class Exits:
    """The ways out of one node."""

    graph: Graph
    node: str

    @cached_property
    def routers(self) -> list[WatchedRouter]:
        return routers_of(self.graph, self.node)

    @cached_property
    def static(self) -> frozenset[str]:
        return frozenset(graph_parts.static_targets(self.graph, self.node, joins=False))

    @cached_property
    def gotos(self) -> list[str]:
        return graph_parts.declared_gotos(self.graph, self.node)

    @cached_property
    def may_goto(self) -> bool:
        """Whether a hop that no edge explains can be a Command's. A subgraph or a tool can return one unseen."""
        return bool(self.gotos) or not self._text or any(map(self.mentions, ("goto", "Command", "Send", "invoke")))

    def mentions(self, word: str) -> bool:
        return bool(re.search(rf"\b{re.escape(word)}\b", self._text))

    @cached_property
    def _text(self) -> str:
        node = self.graph.nodes[self.node]
        if node_parts.runs_nothing(node):
            return self.node
        function = first_function(node.bound)
        source = source_of(function) if function and type(node.bound).__name__ != "ToolNode" else None
        return source.text if source else ""


class CurrentGraph:
    def __init__(self, loaded: LoadedGraph) -> None:
        self.loaded = loaded
        self.reviver = Reviver(self._graphs)
        self._exits = lru_cache(maxsize=None)(self._find)

    def exits(self, step: Step, node: str, recording: Recording | None = None) -> Exits | None:
        """None for a node that is not in today's graph. `recording` tells which subagent a tool ran."""
        return self._exits(step.scope, named_scope(recording, step) if recording else step.scope, node)

    def _find(self, scope: Scope, names: Scope, node: str) -> Exits | None:
        graphs = [graph for graph in self._graphs_at(scope, names) if node in graph.nodes]
        if len({id(graph_parts.builder_of(graph) or graph) for graph in graphs}) != 1:
            return None
        return Exits(graphs[0], node)

    def _graphs_at(self, scope: Scope, names: Scope) -> list[Graph]:
        """`names` is `scope` with each subagent in place of the node whose tool ran it."""
        if not scope:
            return [self.loaded.graph]
        outer = self._graphs_at(scope[:-1], names[:-1])
        callers = [graph.nodes[scope[-1]] for graph in outer if scope[-1] in graph.nodes]
        if subagents := [it for node in callers for it in agent_parts.subagents_of(node.bound).get(names[-1], ())]:
            return list(map(graph_parts.unrecorded, subagents))
        named = [graph_parts.unrecorded(inner) for inner in map(graph_parts.subgraph_of, callers) if inner]
        if not callers or any(isinstance(caller.bound, Pregel) for caller in callers):
            return named
        # A function may call any graph that its module holds, also through a helper.
        root = graph_parts.builder_of(self.loaded.graph)
        return named or [graph for graph in self._graphs if graph_parts.builder_of(graph) is not root]

    @cached_property
    def _graphs(self) -> list[Graph]:
        held = (value for value in vars(self.loaded.module).values() if issubclass(type(value), Pregel))
        return [graph_parts.unrecorded(graph) for graph in graph_parts.with_subgraphs(self.loaded.graph, *held)]
