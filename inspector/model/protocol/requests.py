"""All that a worker can be asked. `worker/handlers.py` answers each."""

from typing import Generic, TypeAlias, TypeVar

from ..decisions import Decision
from ..record import Record
from ..trace import Call
from .control import Edit, Fork, ForkPreview, GraphInfo, Order, Pace, Progress
from .evaluation import CheckReport

T = TypeVar("T")

Decisions: TypeAlias = tuple[Decision, ...]


class Request(Record, Generic[T], frozen=True, kw_only=True, tag=True):
    """`T` is the type of its reply."""

    folder: str = ""  # where relative paths start; `Worker.ask` fills it in


class Describe(Request[tuple[GraphInfo, ...]], frozen=True, kw_only=True):
    target: str


class Import(Request[None], frozen=True, kw_only=True):
    target: str


class Execute(Request[Progress], frozen=True, kw_only=True):
    order: Order
    pace: Pace


class PreviewFork(Request[ForkPreview], frozen=True, kw_only=True):
    order: Fork


class TryCall(Request[tuple[Call, ...]], frozen=True, kw_only=True):
    """Sends the edited request of `order.call`, and no other. Nothing is stored."""

    order: Fork
    times: int


class Reproduce(Request[dict[str, Decisions]], frozen=True, kw_only=True):
    target: str
    db: str
    thread: str
    task_ids: tuple[str, ...] | None  # None stands for all
    alternatives: bool


class FindAlternatives(Request[Decisions], frozen=True, kw_only=True):
    target: str
    db: str
    thread: str
    task_id: str


class WhatIf(Request[Decisions], frozen=True, kw_only=True):
    target: str
    db: str
    thread: str
    task_id: str
    edits: tuple[Edit, ...]


class CheckRoutes(Request[CheckReport], frozen=True, kw_only=True):
    target: str
    db: str
    threads: tuple[str, ...] | None  # None stands for all


AnyRequest: TypeAlias = (
    Describe | Import | Execute | PreviewFork | TryCall | Reproduce | FindAlternatives | WhatIf | CheckRoutes
)
