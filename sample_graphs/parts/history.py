"""Chat histories by session id, in any database that SQLAlchemy can reach."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import sqlalchemy as sql
from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.messages import BaseMessage, message_to_dict, messages_from_dict

URL_VARIABLE = "GRAPH_INSPECTOR_HISTORY_URL"
DEFAULT_FILE = Path(".graph-inspector", "chat_history.sqlite")

MESSAGES = sql.Table(
    "chat_messages",
    sql.MetaData(),
    sql.Column("id", sql.Integer, primary_key=True),
    sql.Column("session_id", sql.String(255), nullable=False, index=True),
    sql.Column("message", sql.JSON, nullable=False),
)


class SqlHistory(BaseChatMessageHistory):
    def __init__(self, session_id: str) -> None:
        self.session_id = session_id
        self.engine = _engine(os.environ.get(URL_VARIABLE) or _default_url())

    @property
    def messages(self) -> list[BaseMessage]:  # type: ignore[override]  # the base class asks for a property here
        query = sql.select(MESSAGES.c.message).where(MESSAGES.c.session_id == self.session_id).order_by(MESSAGES.c.id)
        with self.engine.connect() as connection:
            return messages_from_dict(connection.scalars(query).all())

    def add_messages(self, messages: Sequence[BaseMessage]) -> None:
        with self.engine.begin() as connection:
            self._insert(connection, messages)

    def replace(self, messages: Sequence[BaseMessage]) -> None:
        """One transaction, so that a crash cannot leave the session empty."""
        with self.engine.begin() as connection:
            connection.execute(MESSAGES.delete().where(MESSAGES.c.session_id == self.session_id))
            self._insert(connection, messages)

    def clear(self) -> None:
        self.replace([])

    def _insert(self, connection: sql.Connection, messages: Sequence[BaseMessage]) -> None:
        for message in messages:
            connection.execute(MESSAGES.insert().values(session_id=self.session_id, message=message_to_dict(message)))


def _default_url() -> sql.URL:
    DEFAULT_FILE.parent.mkdir(exist_ok=True)
    return sql.URL.create("sqlite", database=str(DEFAULT_FILE.resolve()))


@cache
def _engine(url: str | sql.URL) -> sql.Engine:
    engine = sql.create_engine(url, poolclass=sql.NullPool)
    MESSAGES.create(engine, checkfirst=True)
    return engine
