"""A chat that remembers by session id in its own database, and summarises a history that grows long.

RunnableWithMessageHistory is deprecated. chat_checkpointer.py is the same chat without it.
"""

from typing import NotRequired, TypedDict
from uuid import uuid4

from langchain_core.messages import HumanMessage, SystemMessage, get_buffer_string
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.history import RunnableWithMessageHistory
from langgraph.graph import END, START, StateGraph

from sample_graphs.parts.history import SqlHistory
from sample_graphs.parts.model import chat_model

MAX_HISTORY = 6

model = chat_model()
prompt = ChatPromptTemplate(
    [("system", "You are a friendly assistant."), MessagesPlaceholder("history"), ("human", "{text}")]
)
chain = RunnableWithMessageHistory(
    prompt | model, SqlHistory, input_messages_key="text", history_messages_key="history"
)


class Input(TypedDict):
    turns: list[str]
    session_id: NotRequired[str]


class State(TypedDict, total=False):
    turns: list[str]  # the caller, chat -> chat, next_turn: what is still to be said
    session_id: str  # the caller or open_session -> chat, summarise
    history_size: int  # chat -> after_chat: the messages stored after the latest reply
    summaries: list[str]  # summarise -> the caller
    replies: list[str]  # chat -> the caller


def open_session(state: State, config: RunnableConfig) -> State:
    session_id = state.get("session_id")
    if not session_id:  # named after the thread and not by chance, so that a replay opens the same one
        session_id = str(config["configurable"].get("thread_id") or uuid4().hex[:8])
        SqlHistory(session_id).clear()
    return {"session_id": session_id, "replies": [], "summaries": []}


def chat(state: State) -> State:
    text, *later = state["turns"]
    reply = chain.invoke({"text": text}, {"configurable": {"session_id": state["session_id"]}})
    history_size = len(SqlHistory(state["session_id"]).messages)
    return {"turns": later, "replies": [*state["replies"], reply.text], "history_size": history_size}


def summarise(state: State) -> State:
    history = SqlHistory(state["session_id"])
    instruction = SystemMessage("Summarise this chat in two sentences. Keep the user's name.")
    summary = model.invoke([instruction, HumanMessage(get_buffer_string(history.messages))])
    history.replace([SystemMessage(summary.text)])
    return {"summaries": [*state["summaries"], summary.text]}


def after_chat(state: State) -> str:
    if state["history_size"] > MAX_HISTORY:
        return "summarise"
    return next_turn(state)


def next_turn(state: State) -> str:
    if state["turns"]:
        return "chat"
    return END


builder = StateGraph(State, input_schema=Input)
builder.add_node(open_session)
builder.add_node(chat)
builder.add_node(summarise)
builder.add_edge(START, "open_session")
builder.add_conditional_edges("open_session", next_turn, ["chat", END])
builder.add_conditional_edges("chat", after_chat, ["summarise", "chat", END])
builder.add_conditional_edges("summarise", next_turn, ["chat", END])
graph = builder.compile(name="chat_memory")

# With no session_id each run gets a fresh one. Give the same id to two runs and the second recalls the first.
EXAMPLES: dict[str, Input] = {
    "Recalls a name": {"turns": ["My name is Ada.", "What is my name?"]},
    "A new session knows nothing": {"turns": ["What is my name?"]},
    "Recalls through a summary": {
        "turns": ["My name is Ada.", "I ride to work.", "I like hills.", "I hate rain.", "What is my name?"]
    },
    "Ends on a summary, in Russian": {
        "turns": ["Меня зовут Ольга.", "Я езжу на работу.", "Я люблю парки.", "Как меня зовут?"]
    },
    "In Chinese": {"turns": ["我叫小明。", "我叫什么名字？"]},
    "Nothing to say": {"turns": []},
}
