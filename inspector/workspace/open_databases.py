"""The databases that are open for reading: the workspace's own, and those that the user has named."""

import hashlib
import shutil
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path

from ..errors import InputError, NotFoundError
from ..store import Database, open_database

HOME = ""
"""The key of the workspace's own database."""


class Databases:
    """Each has a key, which is what a link carries in place of a path or a password."""

    def __init__(self, home: Path, *, offers_home: bool = True) -> None:
        self._offers_home = offers_home
        self.home = home
        self.lessons = home.with_name("lessons.sqlite")  # apart, so that planted bugs stay out of the user's runs
        self._open: dict[str, Database] = {}
        self._lock = threading.Lock()
        self._uploads: Path | None = None

    def labels(self) -> dict[str, str]:
        own = {HOME: "Workspace"} if self._offers_home or HOME in self._open else {}
        return own | {key: database.label for key, database in self._open.items() if key != HOME}

    def add(self, location: str | Path) -> str:
        database = open_database(location)
        is_home = database.location == str(self.home.resolve())
        key = HOME if is_home else hashlib.sha256(database.label.encode()).hexdigest()[:8]
        with self._lock:
            if self._open.setdefault(key, database) is not database:
                database.close()
        return key

    def key_of_lessons(self) -> str:
        location = str(self.lessons.resolve())
        return next((key for key, one in self._open.items() if one.location == location), None) or self.add(location)

    def add_upload(self, files: Mapping[str, bytes]) -> str:
        """`files` is one database by its name, with its `-wal` file if it has one."""
        main = [name for name in files if not name.endswith(("-wal", "-shm"))]
        if len(main) != 1:
            raise InputError(f"{len(main)} databases were uploaded.", "Upload one, with its -wal file if it has one.")
        self._uploads = self._uploads or Path(tempfile.mkdtemp(prefix="graph-inspector-"))
        folder = Path(tempfile.mkdtemp(dir=self._uploads))
        for name, content in files.items():
            (folder / Path(name).name).write_bytes(content)
        return self.add(folder / Path(main[0]).name)

    def find(self, key: str) -> Database | None:
        """None for a workspace in which nothing has run yet."""
        if key == HOME and key not in self._open and self._offers_home and self.home.exists():
            self.add(self.home)
        return self._open.get(key)

    def get(self, key: str) -> Database:
        if database := self.find(key):
            return database
        if key == HOME and self._offers_home:
            raise NotFoundError("Nothing has been run in this folder yet.", "Start a new run.")
        raise NotFoundError("This link is to a database that is not open.", "Open that database on the Runs page.")

    def close(self) -> None:
        for database in self._open.values():
            database.close()
        if self._uploads:
            shutil.rmtree(self._uploads, ignore_errors=True)
