"""Which code the user has chosen to load. A database names the code that it ran, but cannot make us import it."""

import hashlib
import os
import socket
import threading
from collections.abc import Sequence
from pathlib import Path

from ..locations import sample_names
from ..model.control import GraphInfo
from ..model.trace import Launch
from .evaluator import Evaluator
from .process import describe

_IDLE_EVALUATORS = 2  # each keeps a process, so that a what-if answers at once


def sample_behind(target: str) -> str:
    """The name of the sample that `target` loads, if it is one."""
    name = target.removesuffix(":graph")
    return name if name in sample_names() else ""


def sample_model_note() -> str:
    if model := os.environ.get("GRAPH_INSPECTOR_MODEL"):
        return f"The samples call {model}, as GRAPH_INSPECTOR_MODEL says."
    return "The samples run offline. Their model follows a few simple rules: it is not an LLM."


def changed_files(launch: Launch) -> list[str]:
    """The launch's source files that are different today. Nothing can be said of a run from another machine."""
    if launch.host != socket.gethostname():
        return []
    return [name for name, digest in launch.files.items() if _digest(Path(name)) != digest]


def _digest(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""
    except OSError:
        return ""


class ChosenCode:
    def __init__(self) -> None:
        self.named: list[str] = []  # as the user typed them, newest first
        self._targets: set[str] = set()
        self._graphs: dict[str, Sequence[GraphInfo]] = {}
        self._evaluators: dict[tuple[str, str], Evaluator] = {}
        self._lock = threading.Lock()

    def choose(self, target: str, *, reload: bool = False) -> Sequence[GraphInfo]:
        """Loads a target that the user has named, and gives the graphs in it."""
        if reload or target not in self._graphs:
            self._graphs[target] = describe(target)
            self._targets.update(graph.target for graph in self._graphs[target])
        if target not in self.named and not sample_behind(target):
            self.named.insert(0, target)
        return self._graphs[target]

    def as_named(self, target: str) -> str:
        """What the user typed or chose to reach `target`."""
        typed = (name for name, graphs in self._graphs.items() if any(graph.target == target for graph in graphs))
        return sample_behind(target) or next(typed, target)

    def allows(self, target: str) -> bool:
        return target in self._targets or bool(sample_behind(target))

    def evaluator(self, target: str, db: str) -> Evaluator:
        with self._lock:
            evaluator = self._evaluators.pop((target, db), None) or Evaluator(target, db)
            self._evaluators[target, db] = evaluator
            while len(self._evaluators) > _IDLE_EVALUATORS:
                self._evaluators.pop(next(iter(self._evaluators))).close()
            return evaluator

    def close(self) -> None:
        for evaluator in self._evaluators.values():
            evaluator.close()
