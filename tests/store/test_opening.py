"""Opening a database never harms it, and says plainly what is wrong with one."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from langgraph.types import Command, interrupt

from inspector.errors import DatabaseError, NotFoundError
from inspector.store import connections, locate, open_database, open_for_writing
from tests.store.helpers import chain, counter, last_state, nodes, on, postgres_place, sqlite_place


def written(path, threads=1):
    with sqlite_place(path) as place:
        for number in range(threads):
            place.compile(counter(2)).invoke({"n": 0}, on(f"t{number or ''}"))
    return path


def test_a_mistyped_path_creates_nothing(tmp_path):
    for location in (tmp_path / "typo.db", f"sqlite:///{tmp_path}/new/typo.db"):
        with pytest.raises(DatabaseError, match="no database at"):
            open_database(location)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("", "is empty"),
        ("CREATE TABLE orders (id)", "no LangGraph checkpoints. Its tables are orders"),
        ("CREATE TABLE checkpoints (epoch, loss)", "not LangGraph's"),
        ("CREATE TABLE checkpoints (thread_id, thread_ts)", "LangGraph 0.1"),
    ],
)
def test_other_databases_are_named_for_what_they_are(tmp_path, script, message):
    with closing(sqlite3.connect(tmp_path / "db")) as connection:
        connection.executescript(script)
    with pytest.raises(DatabaseError, match=message):
        open_database(tmp_path / "db")


def test_other_things_are_too(tmp_path):
    whole = written(tmp_path / "db", 5).read_bytes()
    (tmp_path / "cut").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "text").write_text("name,value\n" * 50)
    wrong = {tmp_path / "cut": "cut short", tmp_path / "text": "not a SQLite", tmp_path: "is a folder"}
    for location, message in (wrong | {"mysql://me:pw@db/x": "not supported", "": "does not name"}).items():
        with pytest.raises(DatabaseError, match=message):
            open_database(location).runs()


def test_a_locked_database(tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "READ_WAIT_SECONDS", 0.01)
    with closing(sqlite3.connect(written(tmp_path / "db"))) as holder:
        holder.executescript("PRAGMA journal_mode=DELETE; BEGIN EXCLUSIVE")
        with pytest.raises(DatabaseError, match="locked"):
            open_database(tmp_path / "db")


def test_langgraph_js(sqlite):
    message = {"lc": 1, "type": "constructor", "id": ["messages", "AIMessage"], "kwargs": {"content": "hi"}}
    for step, values in enumerate([{"branch:to:say": None}, {"messages": [message]}]):
        body = {"v": 4, "channel_values": values, "channel_versions": dict.fromkeys(values, 1), "versions_seen": {}}
        row = (f"0{step}", "00" if step else None, json.dumps(body), json.dumps({"source": "loop", "step": step}))
        sqlite.sql("INSERT INTO checkpoints VALUES ('t', '', ?, ?, 'json', ?, ?)", *row)
    sqlite.sql("INSERT INTO writes VALUES ('t', '', '00', 'a-uuid-5', '', 0, 'messages', 'json', '[]')")
    assert nodes(sqlite.recording())[-1] == "say"
    assert last_state(sqlite.recording()).values == {"messages": [{"type": "ai", "content": "hi"}]}


def test_a_wal_left_by_a_crash_is_read_and_not_folded_in(sqlite, tmp_path):
    sqlite.compile(counter(2)).invoke({"n": 0}, on())
    files = [shutil.copyfile(f"{sqlite.location}{end}", tmp_path / f"left{end}") for end in ("", "-wal")]
    before = [file.read_bytes() for file in files]
    with open_database(files[0]) as database:
        assert last_state(database.recording("t")).values == {"n": 2}
    assert [file.read_bytes() for file in files] == before


READ_AS_ANYONE = """
import os, sys
from inspector.store import open_database
open_database(sys.argv[2]).runs()  # imports what is needed while that is still allowed
if os.geteuid() == 0:
    os.setuid(65534)
with open_database(sys.argv[1]) as database:
    print(database.recording("t").run.steps)
