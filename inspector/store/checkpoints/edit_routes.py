"""Which node's edges an edit by LangGraph's `update_state` took.

An edit is made as some node, and runs that node's routers. The node shows in the checkpoint only if it had not yet run
or was about to. Otherwise LangGraph's default is assumed: the node that ran last.
"""

from collections.abc import Sequence

from ...model.runs import EDIT, UNKNOWN, Hop, Step, Task
from ...model.topology import START


def routed_as(
    edit: Task, *, stored_as: Sequence[str], history: Sequence[Step], old_hops: Sequence[Hop], is_time_travel: bool
) -> str:
    """Empty where the edit left the course as it was, or the node cannot be told. `history` is newest first."""
    ran = [step.tasks for step in history if step.source == "loop"]
    last = ran[0] if ran else ()
    nodes = set(stored_as) or {task.node for task in last}
    if len(nodes) != 1 or nodes & {EDIT, UNKNOWN} or not (edit.wrote or edit.hops):
        return ""
    (node,) = nodes
    if set(edit.hops) == set(old_hops) and any(task.node == node for task in last):
        return ""
    if stored_as or is_time_travel or any(field in task.wrote for task in last for field in edit.wrote):
        return node
    # An edit at the end of a thread is also the way to go back and run on from an earlier node.
    alike = {task.node for tasks in ran for task in tasks if edit.hops and set(task.hops) == set(edit.hops)}
    return node if node in alike or alike <= {START} else ""
