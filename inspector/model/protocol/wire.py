"""The messages between a worker and its parent: one line of JSON each."""

import json
from typing import Any, Final, Literal, TypeAlias

import msgspec

from ... import errors
from ..record import Record
from ..trace import Launch
from .control import Breakpoint, Progress
from .requests import AnyRequest

_MARK: Final = b"\x1einspector "
GREETING: Final = b"graph-inspector worker"
"""The first line from a worker. `worker/boot/launcher.py` spells it and a Refusal itself, before it can import us."""


class Signal(Record, frozen=True, kw_only=True, tag=True):
    """Steers the run that a request started."""

    action: Literal["step", "proceed", "pause", "stop", "breakpoints"]
    breakpoints: tuple[Breakpoint, ...] = ()


class Reply(Record, frozen=True, kw_only=True, tag=True):
    value: Any = None


class Refusal(Record, frozen=True, kw_only=True, tag=True):
    """An InspectorError on its way to the parent."""

    kind: str
    cause: str
    next_step: str = ""
    detail: str = ""

    @classmethod
    def of(cls, error: errors.InspectorError) -> "Refusal":
        kind = next(base.__name__ for base in type(error).__mro__ if base.__module__ == errors.__name__)
        return cls(kind=kind, cause=error.cause, next_step=error.next_step, detail=error.detail)

    def error(self) -> errors.InspectorError:
        kind: type[errors.InspectorError] = getattr(errors, self.kind)
        return kind(self.cause, self.next_step, detail=self.detail)


class Report(Record, frozen=True, kw_only=True, tag=True):
    """News of a run. Its revision is 0 until the first checkpoint is stored."""

    progress: Progress
    launch: Launch | None = None  # lets the parent close the launch of a worker that dies
    releases: int = 0  # the step and proceed signals acted on so far


class Advance(Record, frozen=True, kw_only=True, tag=True):
    """A request that goes through many threads has done this many more."""

    threads: int


ToWorker: TypeAlias = AnyRequest | Signal
ToParent: TypeAlias = Reply | Refusal | Report | Advance


def encode(message: Record) -> bytes:
    # The standard encoder, unlike msgspec's, carries NaN and lone surrogates, which inputs do hold.
    return _MARK + json.dumps(msgspec.to_builtins(message, enc_hook=str)).encode() + b"\n"


def decode(line: bytes, kind: Any) -> Any:
    """None for a line that is not ours, such as what a sitecustomize printed before the worker took the pipe."""
    _, mark, body = line.partition(_MARK)
    return msgspec.convert(json.loads(body), kind) if mark and body.endswith(b"\n") else None
