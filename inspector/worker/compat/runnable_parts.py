"""Finds the user's functions inside a Runnable, and makes copies that call them through a wrapper."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

from langchain_core.runnables import Runnable, RunnableBranch, RunnableLambda, RunnableSequence
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import run_in_executor

from .node_parts import RunnableCallable, wraps_sync

Function: TypeAlias = Callable[..., Any]
AnyRunnable: TypeAlias = Runnable[Any, Any]


def functions_of(runnable: AnyRunnable) -> tuple[Function | None, Function | None]:
    """The sync and async functions that a plain wrapper holds."""
    if not isinstance(runnable, RunnableCallable | RunnableLambda):
        return None, None
    afunc = getattr(runnable, "afunc", None)
    return getattr(runnable, "func", None), None if wraps_sync(afunc) else afunc


def parts_of(runnable: AnyRunnable) -> list[AnyRunnable]:
    """The plain Runnables that a composed one is made of, in order."""
    if isinstance(runnable, RunnableBindingBase):
        return parts_of(runnable.bound)
    if isinstance(runnable, RunnableSequence):
        return [part for step in runnable.steps for part in parts_of(step)]
    if isinstance(runnable, RunnableBranch):
        steps = [*(step for branch in runnable.branches for step in branch), runnable.default]
        return [part for step in steps for part in parts_of(step)]
    return [runnable]


def first_function(runnable: AnyRunnable) -> Function | None:
    """The function that is handed the Runnable's input."""
    if type(runnable).__name__ == "RunnableWithMessageHistory":
        return None
    func, afunc = functions_of(parts_of(runnable)[0])
    return func or afunc


def wrapped(runnable: AnyRunnable, call: Function, acall: Function) -> AnyRunnable:
    """A copy in which `f(*args)` has become `call(f, *args)`, or `await acall(f, *args)`."""

    def inner(part: AnyRunnable) -> AnyRunnable:
        return wrapped(part, call, acall)

    if type(runnable).__name__ == "RunnableWithMessageHistory":
        return runnable  # its functions are LangChain's own
    if isinstance(runnable, RunnableBindingBase):
        return runnable.model_copy(update={"bound": inner(runnable.bound)})
    if isinstance(runnable, RunnableSequence):
        first, *middle, last = map(inner, runnable.steps)
        return runnable.model_copy(update={"first": first, "middle": middle, "last": last})
    if isinstance(runnable, RunnableBranch):
        branches = [(inner(test), inner(then)) for test, then in runnable.branches]
        return runnable.model_copy(update={"branches": branches, "default": inner(runnable.default)})
    func, afunc = functions_of(runnable)
    if not (func or afunc) or inspect.isgeneratorfunction(func) or inspect.isasyncgenfunction(afunc):
        return runnable
    twin: Any = copy.copy(runnable)
    if func:
        twin.func = functools.wraps(func, updated=())(lambda *args, **kwargs: call(func, *args, **kwargs))
    if afunc:

        @functools.wraps(afunc, updated=())
        async def through(*args: Any, **kwargs: Any) -> Any:
            return await acall(afunc, *args, **kwargs)

        twin.afunc = through
    elif wraps_sync(getattr(runnable, "afunc", None)):
        twin.afunc = functools.partial(run_in_executor, None, twin.func)
    return twin  # type: ignore[no-any-return]
