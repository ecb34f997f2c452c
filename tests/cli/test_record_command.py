"""`record -- COMMAND`: everything that the command runs is stored, and the command cannot tell."""

import fcntl
import json
import os
import signal
import subprocess
import sys
import termios
from contextlib import contextmanager, suppress

import httpx
import pytest

from tests.agent_server import agent_server
from tests.cli.helpers import COMMAND, ask, call, spawn

PYTHON = sys.executable
FLOW = """
from typing import TypedDict

from langgraph.graph import END, START, StateGraph


class State(TypedDict):
    n: int


def double(state):
    return {"n": state["n"] * 2}


def route(state):
    return "double" if state["n"] < 10 else END


def build():
    builder = StateGraph(State)
    builder.add_node(double)
    builder.add_edge(START, "double")
    builder.add_conditional_edges("double", route)
    return builder.compile()


def run(n):
    return build().invoke({"n": n})
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "flow.py").write_text(FLOW)
    return tmp_path


def record(folder, source, *flags, **options):
    (folder / "app.py").write_text(source)
    return spawn(folder, "record", "--", PYTHON, *flags, "app.py", **options)


def threads(folder, *words):
    return [run["thread"] for run in ask(folder, "runs", *words)["runs"]]


@contextmanager
def started(folder, source, *prefix, **options):
    """The command in a session of its own, once it has printed a first line."""
    words = [*prefix, COMMAND, "record", "--", PYTHON, "-u", "-c", source]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, cwd=folder, text=True, start_new_session=True, **pipes | options) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_a_run_is_stored_and_can_be_explained_and_forked(folder):
    (folder / "flow.py").write_text(FLOW + "\ngraph = build()\n")
    done = record(folder, "from flow import graph\nprint(graph.invoke({'n': 3}))", "-W", "error")
    assert (done.status, done.out) == (0, "{'n': 12}\n")
    database = folder / ".graph-inspector" / "runs.sqlite"
    assert done.err == f"graph-inspector: Stored 1 run in {database}. Open it with: graph-inspector open\n"
    (thread,) = threads(folder)
    assert "n was 6" in call(folder, "why", thread, "--step", 1).out
    assert ask(folder, "fork", thread, "--step", 1, "--set", "n=7")["state"] == {"n": 14}


def test_children_of_every_kind_record_to_the_same_database(folder):
    source = """
import multiprocessing, os, subprocess, sys
import flow

if __name__ == "__main__":
    home = os.getcwd()
    os.chdir("/")
    for method in ("fork", "spawn"):
        child = multiprocessing.get_context(method).Process(target=flow.run, args=(1,))
        child.start()
        child.join()
    subprocess.run(["sh", "-c", f"{sys.executable} -c 'import flow; flow.run(2)'"], cwd=home, check=True)
    os.environ.clear()
    flow.run(3)
    assert not os.environ
    if os.fork() == 0:
        flow.run(4)
        os._exit(0)
    os.wait()
"""
    (folder / "app.py").write_text(source)
    done = spawn(folder, "record", "--db", "my runs.db", PYTHON, "app.py")
    assert done.status == 0, done.err
    assert "Stored 5 runs" in done.err
    assert done.err.endswith("graph-inspector open --db 'my runs.db'\n")
    assert len(threads(folder, "--db", "my runs.db", "--status", "finished")) == 5


def test_pytest_with_workers(folder):
    tests = "import flow, pytest\n@pytest.mark.parametrize('n', [1, 2, 3])\ndef test(n): assert flow.run(n)['n'] == 16"
    (folder / "test_flow.py").write_text(tests)
    done = spawn(folder, "record", "--", PYTHON, "-m", "pytest", "-n", 2, "-q")
    assert done.status == 1
    assert "1 failed, 2 passed in" in done.out
    assert "Stored 3 runs" in done.err


def test_langgraph_dev_with_a_factory_that_is_called_in_its_event_loop(folder):
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": {"flow": "./flow.py:build"}}))
    with agent_server(folder, [COMMAND, "record", "--"]) as server:
        with httpx.Client(base_url=server.url, trust_env=False, timeout=120) as client:
            thread = client.post("/threads", json={}).json()["thread_id"]
            for n in (3, 5):
                reply = client.post(f"/threads/{thread}/runs/wait", json={"assistant_id": "flow", "input": {"n": n}})
        assert reply.json() == {"n": 10}
    log = server.log.read_text()
    assert "Stored 1 run (2 calls)" in log
    assert "could not" not in log
    assert "n was 6" in call(folder, "why", thread, "--step", 1).out


def test_a_neighbours_runs_are_not_counted_but_a_killed_one_is(folder):
    source = """
