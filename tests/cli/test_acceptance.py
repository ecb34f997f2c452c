"""The cases with known answers, through the installed command."""

import subprocess
import sys

import pytest

from tests.cli.helpers import CASES

MODES = {
    "routes": "routes/*.py",
    "reproduced": "routes/*.py",
    "bugs": "bugs/*.py",
    "databases": "databases/*.sqlite",
    "projects": "projects/*/graphs.py",
    "agents": "agents/*.py",
    "origins": "agents/*.py",
    "replays": "agents/*.py",
}
NEEDS = {"agents": "SAYS = ", "origins": "ORIGINS = ", "replays": "REPLAYS = "}


@pytest.mark.parametrize(
    ("mode", "file"),
    [
        pytest.param(mode, file, id=f"{mode}-{file.stem}")
        for mode, pattern in MODES.items()
        for file in sorted(CASES.glob(pattern))
        if mode not in NEEDS or NEEDS[mode] in file.read_text()
    ],
)
def test_case(mode, file):
    done = subprocess.run([sys.executable, CASES / "check.py", mode, file], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
