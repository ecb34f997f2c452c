import os
import shutil
import subprocess
import sys

import pytest

from inspector.debug_log import VARIABLE, carrying_on
from tests.cases.planted_secret import MARK
from tests.cli.helpers import CASES, spawn

# A fault of the tracer that quotes the state, in whichever process imports this.
FAULTY = """
import importlib, sys
from planted_secret import *

def observe(*_):
    raise KeyError(SECRET)

package = "_graph_inspector" if "_graph_inspector" in sys.modules else "inspector"  # a worker uses the first name
importlib.import_module(package + ".tracing.runtime.value_sites").NameSite.observe = observe
"""
ENTRY = "graph-inspector debug: caught while tracing a call: "


@pytest.fixture
def project(tmp_path):
    shutil.copy(CASES / "planted_secret.py", tmp_path)
    (tmp_path / "faulty.py").write_text(FAULTY)
    return tmp_path


def test_an_entry_gives_types_and_places_but_no_message_or_source(monkeypatch, capfd):
    monkeypatch.setenv(VARIABLE, "1")
    with carrying_on("counting"):
        try:
            int("hunter2")
        except ValueError as error:
            raise KeyError("hunter2") from error
    log = capfd.readouterr().err
    assert log.startswith("graph-inspector debug: caught while counting: KeyError\n")
    assert "after ValueError" in log
    assert f"{__file__}:" in log
    assert "hunter2" not in log


def test_the_flag_logs_what_a_worker_catches_whether_or_not_its_output_is_shown(project):
    ran = spawn(project, "run", "faulty.py", "--thread", "t", "--debug", "--json")
    preview = "fork", "t", "--step", 2, "--set", "note=stop", "--preview"
    previewed = spawn(project, "--debug", *preview)
    assert ran.json["status"] == "interrupted"
    for done in (ran, previewed):
        assert ENTRY in done.err
        assert MARK not in done.err
    assert "debug:" not in spawn(project, *preview).err


def test_the_variable_logs_under_record(project):
    program = """
from faulty import *
from inspector import record
from langgraph.store.memory import InMemoryStore
record(builder.compile(store=InMemoryStore())).invoke(INPUT)
"""
    words, variables = [sys.executable, "-c", program], os.environ | {VARIABLE: "1"}
    done = subprocess.run(words, cwd=project, env=variables, capture_output=True, text=True, check=True)
    assert ENTRY in done.stderr
    assert MARK not in done.stderr
