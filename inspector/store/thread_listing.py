"""Orders and filters every thread of a database without loading any timeline."""

from collections import defaultdict
from collections.abc import Collection, Hashable

import sqlalchemy as sa

from ..model.topology import START
from ..model.trace import Status
from .checkpoints.rows import Checkpoint, time_of
from .checkpoints.saver_queries import Saver
from .checkpoints.task_reader import status_of
from .schema import THREADS, Layout
from .thread_status import Standing, standing, status_of_tasks
from .trace.trace_reader import TraceReader

NEEDS_ATTENTION = ("failed", "interrupted", "paused")


class Listing:
    def __init__(self, connection: sa.Connection, layout: Layout, newest: int | None = None) -> None:
        """With `newest`, it knows only that many of the threads or a few more, and its memory does not grow."""
        self._saver, trace = Saver(connection, layout), TraceReader(connection, layout)
        only = None if newest is None else {*self._saver.newest_threads(newest), *trace.newest_threads(newest)}
        self._heads = self._saver.heads(only)
        self._launches = trace.newest_launches(only)

    def __len__(self) -> int:
        return len(self._heads.keys() | self._launches.keys())

    def threads(
        self,
        statuses: Collection[str] = (),
        since: float | None = None,
        until: float | None = None,
        attention_first: bool = False,
    ) -> list[str]:
        """Newest first."""
        if self._launches or since is not None or until is not None:
            threads = self._by_time(since, until)
        else:  # checkpoint ids sort by time
            threads = sorted(self._heads, key=self._heads.__getitem__, reverse=True)
        if statuses or attention_first:
            found = self._statuses(threads, exact=("finished" in statuses) != ("unfinished" in statuses))
            if statuses:
                threads = [thread for thread in threads if found.get(thread, "finished") in statuses]
            if attention_first:
                threads.sort(key=lambda thread: found.get(thread) not in NEEDS_ATTENTION)
        return threads

    def stamps(self) -> dict[str, Hashable]:
        """By thread, something that changes with each step of its root graph, its status, its name and its note."""
        threads = list(self._heads.keys() | self._launches.keys())
        statuses, saver = self._statuses(threads, exact=False), self._saver
        edits = sa.select(THREADS.c.thread_id, THREADS.c.revision)
        revisions = {row[0]: row[1] for row in saver.connection.execute(edits)} if saver.layout.trace else {}
        launches = {thread: launch.id for thread, launch in self._launches.items()}
        parts = self._heads, statuses, revisions, launches
        return {thread: hash(tuple(part.get(thread) for part in parts)) for thread in threads}

    def _by_time(self, since: float | None, until: float | None) -> list[str]:
        times = {thread: time_of(head) or 0 for thread, head in self._heads.items()}
        for thread, launch in self._launches.items():
            times[thread] = max(times.get(thread, 0), launch.ended or launch.started)
        return [
            thread
            for thread in sorted(times, key=times.__getitem__, reverse=True)
            if (since is None or times[thread] >= since) and (until is None or times[thread] <= until)
        ]

    def _statuses(self, threads: list[str], *, exact: bool) -> dict[str, Status]:
        """A thread left out is finished. Only its checkpoint's body can show that it is unfinished instead."""
        found = self._stuck()
        unsure = threads if exact else [thread for thread, launch in self._launches.items() if launch.ended is None]
        keys = [(thread, "", self._heads[thread]) for thread in unsure if thread in self._heads and thread not in found]
        for (thread, _, _), body in self._saver.checkpoints(keys, routing_only=True):
            if _plans_tasks(body):
                found[thread] = "unfinished"
        for thread, launch in self._launches.items():
            head = self._heads.get(thread)
            stock = Standing(found.get(thread, "finished") if head else "unfinished")
            found[thread] = standing(stock, time_of(head or ""), launch).status
        return found

    def _stuck(self) -> dict[str, Status]:
        """The threads whose newest checkpoint has an error or an interrupt on it."""
        channels: dict[tuple[str, str], list[str]] = defaultdict(list)
        for thread, task, channel in self._saver.head_channels():
            channels[thread, task].append(channel)
        tasks: dict[str, list[str]] = defaultdict(list)
        for (thread, _), written in channels.items():
            tasks[thread].append(status_of(written))
        return {thread: status_of_tasks(statuses) for thread, statuses in tasks.items()}


def _plans_tasks(body: Checkpoint) -> bool:
    return bool(body.sends or START in body.channel_values or body.triggered())
