"""The bike inspection with a planted bug: one fault can send a bike to the workshop."""

import operator
from typing import Annotated, Literal, TypedDict

from langgraph.graph import END, START, StateGraph

WORKSHOP_FROM = 2


class State(TypedDict, total=False):
    worn_parts: list[str]
    faults: Annotated[list[str], operator.add]
    status: str


def check_brakes(state: State) -> State:
    found = ["weak brakes"] if "brakes" in state["worn_parts"] else []
    return {"faults": found, "status": "brakes checked"}


def check_lights(state: State) -> State:
    found = ["dim lights"] if "lights" in state["worn_parts"] else []
    return {"faults": state["faults"] + found, "status": "lights checked"}


def after_checks(state: State) -> Literal["workshop", "street"]:
    if len(state["faults"]) >= WORKSHOP_FROM:
        return "workshop"
    return "street"


def workshop(state: State) -> State:
    return {"status": "sent to the workshop"}


def street(state: State) -> State:
    return {"status": "serviced at the station"}


builder = StateGraph(State)
builder.add_sequence([check_brakes, check_lights])
builder.add_node(workshop)
builder.add_node(street)
builder.add_edge(START, "check_brakes")
builder.add_conditional_edges("check_lights", after_checks)
builder.add_edge("workshop", END)
builder.add_edge("street", END)
graph = builder.compile(name="inspection_miscounts")

EXAMPLES = {"One fault": {"worn_parts": ["brakes"]}, "No fault": {"worn_parts": []}}
