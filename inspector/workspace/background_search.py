"""A search through a database's runs, in the background so that it can show progress and be cancelled."""

import threading
from collections.abc import Sequence

from ..analysis.run_query import Query
from ..errors import InspectorError
from ..model.runs import Run
from .run_source import RunSource


class Search:
    def __init__(self, source: RunSource, runs: Sequence[Run], query: Query) -> None:
        self.total = len(runs)
        self.looked_at = 0
        self.found: list[Run] = []
        self.unreadable: list[str] = []
        self._cancelled = threading.Event()
        self._thread = threading.Thread(target=self._look, args=(source, runs, query), daemon=True)
        self._thread.start()

    def is_over(self, wait: float = 0) -> bool:
        self._thread.join(wait)
        return not self._thread.is_alive()

    def cancel(self) -> None:
        self._cancelled.set()

    def _look(self, source: RunSource, runs: Sequence[Run], query: Query) -> None:
        for run in runs:
            if self._cancelled.is_set():
                return
            try:
                if source.matches(run.thread, query):
                    self.found.append(run)
            except InspectorError as error:
                self.unreadable.append(f"{run.thread}: {error.cause}")
            self.looked_at += 1
