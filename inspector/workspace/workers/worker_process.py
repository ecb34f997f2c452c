"""The child process in which the user's code runs, seen from the parent."""

import codecs
import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, Self, TypeAlias, TypeVar, cast, get_args

import msgspec
import psutil
from msgspec.structs import replace

from ...debug_log import carrying_on, pass_on
from ...errors import WorkerError
from ...locations import PACKAGE
from ...model.protocol import wire
from ...model.protocol.control import GraphInfo
from ...model.protocol.requests import Describe, Request
from ...privacy.environment_secrets import without_announcements
from .interpreters import OURS, Interpreter, loan_variables

T = TypeVar("T")
OnAdvance: TypeAlias = Callable[[int], None]
"""Told how many more threads a long request has got through."""

LOAD_TIMEOUT = 120.0
_GRACE = 3.0  # for a worker to end by itself
_KEPT_OUTPUT = 4000


class Worker:
    """One child process. Requests from several threads are answered one at a time."""

    def __init__(
        self,
        folder: Path | None = None,
        *,
        interpreter: Interpreter = OURS,
        on_output: Callable[[str], None] | None = None,
        on_report: Callable[[wire.Report], None] | None = None,
    ) -> None:
        self._folder = folder
        self._interpreter = interpreter
        self._is_python = False  # until the process has answered as a worker does
        self._on_output = on_output or pass_on
        self._on_report = on_report
        self._on_advance: OnAdvance | None = None
        self._answers: queue.SimpleQueue[wire.Reply | wire.Refusal | None] = queue.SimpleQueue()
        self._output: deque[str] = deque(maxlen=_KEPT_OUTPUT)
        self._asking = threading.Lock()
        self._sending = threading.Lock()
        self._ended = threading.Event()
        try:
            self._process = subprocess.Popen(
                [interpreter.path, "-u", str(PACKAGE / "worker" / "boot" / "launcher.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=folder,
                env=_variables(interpreter),
                start_new_session=True,  # so that it can be ended together with whatever it starts
            )
        except OSError as error:
            raise WorkerError(f"The worker could not start: {error}.", "Check that folder or program.") from None
        self.pid = self._process.pid
        self._readers = [_in_background(self._read_messages), _in_background(self._read_output)]
        _in_background(self._watch)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def alive(self) -> bool:
        return not self._ended.is_set()

    def ask(self, request: Request[T], *, timeout: float | None = None, on_advance: OnAdvance | None = None) -> T:
        with contextlib.suppress(OSError):  # our own folder may have been deleted
            request = replace(request, folder=str(self._folder or Path.cwd()))
        with self._asking:
            self._on_advance = on_advance
            self.send(request)
            try:
                answer = self._answers.get(timeout=timeout)
            except queue.Empty:
                self.kill()
                raise WorkerError(
                    f"The graph's code did not answer within {timeout:g} seconds, so its process was ended.",
                    "Look for code that waits or loops, such as a graph run or a server started on import.",
                    detail="".join(self._output),
                ) from None
            if answer is None:
                self._answers.put(None)  # later requests learn the same
                raise self._death()
        if isinstance(answer, wire.Refusal):
            raise answer.error()
        (reply_type,) = get_args(vars(type(request))["__orig_bases__"][0])
        return cast(T, msgspec.convert(answer.value, reply_type))

    def send(self, message: Request[Any] | wire.Signal) -> None:
        """A dead worker is reported by `ask`, not here."""
        line = wire.encode(message)
        stdin = cast(IO[bytes], self._process.stdin)
        with self._sending, contextlib.suppress(OSError, ValueError):
            stdin.write(line)
            stdin.flush()

    def close(self) -> None:
        """The worker ends when its input does, which is also how it notices that the parent has died."""
        self._close_input()
        if not self._ended.wait(_GRACE):
            self.kill()

    def kill(self) -> None:
        if self._process.returncode is None:
            with contextlib.suppress(psutil.Error):
                for child in psutil.Process(self.pid).children(recursive=True):
                    with contextlib.suppress(psutil.Error):
                        child.kill()
            self._process.kill()
        self._ended.wait(_GRACE)

    def _close_input(self) -> None:
        with self._sending, contextlib.suppress(OSError):
            cast(IO[bytes], self._process.stdin).close()

    def _read_messages(self) -> None:
        with cast(IO[bytes], self._process.stdout) as lines:
            for line in lines:
                message = wire.decode(line, wire.ToParent)
                self._is_python |= wire.GREETING in line
                if isinstance(message, wire.Report):
                    if self._on_report:
                        self._on_report(message)
                elif isinstance(message, wire.Advance):
                    if self._on_advance:
                        self._on_advance(message.threads)
                elif message is not None:
                    self._answers.put(message)

    def _read_output(self) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with cast(IO[bytes], self._process.stderr) as output:
            for chunk in without_announcements(iter(lambda: os.read(output.fileno(), 65536), b"")):
                text = decoder.decode(chunk)
                self._output.extend(text[-_KEPT_OUTPUT:])
                with carrying_on("passing on the worker's output"):  # a pipe that is not drained would block the graph
                    self._on_output(text)

    def _watch(self) -> None:
        self._process.wait()
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)  # what a crashed worker left running
        for reader in self._readers:
            reader.join(_GRACE)
        self._close_input()
        self._ended.set()
        self._answers.put(None)

    def _death(self) -> WorkerError:
        code = self._process.returncode
        if not self._is_python and code >= 0:
            cause = f"{self._interpreter.path} did not start as Python 3.11 or later does."
            return WorkerError(cause, "Name another interpreter with --python.", detail="".join(self._output))
        how = f"was ended by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"
        return WorkerError(
            f"The process that runs the graph {how}.",
            "Look for os._exit, a crash in a native library or a lack of memory.",
            detail="".join(self._output),
        )


def _variables(interpreter: Interpreter) -> dict[str, str]:
    """As in an activated environment, a `python` or a tool that the graph starts is the project's."""
    path = os.pathsep.join([str(Path(interpreter.path).parent), os.environ.get("PATH", os.defpath)])
    own = dict(interpreter.variables) | ({} if interpreter.is_at(OURS.path) else {"PATH": path})
    return {**os.environ, **loan_variables(), **own}


def _in_background(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def describe(target: str, interpreter: Interpreter = OURS) -> tuple[GraphInfo, ...]:
    """The graphs that a target offers. This imports the user's code, in a worker."""
    with Worker(interpreter=interpreter) as worker:
        return worker.ask(Describe(target=target), timeout=LOAD_TIMEOUT)
