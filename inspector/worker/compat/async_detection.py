"""Whether a graph must be run with `astream`. Any other is run with `stream`, which is faster and easier to follow."""

import sys
from collections.abc import Iterator
from typing import Any

from . import graph_parts, node_parts
from .graph_parts import Graph
from .runnable_parts import AnyRunnable, functions_of, parts_of

_WRAPPING_HOOKS = ("wrap_model_call", "wrap_tool_call")


def needs_async(graph: Graph) -> bool:
    return any(map(_has_async_part, graph_parts.with_subgraphs(graph))) or _has_async_middleware()


def is_async_only(runnable: AnyRunnable) -> bool:
    return any(_lacks_sync_form(part) for part in parts_of(runnable))


def _has_async_part(graph: Graph) -> bool:
    for name, node in graph.nodes.items():
        routers = (branch.spec.path for branch in node_parts.branches_of(graph, name))
        if getattr(node, "timeout", None) is not None or any(map(is_async_only, (node.bound, *routers))):
            return True
    return False


def _lacks_sync_form(part: AnyRunnable) -> bool:
    func, afunc = functions_of(part)
    tools = getattr(part, "tools_by_name", {}).values()
    return (func is None and afunc is not None) or any(
        getattr(tool, "coroutine", None) and not getattr(tool, "func", None) for tool in tools
    )


def _has_async_middleware() -> bool:
    """An agent hides its middleware in closures, so the classes that the user's code has defined are looked at."""
    base = getattr(sys.modules.get("langchain.agents.middleware.types"), "AgentMiddleware", None)
    return base is not None and any(
        f"a{hook}" in vars(kind) and getattr(kind, hook) is getattr(base, hook)
        for kind in _subclasses(base)
        for hook in _WRAPPING_HOOKS
    )


def _subclasses(kind: Any) -> Iterator[Any]:
    for child in kind.__subclasses__():
        yield child
        yield from _subclasses(child)
