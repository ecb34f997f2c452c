"""Opening the database that is to be read, and writing a file without harming it."""

import secrets
from contextlib import suppress
from pathlib import Path

from ..errors import InputError, NotFoundError
from ..locations import workspace_database
from ..store import Database, open_database

_SQLITE_ENDINGS = ("", "-wal", "-shm", "-journal")


def open_or_workspace(db: str | Path | None) -> Database:
    """Read-only: a missing workspace is not created."""
    if db is None and not workspace_database().exists():
        raise NotFoundError(
            f"Nothing has been run in {Path.cwd()}.",
            "Start with `graph-inspector run TARGET`, or name a database with --db.",
        )
    return open_database(workspace_database() if db is None else db)


def write_file(path: Path, content: bytes, source: Database, *, force: bool) -> None:
    """All or nothing, so that a full disk leaves no half of a file. `force` replaces anything but a database in use."""
    draft = path.parent / f".{secrets.token_hex(4)}.part"
    try:
        _check_destination(path, source, force)
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror}.", "Check its folder and the free space."
        ) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _check_destination(path: Path, source: Database, force: bool) -> None:
    for own in (Path(source.location + ending) for ending in _SQLITE_ENDINGS if source.dialect == "sqlite"):
        if path.resolve() == own or (path.exists() and own.exists() and path.samefile(own)):
            raise InputError(f"{path} is the database that is being read.", "Write to another file.")
    if Path(f"{path}-wal").exists():
        raise InputError(f"{path} is a database in use.", "Write to another file.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file.", "Write to another.")
    if path.exists() and not force:
        raise InputError(f"{path} exists.", "Add --force to replace it.")
