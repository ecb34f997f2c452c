import asyncio
import copy
import importlib.util
import operator
import re
import sqlite3
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt

from inspector.store import open_database
from inspector.worker.record import RecordingWarning
from inspector.worker.record.in_process import recorded_graph as recording
from inspector.worker.record.in_process.recorded_graph import last_run, record
from inspector.worker.record.saving.outbox import outbox_for
from tests.worker.helpers import CASES, Thread, write

THREAD = {"configurable": {"thread_id": "t"}}


class State(TypedDict, total=False):
    ask: bool
    log: Annotated[list, operator.add]


def builder():
    graph = StateGraph(State)
    graph.add_node("a", lambda _: {"log": ["a"]})
    graph.add_node("ask", lambda _: {"log": [interrupt("ok?")]})
    graph.add_edge(START, "a")
    return graph.add_conditional_edges("a", lambda state: "ask" if state.get("ask") else END)


def statuses(db):
    with open_database(db) as database:
        return [run.status for run in database.runs()]


def outcome(path, wrap, is_async):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    case = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(case)
    graph, arguments = wrap(case.builder.compile()), (copy.deepcopy(case.INPUT), {"recursion_limit": 100})
    try:
        result = asyncio.run(graph.ainvoke(*arguments)) if is_async else graph.invoke(*arguments)
    except Exception as error:
        return type(error), str(error)
    asked = [question.value for question in result.get("__interrupt__", ())]
    return re.sub(
        r"(lc_(run--)?)?[0-9a-f]{8}-[-0-9a-f]{27,}|lc_[-0-9a-f]+|[0-9a-f]{32}",
        "a random id",
        repr(result | {"__interrupt__": asked}),
    )


@pytest.mark.filterwarnings("ignore:.*deprecated", "error::inspector.worker.record.RecordingWarning")
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("path", sorted([*CASES.glob("routes/*.py"), *CASES.glob("bugs/*.py")]), ids=lambda p: p.stem)
def test_results_and_output_are_unchanged(tmp_path, capsys, path, is_async):
    plain = outcome(path, lambda graph: graph, is_async), capsys.readouterr().out
    assert (outcome(path, lambda graph: record(graph, tmp_path / "db"), is_async), capsys.readouterr().out) == plain
    with open_database(tmp_path / "db") as database:
        attempts = database.recording(database.threads()[0]).all_attempts()
    assert attempts and not [words for tried in attempts.values() for attempt in tried for words in attempt.missing]


def test_every_way_to_call_it(tmp_path):
    async def collect(chunks):
        return [chunk async for chunk in chunks]

    def results(graph):
        events = asyncio.run(collect(graph.astream_events({})))
        return [
            graph.invoke({}),
            list(graph.stream({})),
            list(graph.with_config(tags=["x"]).stream({}, stream_mode=["values", "updates"], subgraphs=True)),
            graph.batch([{}, {"log": [0]}]),
            asyncio.run(graph.ainvoke({})),
            asyncio.run(collect(graph.astream({}))),
            [(event["event"], event["name"], event["tags"], event["data"]) for event in events],
            graph.get_graph().draw_mermaid(),
        ]

    plain = builder().compile()
    nodes, stdout = dict(plain.nodes), sys.stdout
    assert results(record(plain, tmp_path / "db")) == results(plain)
    assert statuses(tmp_path / "db") == ["finished"] * 8
    assert (plain.nodes, plain.checkpointer, sys.stdout) == (nodes, None, stdout)


def test_without_a_checkpointer_nothing_is_remembered(tmp_path):
    graph = record(builder().compile(), tmp_path / "db")
    assert graph.invoke({}, THREAD) == graph.invoke({}, THREAD) == {"log": ["a"]}
    assert graph.invoke({"ask": True})["__interrupt__"][0].value == "ok?"
    with pytest.raises(RuntimeError, match="without checkpointer"):
        graph.invoke(Command(resume=1), THREAD)
    with pytest.raises(ValueError, match="No checkpointer"):
        graph.get_state(THREAD)
    assert statuses(tmp_path / "db") == ["interrupted", "finished", "finished"]


