"""Files that LangGraph.js and LangGraph 0.2 wrote, and values from other machines."""

import datetime
import json
import shutil
from pathlib import Path, PureWindowsPath

import ormsgpack
import pytest
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from inspector.analysis.analysed_thread import AnalysedThread
from inspector.store import open_database
from inspector.store.checkpoints.decoding import decode
from inspector.worker.load.graph_shape import topology_of
from tests.store.checkpoints.kept.breakpoints import builder
from tests.store.helpers import last_state, nodes

KEPT = Path(__file__).with_name("kept")


@pytest.fixture
def javascript(tmp_path):
    with open_database(shutil.copy(KEPT / "langgraphjs-1.7.5.sqlite", tmp_path)) as database:
        yield database


@pytest.fixture
def old(tmp_path):
    with open_database(shutil.copy(KEPT / "breakpoints-0.2.76.sqlite", tmp_path)) as database:
        yield database


def test_every_javascript_task_is_named(javascript):
    assert {thread: nodes(javascript.recording(thread)) for thread in javascript.threads()} == {
        "asked": ["a", "a", "w", "w", "sub", " inner", "ask interrupted"],
        "done": ["a", "a", "w", "w", "sub", " inner", "ask"],
        "failed": ["ok", "boom failed"],
        "join": ["x", "y", "z"],
        "paused": ["x", "y", "z waiting"],
        "sends": ["a", "a", "w waiting", "w waiting"],
    }


def test_javascript_sends_keep_their_order_and_arguments(javascript):
    recording = javascript.recording("done")
    sent = [visit for visit in recording.timeline.walk() if visit.task.node == "w"]
    assert [recording.sent(visit.step, visit.task) for visit in sent] == [{"i": 1}, {"i": 2}]
    assert [write.value for write in recording.writes(sent[0].step)] == [["w1"], ["w2"]]


def test_javascript_values_lose_their_envelopes(javascript):
    odd = last_state(javascript.recording("done")).values["odd"]
    assert odd == {"set": [1], "map": {"k": 1}, "re": "/a/g", "u": None, "bytes": b"\x01\x02", "err": "e"}


@pytest.mark.parametrize(
    ("zone", "text"),
    [
        (datetime.timezone(datetime.timedelta(hours=-5)), "UTC-05:00"),
        (datetime.timezone(datetime.timedelta(hours=5, minutes=30)), "UTC+05:30"),
        (datetime.timezone(datetime.timedelta(hours=-8), "PST"), "PST"),
        (datetime.UTC, "UTC"),
    ],
)
def test_time_zones(zone, text):
    stored = JsonPlusSerializer().dumps_typed([zone, datetime.time(9, 30, tzinfo=zone)])
    assert decode(*stored) == [text, f"09:30:00 {text}"]


@pytest.mark.parametrize("module", ["pathlib", "pathlib._local"])
@pytest.mark.parametrize("path", [r"C:\Users\ada\a.txt", r"\\server\share\a.txt", r"docs\a.txt", "D:a.txt"])
def test_windows_paths(module, path):
    parts = PureWindowsPath(path).parts
    packed = ormsgpack.packb(ormsgpack.Ext(1, ormsgpack.packb([module, "WindowsPath", parts])))
    envelope = {"lc": 2, "type": "constructor", "id": [*module.split("."), "WindowsPath"], "args": parts}
    assert decode("msgpack", packed) == decode("json", json.dumps(envelope)) == path


def test_an_old_file_says_where_it_cannot_tell_an_end_from_a_breakpoint(old):
    assert {run.thread: (run.status, run.may_go_on) for run in old.runs()} == {
        "done": ("finished", True),
        "before a plain edge": ("finished", True),
        "before a routed edge": ("unfinished", False),
        "on the second turn": ("unfinished", False),
        "edited": ("unfinished", False),
    }
    assert "may instead be paused after draft" in old.recording("before a plain edge").run.reason
    assert set(old.threads(statuses=["finished"])) == {"done", "before a plain edge"}


def test_attached_code_tells_an_end_from_a_breakpoint(old):
    graph = topology_of(builder.compile(), "graph")
    done, paused = (AnalysedThread(old, name, attached=graph).recording for name in ("done", "before a plain edge"))
    assert (done.run.status, done.run.may_go_on, done.run.reason) == ("finished", False, "")
    assert (paused.run.status, nodes(paused)) == ("unfinished", ["draft", "review waiting"])


def test_an_old_edit_names_its_node(old):
    edit = old.recording("edited").timeline.walk()[-2].task
    assert (edit.routed_as, [hop.target for hop in edit.hops]) == ("review", ["draft"])
