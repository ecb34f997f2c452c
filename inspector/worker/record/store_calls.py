"""The reads and writes of a long-term store made inside a task.

A store fires no callbacks, so its class's methods are wrapped. The graph keeps its own store object, and outside a
recorded task the wrappers only pass the call on.
"""

import functools
import inspect
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any
from weakref import WeakSet

from langgraph.store.base import BaseStore, GetOp, Item, PutOp, SearchOp
from msgspec.structs import replace

from ...model.trace import Call
from ...model.values import Json
from ...tracing.static.known_code import OUR_WRAPPERS
from ..failures import failure_of
from .attempt_draft import CURRENT, Draft
from .call_log import CALL_LOG, has_room, running_id
from .whole_values import Whole, error_parts, kept_reply

_METHODS = {
    "get": ("namespace", "key"),
    "search": ("namespace",),
    "put": ("namespace", "key", "value", "index"),
    "delete": ("namespace", "key"),
    "list_namespaces": (),
    "batch": ("ops",),
}
"""Each with the names of its positional arguments."""

_INSIDE: ContextVar[bool] = ContextVar("inside_store", default=False)  # get() calls batch(), which is no second call
_numbers = count()
_watched: WeakSet[type] = WeakSet()
_wrapping = threading.Lock()

answerers: list[Callable[[Draft | None, list[Call]], list[Any] | None]] = []
"""Holds one during a replay. It gives the recorded answer to each of the calls, or None to have them made."""


def watch_store(store: Any) -> None:
    if type(store) in _watched or not isinstance(store, BaseStore):
        return
    with _wrapping:
        for kind in reversed(type(store).__mro__):
            if issubclass(kind, BaseStore) and kind not in _watched:
                for name in _METHODS:
                    for spelling in (name, f"a{name}"):
                        if inspect.isfunction(method := vars(kind).get(spelling)):
                            setattr(kind, spelling, _reporting(name, method))
                _watched.add(kind)


def _reporting(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    def call(self: BaseStore, /, *args: Any, **kwargs: Any) -> Any:
        with _noted(name, args, kwargs) as results:
            if not results:
                results.append(method(self, *args, **kwargs))
        return results[0]

    async def acall(self: BaseStore, /, *args: Any, **kwargs: Any) -> Any:
        with _noted(name, args, kwargs) as results:
            if not results:
                results.append(await method(self, *args, **kwargs))
        return results[0]

    wrapper = functools.wraps(method)(acall if inspect.iscoroutinefunction(method) else call)
    OUR_WRAPPERS[wrapper] = method
    return wrapper


@contextmanager
def _noted(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[list[Any]]:
    """Gives a list for the method's result. A replay has put the recorded one there already."""
    results: list[Any] = []
    draft = CURRENT.get()
    if _INSIDE.get() or (draft is None and not answerers):
        yield results
        return
    calls: list[Call] = []
    if draft:
        with draft.capturing("A store call"):
            calls = _begin(draft, name, dict(zip(_METHODS[name], args, strict=False)) | kwargs)
    is_batch = name == "batch" and bool(calls) and calls[0].name != name
    token, raised = _INSIDE.set(True), None
    try:
        if answerers and (served := answerers[0](draft, calls)) is not None:
            results.append(served if is_batch else served[0])
        yield results
    except Exception as error:
        raised = error
        raise
    finally:
        _INSIDE.reset(token)
        if draft:
            with draft.capturing("A store's answer"):
                answers = results[0] if results and is_batch else results
                for at, call in enumerate(calls):
                    draft.result_ids[call.id] = id(results[0]) if results else 0
                    draft.calls[call.id] = _ended(draft.calls[call.id], answers[at : at + 1], raised)


def _ended(call: Call, answer: list[Any], error: Exception | None) -> Call:
    call = replace(call, seconds=time.time() - call.started)
    if error:
        return replace(call, error=failure_of(error), form={"error": error_parts(error)})
    if not answer:
        return replace(call, is_open=True)
    shared: dict[str, Json] = {}
    items = [it for it in (answer[0] if isinstance(answer[0], list) else answer) if isinstance(it, Item)]
    times = [[item.created_at.isoformat(), item.updated_at.isoformat()] for item in items]
    kept = kept_reply(_plain(answer[0]), shared, times=times)
    return replace(call, **kept, shared=shared)


def _begin(draft: Draft, name: str, arguments: dict[str, Any]) -> list[Call]:
    asked = [(name, arguments)]
    if name == "batch":  # to look into any other iterable would use it up
        ops = arguments.get("ops")
        asked = [_described(op) for op in ops] if isinstance(ops, list | tuple) else [(name, {})]
    parent = CALL_LOG.call_around(draft, running_id())
    calls = []
    for what, given in asked:
        if has_room(draft, "store"):
            input = Whole({key: it for key, it in given.items() if it is not None}).value
            id_ = f"store-{next(_numbers)}"
            call = Call(id=id_, parent=parent, kind="store", name=what, started=time.time(), input=input, is_whole=True)
            calls.append(draft.calls.setdefault(id_, call))
    return calls


def _described(op: Any) -> tuple[str, dict[str, Any]]:
    fields = {key.removesuffix("_prefix"): value for key, value in op._asdict().items() if key != "refresh_ttl"}
    if isinstance(op, PutOp):
        return "delete" if op.value is None else "put", fields
    return "get" if isinstance(op, GetOp) else "search" if isinstance(op, SearchOp) else "list_namespaces", fields


def _plain(answer: Any) -> Any:
    if isinstance(answer, list | tuple):
        return [_plain(part) for part in answer]
    if not isinstance(answer, Item):
        return answer
    score = getattr(answer, "score", None)
    item = {"namespace": list(answer.namespace), "key": answer.key, "value": answer.value}
    return item if score is None else item | {"score": score}
