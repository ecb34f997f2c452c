import subprocess
import sys
from typing import TypedDict

import pytest
from langgraph.graph import END, START, StateGraph

import inspector
from tests.cli.helpers import ask
from tests.export.helpers import EMAIL, KEY


class State(TypedDict):
    n: int


def test_importing_the_package_imports_nothing_else():
    script = "import sys, inspector; print([m for m in sys.modules if m.startswith(('inspector.', 'msgspec', 'lang'))])"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_tables_hold_the_records_that_the_commands_print(leaky, monkeypatch):
    monkeypatch.chdir(leaky)
    with inspector.open() as runs:
        run = runs.run()
        assert (run.thread, run.status, run.state["api_key"]) == ("t", "failed", "••••••")
        assert runs.runs().to_dict("records") == ask(leaky, "runs")["runs"]
        assert run.steps(state=True).to_dict("records") == ask(leaky, "show", "t", "--state")["steps"]
        assert run.decisions().to_dict("records") == ask(leaky, "why", "t")["decisions"]
        assert run.findings().to_dict("records") == ask(leaky, "lint", "t", status=1)["findings"]
    with inspector.open(show_secrets=True) as runs:
        assert runs.run("t").state["api_key"] == KEY


def test_export(leaky, tmp_path):
    with inspector.open(leaky / ".graph-inspector" / "runs.sqlite") as runs:
        runs.run("t").export(tmp_path / "run.json", redact=["customer.email"])
    assert EMAIL not in (tmp_path / "run.json").read_text()


def test_the_last_run_of_a_recorded_graph(tmp_path):
    builder = StateGraph(State)
    builder.add_node("add", lambda state: {"n": state["n"] + 1})
    builder.add_edge(START, "add")
    builder.add_conditional_edges("add", lambda state: "add" if state["n"] < 3 else END)
    graph = inspector.record(builder.compile(), tmp_path / "runs.db")
    with pytest.raises(inspector.InspectorError, match="No run of this graph"):
        inspector.last_run(graph)
    graph.invoke({"n": 7})
    assert graph.invoke({"n": 1}) == {"n": 3}
    run = inspector.last_run(graph)
    assert list(run.decisions()["targets"]) == [["add"], [END]]
    assert "iframe" in run._repr_html_()


def test_a_missing_workspace_is_not_created(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(inspector.InspectorError, match="Nothing has been run"):
        inspector.open()
    assert list(tmp_path.iterdir()) == []
