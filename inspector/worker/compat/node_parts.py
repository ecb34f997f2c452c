"""What a compiled node is made of: its function, its writers and its routers."""

import copy
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, cast

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import run_in_executor
from langgraph._internal._fields import get_cached_annotated_keys, get_update_as_tuples
from langgraph._internal._runnable import RunnableCallable, RunnableSeq
from langgraph.graph._branch import BranchSpec
from langgraph.pregel._read import DEFAULT_BOUND, PregelNode
from langgraph.types import Command, Send

from .graph_parts import Graph, builder_of

__all__ = ["PregelNode", "RunnableCallable"]


@dataclass(frozen=True)
class Branch:
    """One set of conditional edges, as compiled into its node."""

    name: str
    spec: BranchSpec
    writer: RunnableCallable

    def route(self, path: Any, input: Any, config: RunnableConfig) -> Any:
        return self.spec._replace(path=path)._route(input, config, **self.writer.kwargs)

    async def aroute(self, path: Any, input: Any, config: RunnableConfig) -> Any:
        return await self.spec._replace(path=path)._aroute(input, config, **self.writer.kwargs)


def branches_of(graph: Graph, node: str) -> list[Branch]:
    builder = builder_of(graph)
    names = {id(spec): name for name, spec in builder.branches.get(node, {}).items()} if builder else {}
    owners = (
        (writer, getattr(getattr(writer, "func", None), "__self__", None)) for writer in graph.nodes[node].writers
    )
    return [
        Branch(names.get(id(spec), "condition"), spec, cast(RunnableCallable, writer))
        for writer, spec in owners
        if isinstance(spec, BranchSpec)
    ]


def runs_nothing(node: PregelNode) -> bool:
    return node.bound is DEFAULT_BOUND


def input_for(node: PregelNode, values: dict[str, Any], extra: dict[str, Any]) -> Any:
    """The fields of the node's input schema, as an instance of it. Only a plain dict can hold `extra` keys too."""
    given = {name: value for name, value in values.items() if name in node.channels}
    return node.mapper(given) if node.mapper else given | extra


def with_functions(writer: Any, func: Callable[..., Any], afunc: Callable[..., Any]) -> Runnable[Any, Any]:
    """A copy of a node's writer that calls these instead, with the same arguments."""
    twin = copy.copy(writer)
    twin.func, twin.afunc = func, afunc
    return cast(Runnable[Any, Any], twin)


def rebuilt(
    node: PregelNode, bound: Runnable[Any, Any], writers: list[Runnable[Any, Any]], task: Runnable[Any, Any]
) -> tuple[PregelNode, Runnable[Any, Any]]:
    """A copy of `node` for which LangGraph runs `task`, and what it would have run with these parts.

    The copy keeps its own `bound`, since cache keys are made from that.
    """
    twin = copy.copy(node)
    vars(twin).update(node=task, flat_writers=writers)
    steps = writers if runs_nothing(node) else [bound, *writers]
    options: dict[str, Any] = {"trace_policy": node.trace_policy} if getattr(node, "trace_policy", None) else {}
    return twin, RunnableSeq(*steps, **options) if len(steps) > 1 else next(iter(steps), bound)


def wraps_sync(afunc: Any) -> bool:
    """Whether this is only LangGraph's way to run a plain function from async code."""
    return isinstance(afunc, functools.partial) and afunc.func is run_in_executor


def updates_in(result: Any) -> Iterator[tuple[Any, Any]]:
    """Every key and value that a node returned, before LangGraph drops those that are not in the schema."""
    if isinstance(result, dict):
        yield from result.items()
    elif isinstance(result, Command):
        if result.graph != Command.PARENT:
            yield from result._update_as_tuples()
    elif isinstance(result, list | tuple):
        if any(isinstance(item, Command) for item in result):
            for item in result:
                yield from updates_in(item)
    elif result is not None and not isinstance(result, Send) and (names := get_cached_annotated_keys(type(result))):
        yield from get_update_as_tuples(result, names)
