"""The keys that a node returns and LangGraph drops, where that is just what is meant to happen."""

from ...model.recording import Recording
from ...model.runs import Step, Task
from .task_input import graph_of


def is_private(recording: Recording, step: Step, task: Task, key: str) -> bool:
    """A subgraph's own field, or the argument of a Send that was handed back."""
    if task.send_index is not None and isinstance(sent := recording.sent(step, task), dict) and key in sent:
        return True
    graph = graph_of(recording, step)
    node = graph.node(task.node) if graph else None
    return bool(node and node.subgraph and any(field.name == key for field in node.subgraph.fields))
