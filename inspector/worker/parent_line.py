"""The worker's line to its parent: replies and reports go out, and signals come in."""

import contextlib
import sys
import threading
from collections.abc import Callable
from typing import IO

from ..model.protocol import wire
from .lifetime import leave


def tell(text: str) -> None:
    """A warning for the terminal. It goes round the capture of what nodes print."""
    print(f"graph-inspector: {text}", file=sys.__stderr__)


class ParentLine:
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
            leave()
