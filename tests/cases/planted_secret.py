"""One secret of no telling shape, put wherever a run can hold a value. No page, command or file may show `MARK`.

Only the field name `api_key` gives it away, and the run has cleared that field by the time it fails.
"""

from typing import Annotated, TypedDict

from langchain_core.language_models.fake_chat_models import FakeListChatModel
from langchain_core.tools import tool
from langgraph.config import get_store
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.types import Send, interrupt

MARK = "plan" + "ted9"  # in two parts, since source code is shown too
SECRET = f"quiet-{MARK}-otter"


class State(TypedDict, total=False):
    customer: str
    api_key: str
    note: str
    by_key: dict
    messages: Annotated[list, add_messages]


@tool
def look_up(text: str) -> str:
    """Echoes its argument."""
    return f"found {text}"


def sign_in(state: State) -> State:
    return {"api_key": SECRET, "by_key": {"none": 0}}


def quote(state: State) -> State:
    key = state["api_key"]
    print("signing in with", key)
    get_store().put(("users", key), "last", {"said": f"used {key}"})
    reply = FakeListChatModel(responses=[f"Your key is {key}"]).invoke(look_up.invoke(key))
    return {"note": f"signed with {key}", "by_key": {"none": 0, key: 1}, "messages": [reply]}


def after_quote(state: State) -> list[Send] | str:
    if state["api_key"] == SECRET and state["by_key"][SECRET] > 0 and state["note"] != "stop":
        return [Send("ask", {"note": state["note"]})]
    return END


def ask(state: State) -> State:
    answer = interrupt(f"Go on, {state['note']}?")
    return {"api_key": "", "messages": [("user", answer)]}


def call(state: State) -> State:
    raise RuntimeError(f"401 when {state['note']}")


builder = StateGraph(State).add_sequence([sign_in, quote]).add_node(ask).add_node(call)
builder.add_conditional_edges("ask", lambda state: "call" if state["customer"] else END, ["call", END])
graph = builder.add_edge(START, "sign_in").add_conditional_edges("quote", after_quote, ["ask", END]).compile()
INPUT = {"customer": "ada-lovelace"}
