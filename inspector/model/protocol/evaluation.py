"""What today's routers make of the decisions in a database."""

from ..decisions import Decision
from ..record import Record


class RouteChange(Record, frozen=True, kw_only=True):
    """A stored decision that would now go elsewhere. `now` explains it with the values of that moment."""

    thread: str
    was: Decision
    now: Decision


class Unjudged(Record, frozen=True, kw_only=True):
    """A stored decision that could not be evaluated again."""

    thread: str
    decision: Decision
    reason: str


class CheckReport(Record, frozen=True, kw_only=True):
    same: int = 0
    changed: tuple[RouteChange, ...] = ()
    unjudged: tuple[Unjudged, ...] = ()
    skipped_threads: tuple[str, ...] = ()  # of other graphs
