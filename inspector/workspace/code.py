"""Which code the user has chosen to load. A database names the code that it ran, but cannot make us import it."""

import hashlib
import socket
import threading
from collections.abc import Sequence
from pathlib import Path

from ..locations import SAMPLES
from ..model.control import GraphInfo
from ..model.trace import Launch
from .evaluator import Evaluator
from .process import describe

_IDLE_EVALUATORS = 2  # each keeps a process, so that a what-if answers at once


def sample_names() -> list[str]:
    return sorted(path.stem for path in SAMPLES.glob("*.py") if not path.name.startswith("_"))


def _is_sample(target: str, name: str) -> bool:
    return target in (name, f"{SAMPLES / name}.py:graph")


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
        if target not in self.named and target not in sample_names():
            self.named.insert(0, target)
        return self._graphs[target]

    def as_named(self, target: str) -> str:
        """What the user typed or chose to reach `target`."""
        samples = (name for name in sample_names() if _is_sample(target, name))
        typed = (name for name, graphs in self._graphs.items() if any(graph.target == target for graph in graphs))
        return next(samples, None) or next(typed, target)

    def allows(self, target: str) -> bool:
        return target in self._targets or any(_is_sample(target, name) for name in sample_names())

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
