"""Decides whether a fault report needs a mechanic now by searching a sentence for a word: a planted bug."""

from typing import Literal, TypedDict

from langgraph.graph import END, START, StateGraph

SAFETY_PARTS = ("brake", "wheel", "frame")


class State(TypedDict, total=False):
    report: str
    assessment: str
    action: str


def assess(state: State) -> State:
    if any(part in state["report"].lower() for part in SAFETY_PARTS):
        return {"assessment": "The bike is unsafe, so somebody should go right away."}
    return {"assessment": "The bike is safe to ride, so this is not urgent."}


def after_assess(state: State) -> Literal["send_mechanic", "add_to_queue"]:
    if "urgent" in state["assessment"].lower():
        return "send_mechanic"
    return "add_to_queue"


def send_mechanic(state: State) -> State:
    return {"action": "A mechanic is on the way."}


def add_to_queue(state: State) -> State:
    return {"action": "Queued for next week."}


builder = StateGraph(State)
builder.add_node(assess)
builder.add_node(send_mechanic)
builder.add_node(add_to_queue)
builder.add_edge(START, "assess")
builder.add_conditional_edges("assess", after_assess)
builder.add_edge("send_mechanic", END)
builder.add_edge("add_to_queue", END)
graph = builder.compile(name="route_on_text")

EXAMPLES = {"A quiet bell": {"report": "The bell is a bit quiet."}, "No brakes": {"report": "The brakes do not work."}}
