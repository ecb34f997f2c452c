import contextlib
import io
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from inspector.cli import main

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests" / "cases"
GRAPHS = Path(__file__).parent / "graphs"
SCORE = CASES / "bugs" / "score_on_wrong_scale.py"
STOCK = CASES / "databases" / "langgraph-1.3.6.sqlite"
COMMAND = str(Path(sys.executable).with_name("graph-inspector"))


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def call(folder, *words):
    """The command in this process, which saves its start-up. A graph still runs in a real worker."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with contextlib.chdir(folder), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(word) for word in words])
        except SystemExit as leaving:
            status = leaving.code
    out.flush()
    return Done(status, out.buffer.getvalue().decode(), err.getvalue())


def ask(folder, *words, status=0):
    """The JSON document of a command that must end with `status`."""
    done = call(folder, *words, "--json")
    assert done.status == status, done.err
    return done.json


def refusal(folder, *words):
    """The message of a command that must exit 2, with the same words on both streams."""
    done = call(folder, *words, "--json")
    assert done.status == 2, done.out
    assert done.json["error"].splitlines()[0] in done.err
    assert "Graph Inspector failed" not in done.err
    return done.json["error"]


def spawn(folder, *words, **options):
    """The installed command, as a process of its own."""
    done = subprocess.run([COMMAND, *map(str, words)], cwd=folder, capture_output=True, check=False, **options)
    return Done(done.returncode, done.stdout.decode(), done.stderr.decode())
