"""The difference between two states."""

from typing import Literal

from .record import Record
from .runs import Write
from .values import Value


class Change(Record, frozen=True, kw_only=True):
    """One path that differs. The side on which it is absent is MISSING."""

    path: str
    field: str
    kind: Literal["added", "removed", "changed"]
    before: Value
    after: Value
    nodes: tuple[str, ...] = ()  # who wrote it; empty when it changed with no write


class FieldDiff(Record, frozen=True, kw_only=True):
    """What one step did to one field that it wrote or changed."""

    field: str
    changes: tuple[Change, ...]  # empty when written but unchanged
    writes: tuple[Write, ...]
    merged: bool = False  # the result is not simply what was written: a reducer had a hand in it
    kept: int = 0  # items or keys of the field that stayed as they were
    inferred: bool = False


class StepDiff(Record, frozen=True, kw_only=True):
    fields: tuple[FieldDiff, ...]
    untouched: tuple[str, ...] = ()
    applied: bool = True  # False for a pending step, whose writes have not reached the state
    unreadable: str = ""

    @property
    def changes(self) -> list[Change]:
        return [change for field in self.fields for change in field.changes]
