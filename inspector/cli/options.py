"""The options that several commands share, and what they lead to."""

import io
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import Any

import click

from ..errors import InputError
from ..model.runs import Step
from ..model.values import Json
from ..present.json_documents import Document, encode
from ..present.text.lines import Line, print_lines
from ..present.text.terminal import emit, tell
from ..workspace.open_thread import OpenThread
from ..workspace.run_source import RunSource, location_of, open_source
from ..workspace.typed_values import parse_value, read_stream, read_value
from ..workspace.workers.interpreters import OURS, Interpreter, interpreter_for

step_option = click.option("--step", type=int, metavar="N", help="That step of the root graph, on the newest branch.")
checkpoint_option = click.option("--checkpoint", metavar="ID", help="Any other step, by its id or the end of its id.")
branch_option = click.option("--checkpoint", metavar="ID", help="The branch through this step. Default: the newest.")
idle_option = click.option("--idle", "shows_idle", is_flag=True, help="Also show middleware steps that did nothing.")
python_option = click.option(
    "--python", metavar="PATH", help="The interpreter that runs the graph. Default: the project's own environment."
)


@dataclass(frozen=True)
class Common:
    """What every command but `open` is told."""

    db: str | None
    as_json: bool
    show_secrets: bool

    @property
    def location(self) -> str:
        """Absolute, since a worker may run in another folder."""
        return location_of(self.db).address

    def open(self) -> RunSource:
        _tell_losses(self.source.losses)
        return self.source

    def thread(self, name: str, *, to_run: bool = False) -> OpenThread:
        thread = self.source.thread(name)
        if to_run:
            thread.require_runnable()
        _tell_losses(thread.losses)
        return thread

    @cached_property
    def source(self) -> RunSource:
        """Read-only, and closed when the command ends."""
        return click.get_current_context().with_resource(closing(open_source(self.db, show_secrets=self.show_secrets)))

    def present(self, document: Callable[[], Document], lines: Iterable[Line]) -> None:
        if self.as_json:
            emit(encode(document(), indent=sys.stdout.isatty()))
        else:
            print_lines(lines)

    def command(self, *words: str) -> str:
        """A command on the same database, to suggest. A URL is given without its password."""
        db = () if self.db is None else ("--db", location_of(self.db).label if "://" in self.db else self.db)
        return shlex.join(["graph-inspector", *words, *db])


def _tell_losses(losses: Sequence[str]) -> None:
    if losses:
        tell("Read through an Agent Server's API, which loses detail:\n" + "".join(f"  {it}\n" for it in losses) + "\n")


def common_options(function: Callable[..., int | None]) -> Callable[..., int | None]:
    """Gives the command a `Common` as its first argument. What the command returns is its exit status."""

    @click.option("--db", metavar="DB", help="A SQLite file, Postgres URL or Agent Server URL. Default: the workspace.")
    @click.option("--json", "as_json", is_flag=True, help="Print one JSON document instead.")
    @click.option("--show-secrets", is_flag=True, help="Do not mask keys, tokens and passwords.")
    @wraps(function)
    def command(db: str | None, as_json: bool, show_secrets: bool, **options: Any) -> int | None:
        return function(Common(db, as_json, show_secrets), **options)

    return command


def given_value(text: str, flag: str, parse: Callable[[str, str], Json] = parse_value) -> Json:
    """The value of an option that takes JSON, @FILE, or @- for standard input."""
    if text == "@-":
        return read_stream(sys.stdin.buffer if sys.stdin else io.BytesIO(), "Standard input")
    if text.startswith("@"):
        return read_value(Path(text[1:]).expanduser())
    if parse is parse_value and text.endswith(".json"):
        raise InputError(f"{flag} takes JSON, and {text[:200]!r} looks like a file's name.", "Put an @ before it.")
    return parse(text, flag)


def chosen_step(thread: OpenThread, number: int | None, checkpoint: str | None) -> Step | None:
    if number is not None and checkpoint is not None:
        raise click.UsageError("Give --step or --checkpoint, not both.")
    if number is not None:
        return thread.step_numbered(number)
    if checkpoint is None:
        return None
    # Ids start with the time, so it is their ends that differ.
    ending = [step for step in thread.timeline.steps if step.id.endswith(checkpoint)]
    if len(ending) > 1 and all(step.id != checkpoint for step in ending):
        raise InputError(f"{len(ending)} checkpoint ids end in {checkpoint!r}.", "Give more of the id.")
    return ending[0] if len(ending) == 1 else thread.timeline.step(checkpoint)


def required_step(thread: OpenThread, number: int | None, checkpoint: str | None) -> Step:
    if step := chosen_step(thread, number, checkpoint):
        return step
    raise click.UsageError("Choose a step with --step or --checkpoint.")


def chosen_leaf(thread: OpenThread, checkpoint: str | None) -> Step | None:
    step = chosen_step(thread, None, checkpoint)
    return thread.branch_end(step.id if step else "")


def chosen_interpreter(target: str, named: str | None, recorded_in: OpenThread | None = None) -> Interpreter:
    """Says which it is. Give `recorded_in` only with that run's own target: a database chooses both or neither."""
    interpreter = interpreter_for(target, named, recorded_in.python if recorded_in else "")
    if interpreter != OURS:
        tell(f"Python: {interpreter}\n")
    return interpreter


def graph_of(thread: OpenThread, named: str | None) -> str:
    """The target that the user named, or else the one that the run recorded."""
    if target := named or thread.target:
        return target
    raise InputError(f"Thread {thread.id!r} does not say where its code is.", "Name it with --graph TARGET.")
