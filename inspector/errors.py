"""Errors that the user can act on. Each names its cause and the next step."""

import difflib
from collections.abc import Iterable


class InspectorError(Exception):
    """Unusable input or surroundings. The command line exits 2 on it and a page shows it."""

    def __init__(self, cause: str, next_step: str = "", *, detail: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.next_step = next_step
        self.detail = detail  # such as the user's own traceback

    def __str__(self) -> str:
        return f"{self.cause} {self.next_step}".strip()


class InputError(InspectorError):
    """A value, path or condition that the user gave cannot be used."""


class NotFoundError(InspectorError):
    """No such thread, step or checkpoint."""


class DatabaseError(InspectorError):
    """A database cannot be opened, read or written."""


class LoadError(InspectorError):
    """The user's graph cannot be found or imported."""


class WorkerError(InspectorError):
    """The process that runs the user's code ended or stopped answering."""


def postgres_missing() -> DatabaseError:
    return DatabaseError(
        "Postgres support is not installed.",
        "Install graph-inspector with its postgres extra. A project on another version of Python also needs libpq, or: "
        "pip install langgraph-checkpoint-postgres 'psycopg[binary]'",
    )


def suggestion(name: str, known: Iterable[str]) -> str:
    """`Did you mean ...? `, or nothing."""
    near = difflib.get_close_matches(name, list(known), n=1)
    return f"Did you mean {near[0]!r}? " if near else ""
