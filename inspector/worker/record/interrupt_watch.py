"""Notices an interrupt() that was raised in a task, and caught before LangGraph could pause on it."""

import functools
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphInterrupt

from ...model.previews import clean_text, preview
from ...model.trace import Swallowed
from ..compat.task_config import TASK_ID
from ..failures import is_users
from .attempt_draft import QUESTION_BUDGET, Draft

_KEPT = 5  # a retry loop may catch one on every lap

_RAISED: ContextVar[tuple[str, list[GraphInterrupt]] | None] = ContextVar("interrupts", default=None)
"""The running task's id, and the interrupts that its code has raised."""


@contextmanager
def watching_interrupts(draft: Draft) -> Iterator[None]:
    _intercept()
    raised: list[GraphInterrupt] = []
    token = _RAISED.set((draft.task_id, raised))
    try:
        yield
    except Exception as error:  # as in `except Exception as error: raise Failed from error`
        if not isinstance(error, GraphInterrupt) and draft.error is None:
            _note(draft, [one for one in raised if _is_behind(error, one) or _ended_in_own_code(one)])
        raise
    else:
        _note(draft, raised)
    finally:
        _RAISED.reset(token)
        raised.clear()  # their tracebacks hold the node's frames


@functools.cache
def _intercept() -> None:
    """Code binds `interrupt` when it is imported, so its exception is the one place that sees every call."""
    original = GraphInterrupt.__init__

    @functools.wraps(original)
    def init(self: GraphInterrupt, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        task_id, raised = _RAISED.get() or ("", [])
        # A graph that the node runs on a thread of its own has other tasks, and pauses by itself.
        is_own = (var_child_runnable_config.get() or {}).get("configurable", {}).get(TASK_ID) == task_id
        if is_own and self.args[0] and len(raised) < _KEPT:
            raised.append(self)

    GraphInterrupt.__init__ = init  # type: ignore[method-assign]


def _is_behind(error: BaseException, raised: GraphInterrupt) -> bool:
    return raised is error.__cause__ or raised is error.__context__


def _ended_in_own_code(raised: GraphInterrupt) -> bool:
    """When a task fails, an interrupt that no code of the user's caught may only have lost to a parallel error."""
    return raised.__traceback__ is not None and is_users(raised.__traceback__.tb_frame.f_code.co_filename)


def _note(draft: Draft, caught: list[GraphInterrupt]) -> None:
    for raised in caught:
        with draft.capturing("A caught interrupt"):
            # A traceback grows as its exception travels outwards, so it starts at the frame that caught it.
            if not (frames := list(traceback.walk_tb(raised.__traceback__))):
                continue
            code, line = frames[0][0].f_code, frames[0][1]
            question = preview(raised.args[0][0].value, QUESTION_BUDGET)
            file = clean_text(code.co_filename)
            draft.swallowed.append(Swallowed(question=question, function=code.co_name, file=file, line=line))
