import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from langgraph.errors import GraphRecursionError, InvalidUpdateError
from langgraph.graph import START
from msgspec.structs import replace

from inspector.errors import DatabaseError
from inspector.model.decisions import Alternative
from inspector.model.trace import Failure
from inspector.store import connections, open_database, open_for_writing
from tests.store.helpers import TOPOLOGY, attempt, chain, counter, decision, launch, nodes, note, on


@pytest.fixture
def writer(place):
    with open_for_writing(place.location) as writer:
        yield writer


def ended(begun, status="finished", **fields):
    return replace(begun, status=status, ended=time.time(), **fields)


def status(place):
    (run,) = place.database.runs()
    assert place.database.threads(statuses=[run.status]) == ["t"]
    return run.status


def test_a_trace_reads_back_as_written(place, writer):
    writer.begin(begun := launch(graph="mine", input={"n": 1}), TOPOLOGY)
    attempts = [attempt("a", decisions=(decision("a"),)), attempt("a", output="\0é"), attempt("b")]
    writer.add("t", attempts)
    writer.annotate("t", name="First", note="Look")
    writer.annotate("t", note="")
    recording = place.recording()
    assert (recording.launches, recording.topology()) == ((begun,), TOPOLOGY)
    assert list(recording.attempts("a")) == attempts[:2]
    assert recording.all_attempts() == {"a": attempts[:2], "b": attempts[2:]}
    assert (recording.decisions("a"), recording.decisions("b")) == ((decision("a"),), ())
    assert recording.deciding_tasks() == recording.all_decisions().keys() == {"a"}
    run = recording.run
    assert (run.status, run.steps, run.graph, run.input, run.recorded) == ("running", 0, "mine", {"n": 1}, True)
    assert (run.name, run.note, place.database.runs(), place.database.count()) == ("First", "", [run], 1)


def test_every_change_changes_the_revision(place, writer):
    begun = launch()
    found = replace(decision("a"), alternatives=(Alternative(targets=("x",), change={"n": 2}),))
    changes = [
        lambda: writer.begin(begun, TOPOLOGY),
        lambda: writer.add("t", [attempt("a", decisions=(decision("a"),))]),
        lambda: writer.add_alternatives("t", "a", [found]),
        lambda: writer.set_topology(begun, replace(TOPOLOGY, name="grown")),
        lambda: writer.annotate("t", name="x"),
        lambda: writer.update(replace(begun, status="paused")),
    ]
    revisions = {place.database.revision("t")}
    for change in changes:
        change()
        revisions.add(place.database.revision("t"))
    assert len(revisions) == len(changes) + 1
    assert (place.recording().decisions("a"), place.recording().topology().name) == ((found,), "grown")


def test_text_that_no_encoder_takes_is_stored(place, writer):
    writer.begin(launch(input={"x": "\udc80", "n": float("nan"), "big": 10**30}), TOPOLOGY)
    assert place.recording().launches[0].input == {"x": "?", "n": "nan", "big": 10**30}


def test_sources_are_stored_once_and_deleted_with_their_last_thread(place, writer):
    for thread in ("t", "other"):
        writer.begin(launch(thread), TOPOLOGY)
        place.compile(counter(1)).invoke({"n": 0}, on(thread))
        writer.add(thread, [attempt(str(n), decisions=(decision(str(n)),)) for n in range(20)])
    assert place.sql("SELECT count(*) FROM inspector_texts") == [(2,)]
    assert place.sql("SELECT max(length(data) + length(decisions)) FROM inspector_attempts")[0][0] < 400
    writer.delete("other")
    assert (place.database.threads(), place.recording().decisions("0")) == (["t"], (decision("0"),))
    writer.delete("t")
    assert (place.database.threads(), place.sql("SELECT count(*) FROM inspector_texts")) == ([], [(0,)])


def test_each_step_has_the_topology_that_it_ran_under(place, writer):
    for name in ("old", "new"):
        writer.begin(launch(), replace(TOPOLOGY, name=name))
        place.compile(counter(1)).invoke({"n": 0}, on())
    recording = place.recording()
    assert [recording.topology(step).name for step in recording.timeline.steps] == ["old"] * 3 + ["new"] * 3


@pytest.mark.parametrize("gone", [{"process_started": 1.0}, {"pid": 2**22 + 1}])
def test_a_launch_whose_process_ended_is_paused(place, writer, gone):
    writer.begin(launch(**gone), TOPOLOGY)
    graph = place.compile(counter(1), interrupt_before=["count"])
    graph.invoke({"n": 0}, on())
    assert (status(place), "process ended" in place.recording().run.reason) == ("paused", True)
    graph.invoke(None, on())
    assert status(place) == "finished"


def test_stock_langgraph_can_overtake_a_launch(place, writer):
    writer.begin(begun := launch(), TOPOLOGY)
    graph = place.compile(counter(1), interrupt_before=["count"])
    graph.invoke({"n": 0}, on())
    assert status(place) == "running"
    writer.update(ended(begun, "paused", reason="Breakpoint"))
    assert (status(place), place.recording().run.reason) == ("paused", "Breakpoint")
    graph.invoke(None, on())
    assert status(place) == "finished"


