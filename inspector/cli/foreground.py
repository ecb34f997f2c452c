"""Runs a command as if we were not between it and the shell: the streams, terminal, signals and status are its own."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Final

from ..errors import InputError

if sys.platform != "win32":
    import resource

_PASSED_ON: Final = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGBREAK")
_TICK = 0.05  # seconds


def find_program(name: str) -> str:
    if found := shutil.which(name):
        return found
    if os.path.lexists(name):
        advice = f"Put its interpreter first, as in: python {name}" if name.endswith(".py") else "Name a program."
        raise InputError(f"{name!r} is not a program that can be run.", advice)
    advice = "Give the command as separate words, or as: sh -c '...'" if " " in name else "Check its name and PATH."
    raise InputError(f"The command {name!r} was not found.", advice)


def run_in_foreground(words: Sequence[str], environment: Mapping[str, str], meanwhile: Callable[[], None]) -> int:
    """The command's exit status, or minus the signal that ended it. `meanwhile` is called every so often."""
    with _caught_signals() as caught, closing(_GroupWitness()) as witness:
        try:
            # It stays in our process group, so job control and pipelines work, and it gets every inherited descriptor.
            process = subprocess.Popen(words, executable=find_program(words[0]), env=environment, close_fds=False)
        except OSError as error:
            raise InputError(
                f"The command {words[0]!r} could not start: {error.strerror}.",
                "If it is a script, check its #! line, or put its interpreter first.",
            ) from None
        while process.poll() is None:
            meanwhile()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_TICK)
            if sys.platform == "win32":
                continue  # the console tells all of its processes
            for number in list(caught):
                was_for_group = witness.received(number)
                caught.discard(number)  # only now, so that one sent to us and to the group counts once
                with suppress(ProcessLookupError, PermissionError):
                    if not was_for_group or os.getpgid(process.pid) != os.getpgrp():
                        process.send_signal(number)
        return process.returncode


def end_like(status: int) -> int:
    """Dies of the signal that ended the command: a shell stops a loop for a death by SIGINT, but not for status 130."""
    if status >= 0 or sys.platform == "win32":
        return status
    _dump_no_core()
    if -status != signal.SIGKILL:
        signal.signal(-status, signal.SIG_DFL)
    signal.raise_signal(-status)
    return 128 - status  # the first process of a container cannot be ended that way


@contextmanager
def _caught_signals() -> Iterator[set[int]]:
    """One that is ignored, as under `nohup`, stays so for the command too."""
    caught: set[int] = set()
    numbers = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
    before = {
        number: signal.signal(number, lambda number, _: caught.add(number))
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class _GroupWitness:
    """Tells whether a signal went to our whole process group, as Ctrl-C does, and so has reached the command already.

    The signal itself does not say. So an idle `cat` stands in the group, and dies of whatever the group is sent.
    """

    def __init__(self) -> None:
        self._process = self._start()

    def received(self, number: int) -> bool:
        if (previous := self._process) is None:
            return number in (signal.SIGINT, signal.SIGQUIT)  # these usually come from the terminal
        with suppress(subprocess.TimeoutExpired):
            previous.wait(_TICK)  # a service manager signals the processes one by one
        previous.communicate()
        self._process = self._start()
        return previous.returncode == -number

    def close(self) -> None:
        if self._process:
            self._process.communicate()

    @staticmethod
    def _start() -> subprocess.Popen[bytes] | None:
        cat = shutil.which("cat", path=os.defpath) or shutil.which("cat")
        if cat is None or sys.platform == "win32":
            return None
        nowhere = subprocess.DEVNULL
        return subprocess.Popen([cat], stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, preexec_fn=_dump_no_core)


def _dump_no_core() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
