"""The steps of a thread as a tree, and one branch of it as a flat walk."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import dropwhile

from ..errors import NotFoundError
from .record import Record
from .runs import EDIT, UNKNOWN, Interrupt, Step, Task
from .topology import START, Scope


class Visit(Record, frozen=True, kw_only=True, gc=False):
    """One task on a branch: the unit that the debugger steps through."""

    index: int
    step: Step
    task: Task
    count: int  # 1 on the node's first visit
    depth: int = 0
    parent: int | None = None  # the index of the visit that called its subgraph or its `@task` function


class Timeline:
    """Every step of a thread, of all branches and namespaces, oldest first. It holds no state."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self.steps = sorted(steps, key=lambda step: step.id)
        self._by_id = {step.id: step for step in self.steps}
        self._walks: dict[str, list[Visit]] = {}

    def step(self, step_id: str) -> Step:
        if step_id not in self._by_id:
            raise NotFoundError(f"This thread has no checkpoint {step_id!r}.", "`show` lists its checkpoints.")
        return self._by_id[step_id]

    def parent(self, step: Step) -> Step | None:
        """None for a first step, and where the parent has been pruned."""
        return self._by_id.get(step.parent_id or "")

    def find_task(self, task_id: str) -> tuple[Step, Task] | None:
        return self._by_task.get(task_id)

    @cached_property
    def leaves(self) -> list[Step]:
        """The last step of each branch of the root graph, oldest first."""
        inner = {step.parent_id for step in self.steps} | {step.id for step in self._abandoned.values()}
        return [step for step in self.steps if not step.namespace and step.id not in inner]

    def is_abandoned(self, step: Step) -> bool:
        """Whether a new input came before `step` was completed. The thread then goes on without it, and is no fork."""
        return step.source == "pending" and self._abandoned.get((root := self._outermost(step)).parent_id) is root

    def branch(self, leaf: Step | None = None) -> list[Step]:
        """The steps that lead to `leaf` within one call of its graph. By default, the newest branch."""
        step = leaf or (self.leaves[-1] if self.leaves else None)
        steps: dict[str, Step] = {}  # keyed, so that damaged parent ids cannot make a loop
        caller = step and step.parent_task
        while step and step.parent_task == caller and step.id not in steps:
            steps[step.id] = step
            step = self.parent(step)
        return list(steps.values())[::-1]

    def leaf_of(self, step: Step) -> Step:
        """The end of the newest branch that passes through `step`."""
        step = self._outermost(step)
        return next((leaf for leaf in reversed(self.leaves) if any(s is step for s in self._course(leaf))), step)

    def inside(self, task: Task) -> list[Step]:
        """The steps of the subgraphs that `task` called."""
        return [step for leaf in self._subgraph_leaves.get(task.id, {}).values() for step in self.branch(leaf)]

    def is_entrypoint(self, step: Step, task: Task) -> bool:
        """The functional API has no START: its entrypoint is what takes the input."""
        before = self.parent(step)
        takes_input = before is not None and before.source == "input" and step.source != "input"
        return takes_input and not task.caller and task.node not in (START, EDIT, UNKNOWN)

    def walk(self, leaf: Step | None = None) -> list[Visit]:
        """A branch task by task. A subgraph's tasks, and `@task` calls, follow the task that called them."""
        key = leaf.id if leaf else self.leaves[-1].id if self.leaves else ""
        if key not in self._walks:
            visits: list[Visit] = []
            self._extend(visits, self._course(leaf), Counter(), None)
            self._walks[key] = visits
        return self._walks[key]

    def failed_questions(self, leaf: Step) -> list[tuple[Visit, Interrupt]]:
        """The interrupts whose node failed after it was answered, outermost graph first.

        A subgraph's caller holds its questions too, also those whose own node has since finished.
        """
        visits = dropwhile(lambda visit: visit.step.id != leaf.id, self.walk(leaf))
        held = [(visit, asked) for visit in visits for asked in visit.task.interrupts]
        over = {asked.id for visit, asked in held if visit.step.source != "pending" or visit.task.status == "finished"}
        return [(visit, asked) for visit, asked in held if visit.task.status == "failed" and asked.id not in over]

    def _outermost(self, step: Step) -> Step:
        while step.parent_task and (caller := self.find_task(step.parent_task)):
            step = caller[0]
        return step

    def _course(self, leaf: Step | None) -> list[Step]:
        """A branch, with each abandoned step before the input that overtook it."""
        steps = []
        for step in self.branch(leaf):
            if step.source == "input" and step.parent_id in self._abandoned:
                steps.append(self._abandoned[step.parent_id])
            steps.append(step)
        return steps

    @cached_property
    def _abandoned(self) -> dict[str | None, Step]:
        """By the checkpoint that they started from."""
        renewed = {step.parent_id for step in self.steps if step.source == "input" and not step.namespace}
        return {step.parent_id: step for step in self.steps if step.source == "pending" and step.parent_id in renewed}

    def _extend(
        self, visits: list[Visit], steps: list[Step], counts: Counter[tuple[Scope, str]], parent: Visit | None
    ) -> None:
        depth, caller = (parent.depth + 1, parent.index) if parent else (0, None)
        for step in steps:
            if step.source == "input":
                continue  # the next step copies the input into the state
            scope = step.scope
            callers = [caller]  # by nesting
            for nesting, task in step.in_call_order() or [(0, Task(id=step.id, node=UNKNOWN))]:
                count = counts[scope, task.node] = counts[scope, task.node] + 1
                visit = Visit(
                    index=len(visits), step=step, task=task, count=count, depth=depth + nesting, parent=callers[nesting]
                )
                callers[nesting + 1 :] = [visit.index]
                visits.append(visit)
                if task.id in self._subgraph_leaves:
                    self._extend(visits, self.inside(task), counts, visit)

    @cached_property
    def _by_task(self) -> dict[str, tuple[Step, Task]]:
        # Before LangGraph 1.3 a replay reused task ids, and the stored writes are the oldest step's.
        return {task.id: (step, task) for step in reversed(self.steps) for task in step.tasks}

    @cached_property
    def _subgraph_leaves(self) -> dict[str, dict[str, Step]]:
        leaves: dict[str, dict[str, Step]] = defaultdict(dict)
        for step in self.steps:
            if step.parent_task:
                leaves[step.parent_task][step.namespace] = step
        return dict(leaves)
