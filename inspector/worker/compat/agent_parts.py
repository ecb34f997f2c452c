"""The user's own code inside a prebuilt agent: its tools, and the hooks of its middleware."""

import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool, StructuredTool

from ...model.decisions import Limit
from ...tracing.static.function_source import innermost
from .graph_parts import Graph, Pregel, subgraph_of
from .runnable_parts import AnyRunnable, Function, first_function, parts_of

_FACTORY = "langchain.agents.factory"
_MIDDLEWARE = "langchain.agents.middleware."
_WRAPPING_HOOKS = ("wrap_model_call", "awrap_model_call", "wrap_tool_call", "awrap_tool_call")


def tools_of(runnable: AnyRunnable) -> dict[str, BaseTool]:
    """By name, if this is a ToolNode."""
    tools = vars(parts_of(runnable)[0])
    return dict(tools.get("_tools_by_name") or tools.get("tools_by_name") or {})


def function_of(tool: BaseTool) -> Function:
    return getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run


def undecorated(hook: Any) -> Any:
    """The function that a decorator such as `@before_model` made a middleware of. Anything else as it is."""
    inner = innermost(hook)
    return _closure(inner).get("func", hook) if _module(inner) == f"{_MIDDLEWARE}types" else hook


def wrappers_of(runnable: AnyRunnable) -> list[Any]:
    """The middleware hooks around a node's model or tool calls. `create_agent` keeps them only in its closures."""
    held = vars(parts_of(runnable)[0])
    waiting = [held.get("_wrap_tool_call"), held.get("_awrap_tool_call"), first_function(runnable), held.get("afunc")]
    seen, found = set(), []
    for candidate in waiting:  # grows as it goes
        if not inspect.isfunction(candidate) or candidate in seen:
            continue
        seen.add(candidate)
        method = inspect.unwrap(candidate)
        if inspect.ismethod(method) and any(getattr(method.__self__, name, None) == method for name in _WRAPPING_HOOKS):
            found.append(undecorated(method))
        elif _module(candidate) == _FACTORY:
            waiting += _closure(candidate).values()
    return found


def subagents_of(runnable: AnyRunnable) -> dict[str, list[Graph]]:
    """The graphs that a ToolNode's tools can reach, by tool, and by key where a tool picks one from a dict."""
    found: dict[str, list[Graph]] = defaultdict(list)
    for name, tool in tools_of(runnable).items():
        waiting: list[tuple[Any, Any]] = [(name, function := innermost(function_of(tool)))]
        seen = set()
        for key, value in waiting:  # grows as it goes
            if isinstance(value, Pregel):
                found[name].append(value)
                found[key] += [value] if key != name else []
            elif id(value) not in seen:
                seen.add(id(value))
                if type(value) is dict:
                    waiting += ((str(inner), it) for inner, it in value.items() if isinstance(it, Pregel))
                elif inspect.isfunction(value) and _module(value) == _module(function):
                    named = (value.__globals__.get(used) for used in value.__code__.co_names)
                    waiting += ((name, it) for it in (*_closure(value).values(), *named))
    return dict(found)


def inner_graph(graph: Graph, name: str) -> Graph | None:
    """The subgraph of the node `name`, or else the one subagent that goes by that name."""
    if name in graph.nodes and (inner := subgraph_of(graph.nodes[name])):
        return inner
    found = {id(it): it for node in graph.nodes.values() for it in subagents_of(node.bound).get(name, ())}
    return next(iter(found.values())) if len(found) == 1 else None


def limits_reached(hook: Any, state: Any) -> Iterator[Limit]:
    """Of LangChain's two limiting middlewares, on the state that `hook` is handed. A run's count is stored nowhere."""
    middleware, function = getattr(hook, "__self__", None), innermost(hook)
    for span in ("run", "thread"):
        if _module(function) == f"{_MIDDLEWARE}model_call_limit" and function.__name__.endswith("before_model"):
            count, allowed = state.get(f"{span}_model_call_count", 0), getattr(middleware, f"{span}_limit")
            if allowed is not None and count >= allowed:
                yield Limit(kind="model", name=f"{span}_limit", allowed=allowed, count=count)
        elif _module(function) == f"{_MIDDLEWARE}tool_call_limit":
            only, allowed = getattr(middleware, "tool_name", None), getattr(middleware, f"{span}_limit")
            replies = (message for message in reversed(state["messages"]) if isinstance(message, AIMessage))
            asked = sum(only in (None, call["name"]) for call in next(replies, AIMessage("")).tool_calls)
            before, ran = (state.get(f"{it}_tool_call_count", {}).get(only or "__all__", 0) for it in (span, "thread"))
            if allowed is not None and asked and (count := before + asked) > allowed:
                # A run counts the calls that it blocked, and a thread does not.
                blocked = span == "run" and before > min(ran, allowed)
                yield Limit(kind="tool", name=f"{span}_limit", allowed=allowed, count=count, counts_blocked=blocked)


def intercept_tools(substitute: Callable[[str, Function], Function | None]) -> None:
    """Let `substitute` swap the function of a tool as it is called. Middleware still sees the user's own tool."""

    def swapped(tool: StructuredTool, field: str) -> StructuredTool:
        function = getattr(tool, field)
        other = substitute(tool.name, function) if inspect.isfunction(function) or inspect.ismethod(function) else None
        return tool.model_copy(update={field: other}) if other else tool

    run, arun = StructuredTool._run, StructuredTool._arun

    @functools.wraps(run)
    def _run(self: StructuredTool, /, *args: Any, **kwargs: Any) -> Any:
        return run(swapped(self, "func"), *args, **kwargs)

    @functools.wraps(arun)
    async def _arun(self: StructuredTool, /, *args: Any, **kwargs: Any) -> Any:
        return await arun(swapped(self, "coroutine"), *args, **kwargs)

    StructuredTool._run, StructuredTool._arun = _run, _arun  # type: ignore[method-assign, assignment]


def _module(function: Any) -> str:
    """Where its code is. `__module__` is that of whatever it wraps."""
    return str(getattr(function, "__globals__", {}).get("__name__", ""))


def _closure(function: Any) -> dict[str, Any]:
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            cells[name] = cell.cell_contents
    return cells
