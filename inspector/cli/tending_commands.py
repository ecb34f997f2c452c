"""`delete` and `prune`: the commands that remove recorded runs."""

import re
import sys
import time
from collections.abc import Callable, Sequence
from typing import get_args

import click

from ..analysis.run_removal import RemovalVerdict, RunsRemoved
from ..errors import InputError
from ..model.trace import Status
from ..present.replay_documents import removal_document
from ..present.text.lines import print_lines
from ..present.text.tending_text import plan_lines, removal_lines
from ..present.text.terminal import DONE, FOUND
from ..workspace.pruning import Pruning
from .options import Common, common_options

_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}


def _tending_options(command: Callable[..., int | None]) -> Callable[..., int | None]:
    options = (
        click.option("--force", is_flag=True, help="Also remove named runs, and those that need attention."),
        click.option("--dry-run", is_flag=True, help="Only say what would be removed."),
        click.option("--yes", "-y", is_flag=True, help="Do not ask first."),
    )
    for option in reversed(options):
        command = option(command)
    return command


@click.command("delete")
@click.argument("threads", nargs=-1, required=True, metavar="THREAD...")
@_tending_options
@common_options
def delete_command(common: Common, threads: tuple[str, ...], force: bool, dry_run: bool, yes: bool) -> int:
    """Remove recorded runs. An application's own checkpoints stay. Exits 1 if a run is spared."""
    common.open()
    with Pruning(common.location, show_secrets=common.show_secrets, force=force) as pruning:
        verdicts = pruning.named(threads)
        _carry_out(common, pruning, verdicts, dry_run=dry_run, yes=yes)
    return FOUND if any(verdict.spared for verdict in verdicts) else DONE


@click.command("prune")
@click.option("--older-than", "age", metavar="AGE", help="Last changed this long ago, such as 90m, 12h, 30d or 2w.")
@click.option("--keep", type=click.IntRange(0), metavar="N", help="Leave the newest N.")
@click.option("--status", "statuses", multiple=True, type=click.Choice(get_args(Status)), help="May be repeated.")
@_tending_options
@common_options
def prune_command(
    common: Common, age: str | None, keep: int | None, statuses: tuple[str, ...], force: bool, dry_run: bool, yes: bool
) -> None:
    """Remove the recorded runs that meet every condition given, and give the space back."""
    if age is None and keep is None and not statuses:
        raise click.UsageError("Say which runs, with --older-than, --keep or --status.")
    until = None if age is None else time.time() - _seconds(age)
    common.open()
    with Pruning(common.location, show_secrets=common.show_secrets, force=force) as pruning:
        verdicts = pruning.matching(until=until, keep=keep, statuses=statuses)
        _carry_out(common, pruning, verdicts, dry_run=dry_run, yes=yes)


def _carry_out(
    common: Common, pruning: Pruning, verdicts: Sequence[RemovalVerdict], *, dry_run: bool, yes: bool
) -> None:
    if not common.as_json:
        print_lines(plan_lines(verdicts))
    removal: RunsRemoved | None = None
    if not dry_run and not all(verdict.spared for verdict in verdicts):
        is_asked = not (yes or common.as_json) and sys.stdin and sys.stdin.isatty()
        if is_asked and not click.confirm("Go ahead?", err=True):
            print_lines([["Nothing was removed."]])
            return
        removal = pruning.remove(verdicts)
    common.present(lambda: removal_document(verdicts, removal), removal_lines(removal))


def _seconds(age: str) -> float:
    if found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([mhdw])", age.strip().lower()):
        return float(found[1]) * _SECONDS[found[2]]
    raise InputError(f"--older-than cannot read {age[:40]!r}.", "Give a number and a unit, as in 90m, 12h, 30d or 2w.")
