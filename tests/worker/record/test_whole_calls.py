"""Calls are kept whole, and what they repeat is stored once."""

import sqlite3
from contextlib import closing

from langchain.agents import create_agent
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import SecretStr

from inspector import record
from inspector.store import open_database
from inspector.worker.record.whole_values import Whole, kept_prompt


def test_the_quick_way_keeps_a_message_as_the_general_one_does():
    messages = [
        HumanMessage(""),
        HumanMessage("lone \ud800", name="ada"),
        AIMessage("", tool_calls=[{"name": "f", "args": {"a": (1, 2), "b": {1: None}}, "id": "c"}], id="m"),
        AIMessage("Hi", response_metadata={"key": SecretStr("hidden")}),
        ToolMessage("No", tool_call_id="c", status="error"),
    ]

    assert kept_prompt(messages, {}) == ([Whole(message).value for message in messages], False)


def test_a_long_conversation_keeps_every_prompt_whole_and_each_message_once(tmp_path):
    turns, db = 20, tmp_path / "runs.db"
    model = FakeMessagesListChatModel(responses=[AIMessage(f"answer-{turn}-") for turn in range(turns)])
    agent = record(create_agent(model, checkpointer=InMemorySaver()), db)
    for turn in range(turns):
        agent.invoke({"messages": [f"question-{turn}-" + "x" * 30_000]}, {"configurable": {"thread_id": "t"}})

    with open_database(db) as database:
        recording = database.recording("t")
        (call,) = recording.attempts(recording.timeline.walk()[-1].task.id)[0].calls
    with closing(sqlite3.connect(db)) as connection:
        texts = [text for (text,) in connection.execute("SELECT data FROM inspector_texts")]
    assert [len(message["content"]) > 30_000 for message in call.input] == [True, False] * (turns - 1) + [True]
    assert [sum(f"{kind}-3-" in text for text in texts) for kind in ("question", "answer")] == [1, 1]
