"""Splits an email into its questions, looks them all up in parallel, and joins the answers into one reply."""

import operator
import re
from typing import Annotated, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

from sample_graphs.parts.retriever import help_centre
from sample_graphs.parts.text import coverage

MIN_SCORE = 0.5
QUESTION = re.compile(r"[^.!?。！？\n]+[?？]")
COMPLAINT = re.compile(r"angry|annoy|awful|terrible|unhappy|生气|糟糕|ужас|недовол", re.I)

retriever = help_centre(k=1)


class Input(TypedDict):
    email: str


class State(TypedDict, total=False):
    email: str  # the caller -> split, greet
    questions: list[str]  # split -> fan_out, combine
    answers: Annotated[dict[str, str], operator.or_]  # every look_up at once, hence the reducer -> combine
    greeting: str  # greet -> combine
    reply: str  # combine, ask_again -> the caller


class Lookup(TypedDict):
    """All that one look_up sees: its Send's argument takes the place of the state."""

    question: str


def split(state: State) -> State:
    return {"questions": [question.strip() for question in QUESTION.findall(state["email"])]}


def fan_out(state: State) -> list[Send | str]:
    if not state["questions"]:
        return ["ask_again"]
    return ["greet", *(Send("look_up", {"question": question}) for question in state["questions"])]


def look_up(state: Lookup) -> State:
    article = retriever.invoke(state["question"])[0].page_content
    relevant = coverage(state["question"], article) >= MIN_SCORE
    return {"answers": {state["question"]: article if relevant else "We will find out and write again."}}


def greet(state: State) -> State:
    return {"greeting": "We are sorry for the trouble." if COMPLAINT.search(state["email"]) else "Thanks for writing."}


def combine(state: State) -> State:
    paragraphs = [f"{question}\n{state['answers'][question]}" for question in state["questions"]]
    return {"reply": "\n\n".join([state["greeting"], *paragraphs])}


def ask_again(state: State) -> State:
    return {"reply": "We found no question in your email. What would you like to know?"}


builder = StateGraph(State, input_schema=Input)
builder.add_node(split)
builder.add_node(look_up)
builder.add_node(greet)
builder.add_node(combine)
builder.add_node(ask_again)
builder.add_edge(START, "split")
builder.add_conditional_edges("split", fan_out, ["look_up", "greet", "ask_again"])
builder.add_edge(["look_up", "greet"], "combine")  # a join: combine waits for both, and runs once
builder.add_edge("combine", END)
builder.add_edge("ask_again", END)
graph = builder.compile(name="map_reduce")

EXAMPLES: dict[str, Input] = {
    "Three questions": {"email": "Hello! What does a day pass cost? Is a helmet included? Do you rent kayaks?"},
    "A complaint": {"email": "That ride was awful. How do I cancel my membership?"},
    "No question": {"email": "Lovely bikes, thank you."},
    "Three languages": {"email": "How long does the battery last? 押金怎么退还？Сколько стоит поездка?"},
}
