"""`delete`, `prune`, deleting through a checkpointer, and keeping a sample."""

import asyncio
import io
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import TypedDict

import pytest
from langchain_core.language_models import FakeListChatModel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

from inspector import InspectorError, last_run, record
from inspector.store import open_database, open_for_writing
from tests.cli.helpers import ask, call, refusal, spawn


class State(TypedDict):
    text: str


def answer(state):
    if state["text"] == "fail":
        raise ValueError("as asked")
    return {"text": FakeListChatModel(responses=["Yes"]).invoke(state["text"]).content}


BUILDER = StateGraph(State).add_node(answer).add_edge(START, "answer")


def run(graph, thread, text="Hi"):
    with suppress(ValueError):
        graph.invoke({"text": text}, {"configurable": {"thread_id": thread}})


def threads(db):
    with open_database(db) as database:
        return set(database.threads())


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else str(tmp_path / "runs.db")


def test_named_runs_and_those_that_need_attention_are_spared_unless_told(tmp_path, db):
    graph = record(BUILDER.compile(InMemorySaver()), db)
    for thread, text in (("named", "Hi"), ("failed", "fail"), ("old", "Hi"), ("older", "Hi"), ("new", "Hi")):
        run(graph, thread, text)
    with open_for_writing(db) as writer:
        writer.annotate("named", name="Keep me")

    planned = call(tmp_path, "prune", "--keep", 1, "--dry-run", "--db", db).out
    assert "To remove: 2 runs" in planned
    assert "Spared 1 run (named): with a name" in planned
    assert ask(tmp_path, "prune", "--older-than", "1h", "--db", db)["runs"] == []
    assert len(threads(db)) == 5

    assert "Removed 2 runs." in call(tmp_path, "prune", "--keep", 1, "--db", db).out
    assert threads(db) == {"named", "failed", "new"}
    assert ask(tmp_path, "delete", "failed", "--db", db, status=1)["runs"][0]["spared"] == "needs_attention"
    assert "no thread 'typo'" in refusal(tmp_path, "delete", "new", "typo", "--db", db)
    ask(tmp_path, "prune", "--status", "failed", "--db", db)
    ask(tmp_path, "delete", "named", "--force", "--db", db)
    assert threads(db) == {"new"}


def test_answering_no_removes_nothing_and_is_no_error(tmp_path, monkeypatch):
    run(record(BUILDER.compile(InMemorySaver()), db := tmp_path / "runs.db"), "t")
    monkeypatch.setattr(sys, "stdin", terminal := io.StringIO("n\n"))
    terminal.isatty = lambda: True
    done = call(tmp_path, "delete", "t", "--db", db)
    assert (done.status, threads(db)) == (0, {"t"})
    assert "Nothing was removed." in done.out


def test_the_file_shrinks(tmp_path):
    db = tmp_path / "runs.db"
    run(record(BUILDER.compile(InMemorySaver()), db), "large", "word " * 400_000)

    assert ask(tmp_path, "delete", "large", "--db", db)["bytes_freed"] > 4_000_000
    assert sum(file.stat().st_size for file in tmp_path.glob("runs.db*")) < 200_000


def test_an_applications_own_checkpoints_stay(tmp_path):
    db = tmp_path / "app.db"
    with closing(sqlite3.connect(db, check_same_thread=False)) as connection:
        plain = BUILDER.compile(SqliteSaver(connection))
        run(plain, "stock")
        assert ask(tmp_path, "prune", "--keep", 0, "--db", db)["runs"] == []
        assert "inspector_" not in str(connection.execute("SELECT name FROM sqlite_master").fetchall())
        run(record(plain, db), "shared")
        before = [connection.execute(f"SELECT * FROM {table}").fetchall() for table in ("checkpoints", "writes")]

        done = ask(tmp_path, "delete", "stock", "shared", "--force", "--db", db, status=1)["runs"]

        assert [(it["removed"], it["spared"], it["checkpoints"]) for it in done] == [
            (False, "not_ours", False),
            (True, None, False),
        ]
        assert [connection.execute(f"SELECT * FROM {it}").fetchall() for it in ("checkpoints", "writes")] == before
        assert connection.execute("SELECT count(*) FROM inspector_texts").fetchone() == (0,)


def test_deleting_through_the_checkpointer_deletes_our_copy(db):
    saver, other = InMemorySaver(), InMemorySaver()
    graph = record(BUILDER.compile(saver), db)
    for thread in ("a", "b", "c"):
        run(graph, thread)

    saver.delete_thread("a")
    asyncio.run(graph.checkpointer.adelete_thread("b"))
    other.delete_thread("c")

    assert threads(db) == {"c"}
    assert saver.get_tuple({"configurable": {"thread_id": "a"}}) is None


def test_a_sample_keeps_whole_threads_and_every_failure(db):
    graph = record(BUILDER.compile(InMemorySaver()), db, sample=0.25)
    for _turn in range(2):
        for number in range(24):
            run(graph, f"t{number}")
    sampled = threads(db)
    unsampled = next(name for number in range(24) if (name := f"t{number}") not in sampled)
    run(graph, unsampled)
    with pytest.raises(InspectorError, match=r"No run.*With `sample`"):
        last_run(graph)

    run(graph, unsampled, "fail")
    assert last_run(graph).status == "failed"
    run(graph, unsampled)

    with open_database(db) as database:
        assert 2 <= len(sampled) <= 12
        assert [len(database.recording(name).launches) for name in (*sampled, unsampled)] == [2] * (len(sampled) + 1)
    with pytest.raises(InspectorError, match="from 0 to 1"):
        record(BUILDER.compile(), db, sample=10)


def test_pruning_beside_several_writers_loses_nothing_of_the_runs_that_stay(tmp_path, postgres_url):
    program = tmp_path / "app.py"
    program.write_text(f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from tests.cli.test_tending import BUILDER, InMemorySaver, run
saver = InMemorySaver()
graph = BUILDER.compile(saver)
for number in range(15):
    run(graph, f"{{sys.argv[1]}}-gone-{{number}}", f"Question {{number}}")
    saver.delete_thread(f"{{sys.argv[1]}}-gone-{{number}}")
    run(graph, f"{{sys.argv[1]}}-{{number}}", f"Question {{number}}")
    run(graph, f"{{sys.argv[1]}}-failed-{{number}}", "fail")
""")
    open_for_writing(postgres_url).close()
    with ThreadPoolExecutor() as pool:
        words = ("record", "--db", postgres_url, "--", sys.executable, program)
        writers = [pool.submit(spawn, tmp_path, *words, name) for name in "abc"]
        while not all(writer.done() for writer in writers):
            ask(tmp_path, "prune", "--status", "failed", "--db", postgres_url)
    ask(tmp_path, "prune", "--status", "failed", "--db", postgres_url)

    assert [(it.result().status, "could not" in it.result().err) for it in writers] == [(0, False)] * 3
    assert threads(postgres_url) == {f"{name}-{number}" for name in "abc" for number in range(15)}
    with open_database(postgres_url) as database:
        for recording in map(database.recording, database.threads()):
            (made,) = [call for tries in recording.all_attempts().values() for call in tries[0].calls]
            assert made.input[0]["content"] == f"Question {recording.run.thread[2:]}"
            assert (made.output["content"], recording.topology().node("answer").name) == ("Yes", "answer")
