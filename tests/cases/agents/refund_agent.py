"""A stock agent with two idle middlewares. It refunds cents as euros: the number comes from `find_order`."""

from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware, ToolCallLimitMiddleware
from scripted import EDIT, Scripted, calls, says, spend, tool_results


def find_order(customer: str) -> str:
    """Find the customer's latest order."""
    spend("tool")
    return '{"order": "A-10", "total_cents": 4599}'


def refund(order: str, euros: float) -> str:
    """Refund an amount in euros."""
    spend("tool")
    return f"refunded {euros} EUR on {order}"


def reply(messages):
    script = [
        calls("find_order", customer="ada"),
        calls("refund", order="A-10", euros=4599),
        says("I refunded 4599 EUR."),
    ]
    return script[tool_results(messages)]


graph = create_agent(
    Scripted(reply=reply),
    [find_order, refund],
    system_prompt="You handle refunds." + (" Totals are in cents." if EDIT == "prompt" else ""),
    middleware=[ModelCallLimitMiddleware(run_limit=8), ToolCallLimitMiddleware(run_limit=5)],
)

INPUT = {"messages": [{"role": "user", "content": "Refund my last order."}]}
MOST_DECISIONS = 5
SAYS = [{"to": "tools", "words": ["find_order"]}, {"to": "tools", "words": ["refund"]}, {"to": "__end__", "words": []}]
ORIGINS = [{"path": "messages[-1].content", "text": "4599", "first": {"kind": "tool", "name": "find_order"}}]
REPLAYS = [{"edit": "prompt", "difference": {"kind": "call", "node": "model"}, "spends": 0}]
