"""The `record` command: runs any program with its graphs recorded. `worker/boot/startup` is the other side."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO, Final

import click
import msgspec

from ..errors import InspectorError
from ..locations import PACKAGE
from ..model.record import Record
from ..present.text.terminal import tell
from ..workspace.foreground_run import NewRuns
from ..workspace.run_source import location_of
from ..workspace.workers.interpreters import loan_variables
from .foreground import end_like, find_program, run_in_foreground
from .options import Common

_STARTUP: Final = PACKAGE / "worker" / "boot" / "startup"


class _Note(Record, frozen=True):
    """From a process of the command that has imported LangGraph."""

    pid: int
    problem: str  # why it or one of its runs is not recorded, if that is so


class _Notes:
    """What the command's processes have appended to a file, one note a line."""

    def __init__(self, file: IO[bytes]) -> None:
        self.pids: set[int] = set()
        self.problems: set[str] = set()
        self._file = file
        self._unfinished = b""

    def read(self) -> None:
        *lines, self._unfinished = (self._unfinished + self._file.read()).split(b"\n")
        for line in lines:
            with suppress(msgspec.DecodeError):  # cut short by a full disk
                note = msgspec.json.decode(line, type=_Note)
                self.pids.add(note.pid)
                if note.problem and note.problem not in self.problems:
                    self.problems.add(note.problem)
                    _say(note.problem)


@click.command("record", context_settings={"allow_interspersed_args": False}, options_metavar="[OPTIONS] --")
@click.option("--db", metavar="DB", help="A SQLite file or a database URL. Default: the workspace.")
@click.option(
    "--sample",
    type=click.FloatRange(0, 1),
    default=1.0,
    metavar="SHARE",
    help="Keep this share of threads, and every failure.",
)
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED, metavar="COMMAND ...")
def record_command(db: str | None, sample: float, command: tuple[str, ...]) -> int:
    """Run any command, and record every graph that it runs.

    For example: graph-inspector record -- python app.py
    """
    common = Common(db, as_json=False, show_secrets=False)
    find_program(command[0])  # before a database is made for it
    address = common.location
    new_runs = NewRuns(address)
    with tempfile.TemporaryDirectory(prefix="graph-inspector-", ignore_cleanup_errors=True) as folder:
        path = Path(folder, "notes")
        with path.open("w+b") as file:
            notes = _Notes(file)
            status = run_in_foreground(command, _environment(address, path, sample), notes.read)
            notes.read()
    try:
        _say(_summary(common, new_runs, notes, sample))
    except InspectorError as error:
        _say(f"The stored runs could not be counted. {error}")
    return end_like(status)


def _environment(db: str, notes: Path, sample: float) -> dict[str, str]:
    outer = os.environ.get("GRAPH_INSPECTOR_RECORD_NOTES", "")  # a `record` around this one is told as well
    return os.environ | {
        **loan_variables(),
        "PYTHONPATH": os.pathsep.join(filter(None, (str(_STARTUP), os.environ.get("PYTHONPATH")))),
        "GRAPH_INSPECTOR_RECORD_DB": db,
        "GRAPH_INSPECTOR_RECORD_SAMPLE": str(sample),
        "GRAPH_INSPECTOR_RECORD_NOTES": f"{notes}\n{outer}",
    }


def _summary(common: Common, new_runs: NewRuns, notes: _Notes, sample: float) -> str:
    """Counted in the database, so that it holds for a process that was killed in the middle of a run."""
    calls = new_runs.made_by(notes.pids)
    if runs := len(set(calls)):
        stored = f"{runs} run{'s' * (runs != 1)}" + f" ({len(calls)} calls)" * (len(calls) != runs)
        them = "it" if runs == 1 else "them"
        return f"Stored {stored} in {location_of(common.db).label}. Open {them} with: {common.command('open')}"
    if notes.problems:
        return "Stored 0 runs, for the reason above."
    if notes.pids and sample < 1:
        return "Stored 0 runs. None failed, and none was in the sample."
    if notes.pids:
        return (
            "Stored 0 runs. LangGraph was imported, so most likely no graph was called, or it ran on a server."
            " A graph under record() or an inner `graph-inspector record` keeps to the database named there."
        )
    return (
        "Stored 0 runs. No Python process was seen to import LangGraph. One is not seen if it starts with -I, -E or -S,"
        " in a container, or with PYTHONPATH replaced or cleared."
    )


def _say(text: str) -> None:
    with suppress(OSError):  # the terminal may have hung up
        tell(f"graph-inspector: {text}\n")