"""


@pytest.mark.parametrize("ends", [("",), ("", "-wal"), ("", "-wal", "-shm")])
def test_read_only_folders(sqlite, ends):
    sqlite.compile(counter(2)).invoke({"n": 0}, on())
    if len(ends) == 1:
        sqlite.sql("PRAGMA wal_checkpoint(TRUNCATE)")
    with tempfile.TemporaryDirectory() as folder:
        for end in ends:
            shutil.copyfile(f"{sqlite.location}{end}", Path(folder, f"db{end}")).chmod(0o444)
        Path(folder).chmod(0o555)
        command = [sys.executable, "-c", READ_AS_ANYONE, f"{folder}/db", sqlite.location]
        assert subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout == "2\n"
        assert len(os.listdir(folder)) == len(ends)  # noqa: PTH208


def test_following_a_live_thread(place):
    graph = place.compile(chain(ask=lambda s: {"log": [interrupt(n) for n in range(3)]}))
    revisions = [place.database.revision("t")]
    for given in ({}, *[Command(resume="yes")] * 3):
        graph.invoke(given, on())
        revisions.append(place.database.revision("t"))
        assert place.database.revision("t") == revisions[-1]
    assert len(set(revisions)) == 5
    assert place.recording().run.status == "finished"


def test_a_reader_holds_no_transaction(sqlite):
    sqlite.compile(counter(2)).invoke({"n": 0}, on())
    last_state(sqlite.recording())
    sqlite.compile(counter(2)).invoke({"n": 0}, on())
    assert sqlite.sql("PRAGMA wal_checkpoint(TRUNCATE)") == [(0, 0, 0)]


def test_a_replaced_file_is_read_afresh(tmp_path):
    with open_database(written(tmp_path / "db")) as database:
        written(tmp_path / "new", 3).replace(tmp_path / "db")
        assert database.count() == 3


def test_one_recording_from_many_threads(place):
    place.compile(counter(30)).invoke({"n": 0}, on())
    recording = place.recording()
    with ThreadPoolExecutor(8) as pool:
        values = pool.map(lambda step: recording.state(step).values["n"], recording.timeline.steps[1:])
    assert list(values) == list(range(31))


def test_the_connection_itself_is_read_only(place):
    with closing(connections.Connections(locate(place.location))) as pool:
        with pool.raw() as connection:
            assert connection.execute("SELECT count(*) FROM checkpoints").fetchone() == (0,)
        with pytest.raises(DatabaseError, match="read-only"), pool.raw() as connection:
            connection.execute("DELETE FROM checkpoints")
        with pytest.raises(DatabaseError, match="read-only"), pool.transaction() as connection:
            connection.exec_driver_sql("DELETE FROM checkpoints")


def test_after_waiting_in_vain_for_a_lock_writes_hardly_wait_until_one_succeeds(tmp_path, monkeypatch):
    def patience():
        with connections.waiting_for_lock(writer.location) as milliseconds:
            return milliseconds

    monkeypatch.setattr(connections, "WRITE_WAIT_SECONDS", 0.3)
    with open_for_writing(tmp_path / "db") as writer, closing(sqlite3.connect(tmp_path / "db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(DatabaseError, match="locked"):
            writer.annotate("t", name="x")
        assert (patience(), patience()) == (200, 300)


def test_a_missing_thread_suggests_near_names(place):
    place.compile(counter(1)).invoke({"n": 0}, on("order-1234"))
    with pytest.raises(NotFoundError, match="Did you mean 'order-1234'"):
        place.recording("oder-1234")
    with pytest.raises(NotFoundError):
        place.recording("\0\udc80")


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg"])
def test_postgres_urls(postgres, scheme):
    with open_database(postgres.location.replace("postgresql", scheme, 1)) as database:
        assert (database.dialect, database.location, database.runs()) == ("postgresql", postgres.location, [])


@pytest.mark.parametrize("url", ["me:hunter2@db/x", "me:hun@ter2/?#@db/x", "me@db/x?sslmode=require&password=hunter2"])
def test_labels_hold_no_password(url):
    location = locate(f"postgres://{url}")
    assert location.label == "postgresql://me@db/x"
    assert "ter2" not in repr(location) + location.scrub(url)


@pytest.mark.parametrize("password", ["hunter2", "hunter2%zz"])
def test_errors_hold_no_password(postgres_url, password):
    with pytest.raises(DatabaseError, match="cannot be used") as caught:
        open_database(f"{postgres_url}_missing?password={password}")
    assert "hunter2" not in str(caught.value)


def test_without_the_postgres_extra(postgres_url, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(DatabaseError, match="pip install langgraph-checkpoint-postgres"):
        open_database(postgres_url)


def test_another_schema(postgres):
    postgres.sql("CREATE SCHEMA theirs")
    with postgres_place(f"{postgres.location}?options=-csearch_path%3Dtheirs") as place:
        place.compile(counter(1)).invoke({"n": 0}, on())
        open_for_writing(place.location).close()
        assert (place.database.threads(), postgres.database.threads()) == (["t"], [])


def test_the_shallow_saver(postgres_url):
    from langgraph.checkpoint.postgres.shallow import ShallowPostgresSaver

    with warnings.catch_warnings(action="ignore"), ShallowPostgresSaver.from_conn_string(postgres_url) as saver:
        saver.setup()
        graph = chain(a=lambda s: {"log": ["a"]}, ask=interrupt).compile(checkpointer=saver)
        graph.invoke({"n": 1}, on(), durability="sync")  # or a late checkpoint makes this saver delete the question
    with open_database(postgres_url) as database:
        assert [run.status for run in database.runs(attention_first=True, statuses=["interrupted"])] == ["interrupted"]
        assert last_state(database.recording("t")).values == {"n": 1, "log": ["a"]}
        assert nodes(database.recording("t"))[-1] == "ask interrupted"
        assert database.revision("t")


def test_a_dropped_connection_is_made_again_or_explained(postgres):
    drop = (
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
        " WHERE datname = current_database() AND pid != pg_backend_pid()"
    )
    assert postgres.database.count() == 0
    postgres.sql(drop)
    assert postgres.database.count() == 0
    with pytest.raises(DatabaseError, match="try again"), postgres.database.reading() as (connection, _):
        postgres.sql(drop)
        connection.execute(sa.select(1))
    assert postgres.database.count() == 0


def test_the_number_of_queries_does_not_grow_with_the_data(postgres):
    def count_queries(thread):
        queries = []

        def listener(*arguments):
            queries.append(arguments[2])

        sa.event.listen(sa.Engine, "before_cursor_execute", listener)
        postgres.database.runs(0, 50, attention_first=True)
        recording = postgres.recording(thread)
        step = recording.timeline.leaves[0]
        recording.state(step), recording.state_before(step), recording.writes(step)
        sa.event.remove(sa.Engine, "before_cursor_execute", listener)
        return len(queries)

    open_for_writing(postgres.location).close()
    postgres.compile(counter(2)).invoke({"n": 0}, on("short"))
    postgres.database.count()
    few = count_queries("short")
    for number in range(12):
        postgres.compile(counter(3 * number)).invoke({"n": 0}, on(f"t{number}"))
    assert count_queries("t11") == few < 35
