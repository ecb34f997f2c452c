"""The first release kept only previews of calls. Its runs replay as far as those are whole."""

import shutil
from pathlib import Path

from tests.cli.helpers import ask

KEPT = Path(__file__).with_name("released")


def test_its_runs_replay_and_say_what_previews_cannot_tell(tmp_path):
    for name in ("runs.sqlite", "graphs.py"):
        shutil.copy(KEPT / name, tmp_path)

    def replayed(thread, graph, status=0):
        return ask(tmp_path, "replay", thread, "--db", "runs.sqlite", "--graph", f"graphs.py:{graph}", status=status)

    (same,) = replayed("finished", "review")["replays"]
    assert (same["status"], same["reused"], same["difference"]) == ("finished", 4, None)
    assert "only previews" in same["notes"][0]
    assert replayed("limited", "counted")["replays"][0]["status"] == "paused"
    assert replayed("raised", "dividing")["replays"][0]["status"] == "failed"
