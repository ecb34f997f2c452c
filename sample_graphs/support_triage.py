"""Sorts a support ticket into structured fields, and stops for a person when the risk is high."""

from typing import Literal, TypedDict

from langchain_core.messages import HumanMessage, SystemMessage
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel, Field

from sample_graphs.parts.model import chat_model
from sample_graphs.parts.retriever import help_centre
from sample_graphs.parts.text import coverage

MIN_SCORE = 0.6
YES = ("true", "1", "y", "yes", "ok", "approve", "approved", "accept", "да", "是", "同意", "批准")
VERDICT_KEYS = ("approved", "approve", "decision", "action", "answer", "type")
URGENT_ACTIONS = {
    "billing": "refund the charge",
    "account": "lock the account",
    "repair": "take the bike out of service",
    "other": "call the customer today",
}

TaskType = Literal["billing", "account", "repair", "other"]
RiskLevel = Literal["high", "low"]


class Triage(BaseModel):
    """The labels of one support ticket."""

    task_type: TaskType = Field(description="The team that the ticket is for.")
    risk_level: RiskLevel = Field(description="High for fraud, theft, injury, a double charge or a legal threat.")


class Input(TypedDict):
    ticket: str


class State(TypedDict, total=False):
    ticket: str  # the caller -> classify, human_review
    task_type: TaskType  # classify -> human_review, take_action, hand_off
    risk_level: RiskLevel  # classify -> after_classify
    is_answerable: bool  # classify -> after_classify
    article: str  # classify -> auto_reply
    approved: bool  # human_review -> after_review
    reply: str  # auto_reply, take_action, hand_off -> the caller


classifier = chat_model().with_structured_output(Triage)
retriever = help_centre(k=1)


def classify(state: State) -> State:
    labels = classifier.invoke([SystemMessage("Classify this support ticket."), HumanMessage(state["ticket"])])
    triage = Triage.model_validate(labels)
    article = retriever.invoke(state["ticket"])[0].page_content
    is_answerable = coverage(state["ticket"], article) >= MIN_SCORE
    return {
        "task_type": triage.task_type,
        "risk_level": triage.risk_level,
        "is_answerable": is_answerable,
        "article": article,
    }


def after_classify(state: State) -> Literal["human_review", "auto_reply", "hand_off"]:
    if state["risk_level"] == "high":
        return "human_review"
    if state["is_answerable"]:
        return "auto_reply"
    return "hand_off"


def human_review(state: State) -> State:
    # A resume runs this node again from the top, so nothing with an effect comes before the interrupt.
    question = f"May we {URGENT_ACTIONS[state['task_type']]}? Answer yes or no."
    verdict = interrupt({"question": question, "ticket": state["ticket"]})
    return {"approved": is_yes(verdict)}


def is_yes(verdict: object) -> bool:
    """Takes true, "yes", "approve" or {"approved": true}. Anything unclear is a no."""
    if isinstance(verdict, dict):
        verdict = next((verdict[key] for key in VERDICT_KEYS if key in verdict), False)
    return str(verdict).strip(" .!\n").lower() in YES


def after_review(state: State) -> Literal["take_action", "hand_off"]:
    if state["approved"]:
        return "take_action"
    return "hand_off"


def auto_reply(state: State) -> State:
    return {"reply": state["article"]}


def take_action(state: State) -> State:
    return {"reply": f"We have reviewed your ticket and will {URGENT_ACTIONS[state['task_type']]}."}


def hand_off(state: State) -> State:
    team = "support" if state["task_type"] == "other" else state["task_type"]
    return {"reply": f"Our {team} team will write to you within a day."}


builder = StateGraph(State, input_schema=Input)
builder.add_node(classify)
builder.add_node(human_review)
builder.add_node(auto_reply)
builder.add_node(take_action)
builder.add_node(hand_off)
builder.add_edge(START, "classify")
builder.add_conditional_edges("classify", after_classify)
builder.add_conditional_edges("human_review", after_review)
builder.add_edge("auto_reply", END)
builder.add_edge("take_action", END)
builder.add_edge("hand_off", END)
graph = builder.compile(name="support_triage")

EXAMPLES: dict[str, Input] = {
    "High risk: waits for your review": {"ticket": "You charged my card twice for one ride."},
    "The help centre has the answer": {"ticket": "How do I cancel my membership?"},
    "Needs a team": {"ticket": "The chain on bike 412 squeaks."},
    "High risk, in Chinese": {"ticket": "我的账户被盗了！"},
    "In Russian": {"ticket": "Как сбросить пароль?"},
}