@pytest.mark.parametrize("kind", ["memory", "other file", "same file"])
def test_their_checkpointer_keeps_working(tmp_path, kind):
    db = tmp_path / "db"
    connection = sqlite3.connect(db if kind == "same file" else tmp_path / "theirs", check_same_thread=False)
    plain = builder().compile(InMemorySaver() if kind == "memory" else SqliteSaver(connection))
    plain.invoke({}, THREAD)
    graph = record(plain, db)
    graph.invoke({"ask": True}, THREAD)
    assert (graph.get_state(THREAD).next, statuses(db)) == (("ask",), ["interrupted"])
    assert graph.invoke(Command(resume="yes"), THREAD)["log"] == ["a", "a", "yes"]
    thread = Thread(db)
    assert (thread.status, thread.state) == ("finished", plain.get_state(THREAD).values)
    assert [(a.questions, a.answers) for a in thread.attempts("ask")] == [(("ok?",), ()), ((), ("yes",))]
    connection.close()


def test_an_async_checkpointer_on_the_same_file_under_many_tasks(tmp_path):
    async def main():
        async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "db")) as saver:
            graph = record(builder().compile(saver), tmp_path / "db")
            await asyncio.gather(*(graph.ainvoke({}, {"configurable": {"thread_id": n}}) for n in range(1, 9)))

    with warnings.catch_warnings(action="error", category=RecordingWarning):
        asyncio.run(main())
    assert statuses(tmp_path / "db") == ["finished"] * 8


def test_a_new_file_is_left_alone_until_their_checkpointer_has_answered(tmp_path):
    class Slow(InMemorySaver):
        def get_tuple(self, config):
            outbox_for(str(tmp_path / "db")).drain()
            seen.append((tmp_path / "db").exists())

    seen = []
    record(builder().compile(Slow()), tmp_path / "db").invoke({}, {"configurable": {"thread_id": "t"}})
    assert (seen, statuses(tmp_path / "db")) == ([False], ["finished"])


def test_threads_keep_their_runs_apart(tmp_path):
    graph = record(builder().compile(InMemorySaver()), tmp_path / "db")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: graph.invoke({"log": [n]}, {"configurable": {"thread_id": f"t{n}"}}), range(16)))
    for n in range(16):
        thread = Thread(tmp_path / "db", f"t{n}")
        assert (thread.state["log"], len(thread.attempts("a"))) == ([n, "a"], 1)


SCRIPT = """
    from inspector import record
    graph = record(chain("a", "b").add_conditional_edges("b", lambda state: END).compile(), os.environ.get("DB"))
    if __name__ == "__main__":
        for _ in range(3):
            graph.invoke({"n": 1})
"""


def run_script(file, count=1):
    command = [sys.executable, "-W", "error::UserWarning", file]
    processes = [subprocess.Popen(command, stderr=subprocess.PIPE) for _ in range(count)]
    assert [(process.communicate()[1], process.returncode) for process in processes] == [(b"", 0)] * count


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(CASES.parent.parent))
    return write(tmp_path / "program.py", SCRIPT)


def test_eight_processes_share_the_workspace_and_a_run_can_be_forked(script, tmp_path):
    run_script(script, 8)
    db = tmp_path / ".graph-inspector/runs.sqlite"
    assert statuses(db) == ["finished"] * 24
    with open_database(db) as database:
        thread = Thread(db, database.threads()[0])
    assert thread.read(lambda it: (it.launches[0].target, list(it.launches[0].files))) == (f"{script}:graph", [script])
    assert thread.fork("a", n=2).status == "finished"
    assert (thread.state["n"], len(statuses(db))) == (2, 24)


def test_processes_set_up_one_postgres_database_together(script, postgres_url, monkeypatch):
    monkeypatch.setenv("DB", postgres_url)
    run_script(script, 3)
    assert statuses(postgres_url) == ["finished"] * 9


def test_a_database_that_cannot_be_used_warns_once(tmp_path):
    (tmp_path / "db").write_text("not a database, but long enough to be read as a header" * 5)
    graph = record(builder().compile(), tmp_path / "db")
    with pytest.warns(RecordingWarning) as warned:
        assert graph.invoke({}) == graph.invoke({}) == {"log": ["a"]}
    assert len(warned) == 1


def test_an_abandoned_stream_is_paused_and_hooks_are_told(tmp_path, monkeypatch):
    told = []
    monkeypatch.setattr(recording, "on_finished", [told.append])
    graph = record(builder().compile(), tmp_path / "db")
    chunks = graph.stream({"ask": True})
    next(chunks)
    chunks.close()
    assert (statuses(tmp_path / "db"), told) == (["paused"], [last_run(graph)])