import os, flow
def double(state):
    print("ready")
    input()
    os.kill(os.getpid(), 9)
flow.double = double
flow.run(1)
"""
    with started(folder, source) as process:
        assert "Stored 1 run in" in record(folder, "import flow; flow.run(1)").err
        _, err = process.communicate("\n")
    assert process.returncode == -signal.SIGKILL
    assert "Stored 1 run in" in err
    assert len(threads(folder)) == 2


def test_our_own_ways_to_record_store_a_run_once(folder):
    (folder / "app.py").write_text("import flow, inspector\ninspector.record(flow.build()).invoke({'n': 1})")
    script = f"""{COMMAND} run flow.py:build --input '{{"n": 1}}' && {PYTHON} app.py"""
    done = spawn(folder, "record", "--", "sh", "-c", script)
    assert done.status == 0, done.err
    assert "Stored 2 runs in" in done.err
    assert len(threads(folder)) == 2


@pytest.mark.parametrize(("db", "outer"), [([], "Stored 1 run in"), (["--db", "inner.sqlite"], "an inner `graph-")])
def test_a_record_inside_a_record_stores_once_and_both_know(folder, db, outer):
    done = spawn(folder, "record", "--", COMMAND, "record", *db, "--", PYTHON, "-c", "import flow; flow.run(1)")
    inner_said, outer_said = done.err.splitlines()
    assert "Stored 1 run in" in inner_said
    assert outer in outer_said
    assert len(threads(folder, *db)) == 1


def test_runs_lost_to_a_locked_database_are_reported_though_warnings_are_off(folder):
    source = """
import sqlite3, flow
lock = sqlite3.connect(".graph-inspector/runs.sqlite", isolation_level=None)
lock.execute("begin exclusive")
print(flow.run(5))
"""
    done = record(folder, source, "-W", "ignore")
    assert (done.status, done.out) == (0, "{'n': 10}\n")
    loss, summary = done.err.splitlines()
    assert "could not be recorded in full" in loss
    assert "locked" in loss
    assert summary == "graph-inspector: Stored 0 runs, for the reason above."


def test_a_thread_id_that_is_used_afresh_is_listed_with_the_input_of_its_newest_branch(folder):
    source = """
import flow
from langgraph.checkpoint.memory import InMemorySaver
for turns in ([1], [3, 7]):
    graph = flow.build().builder.compile(checkpointer=InMemorySaver())
    for n in turns:
        graph.invoke({"n": n}, {"configurable": {"thread_id": "1"}})
"""
    assert "Stored 1 run (3 calls)" in record(folder, source).err
    (run,) = ask(folder, "runs")["runs"]
    assert (run["input"], run["steps"]) == ({"n": 3}, 3)


def test_postgres(folder, postgres_url):
    (folder / "app.py").write_text("import flow; flow.run(1)")
    assert "Stored 1 run in postgresql://" in spawn(folder, "record", "--db", postgres_url, PYTHON, "app.py").err
    refused = spawn(folder, "record", "--db", f"{postgres_url}?options=-cdefault_transaction_read_only%3Don", "true")
    assert refused.status == 2
    assert "is read-only" in refused.err


@pytest.mark.parametrize("own", [None, "print('own')", "import missing_module"])
@pytest.mark.parametrize("imports", ["pass", "import langgraph.graph"])
def test_start_up_is_as_it_would_be(folder, own, imports):
    (folder / "lib").mkdir()
    if own:  # our own interpreter finds it too
        (folder / "lib" / "sitecustomize.py").write_text(f"import sys\nif 'record' not in sys.orig_argv: {own}")
    source = f"""
