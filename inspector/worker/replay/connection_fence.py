"""Stops a replay before its code opens a connection, since what would come back is in no recording.

It hears Python's audit events, so it sees no connection that a C library opens by itself.
"""

import functools
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ...locations import PACKAGE
from ...model.previews import clean_text
from ...model.trace import Effect
from ..failures import is_users
from ..record.attempt_draft import CURRENT

_OUR_DATABASE = (str(PACKAGE / "store"), str(PACKAGE / "worker" / "record" / "saving"))
_blockers: list[Callable[[Effect], None]] = []


@contextmanager
def fenced(block: Callable[[Effect], None]) -> Iterator[None]:
    """For the whole process, since a node may connect from a thread of its own. `block` raises."""
    _install()
    _blockers.append(block)
    try:
        yield
    finally:
        _blockers.remove(block)


def blocked_here(what: str) -> Effect:
    """With the innermost line of the user's that led to it."""
    places = ((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None))
    file, line = next((place for place in places if is_users(place[0]) and not place[0].startswith("<")), ("", None))
    return Effect(source=clean_text(what), file=clean_text(file), line=line)


@functools.cache
def _install() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if not _blockers or (address := _address(event, arguments)) is None:
        return
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(None)]
    if any(file.startswith(_OUR_DATABASE) for file in files) or getattr(
        threading.current_thread(), "is_pydev_daemon_thread", False
    ):
        return
    if CURRENT.get() is None and threading.current_thread().daemon and not any(map(is_users, files)):
        raise ConnectionRefusedError("A replay opens no connections.")  # a library's telemetry, which no node awaits
    place = ":".join(map(str, address[:2])) if isinstance(address, tuple) else str(address)
    _blockers[-1](blocked_here(f"a connection to {place}"))


def _address(event: str, arguments: tuple[Any, ...]) -> Any:
    match event:
        case "socket.connect" | "socket.sendto":
            return arguments[1]
        case "socket.getaddrinfo":
            return arguments[:2] if arguments[1] else None  # without a port it only asks for a name
        case "http.client.send":  # on a connection that was opened on import
            return arguments[0].host, arguments[0].port
    return None
