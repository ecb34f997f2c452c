"""Whether a resume or a turn may have a thread: only if it stands as it did when that was asked for."""

import socket
from collections.abc import Collection, Sequence
from contextlib import suppress

from ...errors import DatabaseError, InputError
from ...model.trace import Launch
from ..database import open_database
from ..thread_status import is_alive
from .trace_reader import TraceReader


def launches_of(db: str, thread: str) -> list[Launch]:
    """Oldest first. Empty for a database that is not there yet, or whose fault the run itself will report."""
    with (
        suppress(DatabaseError, ValueError),
        open_database(db) as database,
        database.reading() as (connection, layout),
    ):
        return [stored.launch for stored in TraceReader(connection, layout).launches([thread]).get(thread, ())]
    return []


def settled(launches: Sequence[Launch]) -> tuple[str, ...]:
    """The ids of those that hold no claim: they have ended or died, or the thread has gone on without them."""
    last = max((at for at, launch in enumerate(launches) if launch.kind != "fork"), default=0)
    return tuple(launch.id for at, launch in enumerate(launches) if at < last or not _is_running(launch))


def refuse_rivals(launches: Sequence[Launch], seen: Collection[str]) -> None:
    """`seen` holds the launches that were settled when the order was given."""
    for rival in reversed(launches):
        if rival.id in seen:
            continue
        process = f"process {rival.pid}" + (f" on {rival.host}" if rival.host != socket.gethostname() else "")
        if _is_running(rival):
            cause = f"This thread is still being run, by {process}, so nothing was run here."
            raise InputError(cause, "Go on with it there, or stop it first.")
        did = {"run": "started a turn of", "resume": "resumed", "fork": "forked"}[rival.kind]
        cause = f"Another command ({process}) {did} this thread at the same time, so nothing was run here."
        raise InputError(cause, "Look at where the thread stands now, and ask again if that is still wanted.")


def _is_running(launch: Launch) -> bool:
    """A process of another machine cannot be asked, and its claim would otherwise outlive it for good."""
    return launch.ended is None and launch.host == socket.gethostname() and is_alive(launch)
