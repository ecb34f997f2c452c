"""Which code the user has chosen to load. A database names the code that it ran, but cannot make us import it."""

import os
import socket
import threading
from collections.abc import Sequence

from ..locations import sample_behind
from ..model.protocol.control import GraphInfo
from ..model.trace import Launch
from ..text_files import digest
from .workers.evaluator import Evaluator
from .workers.interpreters import Interpreter, interpreter_for
from .workers.worker_process import describe

_IDLE_EVALUATORS = 2  # each keeps a process, so that a what-if answers at once


def sample_model_note() -> str:
    if model := os.environ.get("GRAPH_INSPECTOR_MODEL"):
        return f"The samples call {model}, as GRAPH_INSPECTOR_MODEL says."
    return "The samples run offline. Their model follows a few simple rules: it is not an LLM."


def changed_files(launch: Launch) -> list[str]:
    """The launch's source files that are different today. Nothing can be said of a run from another machine."""
    if launch.host != socket.gethostname():
        return []
    return [name for name, known in launch.files.items() if digest(name) != known]


class ChosenCode:
    def __init__(self, python: str = "") -> None:
        self.python = python and interpreter_for("", python).path  # for all code but the samples
        self.named: list[str] = []  # as the user typed them, newest first
        self._interpreters: dict[str, Interpreter] = {}  # by each target that may be loaded
        self._graphs: dict[str, Sequence[GraphInfo]] = {}
        self._evaluators: dict[tuple[str, str, str], Evaluator] = {}
        self._lock = threading.Lock()

    def choose(self, target: str, *, python: str = "", reload: bool = False) -> Sequence[GraphInfo]:
        """Loads a target that the user has named, and gives the graphs in it."""
        interpreter = interpreter_for(target, python) if python else self.interpreter(target)
        if reload or target not in self._graphs or interpreter != self.interpreter(target):
            self._graphs[target] = describe(target, interpreter)
            self._interpreters |= dict.fromkeys([target, *(it.target for it in self._graphs[target])], interpreter)
        if target not in self.named and not sample_behind(target):
            self.named.insert(0, target)
        return self._graphs[target]

    def graph(self, target: str) -> GraphInfo:
        """Of a target that names one graph and may be loaded."""
        known = (graph for graphs in self._graphs.values() for graph in graphs if graph.target == target)
        if found := next(known, None):
            return found
        if target not in self._graphs:
            self._graphs[target] = describe(target, self.interpreter(target))
        return self._graphs[target][0]

    def as_named(self, target: str) -> str:
        """What the user typed or chose to reach `target`."""
        typed = (name for name, graphs in self._graphs.items() if any(graph.target == target for graph in graphs))
        return sample_behind(target) or next(typed, target)

    def interpreter(self, target: str) -> Interpreter:
        """The one that the user chose with `target`, or would get by choosing it now."""
        return self._interpreters.get(target) or interpreter_for(target, "" if sample_behind(target) else self.python)

    def allows(self, target: str, python: str) -> bool:
        """Whether a run that recorded these may go on unasked. One from another environment needs a choice."""
        chosen = self._interpreters.get(target)
        fits = chosen is not None and (not python or chosen.how == "named" or chosen.is_at(python))
        return fits or bool(sample_behind(target))

    def evaluator(self, target: str, db: str) -> Evaluator:
        interpreter = self.interpreter(target)
        key = target, db, interpreter.path
        with self._lock:
            evaluator = self._evaluators.pop(key, None) or Evaluator(target, db, interpreter)
            self._evaluators[key] = evaluator
            while len(self._evaluators) > _IDLE_EVALUATORS:
                self._evaluators.pop(next(iter(self._evaluators))).close()
            return evaluator

    def close(self) -> None:
        for evaluator in self._evaluators.values():
            evaluator.close()
