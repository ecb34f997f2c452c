"""What a person would try at the router of a prebuilt agent: another reply from the model, or no jump."""

from collections.abc import Iterator

from langchain_core.messages import AIMessage

from ....analysis.agents import langchain_agent, langgraph_prebuilt
from ....model.decisions import Decision
from ....model.paths import StatePath
from ....model.values import Json, to_json
from ...compat import agent_parts
from ..router_scene import RouterScene


def agent_changes(decision: Decision, scene: RouterScene) -> list[tuple[StatePath, Json]] | None:
    """None for any other router. A general search would offer the library's own flags and ids instead."""
    if router := langchain_agent.router_of(decision):
        if scene.values.get(langchain_agent.JUMP):
            return [((langchain_agent.JUMP,), None)]
        return list(_other_replies(scene, "messages", from_end=False)) if router == "model_to_tools" else []
    if router := langgraph_prebuilt.router_of(decision):
        field = langgraph_prebuilt.messages_field(decision)
        if isinstance(scene.values.get(field), list):
            return [] if router == "route_tool_responses" else list(_other_replies(scene, field, from_end=True))
    return None


def _other_replies(scene: RouterScene, field: str, *, from_end: bool) -> Iterator[tuple[StatePath, Json]]:
    messages = scene.values.get(field) or []
    replies = [(at, message) for at, message in enumerate(messages) if isinstance(message, AIMessage)]
    if not replies:
        return
    at, reply = replies[-1]
    path = (field, at - len(messages) if from_end else at, "tool_calls")
    if reply.tool_calls:
        yield path, []
        return
    tools = (name for node in scene.exits.graph.nodes.values() for name in agent_parts.tools_of(node.bound))
    earlier = [call for _, message in replies for call in message.tool_calls]
    name, arguments = (earlier[-1]["name"], earlier[-1]["args"]) if earlier else (next(tools, "a_tool"), {})
    yield path, [{"name": name, "args": to_json(arguments), "id": f"tried_{len(messages)}"}]
