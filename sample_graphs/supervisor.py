"""A supervisor that hands a request from worker to worker with Command(goto); the researcher is a subgraph."""

import re
from typing import Literal, TypedDict

from langchain_core.messages import HumanMessage, SystemMessage
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command

from sample_graphs.parts.currency import PER_EURO, convert_currency
from sample_graphs.parts.model import chat_model
from sample_graphs.parts.retriever import help_centre
from sample_graphs.parts.text import coverage

MAX_SEARCHES = 2
MIN_SCORE = 0.6
EUROS = re.compile(r"(\d+) ?(?:euro|евро|欧元)")

model = chat_model()
retriever = help_centre(k=1)


class Input(TypedDict):
    request: str


class Found(TypedDict):
    article: str | None


class Research(TypedDict, total=False):
    """The researcher's own state. Only `request` comes in, and only `article` goes back."""

    request: str  # the parent graph -> phrase
    query: str  # phrase -> search
    searches: int  # search -> phrase, after_search
    article: str | None  # search -> after_search, the parent graph


def phrase(state: Research) -> Research:
    instruction = "Rewrite the request as a few search keywords in its own language. Reply with the keywords only."
    if state.get("searches"):
        instruction += f" The search '{state['query']}' found nothing, so use other words."
    return {"query": model.invoke([SystemMessage(instruction), HumanMessage(state["request"])]).text}


def search(state: Research) -> Research:
    article = retriever.invoke(state["query"])[0].page_content
    relevant = coverage(state["query"], article) >= MIN_SCORE
    return {"article": article if relevant else "", "searches": state.get("searches", 0) + 1}


def after_search(state: Research) -> str:
    if not state["article"] and state["searches"] < MAX_SEARCHES:
        return "phrase"
    return END


research = StateGraph(Research, input_schema=Input, output_schema=Found)
research.add_sequence([phrase, search])
research.add_edge(START, "phrase")
research.add_conditional_edges("search", after_search, ["phrase", END])


class State(TypedDict, total=False):
    request: str  # the caller -> intake, researcher
    currency: str | None  # intake -> supervisor, converter
    article: str | None  # researcher -> supervisor, converter, writer; None before the search, empty if it failed
    prices: list[str] | None  # converter -> supervisor, writer; None before the conversion
    answer: str  # writer -> the caller


def intake(state: State) -> State:
    currency = next((code for code in PER_EURO if code in state["request"]), None)
    return {"currency": currency, "article": None, "prices": None}


def supervisor(state: State) -> Command[Literal["researcher", "converter", "writer"]]:
    if state["article"] is None:
        return Command(goto="researcher")
    if state["article"] and state["currency"] and state["prices"] is None:
        return Command(goto="converter")
    return Command(goto="writer")


def converter(state: State) -> Command[Literal["supervisor"]]:
    prices = [
        convert_currency.invoke({"amount": amount, "source": "EUR", "target": state["currency"]})
        for amount in dict.fromkeys(EUROS.findall(state["article"] or ""))
    ]
    return Command(update={"prices": prices}, goto="supervisor")


def writer(state: State) -> State:
    article = state["article"] or "The help centre has nothing on that."
    return {"answer": " ".join([article, *(state["prices"] or [])])}


# A node that returns Command(goto) gets no edge of its own: both would fire.
builder = StateGraph(State, input_schema=Input)
builder.add_sequence([intake, supervisor])
builder.add_node("researcher", research.compile(name="researcher"))
builder.add_node(converter)
builder.add_node(writer)
builder.add_edge(START, "intake")
builder.add_edge("researcher", "supervisor")
builder.add_edge("writer", END)
graph = builder.compile(name="supervisor")

EXAMPLES: dict[str, Input] = {
    "Research, then convert": {"request": "What does a day pass cost in USD?"},
    "Found on the second search": {"request": "How do I quit my subscription?"},
    "Nothing found": {"request": "Do you rent kayaks?"},
    "In Russian": {"request": "Сколько стоит абонемент на день в RUB?"},
}
