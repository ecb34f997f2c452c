"""What a person would try at the router of a prebuilt agent: another reply from the model, or no jump."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool

from ....analysis.agents import langchain_agent, langgraph_prebuilt
from ....analysis.agents.deep_agents import is_refusal
from ....model.decisions import Decision
from ....model.paths import StatePath
from ....model.values import MISSING, Json, to_json
from ...compat import agent_parts
from ...load import field_types
from ..router_scene import RouterScene

AgentChange: TypeAlias = dict[StatePath, Json]


def agent_change(decision: Decision, scene: RouterScene) -> AgentChange | None:
    """Empty if there is nothing to try, and None for any other router.

    A general search would offer the library's own flags and ids instead.
    """
    if router := langchain_agent.router_of(decision):
        if scene.values.get(langchain_agent.JUMP):
            is_after_model = langchain_agent.hook_of(decision.node) == "after_model"
            return {(langchain_agent.JUMP,): None} | (_stopped_calls(scene) if is_after_model else {})
        return _other_reply(scene, "messages", from_end=False) if router == "model_to_tools" else {}
    if router := langgraph_prebuilt.router_of(decision):
        field = langgraph_prebuilt.messages_field(decision)
        if isinstance(scene.values.get(field), list):
            return {} if router == "route_tool_responses" else _other_reply(scene, field, from_end=True)
    return None


def _stopped_calls(scene: RouterScene) -> AgentChange:
    """A limit answers the model's calls itself and adds a last reply, which would end the run without the jump too."""
    messages = scene.values.get("messages") or []
    match _replies(messages):
        case [*_, (asked_at, asked), (at, last)] if asked.tool_calls and not last.tool_calls:
            between = messages[asked_at + 1 : at]
            returned = scene.view.returned.get("messages") if isinstance(scene.view.returned, dict) else None
            if between and isinstance(returned, list) and len(returned) > len(between):
                calls = [(call["name"], call["args"]) for call in asked.tool_calls]
                return {("messages", at, "tool_calls"): _asking(calls, messages)}
    return {}


def _other_reply(scene: RouterScene, field: str, *, from_end: bool) -> AgentChange:
    messages = scene.values.get(field) or []
    if not (replies := _replies(messages)):
        return {}
    at, reply = replies[-1]
    path = (field, at - len(messages) if from_end else at, "tool_calls")
    return {path: [] if reply.tool_calls else _asking([_likely_call(scene, messages)], messages)}


def _likely_call(scene: RouterScene, messages: Sequence[Any]) -> tuple[str, Any]:
    """The last call of one of its own tools that worked. Failing that, a new one of a tool that has not failed."""
    nodes = scene.exits.graph.nodes.values()
    tools = {name: tool for node in nodes for name, tool in agent_parts.tools_of(node.bound).items()}
    results = (one for one in messages if isinstance(one, ToolMessage))
    failed = {it.tool_call_id for it in results if it.status == "error" or is_refusal(it.name, str(it.content))}
    calls = [call for _, reply in _replies(messages) for call in reply.tool_calls if call["name"] in tools or not tools]
    if worked := [call for call in calls if call["id"] not in failed]:
        return worked[-1]["name"], worked[-1]["args"]
    tried = {call["name"] for call in calls}
    name = min(tools, key=lambda name: name in tried, default="a_tool")
    return name, _sample_arguments(tools[name]) if tools else {}


def _sample_arguments(tool: BaseTool) -> dict[str, Json]:
    """For those that the model must give."""
    schema = tool.tool_call_schema
    if isinstance(schema, dict):  # a JSON Schema, as a tool of an MCP server has
        kinds = {"integer": int, "number": float, "boolean": bool, "array": list, "object": dict}
        declared = {name: schema.get("properties", {}).get(name, {}) for name in schema.get("required", ())}
        types: dict[str, Any] = {name: kinds.get(str(it.get("type")), str) for name, it in declared.items()}
    else:
        fields = getattr(schema, "model_fields", {})
        types = {name: field.annotation for name, field in fields.items() if field.is_required()}
    samples = {name: field_types.sample(field_types.options(kind)) for name, kind in types.items()}
    return {name: "x" if value is MISSING else value for name, value in samples.items()}


def _replies(messages: Sequence[Any]) -> list[tuple[int, AIMessage]]:
    return [(at, message) for at, message in enumerate(messages) if isinstance(message, AIMessage)]


def _asking(calls: Sequence[tuple[str, Any]], messages: Sequence[Any]) -> Json:
    """With ids that no result answers."""
    return [
        {"name": name, "args": to_json(arguments), "id": f"tried_{len(messages) + number}"}
        for number, (name, arguments) in enumerate(calls)
    ]
