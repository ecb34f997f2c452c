"""A model that calls tools in a loop, with a call budget and a gate on what it may say."""

from typing import Annotated, Literal, TypedDict

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.prebuilt import ToolNode

from sample_graphs.parts.currency import convert_currency
from sample_graphs.parts.gate import PhraseGate
from sample_graphs.parts.model import chat_model
from sample_graphs.parts.retriever import help_centre

MAX_MODEL_CALLS = 4
BANNED_PHRASES = ("override code", "master key")

retriever = help_centre(k=1)
phrase_gate = PhraseGate(BANNED_PHRASES, replacement="I cannot share that.")


@tool(parse_docstring=True)
def search_help(query: str) -> str:
    """Find the closest help centre article. Use it for any question about bikes, stations or accounts.

    Args:
        query: A few keywords in the user's language.
    """
    return retriever.invoke(query)[0].page_content


TOOLS = [convert_currency, search_help]
model = chat_model().bind_tools(TOOLS)


class Input(TypedDict):
    question: str


class State(TypedDict, total=False):
    question: str  # the caller -> intake
    messages: Annotated[list[AnyMessage], add_messages]  # intake, agent, tools -> agent, after_agent, gate
    model_calls: int  # agent -> after_agent
    blocked: bool  # gate -> after_gate
    answer: str  # gate, call_staff -> the caller


def intake(state: State) -> State:
    return {"messages": [HumanMessage(state["question"])], "model_calls": 0}


def agent(state: State) -> State:
    reply = model.invoke([SystemMessage("You help the riders of a city bike scheme."), *state["messages"]])
    return {"messages": [reply], "model_calls": state["model_calls"] + 1}


def after_agent(state: State) -> Literal["gate", "give_up", "tools"]:
    if not getattr(state["messages"][-1], "tool_calls", None):
        return "gate"
    if state["model_calls"] >= MAX_MODEL_CALLS:
        return "give_up"
    return "tools"


def give_up(state: State) -> State:
    # Reusing the id replaces the last message, whose tool calls will never be answered.
    apology = AIMessage("That takes more steps than I may use. Please ask for less.", id=state["messages"][-1].id)
    return {"messages": [apology]}


def gate(state: State) -> State:
    reply = state["messages"][-1]
    text, blocked = phrase_gate.invoke(reply.text)
    if blocked:
        return {"blocked": True, "answer": text, "messages": [AIMessage(text, id=reply.id)]}
    return {"blocked": False, "answer": text}


def after_gate(state: State) -> str:
    if state["blocked"]:
        return "call_staff"
    return END


def call_staff(state: State) -> State:
    return {"answer": f"{state['answer']} A member of staff will contact you."}


builder = StateGraph(State, input_schema=Input)
builder.add_sequence([intake, agent])
builder.add_node("tools", ToolNode(TOOLS))
builder.add_node(give_up)
builder.add_node(gate)
builder.add_node(call_staff)
builder.add_edge(START, "intake")
builder.add_conditional_edges("agent", after_agent)
builder.add_edge("tools", "agent")
builder.add_edge("give_up", "gate")
builder.add_conditional_edges("gate", after_gate, ["call_staff", END])
builder.add_edge("call_staff", END)
graph = builder.compile(name="tool_agent")

EXAMPLES: dict[str, Input] = {
    "One conversion": {"question": "How much is 12 EUR in USD?"},
    "An unsupported currency": {"question": "How much is 12 EUR in CHF?"},
    "A help centre search": {"question": "Can I borrow a helmet?"},
    "The gate blocks the reply": {"question": "How do I open a stuck dock?"},
    "Over the call budget": {"question": "Convert 30 EUR to USD, GBP, JPY and CNY."},
    "In Chinese": {"question": "30 EUR 是多少 CNY？"},
}
