"""What a waiting worker keeps between requests, and lets go of when the source or the thread changes."""

import json
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache, lru_cache

from ..model.recording import Recording
from ..model.values import Json
from ..store import open_database
from .lifetime import cleanup
from .load.graph_loader import LoadedGraph, load
from .load.module_import import is_edited, loaded_files
from .reevaluate.current_graph import CurrentGraph
from .reevaluate.thread_scenes import ThreadScenes
from .run.lasting_store import load_with_store


class WarmCache:
    def __init__(self) -> None:
        self._files: dict[str, str] = {}
        self._database = cache(lambda db: cleanup.enter_context(open_database(db)))
        self._code = lru_cache(maxsize=8)(self._load)
        self._thread = lru_cache(maxsize=2)(self._open)

    def forget_if_edited(self) -> None:
        if is_edited(self._files):
            self._files = {}
            self._code.cache_clear()
            self._thread.cache_clear()

    def graph_to_run(self, target: str, config: Mapping[str, Json], context: Json, db: str) -> LoadedGraph:
        """As `load_with_store`, but a factory is called only once."""
        return self._code(target, json.dumps([config, context], sort_keys=True), db).loaded

    def thread(self, target: str, db: str, thread: str) -> ThreadScenes:
        return self._thread(target, db, thread, self._database(db).revision(thread))

    def threads(self, target: str, db: str, threads: Sequence[str] | None) -> Iterator[ThreadScenes]:
        """One at a time, and none is kept."""
        names = dict.fromkeys(self._database(db).threads() if threads is None else threads)
        if not names:
            self._code(target, "[{}, null]", "")  # a target that names no graph is still an error
        return (self._scenes(target, db, recording) for recording in self._database(db).recordings(names))

    def _open(self, target: str, db: str, thread: str, _revision: Hashable) -> ThreadScenes:
        return self._scenes(target, db, self._database(db).recording(thread))

    def _scenes(self, target: str, db: str, recording: Recording) -> ThreadScenes:
        """A graph that a factory makes is made with the config and context that the thread was last run with."""
        database = self._database(db)
        last = recording.launches[-1] if recording.launches else None
        given = (last.config, last.context) if last else ({}, None)
        return ThreadScenes(self._code(target, json.dumps(given, sort_keys=True), ""), database, recording)

    def _load(self, target: str, given: str, store_db: str) -> CurrentGraph:
        config, context = json.loads(given)
        config = {"thread_id": "", **config}
        loaded = load_with_store(target, config, context, store_db) if store_db else load(target, config, context)
        self._files |= loaded_files()
        return CurrentGraph(loaded)
