"""Asks a waiting worker to evaluate the user's routers on stored state. No node is run and nothing is written."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Self, TypeVar

from ...model.protocol import requests
from ...model.protocol.control import Edit, Fork, ForkPreview, GraphInfo
from ...model.protocol.evaluation import CheckReport
from ...model.protocol.requests import Decisions
from .interpreters import OURS, Interpreter
from .worker_process import LOAD_TIMEOUT, OnAdvance, Worker

T = TypeVar("T")


class Evaluator:
    """Loads nothing until the first call, and loads the target again when its source has been edited."""

    def __init__(self, target: str, db: str, interpreter: Interpreter = OURS) -> None:
        self._interpreter = interpreter
        self._target = target
        self._db = db
        self._folder = Path.cwd()
        self._worker: Worker | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def reproduce(
        self, thread: str, *, alternatives: bool = True, task_ids: Sequence[str] | None = None
    ) -> dict[str, Decisions]:
        """The decisions of every branch, by task id. A task with only static edges has none."""
        tasks = None if task_ids is None else tuple(task_ids)
        return self._ask_at_length(
            requests.Reproduce(
                target=self._target, db=self._db, thread=thread, task_ids=tasks, alternatives=alternatives
            )
        )

    def graph(self) -> GraphInfo:
        return self._ask(requests.Describe(target=self._target))[0]

    def alternatives(self, thread: str, task_id: str) -> Decisions:
        """The task's decisions, recorded or reproduced, with the changes that lead elsewhere."""
        return self._ask(requests.FindAlternatives(target=self._target, db=self._db, thread=thread, task_id=task_id))

    def what_if(self, thread: str, task_id: str, edits: Sequence[Edit]) -> Decisions:
        """What the task's routers decide today, once `edits` are made to their input."""
        return self._ask(
            requests.WhatIf(target=self._target, db=self._db, thread=thread, task_id=task_id, edits=tuple(edits))
        )

    def preview(self, order: Fork) -> ForkPreview:
        return self._ask(requests.PreviewFork(order=order))

    def check(self, threads: Sequence[str] | None = None, on_advance: OnAdvance | None = None) -> CheckReport:
        """Today's routers on every stored decision of these threads. By default, of all."""
        names = None if threads is None else tuple(threads)
        return self._ask_at_length(requests.CheckRoutes(target=self._target, db=self._db, threads=names), on_advance)

    def close(self) -> None:
        with self._lock:
            worker, self._worker = self._worker, None
        if worker:
            worker.close()

    def _ask_at_length(self, request: requests.Request[T], on_advance: OnAdvance | None = None) -> T:
        """The work grows with the database, so only the import is timed."""
        self._ask(requests.Import(target=self._target))
        return self._ask(request, None, on_advance)

    def _ask(
        self, request: requests.Request[T], timeout: float | None = LOAD_TIMEOUT, on_advance: OnAdvance | None = None
    ) -> T:
        with self._lock:
            if self._worker is None or not self._worker.alive:
                self._worker = Worker(self._folder, interpreter=self._interpreter)
            worker = self._worker
        return worker.ask(request, timeout=timeout, on_advance=on_advance)
