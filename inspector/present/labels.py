"""Short labels for people."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import pairwise
from os.path import commonprefix
from pathlib import PureWindowsPath

from ..analysis.agents.langchain_agent import hook_of
from ..model.messages import user_texts
from ..model.previews import literal, shortened
from ..model.runs import EDIT, HANDLER_PREFIX, SHARED_HANDLER, UNKNOWN, RunSummary, Step, Task, is_error_handler
from ..model.topology import END, START, Scope
from ..model.trace import Failure
from ..model.values import Value

_WORD_START = re.compile(r"(?<=[\W_])[^\W_]|(?<=[a-z])[A-Z]")
_KEPT_START = 5  # characters of a name that are never cut
_LONG_WORD = 10
_SPECIAL_NODES = {START: "START", END: "END", EDIT: "edit", UNKNOWN: "unknown node"}


def node_label(node: str) -> str:
    if is_error_handler(node):
        return "error handler" if node == SHARED_HANDLER else f"{node.removeprefix(HANDLER_PREFIX)} error handler"
    return _SPECIAL_NODES.get(node, node)


def node_in(scope: Scope, node: str) -> str:
    return "/".join([*scope, node_label(node)])


def step_label(step: Step) -> str:
    nodes = (
        targets_label([task.node for depth, task in step.in_call_order() if not depth])
        if step.tasks
        else "nodes not stored"
    )
    return "/".join([*step.scope, "input" if step.source == "input" else nodes])


def task_label(task: Task) -> str:
    return "fork" if task.node == EDIT and not task.wrote else node_label(task.node)


def brief_label(node: str) -> str:
    """`ModelCallLimit.after_model` for `ModelCallLimitMiddleware.after_model`."""
    return re.sub(r"(?<=\w)Middleware", "", node) if hook_of(node) else node_label(node)


def split_names(names: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Each as a start that may be cut, and the rest, which tells it apart: `transfer_to_` and `hotel_agent`."""
    ordered = sorted(set(names))
    shared = [0, *(len(commonprefix(pair)) for pair in pairwise(ordered)), 0]  # noqa: RUF071  these are no paths
    return {name: _split(name, max(shared[at : at + 2])) for at, name in enumerate(ordered)}


def _split(name: str, shared: int) -> tuple[str, str]:
    """Before the word in which it parts from the name most like it. If its first letters do that, before its last."""
    limit = shared if shared >= _KEPT_START else len(name)
    at = max((found.start() for found in _WORD_START.finditer(name, 0, limit + 1)), default=0)
    at = shared if shared - at > _LONG_WORD else at
    return (name[:at], name[at:]) if at > _KEPT_START else ("", name)


def short_names(names: Iterable[str], width: int) -> dict[str, str]:
    return {
        name: shortened(shortened(start, max(width - len(rest), _KEPT_START + 1)) + rest, width)
        for name, (start, rest) in split_names(names).items()
    }


def human_texts(given: Value) -> list[str]:
    """What the user says in a graph's whole input, each on one line. A summary has only a preview, and `said`."""
    return [" ".join(text.split()) for text in user_texts(given)]


def run_input_label(run: RunSummary, width: int) -> str:
    """As `input_label`."""
    return shortened(" ".join(run.said.split()), width) or ("" if run.input is None else literal(run.input, width))


def status_label(run: RunSummary) -> str:
    return f"{run.status}?" if run.may_go_on else run.status


def size_label(run: RunSummary) -> str:
    return counted(run.steps or 0, "step") if run.tasks is None else counted(run.tasks, "task")


def steps_cell(run: RunSummary) -> str:
    """For a column that is headed "steps"."""
    return "" if run.steps is None else str(run.steps) if run.tasks is None else size_label(run)


def input_label(given: Value, width: int) -> str:
    """A run's first message, or else its input as it was written."""
    if texts := human_texts(given):
        return shortened(texts[0], width)
    return "" if given is None else literal(given, width)


def targets_label(targets: Sequence[str]) -> str:
    counts = Counter(map(node_label, targets))
    return ", ".join(name if count == 1 else f"{name} × {count}" for name, count in counts.items()) or "nowhere"


def path_label(nodes: Sequence[str], limit: int = 12) -> str:
    """A run's nodes in order, without middleware. A long path keeps both ends, and says how many it leaves out."""
    names = [node_label(node) for node in nodes if not hook_of(node)]
    if len(names) > limit:
        names[limit // 2 : -limit // 2] = [f"({len(names) - limit:,} more)"]
    return " → ".join(names)


def failure_label(failure: Failure) -> str:
    return ": ".join(filter(None, (failure.kind, failure.message)))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def ordinal(number: int) -> str:
    suffix = "th" if 10 < number % 100 < 14 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.{0 if seconds >= 0.01 else 1}f} ms"


def moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"


def place(file: str, line: int | None = None) -> str:
    """`file:line` without the folders. A Windows path splits on both separators, wherever the run was recorded."""
    name = PureWindowsPath(file).name
    return f"{name}:{line}" if line else name
