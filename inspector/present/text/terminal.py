"""What reaches standard output and standard error, and the exit status."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Final, TextIO

DONE: Final = 0
FOUND: Final = 1  # the graph failed, or a check found something
UNUSABLE: Final = 2
STOPPED: Final = 130  # by Ctrl-C, as shells expect

# Control characters, and the marks that reorder or break a line.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR = re.compile("\x1b\\[[0-9;]*m")
_LONGEST_LINE = 100_000


def visible(text: str) -> str:
    """`text` with whatever a terminal would act on spelled out. Line breaks and tabs stay."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def tell(text: str) -> None:
    with reader_may_leave(sys.stderr):
        sys.stderr.write(visible(text))


def emit(data: bytes) -> None:
    with reader_may_leave(sys.stdout):
        sys.stdout.buffer.write(data)


@contextmanager
def reader_may_leave(stream: TextIO) -> Iterator[None]:
    """When `head` has had enough, the rest is dropped and the command still ends with its own status."""
    try:
        yield
        stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Relay:
    """Passes what the graph prints to standard error, by whole lines so that a secret is never split in two."""

    def __init__(self, mask: Callable[[str], str]) -> None:
        self._mask = mask
        self._held = ""

    def __call__(self, text: str) -> None:
        lines, end, self._held = re.sub("\r\n?", "\n", self._held + text).rpartition("\n")
        self._pass(lines + end)
        if len(self._held) > _LONGEST_LINE:
            self.flush()

    def flush(self) -> None:
        held, self._held = self._held, ""
        self._pass(held and held + "\n")

    def _pass(self, text: str) -> None:
        tell(self._mask(_COLOUR.sub("", text)))
