"""Commands that are started on one thread at the same time."""

import json
import subprocess
import sys

import pytest

from inspector.store import open_database
from tests.worker.helpers import WAIT, eventually, write

# A command waits at the place that HOLD names, until the test makes the file that GO names.
PAYS = """
    def hold(place):
        if os.environ.get("HOLD") == place:
            open(f"waiting-{os.environ['WHO']}", "w").close()
            while not os.path.exists(os.environ["GO"]):
                time.sleep(0.01)
    hold("import")
    def pay(state):
        answer = interrupt("Pay?")
        hold("pay")
        print(answer, file=open("paid", "a"))
        return {"text": answer}
    def double(state):
        hold("double")
        return {"n": state["n"] * 2}
    pays = chain("pay", pay=pay)
    doubles = chain("a", "double", double=double)
"""


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else str(tmp_path / "runs.db")


@pytest.fixture
def start(tmp_path, monkeypatch, db):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "flow.py", PAYS)
    started = []

    def start(*words, hold="", go="go"):
        for name, value in {"HOLD": hold, "GO": go, "WHO": str(len(started))}.items():
            monkeypatch.setenv(name, value)
        command = [sys.executable, "-m", "inspector", *words, "--db", db, "--json"]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        if hold:
            eventually((tmp_path / f"waiting-{len(started) - 1}").exists)
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def outcome(process):
    document = json.loads(process.communicate(timeout=WAIT)[0])
    return process.returncode, document


def test_of_resumes_started_together_one_runs(start, tmp_path):
    outcome(start("run", "flow.py:pays", "--input", "{}", "--thread", "t"))
    together = [start("resume", "t", "--value", name, hold="import") for name in ("ada", "bo")]
    late = start("resume", "t", "--value", "cy", hold="import", go="later")
    (tmp_path / "go").touch()
    (won, winner), (lost, loser) = sorted(map(outcome, together), key=lambda it: it[0])
    (tmp_path / "later").touch()
    code, too_late = outcome(late)
    assert (won, lost, code) == (0, 2, 2)
    assert "nothing was run here" in loser["error"]
    assert "resumed this thread at the same time" in too_late["error"]
    assert (tmp_path / "paid").read_text().split() == [winner["state"]["text"]]


def test_a_turn_loses_to_one_that_finished_while_it_loaded_and_forks_keep_apart(start, tmp_path):
    turn = ("run", "flow.py:doubles", "--input", '{"n": 1}', "--thread", "t")
    slow = start(*turn, hold="import")
    assert outcome(start(*turn))[0] == 0
    (tmp_path / "go").touch()
    assert outcome(slow)[0] == 2

    forks = [start("fork", "t", "--step", "1", "--set", f"n={n}", hold="double", go="forks") for n in (10, 20)]
    (tmp_path / "forks").touch()
    assert [(it["status"], it["state"]["n"]) for _, it in map(outcome, forks)] == [("finished", 20), ("finished", 40)]


def test_the_claim_of_a_dead_process_does_not_block(start, db):
    import psutil

    outcome(start("run", "flow.py:pays", "--input", "{}", "--thread", "t"))
    doomed = start("resume", "t", "--value", "ada", hold="pay")
    with open_database(db) as database:
        worker = psutil.Process(database.recording("t").launches[-1].pid)
    doomed.kill()
    worker.kill()
    eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert outcome(start("resume", "t", "--value", "bo"))[1]["status"] == "finished"
