"""Holds the manual against the real commands, options, keys and signatures."""

import ast
import inspect
import re
import shlex
import subprocess
import sys

import click

import inspector
from inspector import api, testing
from inspector.cli import COMMANDS, commands
from inspector.present import json_documents, replay_documents
from tests.cli.helpers import ROOT, call

README = (ROOT / "README.md").read_text(encoding="utf-8")
COMMAND_LINE = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
PYTHON_API = (ROOT / "docs" / "python-api.md").read_text(encoding="utf-8")


def section(title):
    return re.search(rf"^#+ {title}\n(.*?)(?=^#|\Z)", COMMAND_LINE, re.M | re.S)[1]


def options_in(text):
    first_cells = " ".join(re.findall(r"^\| (`-.*?) \|", text, re.M))
    return set(re.findall(r"`(--?[a-z-]+)", first_cells))


def test_every_command_and_option_is_documented_and_no_other():
    assert re.findall(r"^### (\w+)", COMMAND_LINE, re.M) == list(COMMANDS)
    for name in COMMANDS:
        parameters = commands.get_command(None, name).params
        real = {flag for one in parameters if isinstance(one, click.Option) for flag in one.opts}
        common = set() if name in ("open", "record") else options_in(section("Common options"))
        assert options_in(section(name)) | common | {"--debug"} == real, name


def test_every_json_key_is_documented():
    source = inspect.getsource(json_documents) + inspect.getsource(replay_documents)
    shapes = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Dict))
    keys = {key.value for shape in shapes for key in shape.keys if key}
    assert keys <= set(re.findall(r"`(\w+)`", section("JSON")))


def test_the_documented_commands_run_and_print_what_is_shown(tmp_path):
    sessions = "".join(re.findall(r"```console\n(.*?)```", README + COMMAND_LINE, re.S))
    examples = [example.splitlines() for example in re.split(r"^\$ ", sessions, flags=re.M)[1:]]
    assert len(examples) > 10
    for line, *expected in examples:
        program, *words = shlex.split(line)
        if program == "pytest":
            done = subprocess.run(
                [sys.executable, "-m", program, *words], cwd=tmp_path, capture_output=True, check=False
            )
            status, out = done.returncode, done.stdout.decode()
        else:
            done = call(tmp_path, *words)
            status, out = done.status, done.out + done.err
        assert status == 0, f"{line}\n{out}"
        assert all(text in out for text in expected), f"{line}\n{out}"


def test_the_documented_python_runs(tmp_path):
    (tmp_path / "example.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", PYTHON_API, re.S)))
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "tries was 3" in done.stdout
    assert (tmp_path / "run.html").exists()


def test_every_public_function_is_documented_with_its_signature():
    methods = [
        member
        for kind in (api.Runs, api.Run, testing.GraphUnderTest)
        for name, member in vars(kind).items()
        if inspect.isfunction(member) and not name.startswith("_")
    ]
    for function in (inspector.record, inspector.last_run, inspector.open, testing.load, testing.replay, *methods):
        parameters = inspect.signature(function).parameters.values()
        bare = inspect.Signature([one.replace(annotation=one.empty) for one in parameters if one.name != "self"])
        assert f"`{function.__name__}{bare}`" in PYTHON_API


def test_every_file_that_the_architecture_names_exists():
    named = re.findall(r"`(\w+/[\w/.]*)`", (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8"))
    assert len(named) > 20
    assert [name for name in named if not (ROOT / name).exists() and not (ROOT / "inspector" / name).exists()] == []
