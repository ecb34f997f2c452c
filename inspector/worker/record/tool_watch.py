"""Runs a tool that may return a Command under the tracer, since its `goto` is a decision of that tool."""

import functools
import inspect
from typing import Any

from langchain_core.messages import BaseMessage

from ...model.values import MISSING
from ...tracing import Watch
from ...tracing.static.function_source import innermost
from ..compat import agent_parts
from ..compat.runnable_parts import Function
from .task_observer import OBSERVER, WatchedCall


@functools.cache
def watch_tools() -> None:
    agent_parts.intercept_tools(_watching)


def _watching(name: str, function: Function) -> Function | None:
    observer = OBSERVER.get()
    if observer is None or observer.guarded or not _may_route(innermost(function)):
        return None

    def begin(arguments: dict[str, Any]) -> WatchedCall:
        call = WatchedCall(Watch(passes_state=False, heard=observer.heard), _state_among(arguments))
        observer.tools.append((name, call))
        return call

    def run(*args: Any, **kwargs: Any) -> Any:
        call = begin(kwargs)
        call.result = call.watch.call(function, call.argument, *args, **kwargs)
        return call.result

    async def arun(*args: Any, **kwargs: Any) -> Any:
        call = begin(kwargs)
        call.result = await call.watch.acall(function, call.argument, *args, **kwargs)
        return call.result

    return functools.wraps(function)(arun if inspect.iscoroutinefunction(function) else run)


def _may_route(function: Any) -> bool:
    """Most tools cannot, and are spared the tracer's cost."""
    if not inspect.isfunction(function):
        return False
    return "Command" in function.__globals__ or "Command" in (
        *function.__code__.co_names,
        *function.__code__.co_freevars,
    )


def _state_among(arguments: dict[str, Any]) -> Any:
    """The graph's state, from a ToolRuntime or an InjectedState. A model cannot pass message objects itself."""
    for value in arguments.values():
        if type(value).__name__ == "ToolRuntime":
            return value.state
        fields = value if isinstance(value, dict) else getattr(value, "__dict__", {})
        if any(type(field) is list and field and isinstance(field[-1], BaseMessage) for field in fields.values()):
            return value
    return MISSING
