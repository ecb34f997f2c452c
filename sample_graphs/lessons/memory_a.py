"""A chat with a planted bug: it forgets a name from one turn to the next."""

from typing import TypedDict

from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables.history import RunnableWithMessageHistory
from langgraph.graph import END, START, StateGraph

from sample_graphs.parts.model import chat_model

model = chat_model()


class State(TypedDict, total=False):
    user: str
    turns: list[str]
    replies: list[str]


def chat(state: State) -> State:
    history = InMemoryChatMessageHistory()
    prompt = ChatPromptTemplate([("system", "Be friendly."), ("human", "{text}")])
    chain = RunnableWithMessageHistory(
        prompt | model, lambda _: history, input_messages_key="text", history_messages_key="history"
    )
    replies = [
        chain.invoke({"text": text}, {"configurable": {"session_id": state["user"]}}).text for text in state["turns"]
    ]
    return {"replies": replies}


builder = StateGraph(State)
builder.add_node(chat)
builder.add_edge(START, "chat")
builder.add_edge("chat", END)
graph = builder.compile(name="memory_a")

EXAMPLES = {"Asks for a name just given": {"user": "ada", "turns": ["My name is Ada.", "What is my name?"]}}
