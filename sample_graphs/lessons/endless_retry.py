"""Tries to unlock a bike three times and then gives up, except for a planted bug that keeps it trying."""

from typing import Any, Literal, TypedDict

from langgraph.graph import END, START, StateGraph

MAX_TRIES = 3


class State(TypedDict, total=False):
    battery: int
    tries: int
    unlocked: bool
    notice: str


def connect(state: State) -> dict[str, Any]:
    return {"tries": 0}


def unlock(state: State) -> dict[str, Any]:
    return {"unlocked": state["battery"] > 0}


def after_unlock(state: State) -> Literal["ride", "back_off", "give_up"]:
    if state["unlocked"]:
        return "ride"
    if state["tries"] < MAX_TRIES:
        return "back_off"
    return "give_up"


def back_off(state: State) -> dict[str, Any]:
    return {"retries": state["tries"] + 1}


def ride(state: State) -> dict[str, Any]:
    return {"notice": "Enjoy the ride."}


def give_up(state: State) -> dict[str, Any]:
    return {"notice": "Please take another bike."}


builder = StateGraph(State)
builder.add_sequence([connect, unlock])
builder.add_node(back_off)
builder.add_node(ride)
builder.add_node(give_up)
builder.add_edge(START, "connect")
builder.add_conditional_edges("unlock", after_unlock)
builder.add_edge("back_off", "unlock")
builder.add_edge("ride", END)
builder.add_edge("give_up", END)
graph = builder.compile(name="endless_retry")

EXAMPLES = {"A flat battery: never ends": {"battery": 0}, "A charged battery": {"battery": 80}}
