"""A chat with another planted bug: it too forgets a name from one turn to the next."""

from typing import TypedDict

from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables import RunnableParallel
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
    prompt = ChatPromptTemplate([("system", "Be friendly."), MessagesPlaceholder("history"), ("human", "{text}")])
    chain = RunnableWithMessageHistory(
        prompt | RunnableParallel(reply=model),
        lambda _: history,
        input_messages_key="text",
        history_messages_key="history",
        output_messages_key="answer",
    )
    replies = [
        chain.invoke({"text": text}, {"configurable": {"session_id": state["user"]}})["reply"].text
        for text in state["turns"]
    ]
    return {"replies": replies}


builder = StateGraph(State)
builder.add_node(chat)
builder.add_edge(START, "chat")
builder.add_edge("chat", END)
graph = builder.compile(name="memory_b")

EXAMPLES = {"Asks for a name just given": {"user": "ada", "turns": ["My name is Ada.", "What is my name?"]}}
