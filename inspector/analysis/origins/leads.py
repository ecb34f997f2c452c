"""What a chain of origins is made of: a question, a value on the way, and the leads to its causes."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from ...model.derivations import Gap, How, Link
from ...model.paths import StatePath, format_path
from ...model.runs import Step, Task
from ...model.values import Value

Moment: TypeAlias = Literal["after", "before", "router", "node"]


class Question(NamedTuple):
    """A path of the state: after or before a step, or as a task's routers or its node saw it."""

    path: str
    step_id: str
    task_id: str = ""
    moment: Moment = "after"

    @property
    def address(self) -> str:
        return f"{self.moment}:{self.step_id}:{self.task_id}:{self.path}"


class Lead(NamedTuple):
    how: How
    waypoint: "Waypoint"


Leads: TypeAlias = Iterator[Lead | Gap]
"""The causes of a value. A gap among them says that some are missing."""


@dataclass(slots=True)
class Waypoint:
    link: Link  # without its value, which has yet to be masked
    value: Value
    time: tuple[str, float]  # the step's id, and when in it
    causes: Callable[[], Iterable[Lead | Gap]] = tuple
    inner: StatePath | None = None  # for a write, the part of it
    mark: Hashable = None  # tells it from others of the same task and name

    @property
    def key(self) -> Hashable:
        return self.link.task_id, self.link.kind, self.link.path, self.link.name, self.link.is_sent, self.mark


def link_at(kind: Any, step: Step, task_id: str, node: str, path: StatePath, name: str = "") -> Link:
    text = format_path(path)
    return Link(
        kind=kind,
        node=node,
        step=step.number,
        namespace=step.namespace,
        task_id=task_id,
        path=text,
        field=str(path[0]) if path else "",
        name=name,
        address=Question(text, step.id).address if path and step.source != "pending" else "",
    )


def task_in(step: Step, task_id: str) -> Task | None:
    return next((task for task in step.tasks if task.id == task_id), None)
