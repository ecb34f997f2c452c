"""Asks a waiting worker to evaluate the user's routers on stored state. No node is run and nothing is written."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from ...model.decisions import Decision
from ...model.protocol.control import Edit
from ...model.protocol.evaluation import CheckReport
from .interpreters import OURS, Interpreter
from .worker_process import LOAD_TIMEOUT, Worker

T = TypeVar("T")

_Decisions = tuple[Decision, ...]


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
    ) -> dict[str, _Decisions]:
        """The decisions of every branch, by task id. A task with only static edges has none."""
        tasks = None if task_ids is None else list(task_ids)
        return self._ask("reproduce", dict[str, _Decisions], None, thread=thread, search=alternatives, task_ids=tasks)

    def alternatives(self, thread: str, task_id: str) -> _Decisions:
        """The task's decisions, recorded or reproduced, with the changes that lead elsewhere."""
        return self._ask("alternatives", _Decisions, LOAD_TIMEOUT, thread=thread, task_id=task_id)

    def what_if(self, thread: str, task_id: str, edits: Sequence[Edit]) -> _Decisions:
        """What the task's routers decide today, once `edits` are made to their input."""
        return self._ask("what_if", _Decisions, LOAD_TIMEOUT, thread=thread, task_id=task_id, edits=list(edits))

    def check(self, threads: Sequence[str] | None = None) -> CheckReport:
        """Today's routers on every stored decision of these threads. By default, of all."""
        return self._ask("check", CheckReport, None, threads=None if threads is None else list(threads))

    def close(self) -> None:
        with self._lock:
            worker, self._worker = self._worker, None
        if worker:
            worker.close()

    def _ask(self, handler: str, reply: type[T], timeout: float | None, **arguments: Any) -> T:
        with self._lock:
            if self._worker is None or not self._worker.alive:
                self._worker = Worker(self._folder, interpreter=self._interpreter)
            worker = self._worker
        if timeout is None:  # the work grows with the database, but an import that hangs must still be reported
            worker.ask("reevaluate:prepare", bool, timeout=LOAD_TIMEOUT, target=self._target, db=self._db)
        return worker.ask(
            f"reevaluate:{handler}", reply, timeout=timeout, target=self._target, db=self._db, **arguments
        )
