"""Copies a customer's details and a key into every place that a run stores."""

import operator
from typing import Annotated, Any, TypedDict

from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import add_messages
from langgraph.types import Send, interrupt


class State(TypedDict, total=False):
    customer: dict[str, Any]
    api_key: str
    remark: str
    messages: Annotated[list[Any], add_messages]
    notes: Annotated[list[str], operator.add]


@tool
def look_up(email: str, key: str) -> str:
    """Finds an account."""
    return f"account of {email}"


def greet(state):
    email = state["customer"]["email"]
    print("greeting", email, state["api_key"], state["customer"]["account"])
    question = HumanMessage(f"Write to {email}")
    reply = FakeListChatModel(responses=[f"Dear {email}"]).invoke([question])
    found = look_up.invoke({"email": email, "key": state["api_key"]})
    return {"messages": [question, reply], "notes": [found], "undeclared": email}


def by_address(state):
    if state["customer"]["email"].endswith(".invalid") or not state["api_key"]:
        return END
    return [Send("inner", {"notes": [state["customer"]["email"]]})]


def move(state):
    answer = interrupt({"confirm": state["customer"]["email"]})
    return {"customer": state["customer"] | {"email": answer}}


def give_up(state):
    raise ValueError(f"no reply from {state['customer']} with {state['api_key']}")


inner = StateGraph(State)
inner.add_node("note", lambda state: {"notes": [f"seen {state['notes'][0]}"]})
inner.add_edge(START, "note")

builder = StateGraph(State)
builder.add_node(greet)
builder.add_node("inner", inner.compile())
builder.add_sequence([move, give_up])
builder.add_edge(START, "greet")
builder.add_conditional_edges("greet", by_address, ["inner", END])
builder.add_edge("inner", "move")
