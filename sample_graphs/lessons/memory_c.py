"""A chat with a planted bug: it tells one user the name of another."""

from typing import TypedDict

from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables.history import RunnableWithMessageHistory
from langgraph.graph import END, START, StateGraph

from sample_graphs.parts.history import SqlHistory
from sample_graphs.parts.model import chat_model

model = chat_model()


class State(TypedDict, total=False):
    user: str
    turns: list[str]
    replies: list[str]


def chat(state: State) -> State:
    prompt = ChatPromptTemplate([("system", "Be friendly."), MessagesPlaceholder("history"), ("human", "{text}")])
    chain = RunnableWithMessageHistory(
        prompt | model, SqlHistory, input_messages_key="text", history_messages_key="history"
    )
    replies = [chain.invoke({"text": text}, {"configurable": {"session_id": "user"}}).text for text in state["turns"]]
    return {"replies": replies}


builder = StateGraph(State)
builder.add_node(chat)
builder.add_edge(START, "chat")
builder.add_edge("chat", END)
graph = builder.compile(name="memory_c")

EXAMPLES = {
    "Ada gives her name": {"user": "ada", "turns": ["My name is Ada."]},
    "Ben asks for his": {"user": "ben", "turns": ["What is my name?"]},
}
