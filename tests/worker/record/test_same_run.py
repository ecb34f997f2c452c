"""A run under record() is the run it would have been, and what is stored of it can be carried on."""

import asyncio
import random
import re
import runpy
import sqlite3
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.config import get_stream_writer
from langgraph.graph import START, StateGraph

from inspector.worker.record.in_process.recorded_graph import record
from inspector.worker.record.saving import mirror_saver
from tests.worker.helpers import Thread
from tests.worker.record.test_record import THREAD, State

pytestmark = pytest.mark.filterwarnings("error::inspector.worker.record.RecordingWarning")

MODES = ["values", "updates", "debug", "checkpoints", "tasks", "custom", "messages"]


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path):
    return str(tmp_path / "db") if request.param == "sqlite" else request.getfixturevalue("postgres_url")


def draw(_):
    get_stream_writer()("drawing")
    return {"log": [AIMessage(str(random.randrange(1000)), id="m")]}


def drawing(checkpointer):
    inner = StateGraph(State).add_sequence([("x", draw), ("y", draw)]).add_edge(START, "x")
    nodes = [("a", draw), ("inner", inner.compile()), ("forgetful", inner.compile(False)), ("z", draw)]
    return StateGraph(State).add_sequence(nodes).add_edge(START, "a").compile(checkpointer)


async def collect(chunks):
    return [chunk async for chunk in chunks]


WAYS = {
    "each mode": lambda graph: [
        list(graph.stream({}, {"configurable": {"thread_id": mode}}, stream_mode=mode)) for mode in MODES
    ],
    "subgraphs": lambda graph: list(graph.stream({}, THREAD, stream_mode=MODES, subgraphs=True, version="v2")),
    "async": lambda graph: asyncio.run(collect(graph.astream({}, THREAD, stream_mode=MODES, subgraphs=True))),
    "events": lambda graph: asyncio.run(collect(graph.astream_events({}, THREAD, stream_mode="debug"))),
    "v3 events": lambda graph: list(graph.stream_events({}, THREAD, version="v3")),
}


@pytest.mark.filterwarnings("ignore:.*is deprecated")
@pytest.mark.parametrize("saver", [lambda: None, InMemorySaver], ids=["no checkpointer", "checkpointer"])
@pytest.mark.parametrize("way", WAYS)
def test_streams_and_seeded_draws_are_unchanged(tmp_path, way, saver):
    def seen(graph):
        random.seed(0)
        text = repr((WAYS[way](graph), random.random()))
        return re.sub(r"[0-9a-f]{8}-[-0-9a-f]{27}|'timestamp': [^,}]+", "varies", text).split(", ")

    pairs = zip(seen(record(drawing(saver()), tmp_path / "db")), seen(drawing(saver())), strict=True)
    for recorded, plain in pairs:  # piece by piece, since pytest takes minutes to diff the whole
        assert recorded == plain


def answer(thread, text):
    return thread.resume(dict.fromkeys(thread.questions.values(), text))


class Chat(TypedDict):
    messages: Annotated[list, TranscriptChannel]


def texts(messages):
    return [message["content"] for message in messages]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_transcript_is_stored_as_its_messages(db, is_async):
    builder = StateGraph(Chat).add_node("a", lambda state: {"messages": [AIMessage(str(len(state["messages"])))]})
    builder.add_edge(START, "a")

    def say(graph, *messages):
        input = {"messages": list(messages)}
        return (asyncio.run(graph.ainvoke(input, THREAD)) if is_async else graph.invoke(input, THREAD))["messages"]

    plain = builder.compile(InMemorySaver())
    first = say(plain, "before the recording")[0]
    say(record(plain, db), "hello")
    assert texts(Thread(db).state["messages"]) == ["before the recording", "1", "hello", "3"]
    last = say(record(plain, db), RemoveMessage(first.id), "again")
    assert texts(Thread(db).state["messages"]) == [it.content for it in last] == ["1", "hello", "3", "again", "4"]


def test_the_worker_resumes_and_forks_a_transcript(thread_of, db):
    source = """
        from langgraph.channels.transcript import TranscriptChannel
        class Chat(TypedDict):
            messages: Annotated[list, TranscriptChannel]
        nodes = [("a", lambda _: {"messages": ["a"]}), ("ask", lambda _: {"messages": [interrupt("?")]})]
        graph = StateGraph(Chat).add_sequence(nodes).add_edge(START, "a")
    """
    thread = thread_of(source, db=db)
    assert thread.start({"messages": ["hi"]}).status == "interrupted"
    assert (answer(thread, "yes").status, texts(thread.state["messages"])) == ("finished", ["hi", "a", "yes"])
    assert (thread.fork("a").status, texts(thread.state["messages"])) == ("interrupted", ["hi", "a"])


class CountingSaver(SqliteSaver):
    """Numbers its versions as MongoDB's saver does."""

    get_next_version = BaseCheckpointSaver.get_next_version


def counting():
    return CountingSaver(sqlite3.connect(":memory:", check_same_thread=False))


@pytest.mark.parametrize("as_integers", [False, True], ids=["stored today", "stored by an earlier release"])
def test_a_run_with_integer_versions_resumes_and_forks(thread_of, db, monkeypatch, as_integers):
    if as_integers:
        monkeypatch.setattr(mirror_saver.Renumbering, "applied", lambda _, checkpoint: checkpoint)
    thread = thread_of("graph = chain('a', 'ask', 'z', ask=lambda _: {'log': [interrupt('?')]})", db=db)
    builder = runpy.run_path(thread.target)["graph"]
    record(builder.compile(counting()), db, target=thread.target).invoke({}, THREAD)
    assert (answer(thread, "yes").status, thread.state["log"]) == ("finished", ["a", "yes", "z"])
    assert (thread.fork("a", log=["x"]).status, thread.state["log"]) == ("interrupted", ["x"])
    assert (answer(thread, "no").status, thread.state["log"]) == ("finished", ["x", "no", "z"])


def test_branches_with_the_same_integer_versions_keep_their_own_values(db):
    numbers = iter(range(2))
    builder = StateGraph(State).add_node("a", lambda _: {"log": [next(numbers)]}).add_edge(START, "a")
    graph = record(builder.compile(counting()), db)
    graph.invoke({"log": ["in"]}, THREAD)
    graph.invoke(None, next(it.config for it in graph.get_state_history(THREAD) if it.next == ("a",)))
    assert Thread(db).state["log"] == ["in", 1]
