import subprocess
import sys

import pytest

from inspector.cli import commands, open_command, read_commands
from tests.cli.helpers import call, refusal


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], {"target": "", "port": None}),
        (["--port", "1234"], {"target": "", "port": 1234}),
        (["graph.py:app", "--no-browser"], {"target": "graph.py:app", "no_browser": True}),
        (["supervisor"], {"target": "supervisor"}),
    ],
)
def test_the_bare_command_is_open(monkeypatch, tmp_path, words, expected):
    given = {}
    monkeypatch.setattr(open_command.open_command, "callback", lambda **options: given.update(options))
    assert call(tmp_path, *words).status == 0
    assert given.items() >= expected.items()


def test_bad_usage_is_a_document_too(tmp_path):
    assert "Did you mean 'show'?" in refusal(tmp_path, "shw", "t")
    assert "Missing argument" in refusal(tmp_path, "show")
    assert "--stpe" in refusal(tmp_path, "why", "t", "--stpe", "2")


def test_a_fault_of_ours_shows_no_traceback(monkeypatch, tmp_path):
    monkeypatch.setattr(read_commands.runs_command, "callback", lambda **_: {}["missing"])
    done = call(tmp_path, "runs", "--json")
    assert done.status == 2
    assert "KeyError" in done.json["error"]
    assert "Traceback" not in done.err


def test_every_command_has_help(tmp_path):
    overview = call(tmp_path, "--help").out
    for name in commands.list_commands(None):
        assert f"  {name} " in overview
        assert call(tmp_path, name, "-h").out.startswith(f"Usage: graph-inspector {name}")


def test_the_package_runs_as_a_module():
    done = subprocess.run([sys.executable, "-m", "inspector", "--version"], capture_output=True, text=True, check=True)
    assert done.stdout.startswith("graph-inspector ")
