"""Small graphs that between them make a view say everything that it can."""

import operator
from typing import Annotated, Literal, TypedDict

from langchain_core.language_models import FakeListChatModel
from langchain_core.tools import tool
from langgraph.config import get_store
from langgraph.graph import END, START, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Send, interrupt

LIMIT = 2


class State(TypedDict, total=False):
    tries: int
    ready: bool
    topics: list[str]
    notes: Annotated[list[str], operator.add]


@tool
def look_up(topic: str) -> str:
    """Finds a fact."""
    return f"a fact about {topic}"


def graph_of(**nodes):
    builder = StateGraph(State)
    for name, node in nodes.items():
        builder.add_node(name, node)
    return builder.add_edge(START, next(iter(nodes)))


def draft(state):
    print("drafting")
    reply = FakeListChatModel(responses=["a first draft"]).invoke("Write it.")
    get_store().get(("drafts",), "last")
    get_store().put(("drafts",), "last", {"text": reply.content})
    return {"tries": state.get("tries", 0) + 1, "ready": False, "stray": 1}


def after_draft(state):
    if state["ready"]:
        return "publish"
    return "draft" if state["tries"] < LIMIT else "give_up"


loop = graph_of(draft=draft, publish=lambda _: {}, give_up=lambda _: {"notes": ["gave up"]})
loop.add_conditional_edges("draft", after_draft, ["publish", "draft", "give_up"])
loop = loop.compile(store=InMemoryStore())

fan_out = graph_of(
    plan=lambda _: {"topics": ["tea", "rain"]},
    research=lambda topic: {"notes": [look_up.invoke(topic)]},
    audit=lambda _: {},
    gather=lambda state: {"tries": len(state["notes"])},
)
fan_out.add_conditional_edges("plan", lambda state: [Send("research", one) for one in state["topics"]], ["research"])
fan_out.add_edge("plan", "audit").add_edge(["research", "audit"], "gather")


def screen(state) -> Command[Literal["inner", "__end__"]]:
    return Command(goto=END if state.get("ready") else "inner", update={"tries": 5})


inner = graph_of(count=lambda state: {"tries": state["tries"] + 1}, reset=lambda _: {"tries": 0})
inner.add_conditional_edges("count", lambda state: state["tries"] > LIMIT, {True: "reset", False: END})
nested = graph_of(screen=screen, inner=inner.compile())

asking = graph_of(ask=lambda _: {"ready": interrupt("May it go out?")})


def divide(state):
    return {"tries": 1 // state.get("tries", 0)}


failing = graph_of(divide=divide)

misrouted = graph_of(count=lambda _: {"tries": 7}, done=lambda _: {})
misrouted.add_conditional_edges("count", lambda state: "many" if state["tries"] > LIMIT else "few", {"few": "done"})
