"""What the worker does for each request."""

from collections.abc import Iterator
from typing import assert_never

from ..model.protocol import requests, wire
from .load.graph_info import describe
from .load.module_import import import_place
from .load.targets import locate
from .parent_line import ParentLine
from .reevaluate.route_check import check_threads
from .reevaluate.thread_pass import reproduce_thread, task_alternatives
from .reevaluate.thread_scenes import ThreadScenes
from .reevaluate.what_if import what_if
from .replay.call_trial import try_call
from .run.fork_plan import preview_fork
from .run.lasting_store import discarding_writes
from .run.orders import execute
from .warm_cache import WarmCache

_WARM = WarmCache()
_ANNOUNCED_EVERY = 10  # threads


def answer(request: requests.AnyRequest, parent: ParentLine) -> object:
    if isinstance(request, requests.Execute):
        return execute(request.order, request.pace, parent)
    if isinstance(request, requests.TryCall):
        return try_call(request.order, request.times, parent)
    _WARM.forget_if_edited()
    with discarding_writes():  # only a run writes to the graph's store, whatever a factory does
        match request:
            case requests.Describe():
                return describe(request.target)
            case requests.Import():
                for place in locate(request.target)[:1]:
                    import_place(place)
                return None
            case requests.PreviewFork():
                return preview_fork(request.order, _WARM.graph_to_run)
            case requests.Reproduce(target=target, db=db, thread=thread):
                return reproduce_thread(_WARM.thread(target, db, thread), request.task_ids, request.alternatives)
            case requests.FindAlternatives(target=target, db=db, thread=thread):
                return task_alternatives(_WARM.thread(target, db, thread), request.task_id)
            case requests.WhatIf(target=target, db=db, thread=thread):
                return what_if(_WARM.thread(target, db, thread), request.task_id, request.edits)
            case requests.CheckRoutes():
                return check_threads(_announced(_WARM.threads(request.target, request.db, request.threads), parent))
    assert_never(request)


def _announced(threads: Iterator[ThreadScenes], parent: ParentLine) -> Iterator[ThreadScenes]:
    for number, thread in enumerate(threads, 1):
        yield thread
        if not number % _ANNOUNCED_EVERY:
            parent.send(wire.Advance(threads=_ANNOUNCED_EVERY))
