"""Where a database is: a path or URL as the user gave it, made fit for a driver and for display."""

import re
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from ..errors import DatabaseError
from ..model.record import Record

_URL = re.compile(r"([a-z][a-z0-9]+)(?:\+\w+)?://(.*)", re.IGNORECASE | re.DOTALL)
_CONNINFO = re.compile(r"(?:^|\s)(?:host|dbname|user|password)\s*=.*\s\w+\s*=|(?:^|\s)password\s*=")
_PASSWORD_OPTION = re.compile(r"[?&](?:ssl)?password=([^&]*)")
_FORMS = "Give the path of a SQLite file or a URL such as postgresql://user@host/database."
DEV_SERVER_FOLDER = ".langgraph_api"
_HOST_AND_PORT = re.compile(r"(?:localhost|[\d.]+):\d+/?")


class Location(Record, frozen=True, kw_only=True):
    dialect: Literal["sqlite", "postgresql"]
    address: str  # an absolute path, or a URL that psycopg takes as its conninfo
    label: str  # never holds a password
    passwords: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Location({self.label!r})"

    @property
    def path(self) -> Path:
        return Path(self.address)

    def scrub(self, text: str) -> str:
        """A driver's message without the password."""
        for password in self.passwords:
            text = text.replace(password, "***")
        return text


def is_agent_server(location: str | Path) -> bool:
    return isinstance(location, str) and location.strip().lower().startswith(("http://", "https://"))


def locate(location: str | Path) -> Location:
    """Understand a path, a `sqlite:///` URL or a Postgres URL. Nothing is opened.

    Whatever writes comes through here, and so refuses an Agent Server.
    """
    if is_agent_server(location):
        raise DatabaseError(
            "An Agent Server is only read: nothing can be run, resumed, forked or recorded into it.",
            "Name a SQLite file or a Postgres URL instead, or none for the workspace. "
            "To record a server's runs, start it with `graph-inspector record -- langgraph dev`.",
        )
    url = _URL.fullmatch(location.strip()) if isinstance(location, str) else None
    if url is None:
        if isinstance(location, str) and _CONNINFO.search(location):
            raise DatabaseError("Postgres settings of the form key=value are not supported.", _FORMS)
        return _file(str(location))
    scheme, rest = url[1].lower(), url[2]
    if scheme == "sqlite":
        return _file(rest.removeprefix("/"))
    if scheme in ("postgres", "postgresql"):
        return _server(rest)
    raise DatabaseError(f"{scheme}:// databases are not supported.", _FORMS)


def _file(text: str) -> Location:
    if text in ("", ":memory:") or "\0" in text:
        raise DatabaseError(f"{text!r} does not name a database file.", _FORMS)
    if _HOST_AND_PORT.fullmatch(text):
        raise DatabaseError(f"{text} is not a file.", f"For an Agent Server, write http://{text}.")
    try:
        path = str(Path(text).expanduser().resolve())
    except (OSError, RuntimeError) as error:
        raise DatabaseError(f"The path {text!r} cannot be followed: {error}.", _FORMS) from None
    if DEV_SERVER_FOLDER in (Path(path).name, Path(path).parent.name) and Path(path).suffix in ("", ".pckl", ".tmp"):
        raise DatabaseError(
            f"{path} is where `langgraph dev` keeps its threads, as pickles. Loading one would run code, so none is.",
            "Start `langgraph dev` in that project, then open its URL, as with --db http://127.0.0.1:2024.",
        )
    return Location(dialect="sqlite", address=path, label=path)


def _server(rest: str) -> Location:
    passwords = _PASSWORD_OPTION.findall(rest)
    # The last @ ends the credentials, so a password with unescaped punctuation is still hidden whole.
    credentials, _, place = _PASSWORD_OPTION.sub("?", rest).rpartition("@")
    user, _, password = credentials.partition(":")
    passwords += [password, *(piece for piece in re.split(r"[@/:?#]", password) if len(piece) > 2)]
    spellings = {spelling for password in passwords if password for spelling in (password, unquote(password))}
    return Location(
        dialect="postgresql",
        address=f"postgresql://{rest}",
        label=f"postgresql://{user}{'@' if user else ''}{place.partition('?')[0]}",
        passwords=tuple(sorted(spellings, key=len, reverse=True)),
    )
