"""Processes that hang or die, and databases that stop taking writes."""

import os
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from inspector.model.protocol.control import STOPPED, Breakpoint, Pace, Start
from inspector.workspace.workers.live_run import LiveRun
from tests.worker.helpers import CASES, LOCKS, WAIT, eventually

HANGS = """
    import subprocess
    def hang(state):
        if not os.path.exists("child"):
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
            with open("pid", "w") as file: file.write(str(child.pid))
            os.rename("pid", "child")
            time.sleep(600)
    graph = chain("a", "hang", "z", hang=hang).compile()
"""
HOLDS_THE_GIL = HANGS.replace("    time.sleep(600)", "    __import__('ctypes').PyDLL(None).sleep(600)")


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_stop_ends_a_hanging_node_and_its_children(thread_of):
    thread = thread_of(HANGS)
    run = thread.live({})
    eventually(Path("child").exists)
    run.stop()
    assert (run.progress.status, run.progress.reason, thread.status) == ("paused", STOPPED.reason, "paused")
    assert thread.attempts("hang")[0].outcome == "stopped"
    eventually(lambda: is_gone(int(Path("child").read_text())))
    assert (thread.resume().status, thread.state["log"]) == ("finished", ["a", "z"])


@pytest.mark.parametrize("source", [HANGS, HOLDS_THE_GIL], ids=["asleep", "in native code"])
def test_the_worker_ends_with_its_parent(thread_of, source):
    thread = thread_of(source)
    program = "import sys; from tests.worker.helpers import Thread; Thread(sys.argv[1], 't', sys.argv[2]).start({})"
    environment = os.environ | {"PYTHONPATH": str(CASES.parent.parent)}
    with subprocess.Popen([sys.executable, "-c", program, thread.db, thread.target], env=environment) as parent:
        eventually(Path("child").exists)
        parent.kill()
    worker = thread.read(lambda it: it.launches[0].pid)
    eventually(lambda: is_gone(worker) and is_gone(int(Path("child").read_text())))
    assert (thread.status, thread.path) == ("paused", ["a"])


@pytest.mark.parametrize(
    ("death", "said"),
    [
        ("sys.exit(4)", "sys.exit(4)"),
        ("os._exit(5)", "code 5"),
        (f"os.kill(os.getpid(), {signal.SIGKILL})", "signal 9"),
    ],
)
def test_a_node_that_ends_the_process_fails_the_run(thread_of, death, said):
    thread = thread_of(f"graph = chain('a', 'die', die=lambda _: {death})", restarts=True)
    progress = thread.start({})
    assert (progress.status, thread.status) == ("failed", "failed")
    assert said in progress.error.message
    assert len(thread.attempts("a")) == 1


def test_a_full_disk_fails_clearly_and_the_run_resumes(thread_of):
    thread = thread_of(
        """
        import resource, signal
        def fill(state):
            if not os.path.exists("filled"):
                os.mkdir("filled")
                signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
                resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
            return {"log": ["fill"]}
        graph = chain("a", "fill", "z", fill=fill)
    """,
        restarts=True,
    )
    progress = thread.start({})
    assert (progress.status, progress.error.kind) == ("failed", "DatabaseError")
    assert (thread.resume().status, thread.state["log"]) == ("finished", ["a", "fill", "z"])
    with sqlite3.connect(thread.db) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_dropped_postgres_connection_fails_clearly_and_the_run_resumes(thread_of, postgres_url):
    import psycopg

    thread = thread_of("graph = chain('a', 'b', 'c')", db=postgres_url)
    printed, pace = [], Pace(hold=True, breakpoints=(Breakpoint(kind="before", subject="b"),))
    run = LiveRun(Start(target=thread.target, db=thread.db, thread="t", input={}), pace, on_output=printed.append)
    thread.runs.append(run)
    run.wait(WAIT)
    with psycopg.connect(postgres_url.replace("+psycopg", ""), autocommit=True) as connection:
        connection.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid != pg_backend_pid()"
        )
    run.proceed()
    assert (run.wait(WAIT).error.kind, thread.status) == ("DatabaseError", "failed")
    assert "Traceback" not in "".join(printed)
    assert (thread.resume().status, thread.state["log"]) == ("finished", ["a", "b", "c"])
    assert (thread.fork("a", log=["x"]).status, thread.state["log"]) == ("finished", ["x", "b", "c"])


@pytest.mark.parametrize(
    ("driver", "statement"), [("sqlite3", "BEGIN IMMEDIATE"), ("psycopg", "LOCK checkpoints, checkpoint_writes")]
)
def test_a_locked_database_fails_clearly_and_the_run_resumes(thread_of, tmp_path, request, driver, statement):
    db = str(tmp_path / "runs.db") if driver == "sqlite3" else request.getfixturevalue("postgres_url")
    thread = thread_of(LOCKS.format(driver=driver, db=db, statement=statement), db=db, restarts=True)
    progress = thread.start({})
    assert (progress.status, progress.error.kind) == ("failed", "DatabaseError")
    assert " lock" in progress.error.message
    assert thread.path == ["a"]
    assert (thread.resume().status, thread.state["log"]) == ("finished", ["a", "lock", "z"])
