"""Faults where parallel branches meet."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ....model.runs import Step
from ...state.task_input import is_edit
from ..check_input import At, CheckInput, Fault, listed


@dataclass
class Trigger:
    """The hops that have reached a node since it last ran."""

    sources: list[str] = field(default_factory=list)
    follows: set[str] = field(default_factory=set)  # the nodes whose latest run led to one of these hops


def join_repeats(case: CheckInput) -> Iterator[Fault]:
    for steps in case.passes:
        if any(len(step.tasks) > 1 for step in steps):
            yield from _repeats_in(steps)


def _repeats_in(steps: Sequence[Step]) -> Iterator[Fault]:
    """In a loop, a node's next run follows from its last. In a broken join, the two come from separate branches."""
    entries: dict[str, set[str]] = defaultdict(set)
    for task in (task for step in steps for task in step.tasks):
        for hop in task.hops:
            entries[hop.target].add(task.node)
    joins = {node for node, sources in entries.items() if len(sources) > 1}
    waiting: dict[str, Trigger] = defaultdict(Trigger)
    last_run: dict[str, tuple[Step, list[str]]] = {}
    for step in steps:
        if is_edit(step):
            last_run.clear()
            continue
        triggers = {node: waiting.pop(node, Trigger()) for node in dict.fromkeys(task.node for task in step.tasks)}
        ran = {t.node: t for t in step.tasks if t.node in joins and t.send_index is None and t.status != "waiting"}
        for node, task in ran.items():
            trigger = triggers[node]
            if node in last_run and node not in trigger.follows and set(trigger.sources) - set(last_run[node][1]):
                yield _repeated(At(step, task), *last_run[node], trigger.sources)
            last_run[node] = step, trigger.sources
        for trigger in (*waiting.values(), *triggers.values()):
            trigger.follows -= ran.keys()
        for task in step.tasks:
            for hop in task.hops:
                waiting[hop.target].sources.append(task.node)
                waiting[hop.target].follows |= triggers[task.node].follows | ({task.node} & ran.keys())


def _repeated(at: At, first: Step, early: list[str], late: list[str]) -> Fault:
    node, sources = at.task.node, list(dict.fromkeys((*early, *late)))
    return Fault(
        severity="warning",
        message=f"{node} ran once for each branch: in step {first.number} after {listed(early or ['its start'])}, "
        f"and again in step {at.step.number} after {listed(late)}. Separate edges do not wait for each other.",
        fix=f"Use one edge, add_edge({sources!r}, {node!r}), or add the node with defer=True.",
        at=at,
    )


def join_never_fires(case: CheckInput) -> Iterator[Fault]:
    for steps in case.passes:
        if steps[-1].source == "pending":
            continue
        arrivals: dict[str, list[At]] = defaultdict(list)  # since each join last fired
        for step in steps:
            for task in step.tasks:
                for hop in task.hops:
                    if hop.via == "join":
                        arrivals[hop.target].append(At(step, task))
            for task in step.tasks:
                arrivals.pop(task.node, None)
        ran = {task.node for step in steps for task in step.tasks}
        for node, arrived in arrivals.items():
            graph, came = case.graph(arrived[0].step), [at.task.node for at in arrived]
            awaited = (name for edge in graph.edges if edge.target == node for name in edge.waits_for) if graph else ()
            absent = [name for name in awaited if name not in came]
            yield Fault(
                severity="warning" if node in ran else "error",
                message=f"The run ended without {node}{' running again' * (node in ran)}. {listed(came)} reached its "
                f"join, but it also waits for {listed(absent or ['another branch'])}, which did not.",
                fix=f"Give {node} a separate edge from each branch and add it with defer=True, so that it waits only "
                "for the branches that run.",
                at=arrived[-1],
                node=node,
            )
