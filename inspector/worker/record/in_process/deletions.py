"""Deleting a thread through a recorded graph's checkpointer deletes our copy of it too.

The graph keeps its own checkpointer, so the methods of its class are wrapped. For any other instance they only pass the
call on.
"""

import asyncio
import functools
import inspect
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from langgraph.checkpoint.base import BaseCheckpointSaver

from ....debug_log import carrying_on
from ....store.tending import delete_threads
from ....store.trace.claims import launches_of
from ..saving.destination import Destination
from ..saving.outbox import QueuedWrite
from .graph_session import Outlet

_outlets: WeakKeyDictionary[BaseCheckpointSaver[Any], dict[str, Outlet]] = WeakKeyDictionary()
_watched: WeakSet[type] = WeakSet()
_wrapping = threading.Lock()


def follow_deletions(saver: Any, outlet: Outlet) -> None:
    if not isinstance(saver, BaseCheckpointSaver):
        return
    with _wrapping, carrying_on("watching a checkpointer"):  # its class may be unhashable
        _outlets.setdefault(saver, {})[outlet.db] = outlet
        if type(saver) not in _watched:
            _watched.add(kind := type(saver))
            for name, wrapped in (("delete_thread", _deleting), ("adelete_thread", _adeleting)):
                if inspect.isfunction(method := getattr(kind, name, None)):
                    setattr(kind, name, functools.wraps(method)(wrapped(method)))


def _deleting(method: Callable[..., Any]) -> Callable[..., Any]:
    def delete_thread(self: Any, thread_id: Any, *args: Any, **kwargs: Any) -> Any:
        result = method(self, thread_id, *args, **kwargs)
        for outlet, queued in _post(self, str(thread_id)):
            outlet.outbox().wait(queued, is_last=True)
        return result

    return delete_thread


def _adeleting(method: Callable[..., Any]) -> Callable[..., Any]:
    async def adelete_thread(self: Any, thread_id: Any, *args: Any, **kwargs: Any) -> Any:
        result = await method(self, thread_id, *args, **kwargs)
        await asyncio.gather(*(it.outbox().await_(queued, is_last=True) for it, queued in _post(self, str(thread_id))))
        return result

    return adelete_thread


def _post(saver: Any, thread: str) -> list[tuple[Outlet, QueuedWrite]]:
    """Behind whatever is still on its way to the database, and kept for as long as that is out of reach."""
    posted = []
    with carrying_on("deleting our copy of a thread"):
        for outlet in list(_outlets.get(saver, {}).values()):
            if outlet.outbox().is_postgres or Path(outlet.db).exists():
                queued = QueuedWrite(functools.partial(_delete, thread), outlet.on_fault, persistent=True)
                outlet.outbox().post(queued)
                posted.append((outlet, queued))
    return posted


def _delete(thread: str, destination: Destination) -> None:
    """The application has just deleted its own checkpoints, so those that a recorded thread still has are copies."""
    launches = launches_of(destination.location.address, thread)
    if launches:
        is_copy = all(launch.owns_checkpoints is not False for launch in launches)
        delete_threads(destination.writer, [thread], with_checkpoints=[thread] if is_copy else [])
