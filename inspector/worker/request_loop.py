"""The worker's side of the protocol: answer requests in the main thread, and listen for signals beside it."""

import contextlib
import faulthandler
import io
import logging
import os
import queue
import sys
import threading
import traceback
from typing import IO, NoReturn

import msgspec

from ..debug_log import log_caught
from ..errors import InspectorError, WorkerError
from ..model.protocol import wire
from ..model.protocol.requests import AnyRequest
from .lifetime import cleanup, leave
from .parent_line import ParentLine

_IDLE_EXIT = 2.0  # seconds for an idle worker to close what factories opened


def serve(requests: IO[bytes], replies: IO[bytes]) -> NoReturn:
    faulthandler.enable()  # a native crash prints where it happened, and the parent shows that
    sys.argv[:] = [""]
    # It warns of each class of the user's that a resume reads back, which here is the point.
    logging.getLogger("langgraph.checkpoint.serde.jsonplus").addFilter(lambda it: "unregistered" not in str(it.msg))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    parent = ParentLine(replies)
    waiting: queue.SimpleQueue[AnyRequest | None] = queue.SimpleQueue()
    busy = threading.Event()
    threading.Thread(target=_listen, args=(requests, parent, waiting, busy), daemon=True).start()
    while request := waiting.get():
        busy.set()
        answer = _answer(request, parent)
        busy.clear()
        parent.send(answer)
    try:
        cleanup.close()
    finally:
        leave()


def _listen(
    requests: IO[bytes], parent: ParentLine, waiting: "queue.SimpleQueue[AnyRequest | None]", busy: threading.Event
) -> None:
    for line in requests:
        try:
            message = wire.decode(line, wire.ToWorker)
        except msgspec.ValidationError as error:
            parent.send(wire.Refusal.of(WorkerError(f"The worker was sent a malformed request: {error}.")))
            continue
        if isinstance(message, wire.Signal):
            parent.hear(message)
        elif message:
            waiting.put(message)
    # The parent has closed the pipe or died. Nothing that hangs may keep this process alive.
    threading.Timer(_IDLE_EXIT, leave).start()
    if busy.is_set():
        parent.hear(wire.Signal(action="stop"))
    waiting.put(None)


def _answer(request: AnyRequest, parent: ParentLine) -> wire.Reply | wire.Refusal:
    try:
        from .handlers import answer  # here, so that a LangGraph that cannot be imported is reported in the reply

        with contextlib.suppress(OSError):
            os.chdir(request.folder)  # an earlier request may have entered the folder of a run
        return wire.Reply(value=msgspec.to_builtins(answer(request, parent), enc_hook=str))
    except InspectorError as error:
        return wire.Refusal.of(error)
    except BaseException as error:  # the parent is waiting, and is sent the traceback
        log_caught("answering a request")
        cause = f"The worker failed: {type(error).__name__}: {error}"
        return wire.Refusal.of(WorkerError(cause, "The details show where.", detail=traceback.format_exc()))
