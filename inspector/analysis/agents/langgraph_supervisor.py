"""What is known of `langgraph-supervisor`. Its handoffs are tools like any other, so only forwarding is left."""

from collections.abc import Sequence

from ...model.decisions import Decision
from ...model.messages import ToolCall


def forwarded_agent(decision: Decision, calls: Sequence[ToolCall]) -> str:
    """The agent whose last reply `forward_message` gave as the supervisor's own. Empty for any other tool."""
    if decision.explanation.function_in("langgraph_supervisor/handoff.py") != "forward_message" or len(calls) != 1:
        return ""
    return str(calls[0].arguments.get("from_agent", "")) if isinstance(calls[0].arguments, dict) else ""
