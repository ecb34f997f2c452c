"""Prices a bike ride, then charges the rider or asks for a top-up."""

from typing import Literal, TypedDict

from langgraph.graph import END, START, StateGraph

CENTS_PER_MINUTE = 15


class State(TypedDict, total=False):
    minutes: int
    balance: int
    fare: int
    notice: str


def price(state: State) -> State:
    return {"fare": state["minutes"] * CENTS_PER_MINUTE}


def after_price(state: State) -> Literal["charge", "ask_top_up"]:
    if state["balance"] >= state["fare"]:
        return "charge"
    return "ask_top_up"


def charge(state: State) -> State:
    return {"balance": state["balance"] - state["fare"], "notice": "Paid. Thank you."}


def ask_top_up(state: State) -> State:
    return {"notice": f"Please add {state['fare'] - state['balance']} cents."}


builder = StateGraph(State)
builder.add_node(price)
builder.add_node(charge)
builder.add_node(ask_top_up)
builder.add_edge(START, "price")
builder.add_conditional_edges("price", after_price)
builder.add_edge("charge", END)
builder.add_edge("ask_top_up", END)
graph = builder.compile(name="fare")

EXAMPLES = {"Too little credit": {"minutes": 20, "balance": 250}, "Enough credit": {"minutes": 10, "balance": 250}}
