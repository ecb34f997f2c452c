"""Which tools or subagents a task of a tool node ran, since every such task has the same node's name."""

from itertools import takewhile
from pathlib import PureWindowsPath

from ...model.messages import ToolCall, role_of, tool_calls_of
from ...model.recording import Recording
from ...model.runs import Step, Task
from ...model.topology import Node, Scope
from .deep_agents import SUBAGENT_ARGUMENT, SUBAGENT_TOOL

_USUAL_NAMES = ("tools", "tool_node")


def is_tool_node(node: Node) -> bool:
    """A stock thread has no source to tell by."""
    return node.name in _USUAL_NAMES or bool(node.source and PureWindowsPath(node.source.file).name == "tool_node.py")


def tools_run(recording: Recording, step: Step, task: Task) -> list[str]:
    """Its results are tried first, since reading its calls means reading the whole conversation."""
    written = (write.value for write in recording.writes(step) if write.task_id == task.id)
    items = [item for value in written for item in (value if isinstance(value, list) else [value]) if role_of(item)]
    # A handoff writes the conversation so far, and its own result last.
    names = [result.get("name") for result in takewhile(lambda item: role_of(item) == "tool", reversed(items))]
    if names and all(isinstance(name, str) and name not in ("", SUBAGENT_TOOL) for name in names):
        return names[::-1]
    return [name_of(call, recording, task) for call in _calls(recording, step, task) if call.name]


def subagent_around(recording: Recording, step: Step) -> str:
    """For a step of a graph that a tool ran, that tool's or subagent's name."""
    caller = recording.timeline.find_task(step.parent_task or "") if step.scope[-1:] == ("tools",) else None
    names = tools_run(recording, *caller) if caller else []
    return names[0] if len(names) == 1 else ""


def named_scope(recording: Recording, step: Step) -> Scope:
    """Its scope, with each subagent in place of the node whose tool ran it."""
    scope = step.scope
    caller = recording.timeline.find_task(step.parent_task or "") if "tools" in scope else None
    if caller is None or caller[0].scope != scope[:-1]:
        return scope
    return (*named_scope(recording, caller[0]), subagent_around(recording, step) or scope[-1])


def _calls(recording: Recording, step: Step, task: Task) -> list[ToolCall]:
    if task.send_index is None:
        messages = recording.state_before(step).values.get("messages")
        return tool_calls_of(messages[-1]) if isinstance(messages, list) and messages else []
    sent = recording.sent(step, task)
    return tool_calls_of({"tool_calls": [sent.get("tool_call")] if isinstance(sent, dict) else sent})


def name_of(call: ToolCall, recording: Recording, task: Task) -> str:
    """The subagent that a call asks for, unless its task ended without running one: the model may have made it up."""
    may_run = task.status != "finished" or recording.timeline.inside(task)
    if call.name == SUBAGENT_TOOL and isinstance(call.arguments, dict) and may_run:
        return str(call.arguments.get(SUBAGENT_ARGUMENT) or call.name)
    return call.name
