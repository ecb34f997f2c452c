"""The `ServerRuntime` that an Agent Server hands to a factory. The SDK keeps its two classes private."""

from dataclasses import dataclass
from typing import Any, NoReturn, Self

from langgraph.store.base import BaseStore


@dataclass(frozen=True)
class _StandInRuntime:
    """For an SDK from before ServerRuntime, where a factory can still name it for the type checker."""

    access_context: str
    store: BaseStore
    context: Any = None
    user: None = None

    @property
    def execution_runtime(self) -> Self | None:
        return self if self.access_context == "threads.create_run" else None

    def ensure_user(self) -> NoReturn:
        raise PermissionError("No user is signed in.")


def is_server_runtime(annotation: str) -> bool:
    return "ServerRuntime" in annotation or "_ExecutionRuntime" in annotation


def server_runtime(store: BaseStore, context: Any, *, to_run: bool) -> Any:
    running: Any
    reading: Any
    try:
        from langgraph_sdk.runtime import _ExecutionRuntime, _ReadRuntime

        running, reading = _ExecutionRuntime, _ReadRuntime
    except ImportError:
        running = reading = _StandInRuntime
    if to_run:
        return running(access_context="threads.create_run", store=store, context=context)
    return reading(access_context="assistants.read", store=store)
