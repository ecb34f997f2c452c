"""Routers on states that are not plain data. Each compares with LIMIT, so changing it changes every route."""

import datetime
import enum
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated, Any, Literal, TypedDict

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import add_messages
from langgraph.runtime import Runtime
from langgraph.types import Command, Send
from pydantic import BaseModel

LIMIT = 5


class Tier(enum.Enum):
    GOLD = 1


class Address(BaseModel):
    floor: int


class Customer(BaseModel):
    address: Address


@dataclass
class Parcel:
    size: tuple[int, int]
    tier: Tier
    sent: datetime.date


@dataclass
class Context:
    bonus: int


class State(TypedDict, total=False):
    messages: Annotated[list[Any], add_messages]
    customer: Customer
    parcel: Parcel
    tier: Tier
    price: Decimal
    tags: set[str]
    best: Annotated[int, lambda old, new: max(old, new)]
    text: str


@dataclass
class InnerState:
    parcel: Parcel
    tags: set[str] = field(default_factory=set)


class Billing(BaseModel):
    customer: Customer


def prepare(_):
    call = AIMessage("", tool_calls=[{"name": "rate", "args": {"stars": 3}, "id": "1"}])
    return {
        "messages": [HumanMessage("hi"), call, ToolMessage("ok", tool_call_id="1")],
        "customer": Customer(address=Address(floor=3)),
        "parcel": Parcel((3, 4), Tier.GOLD, datetime.date(2026, 1, 3)),
        "tier": Tier.GOLD,
        "price": Decimal("3.10"),
        "tags": {"a", "b"},
        "best": 1,
    }


def on_messages(state):
    call = state["messages"][-2]
    return isinstance(call, AIMessage) and call.tool_calls[0]["args"]["stars"] < LIMIT


async def on_model(state: Billing):
    return state.customer.address.floor < LIMIT


def on_dataclass(state: InnerState):
    parcel = state.parcel
    return parcel.tier is Tier.GOLD and parcel.size == (3, 4) and parcel.sent.day < LIMIT


def on_surroundings(state, config: RunnableConfig, runtime: Runtime[Context]):
    return state["tier"] is Tier.GOLD and config["configurable"]["level"] + runtime.context.bonus < LIMIT


def choose(state) -> Command[Literal["spread", "__end__"]]:
    return Command(goto="spread" if state["price"] < LIMIT else END)


def fan_out(state):
    return [Send("last", {}) for _ in state["tags"] if LIMIT > 3]


inner = StateGraph(InnerState)
inner.add_node("weigh", lambda _: {})
inner.add_node("stamp", lambda _: {})
inner.add_edge(START, "weigh")
inner.add_conditional_edges("weigh", on_dataclass, {True: "stamp", False: END})

builder = StateGraph(State, context_schema=Context)
builder.add_node(prepare)
builder.add_node(choose)
builder.add_node("inner", inner.compile())
builder.add_node("low", lambda _: {"best": 3})
builder.add_node("high", lambda _: {"best": 9})
for name in ("bill", "look", "spread", "last"):
    builder.add_node(name, lambda _: {})
builder.add_conditional_edges(START, lambda state: "prepare" if len(state["text"]) > 50 / LIMIT else END)
builder.add_conditional_edges("prepare", on_messages, {True: "bill", False: END})
builder.add_conditional_edges("bill", on_model, {True: "inner", False: END})
builder.add_edge("inner", "low")
builder.add_edge("inner", "high")
builder.add_conditional_edges("low", lambda state: "look" if state["best"] < LIMIT else END)
builder.add_conditional_edges("look", on_surroundings, {True: "choose", False: END})
builder.add_conditional_edges("spread", fan_out, ["last"])
