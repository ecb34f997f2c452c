"""The worker's side of the protocol: answer requests in the main thread, and listen for signals beside it."""

import contextlib
import faulthandler
import importlib
import io
import logging
import os
import queue
import sys
import threading
import traceback
from collections.abc import Callable
from typing import IO, NoReturn, get_type_hints

import msgspec
import psutil

from ..errors import InspectorError, WorkerError
from ..model.protocol import wire

_IDLE_EXIT = 2.0  # seconds for an idle worker to close what factories opened


class Parent:
    """The line to the parent process. A handler is given it by naming a parameter `parent`."""

    def __init__(self, replies: IO[bytes]) -> None:
        self._replies = replies
        self._sending = threading.Lock()
        self._hearing = threading.Lock()
        self._listener: Callable[[wire.Signal], None] | None = None
        self._early: list[wire.Signal] = []

    def send(self, message: wire.ToParent) -> None:
        line = wire.encode(message)
        with self._sending, contextlib.suppress(OSError):
            self._replies.write(line)
            self._replies.flush()

    def listen(self, listener: Callable[[wire.Signal], None]) -> None:
        """Hand over the signals from now on, and those that came while the graph was loading."""
        with self._hearing:
            self._listener = listener
            for signal in self._early:
                listener(signal)
            self._early.clear()

    def hear(self, signal: wire.Signal) -> None:
        with self._hearing:
            if self._listener:
                self._listener(signal)
            else:
                self._early.append(signal)
        if signal.action == "stop":
            _leave()


cleanup = contextlib.ExitStack()
"""Closed when an idle worker ends."""


def serve(requests: IO[bytes], replies: IO[bytes]) -> NoReturn:
    faulthandler.enable()  # a native crash prints where it happened, and the parent shows that
    sys.argv[:] = [""]
    # It warns of each class of the user's that a resume reads back, which here is the point.
    logging.getLogger("langgraph.checkpoint.serde.jsonplus").addFilter(lambda it: "unregistered" not in str(it.msg))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    parent = Parent(replies)
    waiting: queue.SimpleQueue[wire.Request | None] = queue.SimpleQueue()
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
        _leave()


def _listen(
    requests: IO[bytes], parent: Parent, waiting: "queue.SimpleQueue[wire.Request | None]", busy: threading.Event
) -> None:
    for line in requests:
        message = wire.decode(line, wire.ToWorker)
        if isinstance(message, wire.Signal):
            parent.hear(message)
        elif message:
            waiting.put(message)
    # The parent has closed the pipe or died. Nothing that hangs may keep this process alive.
    threading.Timer(_IDLE_EXIT, _leave).start()
    if busy.is_set():
        parent.hear(wire.Signal(action="stop"))
    waiting.put(None)


def _answer(request: wire.Request, parent: Parent) -> wire.Reply | wire.Refusal:
    try:
        module, _, name = request.handler.partition(":")
        handler = getattr(importlib.import_module(f".{module}", __package__), name)
        hints = get_type_hints(handler)
        arguments = {key: msgspec.convert(value, hints[key]) for key, value in request.arguments.items()}
        if hints.get("parent") is Parent:
            arguments["parent"] = parent
        return wire.Reply(value=msgspec.to_builtins(handler(**arguments), enc_hook=str))
    except InspectorError as error:
        return wire.Refusal.of(error)
    except BaseException as error:
        cause = f"The worker failed: {type(error).__name__}: {error}"
        return wire.Refusal.of(WorkerError(cause, "The details show where.", detail=traceback.format_exc()))


def _leave() -> NoReturn:
    """End this process and all that it started, without waiting for the user's threads."""
    try:
        children = psutil.Process().children(recursive=True)
        for child in children:
            with contextlib.suppress(psutil.Error):
                child.kill()
        psutil.wait_procs(children, timeout=0.2)  # in a container there may be no init to collect them
    finally:
        os._exit(0)
