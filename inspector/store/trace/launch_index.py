"""Finds the launches that a database has gained, without trusting the clocks of those who stored them."""

from contextlib import closing

import sqlalchemy as sa

from ...model.trace import Launch
from ..connections import Connections
from ..schema import FORMAT, LAUNCHES, among
from .trace_format import load
from .trace_writer import open_for_writing


class LaunchIndex:
    """Making one prepares the database for recording, and raises if it cannot be written."""

    def __init__(self, db: str) -> None:
        with open_for_writing(db) as writer, writer.rows("") as rows:
            # A read-only database lets a transaction begin, and refuses only a write.
            rows.connection.execute(FORMAT.update().where(sa.false()).values(version=FORMAT.c.version))
            self._known = set(rows.connection.scalars(sa.select(LAUNCHES.c.launch_id)))
        self._location = writer.location

    def added(self) -> list[Launch]:
        with closing(Connections(self._location)) as connections, connections.transaction() as connection:
            added = set(connection.scalars(sa.select(LAUNCHES.c.launch_id))) - self._known
            texts = connection.scalars(sa.select(LAUNCHES.c.data).where(among(connection, LAUNCHES.c.launch_id, added)))
            return [launch for text in texts if (launch := load(text, Launch))]
