"""A workspace and an export that the first release wrote, held against what that release said of them."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from inspector.analysis.routing.blockers import blocking_tests
from inspector.analysis.routing.sentences import edge_label
from inspector.model.protocol.control import Breakpoint, Pace, Start
from inspector.store import open_database
from inspector.workspace.workers.live_run import LiveRun
from tests.cli.helpers import ask, call

KEPT = Path(__file__).with_name("released")
SAID = json.loads((KEPT / "said.json").read_text())
DB = ".graph-inspector/runs.sqlite"
FOUND_SINCE = {"limited": ["stuck-loop"], "raised": ["run-failed"]}
NO_LONGER_FOUND = [("tool-description", "note")]


@pytest.fixture
def copied(tmp_path):
    (tmp_path / DB).parent.mkdir()
    shutil.copy(KEPT / "runs.sqlite", tmp_path / DB)
    return tmp_path


@pytest.fixture
def project(copied):
    """With its code, and with launches that name this folder and this interpreter."""
    shutil.copy(KEPT / "graphs.py", copied)
    with closing(sqlite3.connect(copied / DB)) as connection, connection:
        for old, new in (("/project", copied), ("/environment/bin/python", sys.executable)):
            connection.execute("UPDATE inspector_launches SET data = replace(data, ?, ?)", (old, str(new)))
    return copied


def within(now, then):
    """`now` without the keys that later releases have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: within(item, then[key]) for key, item in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(within, now, then))
    return now


def assert_as_released(folder, thread, db=DB):
    then = SAID["threads"][thread]
    with open_database(folder / db) as database:
        recording = database.recording(thread)
        decisions = [one for visit in recording.timeline.walk() for one in recording.decisions(visit.task.id)]
        topology = recording.topology()
    targets = sorted({edge.target for edge in topology.edges})
    now = {
        "why": ask(folder, "why", thread, "--db", db),
        "lint": call(folder, "lint", thread, "--db", db, "--json").json,
        "labels": [edge_label(one) for one in decisions],
        "blockers": [[[it.source for it in blocking_tests(one, to, topology)] for to in targets] for one in decisions],
    }
    added, found = FOUND_SINCE.get(thread, []), now["lint"]["findings"]
    assert [one["code"] for one in found[: len(added)]] == added
    del found[: len(added)]
    kept = [one for one in then["lint"]["findings"] if (one["code"], one["severity"]) not in NO_LONGER_FOUND]
    assert within(now, then | {"lint": {"findings": kept}}) == then | {"lint": {"findings": kept}}


@pytest.mark.parametrize("thread", SAID["threads"])
def test_each_run_has_the_same_explanations_and_findings(copied, thread):
    assert_as_released(copied, thread)


def test_reading_lists_the_same_runs_and_changes_no_byte(copied):
    assert within(ask(copied, "runs"), SAID["runs"]) == SAID["runs"]
    for thread in SAID["threads"]:
        for command in ("show", "why", "lint"):
            assert call(copied, command, thread).status in (0, 1)
    assert (copied / DB).read_bytes() == (KEPT / "runs.sqlite").read_bytes()


def test_a_stop_gets_its_code(copied):
    with open_database(copied / DB) as database:
        codes = [database.recording(thread).launches[-1].stop for thread in ("finished", "limited", "tripped")]
    assert codes == [None, "step_limit", "breakpoint"]


def test_its_export_opens(tmp_path):
    shutil.copy(KEPT / "export.sqlite", tmp_path)
    assert_as_released(tmp_path, "finished", "export.sqlite")


@pytest.mark.parametrize("thread", ["finished", "stuck", "echoed", "spread"])
def test_a_new_export_of_an_old_run_loses_nothing(copied, thread):
    ask(copied, "export", thread, "-o", "again.sqlite")
    assert_as_released(copied, thread, "again.sqlite")


def sentences(folder, thread):
    return [decision["sentence"] for decision in ask(folder, "why", thread)["decisions"]]


def test_an_interrupt_is_answered(project):
    assert ask(project, "resume", "asked", "--value", "true")["state"]["text"] == "published"
    assert sentences(project, "asked") == ["approved was True."]


def test_a_run_goes_on_from_the_step_limit(project):
    assert ask(project, "resume", "limited")["status"] == "finished"
    earlier = [decision["sentence"] for decision in SAID["threads"]["limited"]["why"]["decisions"]]
    assert sentences(project, "limited") == [
        *earlier,
        "approved was False; tries was 5 and failed >= 6.",
        "tries was 6 and passed >= 6.",
    ]


def test_a_run_goes_on_from_a_breakpoint(project):
    done = ask(project, "resume", "tripped", "--max-steps", "2")
    assert (done["status"], done["state"]["tries"]) == ("paused", 7)
    findings = ask(project, "lint", "tripped", status=1)["findings"]
    assert [(one["code"], one["severity"]) for one in findings if one["severity"] != "note"] == [
        ("stuck-loop", "error")
    ]


def test_a_fork_takes_the_other_route_and_leaves_the_old_runs_as_they_were(project):
    assert ask(project, "fork", "finished", "--step", "2", "--set", "score=95")["status"] == "finished"
    assert sentences(project, "finished")[-1] == "score was 95 and passed >= 80."
    assert_as_released(project, "stuck")


def test_a_breakpoint_that_speaks_of_a_limit_is_not_the_step_limit(project):
    point = Breakpoint(kind="condition", subject='tries > 4 or text == "limit of"')
    order = Start(target=f"{project}/graphs.py:endless", db=str(project / DB), thread="new", input={"approved": False})
    assert "limit of" in LiveRun(order, Pace(breakpoints=(point,))).wait().reason
    assert "stuck-loop" not in [one["code"] for one in ask(project, "lint", "new")["findings"]]
