"""The chat of chat_memory with its history in the state, so that the checkpointer remembers it by thread.

Compile `builder` with a checkpointer and reuse a thread id: the thread is the session.
"""

from typing import Annotated, TypedDict

from langchain_core.messages import AnyMessage, HumanMessage, RemoveMessage, SystemMessage, get_buffer_string
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from sample_graphs.parts.model import chat_model

MAX_HISTORY = 6

model = chat_model()
prompt = ChatPromptTemplate(
    [("system", "You are a friendly assistant."), MessagesPlaceholder("history"), ("human", "{text}")]
)
chain = prompt | model


class Input(TypedDict):
    turns: list[str]


class State(TypedDict, total=False):
    turns: list[str]  # the caller, chat -> chat, next_turn: what is still to be said
    messages: Annotated[list[AnyMessage], add_messages]  # chat, summarise -> chat, summarise, after_chat
    replies: list[str]  # chat -> the caller


def intake(state: State) -> State:
    return {"replies": []}


def chat(state: State) -> State:
    text, *later = state["turns"]
    reply = chain.invoke({"text": text, "history": state["messages"]})
    return {"turns": later, "replies": [*state["replies"], reply.text], "messages": [HumanMessage(text), reply]}


def summarise(state: State) -> dict[str, list[RemoveMessage | SystemMessage]]:
    instruction = SystemMessage("Summarise this chat in two sentences. Keep the user's name.")
    summary = model.invoke([instruction, HumanMessage(get_buffer_string(state["messages"]))])
    return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), SystemMessage(summary.text)]}


def after_chat(state: State) -> str:
    if len(state["messages"]) > MAX_HISTORY:
        return "summarise"
    return next_turn(state)


def next_turn(state: State) -> str:
    if state["turns"]:
        return "chat"
    return END


builder = StateGraph(State, input_schema=Input)
builder.add_node(intake)
builder.add_node(chat)
builder.add_node(summarise)
builder.add_edge(START, "intake")
builder.add_conditional_edges("intake", next_turn, ["chat", END])
builder.add_conditional_edges("chat", after_chat, ["summarise", "chat", END])
builder.add_conditional_edges("summarise", next_turn, ["chat", END])
graph = builder.compile(name="chat_checkpointer")

EXAMPLES: dict[str, Input] = {
    "Recalls a name": {"turns": ["My name is Ada.", "What is my name?"]},
    "A new thread knows nothing": {"turns": ["What is my name?"]},
    "Recalls through a summary": {
        "turns": ["My name is Ada.", "I ride to work.", "I like hills.", "I hate rain.", "What is my name?"]
    },
    "Ends on a summary, in Chinese": {"turns": ["我叫小明。", "我骑车上班。", "我喜欢公园。", "我叫什么名字？"]},
    "Nothing to say": {"turns": []},
}
