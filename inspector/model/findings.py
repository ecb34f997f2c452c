"""A fault in how a graph uses its state, with the evidence from a run."""

from typing import Literal, TypeAlias

from .record import Record

Severity: TypeAlias = Literal["error", "warning", "note"]


class Finding(Record, frozen=True, kw_only=True):
    code: str
    severity: Severity
    message: str  # what happened, with the run's own values
    fix: str
    thread: str
    node: str | None = None
    field: str | None = None
    step: int | None = None
    namespace: str = ""
    task_id: str = ""
    location: str | None = None  # file:line
