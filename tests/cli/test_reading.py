import os
import shutil
import subprocess
import sys

import pytest

from tests.cli.helpers import COMMAND, SCORE, ask, call, refusal, spawn

READ_COMMANDS = [
    ["runs"],
    ["show", "t"],
    ["why", "t"],
    ["lint"],
    ["routes"],
    ["compare", "t", "u"],
    ["export", "t", "-o", "run.html"],
    ["test", "t", "--step", "2"],
]


def test_why_for_people(scored):
    assert call(scored, "why", "t", "--step", 6).out.splitlines()[:10] == [
        "Step 6  grade → escalate   after_grade at score.py:29, recorded",
        "  review.score was 0.95 and failed >= 80; rounds was 3 and failed < 3.",
        "",
        "    ◆ review.score  = 0.95  set by grade, step 6",
        "        grade made it from rounds (3).",
        "    ◆ rounds        = 3     set by write, step 5",
        "",
        '    ▶ line 30  state["review"]["score"] >= 80  False  0.95 >= 80',
        '    ▶ line 32  state["rounds"] < 3             False  3 < 3',
        "",
    ]
    assert "To reach publish:  review.score = 80" in call(scored, "why", "t", "--step", 6).out
    assert call(scored, "why", "t", "--step", 1).out == "No routing decision was made in this step.\n"


def test_the_shape_of_a_decision(scored):
    (decision,) = ask(scored, "why", "t", "--step", 4)["decisions"]
    assert sorted(decision.pop("alternatives"), key=str) == [
        {"targets": ["escalate"], "change": {"rounds": 3}},
        {"targets": ["publish"], "change": {"review.score": 80}},
    ]
    assert decision == {
        "step": 4,
        "namespace": "",
        "node": "grade",
        "router": "after_grade",
        "evidence": "recorded",
        "precision": "exact",
        "reason": "",
        "sentence": "review.score was 0.91 and failed >= 80; rounds was 2 and passed < 3.",
        "idle": False,
        "account": None,
        "returned": "write",
        "targets": ["write"],
        "fault": None,
        "driven_by": [
            {
                "path": "rounds",
                "field": "rounds",
                "value": 2,
                "missing": False,
                "written_by": {"node": "write", "step": 3},
                "last_write": {
                    "kind": "state",
                    "node": "write",
                    "step": 3,
                    "namespace": "",
                    "sentence": "",
                    "left_from_turn": None,
                },
            }
        ],
        "also_read": ["review.score"],
        "outside": [],
        "tests": [
            {"source": 'state["review"]["score"] >= 80', "line": 30, "result": False, "deciding": False},
            {"source": 'state["rounds"] < 3', "line": 32, "result": True, "deciding": True},
        ],
    }


def test_a_decision_known_only_by_its_edge_has_the_same_keys(scored, stock):
    known = ask(scored, "why", "t")["decisions"][0]
    unknown = ask(stock, "why", "linear", "--db", "stock.db")["decisions"][0]
    assert unknown.keys() == known.keys()
    assert (unknown["evidence"], unknown["driven_by"], unknown["alternatives"]) == ("edge_only", [], [])


def test_the_shape_of_a_step(scored):
    every = ask(scored, "show", "t")["steps"]
    assert [step["step"] for step in every] == list(range(-1, 8))
    assert not any("state" in step for step in every)
    (step,) = ask(scored, "show", "t", "--step", 4, "--state")["steps"]
    assert step.pop("time").endswith("+00:00")
    assert step == {
        "checkpoint_id": every[5]["checkpoint_id"],
        "parent_id": every[4]["checkpoint_id"],
        "namespace": "",
        "step": 4,
        "source": "loop",
        "nodes": ["grade"],
        "changes": [{"path": "review.score", "kind": "changed", "before": 0.55, "after": 0.91, "nodes": ["grade"]}],
        "inferred": [],
        "unreadable": "",
        "state": {"rounds": 2, "review": {"score": 0.91}},
        "store": [],
        "failures": [],
        "task_calls": [],
    }


def test_tasks_that_did_not_complete_are_not_steps(stock):
    shown = ask(stock, "show", "failed_node", "--db", "stock.db")
    assert [step["step"] for step in shown["steps"]] == [-1, 0, 1]
    assert [(one["node"], one["status"]) for one in shown["pending"]] == [("flaky", "failed"), ("steady", "finished")]
    assert "stock service said no" in shown["pending"][0]["failure"]["message"]


def test_every_stock_thread_prints_for_people(stock):
    for run in ask(stock, "runs", "--db", "stock.db")["runs"]:
        for words in (["show", "--state"], ["why"], ["lint"], ["routes"]):
            done = call(stock, *words, run["thread"], "--db", "stock.db")
            assert done.status in (0, 1), done.err
            assert done.out


