"""Faults in the tools that a model is offered."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ....model.trace import Attempt, Call, Failure
from ....model.values import Json, is_message
from ...state.task_input import input_of
from ..check_input import At, CheckInput, Fault, listed, quoted


class Tool(NamedTuple):
    """What a model is told of a tool."""

    at: At
    name: str
    description: str
    undescribed: list[str]
    location: str | None


def tool_description(case: CheckInput) -> Iterator[Fault]:
    misused = {call.name for _, _, call in case.calls if call.error and call.error.kind == "ValidationError"}
    for tool in _tools(case):
        if not _is_described(tool):
            yield Fault(
                severity="warning",
                message=f"The tool {tool.name} has no description, so a model has only its name to choose it by.",
                fix="Give it a docstring that says what it does and when to use it.",
                at=tool.at,
                location=tool.location,
                about=tool.name,
            )
        elif tool.undescribed and tool.name in misused:
            yield Fault(
                severity="warning",
                message=f"The tool {tool.name} was called with arguments that it refused, and these have no "
                f"description: {listed(tool.undescribed)}.",
                fix='Write each as Annotated[type, "meaning"], or describe it under Args in the docstring.',
                at=tool.at,
                location=tool.location,
                about=tool.name,
            )


def _tools(case: CheckInput) -> list[Tool]:
    """Each once: where it was called, or else where it was offered."""
    called = [(at, call.name, call.details) for at, _, call in case.calls if "description" in call.details]
    offered = [
        (at, tool["name"], tool)
        for at, attempt, call in case.calls
        if call.tools and not _is_a_form(attempt, call)
        for tool in call.tools
    ]
    tools: dict[str, Tool] = {}
    for at, name, told in (*called, *offered):
        tools.setdefault(name, Tool(at, name, told["description"], told.get("undescribed", []), told.get("location")))
    return list(tools.values())


def _is_a_form(attempt: Attempt, model: Call) -> bool:
    """Structured output is asked for as a tool, but there the model has nothing to choose."""
    is_parsed = any(call.parent == model.parent and call.name.endswith("ToolsParser") for call in attempt.calls)
    return is_parsed or bool(model.details.get("tool_required"))


def _is_described(tool: Tool) -> bool:
    """LangChain falls back on the docstring of the arguments' base class."""
    return tool.description not in ("", tool.name) and "Usage Documentation" not in tool.description


def tool_raised(case: CheckInput) -> Iterator[Fault]:
    for at, attempt in case.tried:
        last = case.attempts(at.task)[-1]
        if attempt.error is None or (attempt is not last and attempt.launch == last.launch):
            continue  # a retry has the last word
        calls = [call for call in attempt.calls if call.kind == "tool"]
        for call in calls:
            if call.error and _ended_by(attempt, call):
                yield _raised(at, call.name, call.input, call.error)
        for asked in () if calls else _unanswered_calls(case, at):
            if re.search(rf", in {re.escape(str(asked.get('name')))}$", attempt.error.traceback, re.MULTILINE):
                yield _raised(at, asked["name"], asked.get("args"), attempt.error)


def _ended_by(attempt: Attempt, call: Call) -> bool:
    """Whether the node failed with the tool's error, rather than catching it and failing later for its own reasons."""
    ours, theirs = attempt.error, call.error
    return bool(ours and theirs and (ours.kind == theirs.kind or theirs.kind in ours.traceback))


def _unanswered_calls(case: CheckInput, at: At) -> Iterator[Json]:
    """A plain function that serves as a tool is not heard running, but the last message asks for it."""
    for value in input_of(case.recording, *at).values():
        if isinstance(value, list) and value and is_message(value[-1]):
            yield from (call for call in value[-1].get("tool_calls") or () if isinstance(call, dict))


def _raised(at: At, name: str, arguments: Json, error: Failure) -> Fault:
    return Fault(
        severity="error",
        message=f"The tool {name}, given {quoted(arguments)}, raised {error.kind}: {error.message[:200].rstrip('.')}. "
        f"That ended {at.task.node}, so the model got no message to recover from.",
        fix="Return the problem as the tool's result, or use ToolNode(tools, handle_tool_errors=True).",
        at=at,
        location=f"{error.file}:{error.line}" if error.file and error.line else None,
        about=name,
    )
