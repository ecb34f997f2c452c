"""Which node's edges an edit by LangGraph's `update_state` took.

An edit is made as some node, and runs that node's routers. The node shows in the checkpoint only if it had not yet run
or was about to. Otherwise LangGraph's default is assumed, the node that ran last, unless something speaks against it.
"""

from collections.abc import Sequence

from ...model.runs import EDIT, UNKNOWN, Hop, Step, Task
from ...model.topology import END, START, Topology


def routed_as(
    edit: Task,
    *,
    stored_as: Sequence[str],
    history: Sequence[Step],
    old_hops: Sequence[Hop],
    is_time_travel: bool,
    graph: Topology | None,
) -> str:
    """Empty where the edit left the course as it was, or the node cannot be told. `history` is newest first."""
    ran = [step.tasks for step in history if step.source == "loop"]
    last = {task.node for task in ran[0]} if ran else set()
    nodes = set(stored_as) or last
    if not (edit.wrote or edit.hops) or (set(edit.hops) == set(old_hops) and nodes <= last):
        return ""
    earlier = [task for tasks in ran for task in tasks]
    if not stored_as and graph:
        able = {node for node in {task.node for task in earlier} if _may_lead(graph, node, edit.hops)}
        nodes = able & last or able
    elif not stored_as and not is_time_travel:
        # An edit at the end of a thread is also the way to run on from an earlier node.
        alike = {task.node for task in earlier if edit.hops and set(task.hops) == set(edit.hops)}
        nodes = nodes if alike <= {START} else nodes & alike
    return min(nodes) if len(nodes) == 1 and not nodes & {EDIT, UNKNOWN} else ""


def _may_lead(graph: Topology, name: str, hops: Sequence[Hop]) -> bool:
    """An edit runs no node, so a Command's edges do not count."""
    node = graph.node(name)
    edges = [edge for edge in graph.edges if edge.source == name and edge.kind != "command" and edge.target != END]
    targets = {hop.target for hop in hops}
    is_open = bool(node and any(router.targets is None for router in node.routers))
    takes_fixed = all(edge.target in targets for edge in edges if edge.kind == "static")
    return takes_fixed and (is_open or targets <= {edge.target for edge in edges})
