"""Short labels for people."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import PureWindowsPath

from ..model.runs import EDIT, UNKNOWN, Step, Task
from ..model.topology import END, START, Scope

_SPECIAL_NODES = {START: "START", END: "END", EDIT: "edit", UNKNOWN: "unknown node"}


def node_label(node: str) -> str:
    return _SPECIAL_NODES.get(node, node)


def node_in(scope: Scope, node: str) -> str:
    return "/".join([*scope, node_label(node)])


def step_label(step: Step) -> str:
    nodes = targets_label([task.node for task in step.tasks]) if step.tasks else "nodes not stored"
    return "/".join([*step.scope, "input" if step.source == "input" else nodes])


def task_label(task: Task) -> str:
    return "fork" if task.node == EDIT and not task.wrote else node_label(task.node)


def shortened(name: str, width: int) -> str:
    """Cut in the middle, since long names, such as those of middleware, tend to differ at the end."""
    return name if len(name) <= width else f"{name[: width // 3]}…{name[width // 3 + 1 - width :]}"


def targets_label(targets: Sequence[str]) -> str:
    counts = Counter(map(node_label, targets))
    return ", ".join(name if count == 1 else f"{name} × {count}" for name, count in counts.items()) or "nowhere"


def path_label(nodes: Sequence[str], limit: int = 12) -> str:
    """A run's nodes in order. A long path keeps both ends, and says how many it leaves out."""
    names = [node_label(node) for node in nodes]
    if len(names) > limit:
        names[limit // 2 : -limit // 2] = [f"({len(names) - limit:,} more)"]
    return " → ".join(names)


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
