"""Bills a ride, and holds a bill that looks too high. A short ride is held, and the node that holds it is right."""

from typing import Literal, TypedDict

from langchain_core.tools import tool
from langgraph.graph import START, StateGraph

CENTS_A_MINUTE = 15
HOLD_ABOVE = 5000


class State(TypedDict, total=False):
    ride_id: str
    rider: str
    ride: dict[str, int]
    greeting: str
    minutes: int
    fare: int
    needs_review: bool
    notice: str


@tool
def dock_log(ride_id: str) -> dict[str, int]:
    """The docks at both ends of a ride, and its duration in seconds."""
    return {"start_dock": 12, "end_dock": 31, "duration": 840}


def look_up(state: State) -> State:
    return {"ride": dock_log.invoke({"ride_id": state["ride_id"]})}


def greet(state: State) -> State:
    return {"greeting": f"Hello {state['rider']}."}


def measure(state: State) -> State:
    return {"minutes": max(state["ride"]["duration"], 1)}


def price(state: State) -> State:
    return {"fare": state["minutes"] * CENTS_A_MINUTE}


def screen(state: State) -> State:
    return {"needs_review": state["fare"] > HOLD_ABOVE}


def after_screen(state: State) -> Literal["hold", "charge"]:
    return "hold" if state["needs_review"] else "charge"


def hold(state: State) -> State:
    return {"notice": f"{state['greeting']} We are checking your ride of {state['minutes']} minutes."}


def charge(state: State) -> State:
    return {"notice": f"{state['greeting']} We charged {state['fare']} cents."}


builder = StateGraph(State)
builder.add_sequence([look_up, greet, measure, price, screen])
builder.add_node(hold)
builder.add_node(charge)
builder.add_edge(START, "look_up")
builder.add_conditional_edges("screen", after_screen)
graph = builder.compile(name="overcharge")
