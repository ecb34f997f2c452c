"""Answers from the help centre, and keeps what a later node, a router or the caller needs."""

from typing import Literal, TypedDict

from langchain_core.messages import HumanMessage, SystemMessage
from langgraph.graph import END, START, StateGraph

from sample_graphs.parts.model import chat_model
from sample_graphs.parts.retriever import help_centre
from sample_graphs.parts.text import coverage

MIN_SCORE = 0.6

model = chat_model()
retriever = help_centre(k=1)


class State(TypedDict, total=False):
    question: str
    score: float
    article: str
    source: str
    reply: str


def look_up(state: State) -> State:
    best = retriever.invoke(state["question"])[0]
    return {
        "score": coverage(state["question"], best.page_content),
        "article": best.page_content,
        "source": str(best.id),
    }


def after_look_up(state: State) -> Literal["answer", "apologise"]:
    if state["score"] >= MIN_SCORE:
        return "answer"
    return "apologise"


def answer(state: State) -> State:
    instruction = f"Answer from these passages only.\n{state['article']}"
    return {"reply": model.invoke([SystemMessage(instruction), HumanMessage(state["question"])]).text}


def apologise(state: State) -> State:
    return {"reply": "I could not find that in the help centre."}


builder = StateGraph(State)
builder.add_node(look_up)
builder.add_node(answer)
builder.add_node(apologise)
builder.add_edge(START, "look_up")
builder.add_conditional_edges("look_up", after_look_up)
builder.add_edge("answer", END)
builder.add_edge("apologise", END)
graph = builder.compile(name="state_right")

EXAMPLES = {"Covered": {"question": "Is a helmet included?"}, "Not covered": {"question": "Do you rent kayaks?"}}
