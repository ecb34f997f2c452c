import datetime
import operator
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Command, Overwrite, Send, interrupt
from pydantic import SecretStr

from inspector.errors import InputError
from inspector.model.previews import MASK
from inspector.model.values import Opaque, to_json
from inspector.privacy.masking import Masker
from inspector.store import copy_thread, export_thread, open_database, open_for_writing
from tests.store.helpers import TOPOLOGY, attempt, chain, counter, decision, last_state, launch, note, on, sqlite_place

CASES = Path(__file__).parents[1] / "cases" / "databases"


def contents(recording):
    return [
        (step, to_json(recording.state(step).values), [(w.node, to_json(w.value)) for w in recording.writes(step)])
        for step in recording.timeline.steps
    ]


@pytest.mark.parametrize("rewrite", [None, Masker()], ids=["plain", "nothing to mask"])
def test_stock_langgraph_resumes_a_copy(place, tmp_path, rewrite):
    box = [AIMessage("hi", id="1"), {1, 2}, datetime.date.min, b"\xff", {1: None}]
    builder = chain(a=lambda s: {"box": box}, child=chain(ask=lambda s: {"log": [interrupt("?")]}).compile())
    builder.add_node("sent", lambda n: {"log": [n]}).add_conditional_edges("a", lambda s: [Send("sent", 7)])
    place.compile(builder).invoke({"n": 1}, on())
    copy_thread(place.database, "t", tmp_path / "new" / "copy", as_thread="mine", rewrite=rewrite)
    with sqlite_place(tmp_path / "new" / "copy") as copy:
        assert contents(copy.recording("mine")) == contents(place.recording())
        assert copy.compile(builder).invoke(Command(resume="yes"), on("mine")) == {
            "n": 1,
            "box": box,
            "log": ["yes", 7],
        }


@pytest.mark.parametrize("version", ["0.2.76", "1.3.6"])
def test_every_fixture_thread_survives_a_mask_that_finds_nothing(tmp_path, version):
    with open_database(CASES / f"langgraph-{version}.sqlite") as source:
        for thread in source.threads():
            copy_thread(source, thread, tmp_path / "copy", rewrite=Masker())
            with open_database(tmp_path / "copy") as copy:
                assert contents(copy.recording(thread)) == contents(source.recording(thread)), thread


def test_the_trace_comes_too_and_is_no_longer_running(place, tmp_path):
    with open_for_writing(place.location) as writer:
        writer.begin(launch(), TOPOLOGY)
        place.compile(counter(1)).invoke({"n": 0}, on())
        writer.add("t", [attempt("a", decisions=(decision("a"),))])
        writer.annotate("t", name="First")
    copy_thread(place.database, "t", tmp_path / "copy", as_thread="mine")
    with open_database(tmp_path / "copy") as database:
        copy = database.recording("mine")
        assert (copy.all_attempts(), copy.topology()) == (place.recording().all_attempts(), TOPOLOGY)
        assert (copy.run.name, copy.run.status, copy.launches[0].thread) == ("First", "paused", "mine")


def test_nothing_is_overwritten(sqlite, tmp_path):
    sqlite.compile(counter(1)).invoke({"n": 0}, on())
    copy_thread(sqlite.database, "t", tmp_path / "copy")
    with pytest.raises(InputError, match="already has"):
        copy_thread(sqlite.database, "t", tmp_path / "copy")
    for write in (copy_thread, export_thread):
        with pytest.raises(InputError):
            write(sqlite.database, "t", sqlite.location)


class Account(TypedDict, total=False):
    user: Annotated[dict, operator.or_]
    key: Any
    said: list


def test_an_export_holds_no_copy_of_a_secret_or_redacted_value(place, tmp_path):
    user = {"email": "ann@example.org", "age": 47, "city": "Leeds"}

    def greet(state):
        said = [AIMessage(f"Hello {user['email']}"), {user["email"]}]
        return {"said": said, "key": SecretStr("hunter2hunter2"), "user": Overwrite(user)}

    builder = chain(Account, greet=greet).add_node("ask", lambda arg: interrupt(arg))
    builder.add_conditional_edges("greet", lambda s: [Send("ask", {"user": s["user"]})])
    with open_for_writing(place.location) as writer:
        writer.begin(launch(input={"user": user}), TOPOLOGY)
        place.compile(builder).invoke({"user": user}, on(password="opensesame"))
        writer.add("t", [attempt("a", output="ann@example.org hunter2hunter2", decisions=(decision("a", "user.age"),))])
    path = tmp_path / "out" / "shared.sqlite"
    path.parent.mkdir()
    export_thread(place.database, "t", path, rewrite=Masker(["user.email", "user.age"]))

    assert [text for text in (b"ann@", b"hunter2", b"opensesame", b"age\x2f") if text in path.read_bytes()] == []
    with open_database(path) as database:
        recording = database.recording("t")
        values = last_state(recording).values
        assert values["user"] == {"email": MASK, "age": MASK, "city": "Leeds"}
        assert (values["said"][0].kind, values["said"][0]["content"]) == ("AIMessage", f"Hello {MASK}")
        assert recording.decisions("a")[0].explanation.driven_by[0].value == MASK
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)
    assert list(path.parent.iterdir()) == [path]
    assert path.stat().st_size < 40_000


def test_what_cannot_be_read_is_left_out_of_a_masked_copy(place, tmp_path):
    place.saver.serde = JsonPlusSerializer(pickle_fallback=True)
    place.compile(chain(a=lambda s: {"box": [range(1), "private"]}, b=note("b"))).invoke({}, on())
    export_thread(place.database, "t", tmp_path / "shared", rewrite=Masker())
    assert b"private" not in (tmp_path / "shared").read_bytes()
    with open_database(tmp_path / "shared") as database:
        recording = database.recording("t")
        assert isinstance(recording.writes(recording.timeline.steps[2])[0].value, Opaque)


def test_a_pickle_in_postgres_cannot_be_copied(postgres, tmp_path):
    postgres.saver.serde = JsonPlusSerializer(pickle_fallback=True)
    postgres.compile(chain(a=lambda s: {"box": range(1)})).invoke({}, on())
    with pytest.raises(InputError, match="field 'box' is pickled"):
        copy_thread(postgres.database, "t", tmp_path / "copy")
    with open_database(tmp_path / "copy") as database:
        assert database.count() == 0
