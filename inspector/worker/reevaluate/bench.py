"""What a waiting worker keeps between requests, and lets go of when the source or the thread changes."""

import json
from collections.abc import Hashable
from functools import cache, lru_cache

from ...store import Database, open_database
from ..importing import digest, loaded_files
from ..loading import load
from ..server import cleanup
from .code import Code
from .history import History


class Bench:
    def __init__(self, target: str, db: str) -> None:
        self.database: Database = cleanup.enter_context(open_database(db))
        self._target = target
        self._files: dict[str, str] = {}
        self._code = lru_cache(maxsize=8)(self._load)
        self._history = lru_cache(maxsize=2)(self._open)

    def history(self, thread: str) -> History:
        self.refresh()
        return self._history(thread, self.database.revision(thread))

    def refresh(self) -> None:
        if any(digest(file) != known for file, known in self._files.items()):
            self._files = {}
            self._code.cache_clear()
            self._history.cache_clear()

    def open(self, thread: str) -> History:
        """A graph that a factory makes is made with the config that the thread was run with."""
        recording = self.database.recording(thread)
        config = recording.launches[-1].config if recording.launches else {}
        return History(self._code(json.dumps(config, sort_keys=True)), self.database, recording)

    def prepare(self) -> None:
        self.refresh()
        self._code("{}")

    def _open(self, thread: str, _revision: Hashable) -> History:
        return self.open(thread)

    def _load(self, config: str) -> Code:
        code = Code(load(self._target, {"thread_id": "", **json.loads(config)}))
        self._files |= loaded_files()
        return code


bench_for = cache(Bench)
