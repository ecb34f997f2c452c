"""Copies what a task prints and logs into its attempt. The text still goes where it was going."""

import functools
import logging
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TextIO

from .attempts import CURRENT
from .calls import CALL_LOG

_logging: ContextVar[bool] = ContextVar("logging", default=False)
_lock = threading.Lock()
_users = 0


class _Tee:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        written = self.stream.write(text)
        if (draft := CURRENT.get()) and isinstance(text, str) and not _logging.get():
            draft.print(text)
        return written

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


_tees: dict[str, _Tee] = {}  # kept alive: print() does not hold on to a stream that another thread swaps out


@contextmanager
def capturing_output() -> Iterator[None]:
    """May be entered by many runs at once. The last to leave puts the streams back."""
    global _users
    with _lock:
        _users += 1
        _capture_logging()
        for name in ("stdout", "stderr"):
            stream = getattr(sys, name)
            if stream is not None and not isinstance(stream, _Tee):
                if name not in _tees or _tees[name].stream is not stream:
                    _tees[name] = _Tee(stream)
                setattr(sys, name, _tees[name])
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            for name in ("stdout", "stderr"):
                if not _users and isinstance(tee := getattr(sys, name), _Tee):
                    setattr(sys, name, tee.stream)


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
        token = _logging.set(True)  # a handler that prints it must not add it a second time
        try:
            return deliver(logger, record)
        finally:
            _logging.reset(token)

    def copy_of(record: logging.LogRecord) -> logging.LogRecord:
        return logging.makeLogRecord(vars(record))  # formatting caches text on the record

    logging.Logger.callHandlers = call_handlers  # type: ignore[method-assign, assignment]
