"""A small support graph, and a script that fills a database with its runs.

    python benchmarks/tickets.py DB stock|recorded THREADS [prose|log|base64]

With the last argument, each ticket has an attachment of 20 MB. It imports `inspector` by name, for any release.
"""

import base64
import operator
import random
import sqlite3
import sys
from pydoc_data.topics import topics
from typing import Annotated, Any, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

SIZE = 20_000_000
PASS_MARK = 80


class State(TypedDict, total=False):
    ticket: str
    form: str
    attachment: str
    urgent: bool
    score: int
    notes: Annotated[list[str], operator.add]


def attachment(form: str) -> str:
    """The prose is Python's reference, which speaks of keys and tokens. The log has URLs, and a secret now and then."""
    dice = random.Random(0)
    if form == "base64":
        return base64.b64encode(dice.randbytes(SIZE * 3 // 4)).decode()
    if form == "prose":
        paragraphs = "".join(topics.values()).split("\n\n")
        return "\n\n".join(dice.choices(paragraphs, k=SIZE // 100))[:SIZE]
    events = ("GET https://shop.example/orders/{}", "cache miss key=order:{}", "reply total_tokens={}", "job {} passed")
    lines = (
        f"2026-01-31 14:{at // 60 % 60:02}:{at % 60:02} INFO worker-{at % 7} "
        + (dice.choice(events) if at % 50_000 else "login password=hunter{}").format(dice.randrange(10**6))
        for at in range(SIZE // 50)
    )
    return "\n".join(lines)[:SIZE]


def classify(state: State) -> State:
    attached: State = {"attachment": attachment(state["form"])} if state["form"] else {}
    return {"urgent": "down" in state["ticket"], "score": len(state["ticket"]) * 7 % 50, **attached}


def draft(state: State) -> State:
    return {"score": state["score"] + 45, "notes": [f"Draft {len(state['notes']) + 1} for {state['ticket']}"]}


def close(state: State) -> State:
    return {"notes": ["Escalated" if state["urgent"] else "Sent"]}


def by_urgency(state: State) -> str:
    return "close" if state["urgent"] else "draft"


def by_score(state: State) -> str:
    return "close" if state["score"] >= PASS_MARK else "draft"


builder = StateGraph(State).add_node(classify).add_node(draft).add_node(close)
builder.add_edge(START, "classify").add_edge("close", END)
builder.add_conditional_edges("classify", by_urgency, ["close", "draft"])
builder.add_conditional_edges("draft", by_score, ["close", "draft"])


def write(db: str, how: str, threads: str, form: str = "") -> None:
    connection = sqlite3.connect(db, check_same_thread=False)
    connection.execute("PRAGMA synchronous=OFF")
    graph: Any = builder.compile(checkpointer=SqliteSaver(connection))
    if how == "recorded":
        import inspector

        graph = inspector.record(graph, db=db)
    for number in range(int(threads)):
        ticket = f"Order {number * 37} is {'down' if number % 5 == 4 else 'late'}{'!' * (number % 9)}"
        graph.invoke({"ticket": ticket, "form": form}, {"configurable": {"thread_id": f"thread-{number}"}})


if __name__ == "__main__":
    write(*sys.argv[1:])
