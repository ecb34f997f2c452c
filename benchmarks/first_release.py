"""The first release, taken from git, as a yardstick. It runs on this interpreter and its libraries."""

import compileall
import subprocess
import sys
from pathlib import Path

COMMIT = "7980675"
TODAY = Path(__file__).parents[1]


def unpacked(folder: Path) -> Path:
    """Both it and today's source are compiled, so that neither pays for that when it is timed."""
    root = folder / COMMIT
    if not root.exists():
        archive = subprocess.run(["git", "archive", COMMIT, "inspector"], cwd=TODAY, check=True, stdout=subprocess.PIPE)
        root.mkdir()
        subprocess.run(["tar", "-x", "-C", root], input=archive.stdout, check=True)
    for release in (root, TODAY):
        compileall.compile_dir(release / "inspector", quiet=1)
    return root


def python(release: Path, *words: str | Path) -> list[str | Path]:
    """A command in which `inspector` is that release's, whichever is installed or in the current folder."""
    return ["env", f"PYTHONPATH={release}", sys.executable, "-P", *words]
