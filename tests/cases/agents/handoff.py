"""One agent hands over to another through a tool that returns a Command for the parent graph."""

from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from scripted import Scripted, calls, says, spend


def to_billing(runtime: ToolRuntime) -> Command:
    """Pass the customer to billing."""
    spend("tool")
    note = ToolMessage("Over to billing", tool_call_id=runtime.tool_call_id)
    return Command(goto="billing", graph=Command.PARENT, update={"messages": [*runtime.state["messages"], note]})


builder = StateGraph(MessagesState)
builder.add_node(
    "desk", create_agent(Scripted(reply=lambda _: calls("to_billing")), [to_billing]), destinations=("billing",)
)
builder.add_node("billing", create_agent(Scripted(reply=lambda _: says("Your bill is paid.")), []))
builder.add_edge(START, "desk")
graph = builder.compile()

INPUT = {"messages": [{"role": "user", "content": "Is my bill paid?"}]}
MOST_DECISIONS = 2
SAYS = [{"to": "billing", "words": ["to_billing"]}]
REPLAYS = []
