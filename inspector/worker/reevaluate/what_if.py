"""What a task's routers would decide on edited input."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...model.decisions import Decision
from ...model.protocol.control import Edit
from ..record.decision_capture import WatchedRouter
from .current_graph import Exits
from .reproduction import COMMAND, GONE, reproduce_task
from .router_scene import NotEvaluatedError
from .thread_scenes import ThreadScenes


def what_if(scenes: ThreadScenes, task_id: str, edits: Sequence[Edit]) -> tuple[Decision, ...]:
    """What cannot be evaluated comes back as `edge_only` with no targets. A bad edit raises InputError."""
    step, task = scenes.find(task_id)
    blank = Decision(
        step=step.number, namespace=step.namespace, task_id=task.id, node=task.node, router="", evidence="edge_only"
    )

    def ask(exits: Exits, router: WatchedRouter) -> Decision:
        try:
            return scenes.scene(step, task, exits).ask(router, edits)
        except NotEvaluatedError as refusal:
            return replace(blank, node=exits.node, router=router.name, reason=str(refusal))

    if (found := scenes.exits(step, task)) is None:
        return (replace(blank, reason=GONE),)
    stored = scenes.recording.decisions(task.id) or [it.decision for it in reproduce_task(scenes, step, task)]
    commands = [
        replace(blank, router=it.router, kind="command", reason=COMMAND) for it in stored if it.kind == "command"
    ]
    return (*commands, *(ask(exits, router) for exits in found for router in exits.routers))
