"""Refunds a rider after a person's review, with a planted bug: the money goes out twice."""

from typing import TypedDict

from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt


class State(TypedDict, total=False):
    overcharged_cents: int
    euros: float
    approved: bool
    notice: str


@tool(parse_docstring=True)
def send_refund(euros: float) -> str:
    """Pretend to pay money back to the rider's card.

    Args:
        euros: How much to pay back.
    """
    return f"Sent {euros:.2f} euros."


def work_out(state: State) -> State:
    return {"euros": state["overcharged_cents"] / 100}


def review(state: State) -> State:
    receipt = send_refund.invoke({"euros": state["euros"]})
    verdict = interrupt(f"{receipt} Is that all right?")
    return {"approved": verdict in (True, "yes")}


def notify(state: State) -> State:
    return {"notice": "Your refund is on its way." if state["approved"] else "We cannot refund this ride."}


builder = StateGraph(State)
builder.add_sequence([work_out, review, notify])
builder.add_edge(START, "work_out")
builder.add_edge("notify", END)
graph = builder.compile(name="double_refund")

EXAMPLES = {"Overcharged": {"overcharged_cents": 450}}
