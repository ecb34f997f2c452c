"""Copies what a task prints and logs into its attempt. The text still goes where it was going.

`sys.stdout` and `sys.stderr` stay the objects that they were. Each only has its `write` shadowed for a while.
"""

import functools
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from .attempt_draft import CURRENT
from .call_log import CALL_LOG

_copied: ContextVar[bool] = ContextVar("copied", default=False)  # the text being written is in the attempt already
_lock = threading.RLock()  # the garbage collector may end an abandoned run in a thread that holds it


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_renew_lock)  # the thread that held it does not exist in the child


class _Tee:
    """The `write` of one stream."""

    def __init__(self, stream: Any) -> None:
        self.write = stream.write
        self.shadowed = vars(stream).get("write")
        self.users = 0

    def __call__(self, text: Any, *args: Any, **kwargs: Any) -> Any:
        if (draft := CURRENT.get()) is None or _copied.get():
            return self.write(text, *args, **kwargs)
        token = _copied.set(True)  # one stream may pass the text on to the other
        try:
            written = self.write(text, *args, **kwargs)
        finally:
            _copied.reset(token)
        if isinstance(text, str):
            draft.print(text)
        return written


@contextmanager
def capturing_output() -> Iterator[None]:
    """May be entered by many runs at once. The last to leave a stream puts it back as it was."""
    with ExitStack() as tees:
        with _lock:
            _capture_logging()
        for stream in (sys.stdout, sys.stderr):
            if hasattr(stream, "write") and type(getattr(stream, "__dict__", None)) is dict:
                tees.enter_context(_teeing(stream))
        yield


@contextmanager
def _teeing(stream: Any) -> Iterator[None]:
    own = vars(stream)
    with _lock:
        if not isinstance(tee := own.get("write"), _Tee):
            tee = own["write"] = _Tee(stream)
        tee.users += 1
    try:
        yield
    finally:
        with _lock:
            tee.users -= 1
            if not tee.users and own.get("write") is tee:
                if tee.shadowed is None:
                    del own["write"]
                else:
                    own["write"] = tee.shadowed


@functools.cache
def _capture_logging() -> None:
    """A handler of ours would disable basicConfig and the last-resort handler, so none is added."""
    deliver = logging.Logger.callHandlers

    def call_handlers(logger: logging.Logger, record: logging.LogRecord) -> None:
        if (draft := CURRENT.get()) is None:
            return deliver(logger, record)
        with draft.capturing("A log record"):
            draft.print(f"{record.levelname} {record.name}: {logging.Formatter().format(copy_of(record))}\n")
            CALL_LOG.note_log(draft, record)
        token = _copied.set(True)  # a handler that prints it must not add it a second time
        try:
            return deliver(logger, record)
        finally:
            _copied.reset(token)

    def copy_of(record: logging.LogRecord) -> logging.LogRecord:
        return logging.makeLogRecord(vars(record))  # formatting caches text on the record

    logging.Logger.callHandlers = call_handlers  # type: ignore[method-assign, assignment]
