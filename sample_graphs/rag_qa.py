"""Answers a question from a help centre, and searches again in other words when it finds too little."""

from typing import Annotated, Literal, TypedDict

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage
from langgraph.graph import END, START, StateGraph, add_messages

from sample_graphs.parts.model import chat_model
from sample_graphs.parts.retriever import help_centre
from sample_graphs.parts.text import coverage

MAX_TRIES = 3
MIN_SCORE = 0.6
PASSAGES_KEPT = 2

model = chat_model()
retriever = help_centre()


class Passage(TypedDict):
    source: str
    text: str


class RankedPassage(Passage):
    score: float


class Input(TypedDict):
    user_query: str


class State(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]  # intake, answer, fallback -> the caller
    user_query: str  # the caller -> intake, rewrite, answer
    rewritten_query: str  # rewrite -> retrieve, rerank
    retrieval_results: list[Passage]  # retrieve -> rerank
    rerank_results: list[RankedPassage]  # rerank -> judge, answer
    need_more_context: bool  # judge -> after_judge
    retry_count: int  # rewrite -> after_judge
    answer: str  # answer, fallback -> the caller
    sources: list[str]  # answer, fallback -> the caller
    error: str | None  # answer, fallback -> the caller


def intake(state: State) -> State:
    return {"messages": [HumanMessage(state["user_query"])], "retry_count": 0}


def rewrite(state: State) -> State:
    instruction = "Rewrite the question as a few search keywords in its own language. Reply with the keywords only."
    if state["retry_count"] > 0:
        instruction += f" The search '{state['rewritten_query']}' found too little, so use other words."
    reply = model.invoke([SystemMessage(instruction), HumanMessage(state["user_query"])])
    return {"rewritten_query": reply.text, "retry_count": state["retry_count"] + 1}


def retrieve(state: State) -> State:
    documents = retriever.invoke(state["rewritten_query"])
    return {"retrieval_results": [{"source": str(found.id), "text": found.page_content} for found in documents]}


def rerank(state: State) -> State:
    ranked: list[RankedPassage] = [
        {**passage, "score": coverage(state["rewritten_query"], passage["text"])}
        for passage in state["retrieval_results"]
    ]
    return {"rerank_results": sorted(ranked, key=lambda passage: -passage["score"])[:PASSAGES_KEPT]}


def judge(state: State) -> State:
    best = max((passage["score"] for passage in state["rerank_results"]), default=0)
    return {"need_more_context": best < MIN_SCORE}


def after_judge(state: State) -> Literal["rewrite", "fallback", "answer"]:
    if state["need_more_context"] and state["retry_count"] < MAX_TRIES:
        return "rewrite"
    if state["need_more_context"] and state["retry_count"] >= MAX_TRIES:
        return "fallback"
    return "answer"


def answer(state: State) -> State:
    # After a fork, no passage may be good enough; the best ones found are then all there is.
    passages = [passage for passage in state["rerank_results"] if passage["score"] >= MIN_SCORE]
    passages = passages or state["rerank_results"]
    instruction = "\n".join(["Answer from these passages only.", *(passage["text"] for passage in passages)])
    reply = model.invoke([SystemMessage(instruction), HumanMessage(state["user_query"])])
    sources = [passage["source"] for passage in passages]
    return {"messages": [reply], "answer": reply.text, "sources": sources, "error": None}


def fallback(state: State) -> State:
    apology = "I could not find that in the help centre."
    error = f"Nothing relevant after {state['retry_count']} tries."
    return {"messages": [AIMessage(apology)], "answer": apology, "sources": [], "error": error}


builder = StateGraph(State, input_schema=Input)
builder.add_sequence([intake, rewrite, retrieve, rerank, judge])
builder.add_node(answer)
builder.add_node(fallback)
builder.add_edge(START, "intake")
builder.add_conditional_edges("judge", after_judge)
builder.add_edge("answer", END)
builder.add_edge("fallback", END)
graph = builder.compile(name="rag_qa")

EXAMPLES: dict[str, Input] = {
    "Found on the second try": {"user_query": "Can I get my money back if the bike is broken?"},
    "Found at once": {"user_query": "How do I reset my password?"},
    "Not in the help centre": {"user_query": "Do you rent kayaks?"},
    "In Chinese": {"user_query": "押金怎么退还？"},
    "In Russian": {"user_query": "Можно ли вернуть деньги, если велосипед сломан?"},
}
