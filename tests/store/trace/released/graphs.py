"""The graphs of the kept workspace. Its runs recorded this text, so leave it as it is."""

import operator
from typing import Annotated, TypedDict

from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send, interrupt

BLOCKED = list(range(1000, 1040))
DESKS = {"billing": "publish", "legal": "publish"}


class Review(TypedDict, total=False):
    text: str
    hits: list[int]
    profile: dict[str, int]
    desk: str
    score: float
    approved: bool
    log: Annotated[list[str], operator.add]
    tries: Annotated[int, operator.add]


@tool
def look_up(query: str) -> str:
    """Find a passage."""
    return "nothing"


def gather(state):
    for query in ("long " * 3000 + "one", "long " * 3000 + "two", "short", "short"):
        look_up.invoke({"query": query})
    profile = {f"key{number}": number for number in range(200)}
    return {"text": "word " * 400, "hits": list(range(500)), "profile": profile, "scratch": "note " * 400}


def enough(state):
    if not state["hits"] or not state["profile"]:
        return END
    if state["tries"] in BLOCKED:
        return "publish"
    if isinstance(state["text"], str) and "word" in state["text"]:
        return "grade"
    return END


def grade(state):
    return {"score": 0.9, "log": state["log"] + ["start"], "tries": state["tries"] + 1}


def passes(state):
    return "publish" if state["score"] >= 80 else "file"


def desk(state):
    return DESKS.get(state["desk"], END)


def echo(state):
    return state


reviewing = StateGraph(Review)
reviewing.add_node(gather).add_node(grade).add_node("file", lambda state: {}).add_node("publish", echo)
reviewing.add_edge(START, "gather")
reviewing.add_conditional_edges("gather", enough, ["grade", "publish", END])
reviewing.add_conditional_edges("grade", passes, ["publish", "file"])
reviewing.add_conditional_edges("file", desk, ["publish", END])
review = reviewing.compile()


def ask(state):
    return {"approved": interrupt("Publish it?")}


def verdict(state):
    match state["approved"]:
        case True:
            return "publish"
        case _:
            return END


asking = StateGraph(Review)
asking.add_node(ask).add_node("publish", lambda state: {"text": "published"})
asking.add_edge(START, "ask")
asking.add_conditional_edges("ask", verdict, ["publish", END])
approval = asking.compile()


def again(state):
    return END if state["approved"] or state["tries"] >= 6 else "work"


def stuck(state):
    return END if state["approved"] else "work"


def looping(router):
    builder = StateGraph(Review).add_node("work", lambda state: {"tries": 1}).add_edge(START, "work")
    return builder.add_conditional_edges("work", router, ["work", END]).compile()


counted, endless = looping(again), looping(stuck)


def echoing():
    return StateGraph(Review).add_node(echo).add_edge(START, "echo").compile()


def spread(state):
    return [Send("nowhere", hit) for hit in state["hits"]]


def divide(state):
    return END if 1 / state["tries"] else "work"


echoed, spreading, dividing = echoing(), looping(spread), looping(divide)