def test_runs_are_filtered(stock):
    def threads(*options):
        return [run["thread"] for run in ask(stock, "runs", "--db", "sqlite:///stock.db", *options)["runs"]]

    every = threads()
    assert len(every) == 29
    assert threads("--limit", 2) == every[:2]
    assert set(threads("--status", "failed", "--status", "interrupted")) >= {"failed_node", "interrupt_pending"}
    assert "linear" not in threads("--status", "failed")
    assert threads("--node", "sneaky") == ["mutated_in_place"]
    assert "linear" in threads("--edge", "load", "double")
    assert threads("--edge", "double", "load") == []
    assert threads("--text", "WEATHER", "--limit", 1) == ["delta_messages"]
    assert "subgraph" in threads("--where", "n == 11 and text == 'deep'")
    assert threads("--where", "n > 10000") == []
    assert threads("--since", "2000-01-01", "--until", "2999-01-01T00:00Z") == every
    assert threads("--until", "2000-01-01") == []
    assert "2026-01-31" in refusal(stock, "runs", "--since", "01/02/2026")


@pytest.mark.parametrize(
    ("options", "remark"),
    [
        (["--node", "dubble"], "No run reached a node 'dubble'. Did you mean 'double'?"),
        (["--edge", "lode", "END"], "No run reached a node 'lode'. Did you mean 'load'?"),
        (["--edge", "START", "zzz"], "No run reached a node 'zzz'."),
        (["--edge", "yyy", "zzz"], "No run reached a node 'yyy'. No run reached a node 'zzz'."),
        (["--edge", "double", "load"], ""),
        (["--node", "sneaky", "--status", "failed"], ""),
    ],
)
def test_a_search_that_finds_nothing_names_a_node_that_no_run_has(stock, options, remark):
    done = call(stock, "runs", "--db", "stock.db", *options, "--json")
    assert (done.status, done.json["runs"], done.err.strip()) == (0, [], remark)


def test_lint_exits_1_on_a_finding(scored):
    findings = ask(scored, "lint", status=1)["findings"]
    (finding,) = (one for one in findings if one["code"] == "out-of-reach")
    assert (finding["thread"], finding["node"], finding["field"]) == ("t", "grade", "review")
    assert finding["fix"] in call(scored, "lint", "t").out


def test_routes_count_edges_and_values(scored):
    (graph,) = ask(scored, "routes")["graphs"]
    counts = {edge["target"]: edge["count"] for edge in graph["edges"] if edge["source"] == "grade"}
    assert counts == {"publish": 0, "write": 2, "escalate": 1}
    test = next(one for one in graph["tests"] if one["subject"] == "review.score")
    assert (test["operator"], test["threshold"]) == (">=", 80)
    assert [one["value"] for one in test["values"]] == [0.55, 0.91, 0.95]
    assert "never taken" in call(scored, "routes").out


def test_check_lists_exactly_the_decisions_that_change(project):
    assert ask(project, "check", "score.py") == {"same": 3, "changed": [], "unjudged": [], "skipped_threads": []}
    (project / "score.py").write_text(SCORE.read_text().replace(">= 80", ">= 0.8"))
    changed = ask(project, "check", "score.py", status=1)["changed"]
    assert [(one["was"]["step"], one["was"]["targets"], one["now"]["targets"]) for one in changed] == [
        (4, ["write"], ["publish"]),
        (6, ["escalate"], ["publish"]),
    ]
    assert "2 decisions would change" in call(project, "check", "score.py").out
    assert "no thread" in refusal(project, "check", "score.py", "mistyped")


@pytest.mark.parametrize("words", [*READ_COMMANDS, ["resume", "t"], ["check", "score.py"]], ids=lambda words: words[0])
def test_a_missing_workspace_is_explained_and_not_created(tmp_path, words):
    assert "graph-inspector run TARGET" in refusal(tmp_path, *words)
    assert "no database at" in refusal(tmp_path, *words, "--db", "absent.db")
    assert list(tmp_path.iterdir()) == []


def test_read_commands_import_nothing_heavy_and_start_no_process(project):
    script = f"""
import sys
from inspector.cli import main

def refuse(event, arguments):
    assert event != "subprocess.Popen"

sys.addaudithook(refuse)
for words in {[words for words in READ_COMMANDS if words[0] != "compare"]} + [["--help"]]:
    try:
        main(words)
    except SystemExit as leaving:
        assert leaving.code in (0, 1), words
heavy = {{"streamlit", "pandas", "langgraph", "langchain_core", "pydantic", "score"}} & sys.modules.keys()
assert not heavy, heavy
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=project, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_closed_pipe_changes_neither_the_status_nor_standard_error(scored, form):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([COMMAND, "lint", *form], cwd=scored, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_an_ascii_terminal_and_an_odd_path(scored, tmp_path):
    folder = shutil.copytree(scored / ".graph-inspector", tmp_path / "café #1")
    done = spawn(tmp_path, "why", "t", "--db", folder / "runs.sqlite", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.status == 0
    assert "review.score was 0.95" in done.out
