"""Stock databases against what LangGraph itself said while it wrote them."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from inspector.model.runs import UNKNOWN
from inspector.model.values import MISSING, Object, Typed, Unordered, to_json
from inspector.store import open_database
from tests.postgres import fresh_database

CASES = Path(__file__).parents[2] / "cases" / "databases"
NODES_NOT_STORED = {"durability_exit", "delta_exit"}
STATUSES = {"interrupt_pending": "interrupted", "failed_node": "failed"}


@pytest.fixture(scope="module", params=["0.2.76", "0.6.11", "1.3.6", "1.3.6 without paths", "postgres"])
def case(request, tmp_path_factory):
    """A database, its ground truth by thread, and which one it is."""
    folder, kind = tmp_path_factory.mktemp("fixture"), request.param
    if kind == "postgres":
        with fresh_database(request.getfixturevalue("postgres_server")) as url:
            subprocess.run([sys.executable, CASES / "make_fixtures.py", folder, "--postgres", url], check=True)
            with open_database(url) as database:
                yield database, json.loads(next(folder.glob("*.json")).read_text())["threads"], kind
        return
    stem = f"langgraph-{kind.split()[0]}"
    path = shutil.copyfile(CASES / f"{stem}.sqlite", folder / "their runs #1?é.sqlite")
    if "without" in kind:
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("UPDATE writes SET task_path = '' WHERE thread_id != 'delta_exit'")
    before = path.read_bytes()
    with open_database(path) as database:
        yield database, json.loads((CASES / f"{stem}.json").read_text())["threads"], kind
    assert path.read_bytes() == before
    assert list(folder.iterdir()) == [path]


def comparable(state):
    state = state if isinstance(state, dict) else {}
    plain = {key: state[key] for key in ("n", "text", "log", "box", "flash") if state.get(key, []) != []}
    return plain | {"messages": [message["content"] for message in state.get("messages", ())]}


def stored_steps(case):
    database, truth, _ = case
    for thread, known in truth.items():
        recording = database.recording(thread)
        for want in known["steps"]:
            yield thread, recording, recording.timeline.step(want["checkpoint_id"]), want


def route(recording, leaf=None):
    return [(visit.task.node, sorted(hop.target for hop in visit.task.hops)) for visit in recording.timeline.walk(leaf)]


def test_every_thread_is_listed_newest_first_with_its_status(case):
    database, truth, _ = case
    runs = database.runs()
    assert [run.thread for run in runs] == list(truth)[::-1] == database.threads()
    assert database.count() == len(truth)
    assert {run.thread: run.status for run in runs if run.status != "finished"} == STATUSES
    assert runs == [database.recording(run.thread).run for run in runs]
    assert [run.thread for run in database.runs(0, 2, attention_first=True)] == ["failed_node", "interrupt_pending"]
    assert len(database.threads(statuses=["finished"])) == len(truth) - 2


def test_checkpoints_and_states(case):
    for thread, recording, step, want in stored_steps(case):
        assert (step.parent_id, step.namespace, step.number) == (want["parent_id"], want["ns"], want["step"])
        values = recording.state(step).values
        if not (thread == "mutated_in_place" and case[2] == "postgres"):
            assert comparable(to_json(values)) == comparable(want.get("streamed_state", want["state"])), thread
        if thread != "functional":
            assert values.keys() <= {*want["state"], "nothing"}, thread


def test_tasks_are_named(case):
    for thread, _, step, want in stored_steps(case):
        if want["ran"] and want["source"] == "loop" and thread not in NODES_NOT_STORED:
            assert {task.id: task.node for task in step.tasks} == {t["id"]: t["node"] for t in want["ran"]}, thread


def test_hops(case):
    database = case[0]
    assert route(database.recording("loop"))[1:] == [*[("count", ["count"])] * 2, ("count", ["done"]), ("done", [])]
    assert route(database.recording("command_goto"))[1:] == [("router", ["chosen"]), ("chosen", [])]
    assert route(database.recording("parallel_join")) == [
        ("__start__", ["split"]),
        ("split", ["left", "right"]),
        ("left", ["left2"]),
        ("right", ["merge"]),
        ("left2", ["merge"]),
        ("merge", []),
    ]


def test_sends_keep_their_order_and_arguments(case):
    recording = case[0].recording("send_fanout")
    plan, *sent, collect = recording.timeline.walk()[1:]
    assert [(hop.target, hop.via) for hop in plan.task.hops] == [*[("work", "send")] * 3, ("audit", "send")]
    assert [recording.sent(v.step, v.task) for v in sent] == [{"item": 0}, {"item": 1}, {"item": 2}, {}]
    assert [write.value for write in recording.writes(sent[0].step)] == [["work 0"], ["work 1"], ["work 2"], ["audit"]]
    assert recording.sent(collect.step, collect.task) is MISSING


def test_subgraph_steps_nest_under_their_callers(case):
    visits = case[0].recording("subgraph").timeline.walk()
    nodes = [(visit.depth, visit.task.node) for visit in visits if visit.task.node != "__start__"]
    assert nodes == [(0, "prepare"), (0, "child"), (1, "bump"), (1, "inner"), (2, "deep"), (0, "finish")]


def test_a_failure_leaves_a_pending_step_with_its_sibling(case):
    recording = case[0].recording("failed_node")
    (leaf,) = recording.timeline.leaves
    tasks = {task.status: task for task in leaf.tasks}
    assert (leaf.source, tasks["finished"].node) == ("pending", "steady")
    assert tasks["failed"].node == (UNKNOWN if case[2] == "0.2.76" else "flaky")
    assert "stock service said no" in recording.run.reason
    assert recording.state(leaf) == recording.state_before(leaf)
    assert [(write.node, write.value) for write in recording.writes(leaf)] == [("steady", ["steady"])]


def test_errors_and_interrupts_outlive_a_resume_without_counting(case):
    flaky = case[0].recording("failed_then_resumed").timeline.walk()[-1].task
    assert (flaky.status, "said no" in flaky.error) == ("finished", True)
    for thread, status in (("interrupt_resume", "finished"), ("interrupt_pending", "interrupted")):
        ask = case[0].recording(thread).timeline.walk()[2].task
        assert (ask.status, [item.value for item in ask.interrupts]) == (status, [{"question": "Approve?"}])


def test_a_commands_update_belongs_to_the_next_step(case):
    recording = case[0].recording("resume_with_update")
    step = recording.timeline.leaves[-1]
    assert (recording.state_before(step).values["n"], recording.state(step).values["n"]) == (0, 42)
    assert [(w.node, w.field) for w in recording.writes(step)] == [("__edit__", "n"), ("ask", "text"), ("ask", "log")]


def test_a_fork_is_never_credited_with_another_branchs_writes(case):
    recording = case[0].recording("fork_update_state")
    original, fork = (recording.timeline.branch(leaf) for leaf in recording.timeline.leaves)
    assert [(w.node, w.value) for w in recording.writes(original[3])] == [("double", 2), ("double", ["double"])]
    assert [(w.node, w.field, w.value) for w in recording.writes(fork[3])] == [("__edit__", "n", 100)]
    assert [(task.id, task.wrote[0]) for task in fork[3].tasks] == [(fork[3].id, "n")]

    recording = case[0].recording("fork_replay")
    first, second = recording.timeline.leaves
    assert [write.value for write in recording.writes(first)] == [11]
    assert [write.value for write in recording.writes(second)] == ([] if case[2].startswith("0.") else [22])


def test_rich_values(case):
    recording = case[0].recording("rich_values")
    values = recording.state(recording.timeline.leaves[-1]).values
    assert (type(values["order"]), values["order"].kind) == (Object, "Order")
    assert values["order"] == {"lines": [{"sku": "A-1", "quantity": 2}], "colour": "red"}
    assert (type(values["tags"]), values["tags"]) == (Unordered, ["a", "z"])
    assert (type(values["when"]), values["when"]) == (Typed, "2024-01-02T03:04:05+00:00")
    assert (values["point"], values["raw"], values["nothing"]) == ({"x": 1, "y": 9.5}, b"\x00\xff\x10", None)
    assert [values["misc"][key] for key in ("day", "wait", "price")] == ["2024-01-02", "0:01:30", "9.99"]


def test_only_rebuilt_fields_are_labelled_inferred(case):
    labels = {(thread, recording.state(step).inferred) for thread, recording, step, _ in stored_steps(case)}
    expected = {("delta_channel", ("log",)), ("delta_exit", ("log",)), ("delta_messages", ("messages",))}
    assert {label for label in labels if label[1]} == (set() if case[2].startswith("0.") else expected)
