"""Writing a file without harming the database that is being read."""

import secrets
from contextlib import suppress
from pathlib import Path

from ..errors import InputError

_SQLITE_ENDINGS = ("", "-wal", "-shm", "-journal")


def write_file(path: Path, content: bytes, source: str, *, force: bool) -> None:
    """All or nothing, so that a full disk leaves no half of a file. `force` replaces anything but a database in use.

    `source` is the SQLite file that is being read, if there is one.
    """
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


def _check_destination(path: Path, source: str, force: bool) -> None:
    for own in (Path(source + ending) for ending in _SQLITE_ENDINGS if source):
        if path.resolve() == own or (path.exists() and own.exists() and path.samefile(own)):
            raise InputError(f"{path} is the database that is being read.", "Write to another file.")
    if Path(f"{path}-wal").exists():
        raise InputError(f"{path} is a database in use.", "Write to another file.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file.", "Write to another.")
    if path.exists() and not force:
        raise InputError(f"{path} exists.", "Add --force to replace it.")
