"""Projects in an environment of their own. CI runs this file again from a wheel, on real older and newer ones."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from inspector.errors import InputError
from inspector.workspace.chosen_code import ChosenCode
from inspector.workspace.workers.interpreters import interpreter_for
from tests.cli.helpers import COMMAND, ask, refusal
from tests.environments import environment, packages_of

FLOW = """
import importlib.util, sys
from typing import TypedDict
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt

class State(TypedDict, total=False):
    total: int
    prefix: str
    sees: list
    answer: str

def look(state, *, store):
    store.put(("seen",), "total", {"value": state["total"]})
    ours = ("streamlit", "msgspec", "psutil", "simpleeval", "inspector")
    return {"prefix": sys.prefix, "sees": [name for name in ours if importlib.util.find_spec(name)]}

builder = StateGraph(State).add_node(look).add_node("ask", lambda state: {"answer": interrupt("Pay?")})
builder.add_edge(START, "look")
builder.add_conditional_edges("look", lambda state: "ask" if state["total"] > 500 else END, ["ask", END])

if __name__ == "__main__":
    from langgraph.store.memory import InMemoryStore
    print(builder.compile(store=InMemoryStore()).invoke({"total": 7})["total"])
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(variable, raising=False)
    (tmp_path / "flow.py").write_text(FLOW)
    return tmp_path


def command(folder, *words):
    program = os.environ.get("GRAPH_INSPECTOR_TEST_COMMAND", COMMAND)
    done = subprocess.run([program, *map(str, words)], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done


def document(folder, *words):
    return json.loads(command(folder, *words, "--json").stdout)


def test_a_project_is_run_explained_resumed_and_forked_and_its_environment_is_unchanged(folder, project_python):
    prefix = project_python.parent.parent
    before = sorted(prefix.rglob("*"))
    first = command(folder, "run", "flow.py", "--python", project_python, "--input", '{"total": 900}', "--thread", "t")
    assert f"Python: {project_python} (as named)" in first.stderr

    (decision,) = document(folder, "why", "t")["decisions"]
    assert (decision["evidence"], decision["sentence"]) == ("recorded", "total was 900 and passed > 500.")
    assert decision["alternatives"]

    resumed = command(folder, "resume", "t", "--value", "yes", "--json")
    assert f"Python: {project_python} (which the run recorded)" in resumed.stderr
    assert json.loads(resumed.stdout)["state"] == {"total": 900, "prefix": str(prefix), "sees": [], "answer": "yes"}

    forked = document(folder, "fork", "t", "--step", 1, "--set", "total=3")
    assert (forked["status"], "answer" in forked["state"]) == ("finished", False)
    assert document(folder, "check", "flow.py", "--python", project_python)["changed"] == []
    assert sorted(prefix.rglob("*")) == before


def test_a_program_is_recorded_in_its_own_environment(folder, project_python):
    assert command(folder, "record", "--", project_python, "-B", "flow.py").stdout == "7\n"
    (run,) = document(folder, "runs")["runs"]
    assert document(folder, "why", run["thread"])["decisions"][0]["sentence"] == "total was 7 and failed > 500."
    forked = document(folder, "fork", run["thread"], "--step", 1, "--set", "total=900")
    assert (forked["status"], forked["state"]["prefix"]) == ("interrupted", str(project_python.parent.parent))


def test_a_project_without_a_driver_records_to_postgres(folder, project_python, postgres_url):
    given = ("--input", '{"total": 900}', "--thread", "t", "--db", postgres_url)
    assert document(folder, "run", "flow.py", "--python", project_python, *given)["status"] == "interrupted"
    assert document(folder, "resume", "t", "--value", "yes", "--db", postgres_url)["state"]["answer"] == "yes"


def test_the_projects_packages_win_and_cannot_break_ours(folder):
    environment(folder / ".venv")
    for name in ("sqlalchemy", "msgspec"):
        (packages_of(folder / ".venv") / f"{name}.py").write_text("__version__ = 'theirs'")
    theirs = "import msgspec, sqlalchemy\nassert msgspec.__version__ == sqlalchemy.__version__ == 'theirs'\n"
    (folder / "flow.py").write_text(theirs + FLOW)
    assert ask(folder, "run", "flow.py", "--input", '{"total": 1}')["state"]["prefix"] == str(folder / ".venv")


def with_langgraph(folder, version="1.0.0"):
    python = environment(folder, holding=())
    (packages_of(folder) / "langgraph" / "pregel").mkdir(parents=True)
    (packages_of(folder) / "langgraph-0.dist-info").mkdir()
    (packages_of(folder) / "langgraph-0.dist-info" / "METADATA").write_text(f"Name: langgraph\nVersion: {version}\n")
    return str(python)


def test_the_order_in_which_an_interpreter_is_chosen(folder, monkeypatch):
    def chosen(*arguments):
        interpreter = interpreter_for(f"{folder}/src/app/graph.py:graph", *arguments)
        return interpreter.path, interpreter.how

    (folder / "src" / "app").mkdir(parents=True)
    (folder / "src" / "app" / "graph.py").touch()
    (folder / "pyproject.toml").touch()
    bare = environment(folder / ".venv", holding=())
    monkeypatch.setenv("VIRTUAL_ENV", str(folder / ".venv"))
    assert chosen() == (sys.executable, "ours")
    nearby = with_langgraph(folder / "my env")
    assert chosen() == (nearby, "nearby")
    active = with_langgraph(folder / "elsewhere" / "active")
    monkeypatch.setenv("VIRTUAL_ENV", str(folder / "elsewhere" / "active"))
    assert chosen() == chosen(None, "/gone/python") == (active, "active")
    assert chosen(None, nearby) == (nearby, "recorded")
    assert chosen(str(folder / ".venv"), nearby) == (str(bare), "named")
    assert interpreter_for("rag_qa", None, nearby).path == sys.executable
    with pytest.raises(InputError, match="There is no Python at nowhere"):
        chosen("nowhere")


def test_what_is_too_old_or_no_python_gets_one_sentence(folder):
    old = with_langgraph(folder / "old", "0.6.11")
    assert f"needs LangGraph 1.0 or later, and {old} has 0.6.11." in refusal(folder, "run", "flow.py", "--python", old)
    bare = environment(folder / "bare", holding=())
    assert "has none." in refusal(folder, "run", "flow.py", "--python", bare)
    (packages_of(folder / "bare") / "old.pth").write_text("import sys; sys.version_info = (3, 10, 4)")
    assert "needs Python 3.11 or later" in refusal(folder, "run", "flow.py", "--python", bare)
    assert "did not start as Python" in refusal(folder, "run", "flow.py", "--python", shutil.which("true"))


def test_a_database_cannot_choose_the_interpreter_unasked(folder):
    ask(folder, "run", "flow.py", "--input", '{"total": 900}', "--thread", "t")
    planted = folder / "planted"
    planted.write_text(f"#!/bin/sh\ntouch {folder}/ran\n")
    planted.chmod(0o755)
    with sqlite3.connect(folder / ".graph-inspector" / "runs.sqlite") as connection:
        connection.execute("UPDATE inspector_launches SET data = json_set(data, '$.python', ?)", (str(planted),))
    ask(folder, "why", "t", "--graph", "flow.py")
    ask(folder, "resume", "t", "--value", "yes", "--graph", "flow.py")
    code = ChosenCode()
    (graph,) = code.choose(str(folder / "flow.py"))
    assert code.allows(graph.target, sys.executable)
    assert not code.allows(graph.target, str(planted))
    assert not Path(folder / "ran").exists()
