"""`replay` as a person or a CI job uses it."""

import shutil
import subprocess
import sys

import pytest

from inspector.model.protocol.control import Pace, Resume, Start
from inspector.model.protocol.requests import Execute
from inspector.workspace.workers.worker_process import Worker
from tests.cli.helpers import ask, call, refusal
from tests.samples.helpers import NAMES, sample
from tests.worker.helpers import write
from tests.worker.replay.helpers import edit, source, spent

FLOW = """
    def grade(state):
        return {"text": "high" if state["n"] > 10 else "low"}
    graph = chain("ask", "grade", ask=lambda s: asks(f"Key {s['box']['api_key']}")(s), grade=grade)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def record_two(folder, *options):
    write(folder / "flow.py", source(FLOW))
    for name, n in (("small", 5), ("large", 50)):
        given = {"n": n, "box": {"api_key": "plain-key-8841-x"}}
        ask(folder, "run", "flow.py", "--thread", name, "--input", given, *options)
    spent()


def threads(folder, *options):
    return {run["thread"] for run in ask(folder, "runs", *options)["runs"]}


def test_every_sample_replays_to_the_same_state(folder):

    db, states = str(folder / "runs.db"), {}
    with Worker() as worker:
        for name in NAMES:
            for number, given in enumerate(sample(name).EXAMPLES.values()):
                thread = f"{name}-{number}"
                worker.ask(Execute(order=Start(target=name, db=db, thread=thread, input=given), pace=Pace()))
                for asked in (
                    it for one in ask(folder, "show", thread, "--db", db)["pending"] for it in one["interrupts"]
                ):
                    answers = {asked["id"]: "approve" if name == "help_desk" else True}
                    worker.ask(Execute(order=Resume(db=db, thread=thread, answers=answers), pace=Pace()))
                    break
                states[thread] = ask(folder, "show", thread, "--db", db)["status"]

    replays = ask(folder, "replay", "--db", db)["replays"]

    assert {it["original"]: (it["status"], it["difference"], it["live"]) for it in replays} == {
        thread: (status, None, 0) for thread, status in states.items()
    }
    assert sum(it["reused"] for it in replays) > len(NAMES)


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_with_no_thread_it_takes_every_run_and_keeps_those_that_differ(folder, kind, request):
    db = ("--db", request.getfixturevalue("postgres_url") if kind == "postgres" else "runs.db")
    record_two(folder, *db)
    edit("> 10", "> 1")

    done = call(folder, "replay", "--graph", "flow.py", *db)
    assert (done.status, spent()) == (1, [])
    assert "[1/2] small: differs\n[2/2] large: same" in done.err
    assert 'At step 2, grade wrote something else to text.\n  ~ text  "low" → "high"' in done.out
    assert len(threads(folder, *db)) == 3

    small, large = ask(folder, "replay", *db, status=1)["replays"]
    assert (small["difference"]["before"], small["difference"]["after"], large["thread"]) == ("low", "high", None)
    assert "8841" not in str(small)


def test_an_export_is_a_suite_that_is_never_written_and_says_what_was_masked(folder):
    record_two(folder)
    ask(folder, "test", "small", "-o", "test_small.py")
    checkout = folder / "checkout"
    checkout.mkdir()
    for name in ("flow.py", "test_small.py", "test_small.sqlite"):
        shutil.move(name, checkout)
    before = (checkout / "test_small.sqlite").read_bytes()

    def pytest_there():
        return subprocess.run(
            [sys.executable, "-m", "pytest"], cwd=checkout, capture_output=True, text=True, check=False
        )

    (same,) = ask(checkout, "replay", "--db", "test_small.sqlite", "--graph", "flow.py")["replays"]
    assert "What was masked cannot be replayed" in same["notes"][0]
    assert (pytest_there().returncode, threads(checkout)) == (0, set())

    edit("Key ", "Use key ", checkout / "flow.py")
    assert "small: At step 1, ask sent the model another request." in pytest_there().stdout
    (stopped,) = ask(checkout, "replay", "small", "--db", "test_small.sqlite", "--graph", "flow.py", status=1)[
        "replays"
    ]
    assert ask(checkout, "resume", stopped["thread"], "--live")["replay"]["live"] == 1
    assert (checkout / "test_small.sqlite").read_bytes() == before

    skipped = ask(checkout, "replay", "--db", "test_small.sqlite", status=2)["skipped"]
    assert "flow.py" in skipped[0]["reason"]


def test_a_turn_and_a_fork_take_or_change_the_threads_config(folder):
    write(folder / "flow.py", "graph = chain('a', a=lambda s, config: {'log': [config['configurable']['tone']]})")
    ask(folder, "run", "flow.py", "--thread", "t", "--input", {}, "--config", {"tone": "warm"})

    assert ask(folder, "run", "flow.py", "--thread", "t", "--input", {})["state"]["log"] == ["warm", "warm"]
    forked = ask(folder, "fork", "t", "--step", 4, "--rerun", "--reuse", "--config", {"tone": "cold"})
    assert (forked["state"]["log"], forked["live"]) == (["warm", "cold"], 0)
    assert "no replay" in refusal(folder, "resume", "t", "--live")
    assert "exactly one THREAD" in refusal(folder, "replay", "--debug-port", 5678)
