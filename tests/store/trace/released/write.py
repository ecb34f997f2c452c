"""Wrote runs.sqlite, export.sqlite and said.json with the first release, commit 7980675.

Run it with that commit's source on PYTHONPATH, and only to add a case: the files stand for those that users have.
"""

import json
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

from inspector.analysis.blockers import blocking_tests
from inspector.analysis.sentences import edge_label
from inspector.model.control import Breakpoint, Pace, Start
from inspector.workspace.live import LiveRun

from inspector.store import open_database

HERE = Path(__file__).parent.resolve()
DB = ".graph-inspector/runs.sqlite"
RUNS = {
    "finished": ("review", {"desk": "Billing", "log": ["start"], "tries": 1}, Pace()),
    "asked": ("approval", {"text": "draft"}, Pace()),
    "limited": ("counted", {"approved": False}, Pace(max_steps=4)),
    "stuck": ("endless", {"approved": False}, Pace(max_steps=5)),
    "tripped": ("endless", {"approved": False}, Pace(breakpoints=(Breakpoint(kind="condition", subject="tries > 4"),))),
    "echoed": ("echoed", {"log": ["hello"], "tries": 2}, Pace()),
    "spread": ("spreading", {"hits": list(range(30))}, Pace()),
    "raised": ("dividing", {"tries": -1}, Pace()),
}


def command(*words):
    done = subprocess.run([sys.executable, "-m", "inspector", *words, "--json"], capture_output=True, check=False)
    return json.loads(done.stdout)


def said_of(thread):
    with open_database(DB) as database:
        recording = database.recording(thread)
        decisions = [one for visit in recording.timeline.walk() for one in recording.decisions(visit.task.id)]
        topology = recording.topology()
    targets = sorted({edge.target for edge in topology.edges})
    return {
        "why": command("why", thread),
        "lint": command("lint", thread),
        "labels": [edge_label(one) for one in decisions],
        "blockers": [
            [[test.source for test in blocking_tests(one, to, topology)] for to in targets] for one in decisions
        ],
    }


def keep(source, name, places):
    (HERE / name).unlink(missing_ok=True)
    with closing(sqlite3.connect(source)) as live, closing(sqlite3.connect(HERE / name, isolation_level=None)) as kept:
        live.backup(kept)
        for table in ("inspector_launches", "inspector_attempts", "inspector_texts"):
            for place in places.items():
                kept.execute(f"UPDATE {table} SET data = replace(data, ?, ?)", place)
        kept.executescript("PRAGMA journal_mode=DELETE; PRAGMA page_size=1024; VACUUM")


with tempfile.TemporaryDirectory() as folder, chdir(folder):
    shutil.copy(HERE / "graphs.py", folder)
    for thread, (graph, given, pace) in RUNS.items():
        LiveRun(Start(target=f"graphs.py:{graph}", db=DB, thread=thread, input=given), pace).wait()
    command("export", "finished", "-o", "export.sqlite")
    said = json.dumps({"runs": command("runs"), "threads": {thread: said_of(thread) for thread in RUNS}})
    places = {folder: "/project", sys.prefix: "/environment", f'"host":"{socket.gethostname()}"': '"host":"laptop"'}
    keep(DB, "runs.sqlite", places)
    keep("export.sqlite", "export.sqlite", places)
    (HERE / "said.json").write_text(said.replace(folder, "/project") + "\n")
