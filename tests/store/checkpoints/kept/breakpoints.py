"""Run under langgraph 0.2.76, it writes breakpoints-0.2.76.sqlite. Its graph is also the code that tests attach."""

import sqlite3
from pathlib import Path
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph


class State(TypedDict):
    score: int


def draft(state):
    return {"score": state["score"] + 30}


def review(state):
    return {"score": state["score"] + 1}


def route(state):
    return "publish" if state["score"] >= 50 else "draft"


builder = StateGraph(State).add_node(draft).add_node(review).add_node("publish", lambda state: {"score": 100})
builder.add_edge(START, "draft").add_edge("draft", "review").add_edge("publish", END)
builder.add_conditional_edges("review", route, ["draft", "publish"])

if __name__ == "__main__":
    connection = sqlite3.connect(Path(__file__).with_name("breakpoints-0.2.76.sqlite"), check_same_thread=False)
    graph = builder.compile(checkpointer=SqliteSaver(connection))

    def run(thread, given, *before):
        graph.invoke(given, {"configurable": {"thread_id": thread}}, interrupt_before=list(before))

    run("done", {"score": 40})
    run("before a plain edge", {"score": 40}, "review")
    run("before a routed edge", {"score": 40}, "publish")
    run("on the second turn", {"score": 0}, "review")
    run("on the second turn", None, "review")
    run("edited", {"score": 40}, "publish")
    graph.update_state({"configurable": {"thread_id": "edited"}}, {"score": 0})
    connection.executescript("PRAGMA journal_mode=DELETE; VACUUM;")