import sys
{imports}
print(sys.path, sorted(sys.modules), sys.modules.get("sitecustomize"), sorted(sys.path_importer_cache))
if pregel := sys.modules.get("langgraph.pregel"):
    print(type(pregel.__loader__), type(pregel.__spec__.loader), [type(it) for it in sys.meta_path])
"""
    env = os.environ | {"PYTHONPATH": str(folder / "lib")}
    done = record(folder, source, env=env)
    plain = subprocess.run([PYTHON, "app.py"], cwd=folder, env=env, capture_output=True, text=True, check=True)
    assert done.out == plain.stdout
    said, _, summary = done.err.partition("graph-inspector: Stored 0 runs. ")
    assert said == plain.stderr
    assert ("-I, -E or -S" if imports == "pass" else "no graph was called") in summary


def test_an_old_langgraph_gets_one_sentence_and_runs_on(folder):
    (folder / "langgraph-0.6.11.dist-info").mkdir()
    (folder / "langgraph-0.6.11.dist-info" / "METADATA").write_text("Name: langgraph\nVersion: 0.6.11\n")
    done = record(folder, "import os, flow\nchild = os.fork()\nprint(flow.run(5))\nchild and os.wait()")
    assert (done.status, done.out.count("{'n': 10}")) == (0, 2)
    assert done.err.count("needs LangGraph 1.0 or later") == 1
    assert "Stored 0 runs" in done.err


def test_streams_descriptors_arguments_and_status_are_the_commands(folder):
    reading, writing = os.pipe()
    source = f"import os, sys; os.write({writing}, b'three'); print(input(), sys.argv[1:]); sys.exit(7)"
    words = [PYTHON, "-c", source, "--db", "--", "--help"]
    done = spawn(folder, "record", *words, input=b"typed\n", pass_fds=[writing])
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        assert (done.status, done.out, pipe.read()) == (7, "typed ['--db', '--', '--help']\n", b"three")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--", "no-such-program", "--json"], "'no-such-program' was not found"),
        (["--", "flow.py"], "python flow.py"),
        (["--db", "flow.py", "--", "touch", "ran"], "not a SQLite database"),
        (["--db", "flow.py/runs.db", "--", "touch", "ran"], "cannot be used"),
        ([], "Missing argument"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_runs(folder, words, message):
    done = call(folder, "record", *words)
    assert (done.status, done.out) == (2, "")
    assert message in done.err
    assert [path.name for path in folder.iterdir()] == ["flow.py"]


# Signals

LISTENER = """
import signal
heard = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1}
signal.pthread_sigmask(signal.SIG_BLOCK, heard)
print("ready")
while (number := signal.sigwait(heard)) != signal.SIGUSR1:
    print(number.name)
"""


def heard_afterwards(process):
    """We pass signals on in turn, so a second copy of an earlier one would come before this last one."""
    process.send_signal(signal.SIGUSR1)
    return process.communicate()[0]


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_a_signal_reaches_the_command_once(folder, send, number):
    with started(folder, LISTENER, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
        send(process.pid, number)
        assert process.stdout.readline() == f"{number.name}\n"
        assert heard_afterwards(process) == ""
    assert process.returncode == 0


def test_the_command_has_the_terminal_and_hears_ctrl_c_once(folder):
    def take_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    keyboard, terminal = os.openpty()
    source = "import os; assert os.tcgetpgrp(0) == os.getpgrp()" + LISTENER
    with started(folder, source, stdin=terminal, preexec_fn=take_terminal) as process:
        os.write(keyboard, b"\x03")
        assert process.stdout.readline() == "SIGINT\n"
        assert heard_afterwards(process) == ""
    os.close(keyboard)
    os.close(terminal)


def test_death_by_a_signal_is_ours_too_and_an_ignored_one_stays_ignored(folder):
    with started(folder, "import signal; print('ready'); signal.pause()", "nohup") as process:
        os.killpg(process.pid, signal.SIGHUP)
        process.terminate()
        _, err = process.communicate()
    assert process.returncode == -signal.SIGTERM
    assert "Stored 0 runs" in err
