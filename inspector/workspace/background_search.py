"""A look into each of a database's runs, in the background so that it can show progress and be cancelled."""

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ..analysis.run_query import Query
from ..errors import InspectorError
from ..model.runs import RunSummary
from .run_source import RunSource

_AT_ONCE = 50
UNWATCHED_SECONDS = 10.0  # then it rests, so that a page that was left does not keep the server busy


class Search:
    """Finds the threads that match `query`, and what `sort_key` gives for each. It keeps no run."""

    def __init__(
        self,
        source: RunSource,
        threads: Callable[[], Sequence[str]],
        query: Query | None,
        sort_key: Callable[[RunSummary], Any] | None = None,
    ) -> None:
        self._source, self._list_threads, self._query, self._sort_key = source, threads, query, sort_key
        self._threads: Sequence[str] = ()
        self._seen: dict[str, Hashable] = {}  # the stamp that each thread had when it was looked at
        self._found: dict[str, Any] = {}  # with their sort keys
        self.unreadable: dict[str, str] = {}  # with the causes
        self.total = self.looked_at = 0
        self._cancelled = threading.Event()
        self._watched_until, self._is_resting = 0.0, False
        self._worker: threading.Thread | None = None
        self.catch_up()

    def catch_up(self) -> bool:
        """Looks at the threads that are new or have changed. False while an earlier look has not ended."""
        if self._worker and self._worker.is_alive():
            return False
        if not self._cancelled.is_set():
            stamps = self._source.stamps()  # first, so that a thread which changes meanwhile is looked at again
            self._threads = self._list_threads()
            self._found = {name: self._found[name] for name in self._threads if name in self._found}
            self._seen = {name: self._seen[name] for name in self._threads if name in self._seen}
            due = {name: stamps.get(name) for name in self._threads if self._seen.get(name, self) != stamps.get(name)}
            self.total, self.looked_at = len(self._threads), len(self._threads) - len(due)
            self.unreadable = {name: why for name, why in self.unreadable.items() if name in stamps and name not in due}
            self._watched_until, self._is_resting = max(self._watched_until, time.monotonic()), False
            self._worker = threading.Thread(target=self._look, args=(due,), daemon=True)
            self._worker.start()
        return True

    @property
    def count(self) -> int:
        return len(self._found)

    def found(self, *, descending: bool = False) -> list[str]:
        """So far. In the order of their sort keys, and otherwise as they were listed."""
        keys = dict(self._found)
        names = [name for name in self._threads if name in keys]
        return sorted(names, key=keys.__getitem__, reverse=descending) if self._sort_key else names

    def is_over(self, wait: float = 0) -> bool:
        """Asking keeps it going."""
        self._watched_until = time.monotonic() + wait
        if self._is_resting:
            self.catch_up()
        assert self._worker
        self._worker.join(wait)
        return not self._worker.is_alive() and (self._cancelled.is_set() or not self._is_resting)

    def cancel(self) -> None:
        self._cancelled.set()

    def _look(self, due: dict[str, Hashable]) -> None:
        text = ((self._query and self._query.text) or "").casefold()
        names = sorted(due, key=lambda name: text not in name.casefold())  # an id is found at once
        size = 1 if self._query else _AT_ONCE
        for start in range(0, len(names), size):
            self._is_resting = time.monotonic() > self._watched_until + UNWATCHED_SECONDS
            if self._cancelled.is_set() or self._is_resting:
                return
            batch = names[start : start + size]
            found = self._passing(batch)
            self._found.update(found)
            for name in batch:
                self._seen[name] = due[name]
                if name not in found:
                    self._found.pop(name, None)
            self.looked_at += len(batch)

    def _passing(self, names: Sequence[str]) -> dict[str, Any]:
        try:
            passing = [name for name in names if not self._query or self._source.matches(name, self._query)]
            if self._sort_key:
                return {run.thread: self._sort_key(run) for run in self._source.runs_of(passing)}
            return dict.fromkeys(passing)
        except InspectorError as error:
            self.unreadable = self.unreadable | dict.fromkeys(names, error.cause)
            return {}
