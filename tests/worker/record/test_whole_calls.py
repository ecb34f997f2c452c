"""Calls are kept whole, and what they repeat is stored once."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import dynamic_prompt
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import SecretStr

from inspector import record
from inspector.store import open_database, open_for_writing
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


def last_attempt(db):
    with open_database(db) as database:
        recording = database.recording("t")
        return recording.attempts(recording.timeline.walk()[-1].task.id)[0]


def test_earlier_messages_are_stored_again_once_their_thread_was_deleted(tmp_path):
    db, config = tmp_path / "runs.db", {"configurable": {"thread_id": "t"}}
    model = FakeMessagesListChatModel(responses=[AIMessage("first"), AIMessage("second")])
    agent = record(create_agent(model, checkpointer=InMemorySaver()), db)
    agent.invoke({"messages": ["one"]}, config)
    with open_for_writing(db) as writer:
        writer.delete("t")
    agent.invoke({"messages": ["two"]}, config)
    assert [message["content"] for message in last_attempt(db).calls[0].input] == ["one", "first", "two"]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_model_node_tells_its_reads_and_its_call_whether_or_not_it_is_traced(tmp_path, is_async, is_wrapped):
    model = FakeMessagesListChatModel(responses=[AIMessage("Hello")])
    middleware = [dynamic_prompt(lambda request: "Be brief.")] if is_wrapped else []
    agent = record(create_agent(model, middleware=middleware, checkpointer=InMemorySaver()), tmp_path / "runs.db")
    given = {"messages": ["Hi"]}, {"configurable": {"thread_id": "t"}}
    result = asyncio.run(agent.ainvoke(*given)) if is_async else agent.invoke(*given)
    attempt = last_attempt(tmp_path / "runs.db")
    assert (attempt.reads, attempt.missing, result["messages"][-1].content) == (("messages",), (), "Hello")
    assert [len(call.input) for call in attempt.calls] == [1 + is_wrapped]
