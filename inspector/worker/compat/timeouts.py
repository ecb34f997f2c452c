"""Has LangGraph measure a node's `timeout=` and a graph's `step_timeout` on stopwatches, and tell of a timeout."""

import functools
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph import errors
from langgraph.pregel import _retry, _runner

from ..stopwatch import STOPWATCH, Stopwatch, own_stopwatch, put_timers_on_stopwatches, running_time


class _StepTimeout(float):
    """LangGraph works out `end = timeout + now` once, and then `end - now` before each wait, on the real clock."""

    def __add__(self, now: float) -> float:
        return _StepEnd(running_time() + float(self))


class _StepEnd(float):
    def __sub__(self, now: float) -> float:
        return float(self) - running_time()


@functools.cache
def exclude_held_time() -> None:
    """Changes LangGraph for the whole process, so it is only for a worker."""
    put_timers_on_stopwatches()
    run, arun = _retry.run_with_retry, _retry.arun_with_retry

    # A node's timers are set before the node is called, so its stopwatch must begin further out than they do.
    @functools.wraps(run)
    def run_timed(*args: Any, **kwargs: Any) -> Any:
        with own_stopwatch():
            return run(*args, **kwargs)

    @functools.wraps(arun)
    async def arun_timed(*args: Any, **kwargs: Any) -> Any:
        with own_stopwatch():
            return await arun(*args, **kwargs)

    vars(_runner).update(run_with_retry=run_timed, arun_with_retry=arun_timed)
    vars(_retry).update(time=SimpleNamespace(**{**vars(time), "monotonic": running_time}))  # for idle timeouts
    for name in ("tick", "atick"):
        setattr(_runner.PregelRunner, name, _with_step_timeout(getattr(_runner.PregelRunner, name)))


def report_timeouts(report: Callable[[RunnableConfig, Exception], None]) -> None:
    """A task that times out sees only a cancellation. `report` gets its config and the error before it does."""
    if (run := getattr(_retry, "_arun_with_timeout", None)) is None:  # before nodes had timeouts
        return

    @functools.wraps(run)
    async def reporting(task: Any, config: RunnableConfig, *args: Any, **kwargs: Any) -> Any:
        try:
            return await run(task, config, *args, **kwargs)
        except errors.NodeTimeoutError as error:
            report(config, error)
            raise

    vars(_retry).update(_arun_with_timeout=reporting)


def _with_step_timeout(tick: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(tick)
    def timed(*args: Any, timeout: float | None = None, **kwargs: Any) -> Any:
        if timeout and STOPWATCH.get() is None:  # the outermost graph runs in no task
            STOPWATCH.set(Stopwatch(None))
        return tick(*args, timeout=timeout and _StepTimeout(timeout), **kwargs)

    return timed
