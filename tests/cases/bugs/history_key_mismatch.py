"""RunnableWithMessageHistory saves nothing and does not raise.

Symptom: the second turn has no memory of the first.

True cause: in node `chat`, output_messages_key is 'answer' but the wrapped runnable
returns 'reply'.

A debugger must show: the swallowed KeyError on node `chat`, the expected key next
to the real one, and an empty history on the second turn.

Seen on langgraph 1.3.6: (with langchain-core 1.9.6) both replies are 'I recall 0
messages' and stored == 0. Each turn logs KeyError('answer') from
RootListenersTracer.on_chain_end; the task has no error. Both history classes are
deprecated.
"""

from typing import Any, TypedDict

from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.runnables import RunnableLambda
from langchain_core.runnables.history import RunnableWithMessageHistory
from langgraph.graph import END, START, StateGraph


class State(TypedDict):
    turns: list[str]
    replies: list[str]
    stored: int


def respond(payload: dict[str, Any]) -> dict[str, str]:
    return {"reply": f"I recall {len(payload['past'])} messages"}


def chat(state: State) -> dict[str, object]:
    history = InMemoryChatMessageHistory()
    chain = RunnableWithMessageHistory(
        RunnableLambda(respond),
        lambda _session_id: history,
        input_messages_key="text",
        history_messages_key="past",
        output_messages_key="answer",
    )
    replies = [
        chain.invoke({"text": turn}, {"configurable": {"session_id": "demo"}})["reply"] for turn in state["turns"]
    ]
    return {"replies": replies, "stored": len(history.messages)}


builder = StateGraph(State)
builder.add_node(chat)
builder.add_edge(START, "chat")
builder.add_edge("chat", END)

INPUT = {"turns": ["My bike is green.", "What colour is my bike?"]}
FINDING = {"code": "history-key", "node": "chat"}
