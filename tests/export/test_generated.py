import json
import runpy
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from inspector.export.python_literals import Speller, UnspellableError
from inspector.model.values import Object, Opaque, Typed, Unordered
from tests.cli.helpers import CASES, SCORE, ask, call, refusal
from tests.export.helpers import GRAPHS, KEY

TEXT = '"""\nraise SystemExit("\\ Ж") # \x1b'


def outcomes(folder):
    """By file, what pytest says when run from outside the project: None, or the failure's message."""
    report = folder / "report.xml"
    words = [sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider", folder / "tests", f"--junitxml={report}"]
    subprocess.run(words, cwd=folder.parent, capture_output=True, check=False)
    return {
        (case.get("classname") or case.get("name")).rpartition(".")[2]: next((one.get("message") for one in case), None)
        for case in ElementTree.parse(report).iter("testcase")
    }


def test_each_kind_of_decision_passes_today_and_fails_when_its_route_changes(tmp_path):
    first = tmp_path / "first"
    (first / "tests").mkdir(parents=True)
    shutil.copy(GRAPHS / "routed.py", first)
    options = ["--input", json.dumps({"text": TEXT}), "--config", '{"level": 2}', "--context", '{"bonus": 1}']
    assert ask(first, "run", "routed.py", "--thread", TEXT, *options)["status"] == "finished"
    names = []
    for step in ask(first, "show", TEXT)["steps"]:
        for decision in ask(first, "why", TEXT, "--checkpoint", step["checkpoint_id"])["decisions"]:
            names.append(f"test_{decision['node'].strip('_')}")
            done = call(first, "test", TEXT, "--checkpoint", step["checkpoint_id"], "-o", f"tests/{names[-1]}.py")
            assert done.status == 0, done.err
            assert ("runs the node itself" in done.err) == (decision["node"] == "choose")
    assert names == [f"test_{n}" for n in ("start", "prepare", "bill", "weigh", "low", "look", "choose", "spread")]
    assert "runs the node" in (first / "tests" / "test_choose.py").read_text().replace("\n    # ", " ")

    moved = first.rename(tmp_path / "moved")
    assert outcomes(moved) == dict.fromkeys(names)
    (moved / "routed.py").write_text((GRAPHS / "routed.py").read_text().replace("LIMIT = 5", "LIMIT = 1"))
    failures = outcomes(moved)
    assert failures.keys() == set(names)
    assert all("assert [" in message for message in failures.values()), failures


def test_a_fault_is_held_until_it_is_mended(tmp_path):
    (tmp_path / "tests").mkdir()
    ask(tmp_path, "run", CASES / "bugs" / "unmapped_route.py", "--thread", "t", status=1)
    ask(tmp_path, "test", "t", "--step", 1, "-o", "tests/test_fault.py")
    assert outcomes(tmp_path) == {"test_fault": None}


def test_a_stock_thread_gives_a_test_once_its_code_is_named(tmp_path):
    (tmp_path / "tests").mkdir()
    case = runpy.run_path(shutil.copy(SCORE, tmp_path / "score.py"))
    with SqliteSaver.from_conn_string(str(tmp_path / "stock.db")) as saver:
        case["builder"].compile(saver).invoke(case["INPUT"], {"configurable": {"thread_id": "t"}})
    words = ["test", "t", "--step", 6, "--db", "stock.db", "-o", "tests/test_stock.py"]
    assert "--graph TARGET" in refusal(tmp_path, *words)
    assert '== ["escalate"]' in ask(tmp_path, *words, "--graph", "score.py")["source"]
    assert outcomes(tmp_path) == {"test_stock": None}


def test_secrets_stay_out_of_a_test(leaky, tmp_path):
    source = ask(leaky, "test", "t", "--step", 1)["source"]
    assert KEY not in source
    assert "# Secrets are masked." in source
    gate = SCORE.read_text().replace('state["review"]["score"] >= 80', 'state["token"] > "a"')
    (tmp_path / "gate.py").write_text(gate.replace("outcome: str", "token: str"))
    ask(tmp_path, "run", "gate.py", "--thread", "t", "--input", json.dumps({"rounds": 0, "token": KEY}))
    assert "--show-secrets" in refusal(tmp_path, "test", "t", "--step", 2)
    assert KEY in ask(tmp_path, "test", "t", "--step", 2, "--show-secrets")["source"]


def test_the_test_as_printed(tmp_path):
    shutil.copy(SCORE, tmp_path / "score.py")
    ask(tmp_path, "run", "score.py", "--thread", "t")
    assert call(tmp_path, "test", "t", "--step", 2).out.splitlines()[2:] == [
        "from inspector.testing import load",
        "",
        'graph = load("score.py:builder", near=__file__)',
        "",
        "",
        "def test_grade_goes_to_write():",
        "    # Step 2 of thread t went from grade to write: review.score was 0.55 and failed >= 80; rounds",
        "    # was 1 and passed < 3.",
        '    assert graph.route("grade", stored_state()) == ["write"]',
        "",
        "",
        "def stored_state():",
        '    return {"rounds": 1, "review": {"score": 0.55}}',
    ]
    assert "no routing decision" in refusal(tmp_path, "test", "t", "--step", 1)
    assert "grade.after_grade" in refusal(tmp_path, "test", "t", "--step", 2, "--router", "other")
    assert "--force" in refusal(tmp_path, "test", "t", "--step", 2, "-o", "score.py")


def test_values_are_spelled_so_that_they_come_back():
    speller = Speller()
    value = {
        1: b"\x00",
        (2,): [float("inf"), Unordered([1]), Unordered()],
        "wait": Typed("1 day, 0:01:30", "timedelta"),
    }
    source, names = speller.of(value), {}
    exec("\n".join(speller.imports()), names)
    wait = names["datetime"].timedelta(days=1, seconds=90)
    assert eval(source, names) == {1: b"\x00", (2,): [float("inf"), {1}, set()], "wait": wait}
    with pytest.raises(UnspellableError, match="pickled"):
        speller.of([Opaque("pickled")])


def test_a_class_name_from_the_database_is_never_code():
    speller = Speller()
    assert speller.of(Object("print('x')", {"not a name": 1}, "os")) == 'Stored(**{"not a name": 1})'
    assert (speller.imports(), speller.classes) == ([], {"os.print('x')": "Stored"})
