"""What a waiting worker keeps between requests, and lets go of when the source or the thread changes."""

import json
from collections.abc import Hashable, Iterator, Sequence
from functools import cache, lru_cache

from ..store import Database, open_database
from .load.graph_loader import load
from .load.module_import import digest, import_place, loaded_files
from .load.targets import locate
from .reevaluate.current_graph import CurrentGraph
from .reevaluate.thread_scenes import ThreadScenes
from .request_loop import cleanup


class WarmCache:
    def __init__(self, target: str, db: str) -> None:
        self.database: Database = cleanup.enter_context(open_database(db))
        self._target = target
        self._files: dict[str, str] = {}
        self._code = lru_cache(maxsize=8)(self._load)
        self._history = lru_cache(maxsize=2)(self._open)

    def import_target(self) -> None:
        for place in locate(self._target)[:1]:
            import_place(place)

    def history(self, thread: str) -> ThreadScenes:
        self._forget_if_edited()
        return self._history(thread, self.database.revision(thread))

    def histories(self, threads: Sequence[str]) -> Iterator[ThreadScenes]:
        """One at a time, and none is kept."""
        self._forget_if_edited()
        if not threads:
            self._code("[{}, null]")  # a target that names no graph is still an error
        return (self._open(thread, None) for thread in threads)

    def _forget_if_edited(self) -> None:
        if any(digest(file) != known for file, known in self._files.items()):
            self._files = {}
            self._code.cache_clear()
            self._history.cache_clear()

    def _open(self, thread: str, _revision: Hashable) -> ThreadScenes:
        """A graph that a factory makes is made with the config and context that the thread was run with."""
        recording = self.database.recording(thread)
        last = recording.launches[-1] if recording.launches else None
        given = (last.config, last.context) if last else ({}, None)
        return ThreadScenes(self._code(json.dumps(given, sort_keys=True)), self.database, recording)

    def _load(self, given: str) -> CurrentGraph:
        config, context = json.loads(given)
        code = CurrentGraph(load(self._target, {"thread_id": "", **config}, context))
        self._files |= loaded_files()
        return code


bench_for = cache(WarmCache)
