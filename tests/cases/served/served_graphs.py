"""The graphs that the tests serve with `langgraph dev`."""

import datetime
import enum
import operator
from typing import Annotated, Literal, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel


def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sunny in {city}"


def model(state):
    if state["messages"][-1].type == "tool":
        return {"messages": [AIMessage("It is sunny.")]}
    return {"messages": [AIMessage("", tool_calls=[{"name": "weather", "args": {"city": "Oslo"}, "id": "call-1"}])]}


def wants_tools(state) -> Literal["tools", "__end__"]:
    last = state["messages"][-1]
    return "tools" if isinstance(last, AIMessage) and last.tool_calls else END


builder = StateGraph(MessagesState).add_node(model).add_node("tools", ToolNode([weather]))
agent = (
    builder.add_edge(START, "model").add_conditional_edges("model", wants_tools).add_edge("tools", "model").compile()
)


class Asking(FakeMessagesListChatModel):
    def bind_tools(self, tools, **options):
        return self


asking = AIMessage("", tool_calls=[{"name": "weather", "args": {"city": "Oslo"}, "id": "call-1"}])
limited = create_agent(Asking(responses=[asking]), [weather], middleware=[ModelCallLimitMiddleware(run_limit=1)])


class Count(TypedDict, total=False):
    n: int
    until: int
    api_key: str


def count(state):
    if state["until"] < 0:
        raise ValueError("cannot count down")
    return {"n": state.get("n", 0) + 1}


def again(state):
    return "more" if state["n"] < state["until"] else "done"


builder = StateGraph(Count).add_node(count).add_edge(START, "count")
counter = builder.add_conditional_edges("count", again, {"more": "count", "done": END}).compile()


class Fan(TypedDict, total=False):
    items: list[int]
    log: Annotated[list, operator.add]


def spread(state):
    return [Send("square", item) for item in state["items"]]


def side(state):
    return "big" if "left" in state["log"] else "small"


builder = StateGraph(Fan)
for name in ("left", "right", "big", "small", "both"):
    builder.add_node(name, lambda state, name=name: {"log": [name]})
builder.add_node("square", lambda item: {"log": [item * item]})
builder.add_edge(START, "left").add_edge(START, "right").add_edge(["left", "right"], "both")
builder.add_conditional_edges("left", side, ["big", "small"]).add_conditional_edges("both", spread, ["square"])
fan = builder.compile()


builder = StateGraph(Fan).add_node("last", lambda state: {"log": ["last"]}, defer=True)
for name in ("left", "right", "big", "small"):
    builder.add_node(name, lambda state, name=name: {"log": [name]})
for name in ("left", "right"):
    builder.add_edge(START, name).add_conditional_edges(name, side, ["big", "small"])
rivals = builder.add_edge("left", "last").compile()

builder = StateGraph(Count).add_node("inner", counter).add_edge(START, "inner")
builder = StateGraph(Count).add_node("middle", builder.compile()).add_edge(START, "middle")
tree = builder.compile()


class Order(TypedDict, total=False):
    amount: int
    approved: bool
    outcome: str


def ask(state):
    return {"approved": interrupt({"question": f"Pay {state['amount']}?"})}


builder = StateGraph(Order).add_node("check", lambda state: None).add_node(ask).add_edge(START, "check")
review = builder.add_conditional_edges("check", lambda state: "ask" if state["amount"] > 100 else END).compile()

builder = StateGraph(Order).add_node("note", lambda state: {"outcome": "noted"})
builder.add_node("send", lambda state: {"outcome": "sent"})
_hidden = {"graph": builder.add_edge(START, "note").add_edge("note", "send").compile()}


def pay(state):
    return next(iter(_hidden.values())).invoke(state)  # the server cannot see this subgraph


def settle(state) -> Command[Literal["pay", "__end__"]]:
    return Command(goto="pay" if state.get("approved", True) else END)


builder = StateGraph(Order).add_node("review", review).add_node(settle).add_node(pay)
nested = builder.add_edge(START, "review").add_edge("review", "settle").compile()


class Level(enum.Enum):
    LOW = "low"
    HIGH = "high"


class Verdict(BaseModel):
    score: float
    level: Level


class Typed(TypedDict, total=False):
    verdict: Verdict
    due: datetime.date
    tags: set[str]
    anything: object


def judge(state):
    verdict = Verdict(score=0.9, level=Level.HIGH)
    return {"verdict": verdict, "due": datetime.date(2020, 1, 2), "tags": {"a"}, "anything": verdict}


def by_declared(state):
    is_late = state["due"] < datetime.date(2021, 1, 1)
    return "file" if state["verdict"].level is Level.HIGH and is_late and state["tags"] & {"a"} else END


def by_undeclared(state):
    return "close" if isinstance(state["anything"], Verdict) else END


builder = StateGraph(Typed).add_node(judge).add_node("file", lambda state: None).add_node("close", lambda state: None)
builder.add_edge(START, "judge").add_conditional_edges("judge", by_declared, ["file", END])
typed = builder.add_conditional_edges("file", by_undeclared, ["close", END]).compile()
