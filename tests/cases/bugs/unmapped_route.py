"""A router returns a value that its path map lacks.

Symptom: a bare KeyError that seems to come from a healthy node.

True cause: on the conditional edge from `weigh`, `by_weight` returns END when
`grams` is 0, and the path map holds only 'light' and 'heavy'.

A debugger must show: that the node succeeded and the edge failed, the returned
value next to the allowed keys, and `grams` == 0 as the reason.

Seen on langgraph 1.3.6: KeyError('__end__') with a note naming task 'weigh'. With a
checkpointer that task has both a result and an error, and get_state().next is
empty, as for a finished run.
"""

from typing import TypedDict

from langgraph.graph import END, START, StateGraph


class State(TypedDict):
    grams: int
    postage: int


def weigh(state: State) -> dict[str, object]:
    return {"grams": state["grams"] - 20}


def price_letter(state: State) -> dict[str, object]:
    return {"postage": 1}


def price_parcel(state: State) -> dict[str, object]:
    return {"postage": 5}


def by_weight(state: State) -> str:
    if state["grams"] <= 0:
        return END
    return "light" if state["grams"] < 100 else "heavy"


builder = StateGraph(State)
builder.add_node(weigh)
builder.add_node(price_letter)
builder.add_node(price_parcel)
builder.add_edge(START, "weigh")
builder.add_conditional_edges("weigh", by_weight, {"light": "price_letter", "heavy": "price_parcel"})
builder.add_edge("price_letter", END)
builder.add_edge("price_parcel", END)

INPUT = {"grams": 20}
FINDING = {"code": "unmapped-route", "node": "weigh"}
