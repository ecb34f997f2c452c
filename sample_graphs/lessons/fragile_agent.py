"""A currency agent with a planted bug: one kind of question ends the run with no reply."""

from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from sample_graphs.parts.currency import PER_EURO, Conversion
from sample_graphs.parts.model import chat_model


@tool(args_schema=Conversion)
def convert_currency(amount: float, source: str, target: str) -> str:
    """Convert money between currencies. Use it whenever the user wants an amount in another currency."""
    return f"{amount / PER_EURO[source] * PER_EURO[target]:.2f} {target}"


model = chat_model().bind_tools([convert_currency])


def agent(state: MessagesState) -> MessagesState:
    return {"messages": [model.invoke(state["messages"])]}


builder = StateGraph(MessagesState)
builder.add_node(agent)
builder.add_node("tools", ToolNode([convert_currency]))
builder.add_edge(START, "agent")
builder.add_conditional_edges("agent", tools_condition, ["tools", END])
builder.add_edge("tools", "agent")
graph = builder.compile(name="fragile_agent")

EXAMPLES = {
    "Swiss francs: fails": {"messages": [{"role": "user", "content": "How much is 12 EUR in CHF?"}]},
    "Dollars": {"messages": [{"role": "user", "content": "How much is 12 EUR in USD?"}]},
}