def test_a_write_conflict_fails_the_tasks_that_made_it(place, writer):
    builder = chain(a=lambda s: {"n": 1}).add_node("b", lambda s: {"n": 2}).add_node("c", note("c"))
    writer.begin(begun := launch(), TOPOLOGY)
    with pytest.raises(InvalidUpdateError) as caught:
        place.compile(builder.add_edge(START, "b").add_edge(START, "c")).invoke({}, on())
    writer.update(ended(begun, "failed", error=Failure(kind="InvalidUpdateError", message=str(caught.value))))
    assert (status(place), nodes(place.recording())) == ("failed", ["a failed", "b failed", "c"])


def test_the_recursion_limit_fails_the_waiting_task(place, writer):
    writer.begin(begun := launch(), TOPOLOGY)
    with pytest.raises(GraphRecursionError):
        place.compile(counter(9)).invoke({"n": 0}, on() | {"recursion_limit": 1})
    writer.update(ended(begun, "failed", error=Failure(kind="GraphRecursionError", message="limit")))
    assert place.recording().timeline.walk()[-1].task.error == "GraphRecursionError: limit"


def test_attempts_name_and_fail_tasks_that_checkpoints_cannot(place, writer):
    writer.begin(launch(), TOPOLOGY)
    graph = place.compile(counter(1), interrupt_before=["count"])
    graph.invoke({"n": 0}, on())
    place.saver.put_writes(graph.get_state(on()).config, [("n", 1)], "a")
    place.saver.put_writes(graph.get_state(on()).config, [("log", [])], "b")
    writer.add("t", [attempt("a", node="named", outcome="failed", error=Failure(kind="Exit", message="3"))])
    assert nodes(place.recording()) == ["named failed", "__unknown__"]


def test_damaged_trace_rows_are_labelled(place, writer):
    writer.begin(ended(launch()), TOPOLOGY)
    writer.add("t", [attempt(name, decisions=(decision(name),)) for name in "abc"])
    place.sql("UPDATE inspector_attempts SET data = '{' WHERE task_id = 'a'")
    place.sql("UPDATE inspector_attempts SET decisions = '[1]' WHERE task_id = 'b'")
    place.sql("UPDATE inspector_launches SET data = ''")
    place.sql("UPDATE inspector_texts SET data = 'null'")
    recording = place.recording()
    assert [bool(recording.attempts(name)[0].missing) for name in "abc"] == [True, True, False]
    assert (recording.all_decisions().keys(), recording.topology()) == ({"a", "c"}, None)
    assert (recording.run.status, "damaged" in recording.run.reason) == ("finished", True)


def test_format_1_still_opens():
    with open_database(Path(__file__).with_name("trace-format-1.sqlite")) as database:
        recording = database.recording("t")
        task = recording.timeline.walk()[-1].task
        assert (recording.run.status, recording.run.name, recording.topology()) == ("finished", "Kept", TOPOLOGY)
        assert recording.decisions(task.id) == (decision(task.id),)
        assert recording.attempts(task.id)[0].output == "printed"


def test_a_newer_format_is_refused(place, writer):
    place.sql("UPDATE inspector_format SET version = 2")
    for opener in (open_database, open_for_writing):
        with pytest.raises(DatabaseError, match=r"format 2.*Upgrade"):
            opener(place.location)


WRITE_AT_ONCE = """
import sys
from inspector.model.topology import Topology
from inspector.model.trace import Attempt, Launch
from inspector.store import open_for_writing
print(flush=True)
thread = input()
with open_for_writing(sys.argv[1]) as writer:
    writer.begin(Launch(id="1", thread=thread, started=1), Topology(name="same", nodes=(), edges=()))
    for n in range(20):
        writer.add(thread, [Attempt(launch="1", task_id=str(n), node="a", step=n, started=1)])
"""


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_eight_processes_create_and_write_at_once(kind, tmp_path, request):
    location = tmp_path / "new" / "db" if kind == "sqlite" else request.getfixturevalue("postgres_url")
    command = [sys.executable, "-c", WRITE_AT_ONCE, location]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) for _ in range(8)]
    for process in processes:
        process.stdout.readline()
    for number, process in enumerate(processes):
        process.stdin.write(b"%d\n" % number)
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0] * 8
    with open_database(location) as database:
        assert [len(database.recording(thread).all_attempts()) for thread in database.threads()] == [20] * 8


def test_a_locked_database_loses_no_source(tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "WRITE_WAIT_SECONDS", 0.01)
    attempts = [attempt("a", decisions=(decision("a"),))]
    with open_for_writing(tmp_path / "db") as writer, closing(sqlite3.connect(tmp_path / "db")) as holder:
        writer.begin(launch(), TOPOLOGY)
        holder.execute("BEGIN IMMEDIATE")
        with pytest.raises(DatabaseError, match="locked"):
            writer.add("t", attempts)
        holder.rollback()
        writer.add("t", attempts)
    with open_database(tmp_path / "db") as database:
        assert database.recording("t").all_attempts() == {"a": attempts}


def test_a_full_disk(tmp_path):
    with open_for_writing(tmp_path / "db") as writer, pytest.raises(DatabaseError, match="disk is full"):  # noqa: SIM117
        with writer.rows("t") as rows:
            rows.connection.exec_driver_sql("PRAGMA max_page_count = 1").all()
            rows.add_attempts([attempt("a", output="x" * 100_000)])


def test_places_that_cannot_be_written(tmp_path):
    (tmp_path / "file").write_text("notes\n" * 50)
    for location in (tmp_path / "file", tmp_path / "file" / "db", tmp_path):
        with pytest.raises(DatabaseError):
            open_for_writing(location)
    assert (tmp_path / "file").read_text() == "notes\n" * 50
