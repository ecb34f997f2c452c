"""What a compiled graph is made of: its builder, fields, edges and subgraphs."""

import copy
import functools
from collections.abc import Callable
from typing import Any, Final, TypeAlias, cast

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.pregel._read import PregelNode
from langgraph.pregel._utils import find_subgraph_pregel

__all__ = ["Pregel"]

Graph: TypeAlias = Pregel[Any, Any, Any, Any]
Builder: TypeAlias = StateGraph[Any, Any, Any, Any]
ROOT: Final = "__root__"  # the one field of a state that is not a mapping
ORIGINAL: Final = "_inspector_original"


def unrecorded(graph: Any) -> Any:
    """`graph` as it was before `record()`, which may have come from another copy of this package."""
    original = getattr(type(graph), ORIGINAL, None)
    if original is None:
        return graph
    plain = copy.copy(graph)
    plain.__class__ = original
    return plain


def builder_of(graph: Graph) -> Builder | None:
    """None for a functional entrypoint or a hand-made Pregel."""
    return getattr(graph, "builder", None)


def given_name(graph: Graph) -> str:
    return "" if graph.name in (None, "LangGraph") else str(graph.name)


def subgraph_of(node: PregelNode) -> Graph | None:
    """The graph that a node is, or that its function names."""
    return next((graph for graph in (*node.subgraphs[:1], node.bound) if isinstance(graph, Pregel)), None)


def with_subgraphs(*roots: Any) -> list[Any]:
    """These graphs or builders and their subgraphs at any depth, each once. A graph may call itself."""
    found = list({id(root): root for root in roots}.values())
    for graph in found:  # grows as it goes
        if isinstance(graph, StateGraph):
            runnables = [cast(Runnable[Any, Any], spec.runnable) for spec in graph.nodes.values()]
            parts = [it if isinstance(it, Pregel) else find_subgraph_pregel(it) for it in runnables]
        else:
            parts = [subgraph_of(node) for node in graph.nodes.values()]
        for part in parts:
            if isinstance(part, Pregel) and not any(part is known for known in found):
                found.append(part)
    return found


def state_fields(graph: Graph) -> list[str]:
    builder = builder_of(graph)
    return list(builder.channels) if builder else []


def input_fields(graph: Graph) -> list[str]:
    builder = builder_of(graph)
    return [name for name in builder.schemas[builder.input_schema] if name in builder.channels] if builder else []


def declared_gotos(graph: Graph, node: str) -> list[str]:
    builder = builder_of(graph)
    return list(builder.nodes[node].ends or ()) if builder and node in builder.nodes else []


def static_targets(graph: Graph, node: str, *, joins: bool = True) -> list[str]:
    """Where a node's plain edges and joins lead."""
    builder = builder_of(graph)
    if builder is None:
        return []
    joined = (target for sources, target in builder.waiting_edges if joins and node in sources)
    return [*(target for source, target in builder.edges if source == node), *joined]


def intercept_streams(
    substitute: Callable[[Graph, RunnableConfig | None], tuple[Graph, RunnableConfig | None]],
) -> None:
    """Let `substitute` swap the graph and config of every call. Nothing else reaches a graph called inside a node."""

    def intercepted(stream: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(stream)
        def call(self: Graph, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
            graph, config = substitute(self, config)
            return stream(graph, input, config, **options)

        return call

    for name in ("stream", "astream"):
        setattr(Pregel, name, intercepted(getattr(Pregel, name)))
