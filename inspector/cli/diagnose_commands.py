"""`compare`, `lint`, `routes` and `check`: the commands that look across steps and runs."""

import io
import sys
from collections.abc import Collection
from typing import Any

import click

from ..errors import InputError
from ..model.runs import Step
from ..present.json_documents import check_document, comparison_document, findings_document, routes_document
from ..present.text.results_text import check_lines, comparison_lines, findings_lines, routes_lines
from ..present.text.steps_text import short_id
from ..present.text.terminal import DONE, FOUND
from ..workspace.open_thread import OpenThread
from .options import Common, branch_option, chosen_interpreter, chosen_leaf, common_options, python_option

_MANY = 200  # threads
_threads_argument = click.argument("threads", nargs=-1, metavar="[THREAD]...")


@click.command("compare")
@click.argument("thread")
@click.argument("other", required=False)
@branch_option
@click.option("--other-checkpoint", metavar="ID", help="The same, for the right side.")
@common_options
def compare_command(
    common: Common, thread: str, other: str | None, checkpoint: str | None, other_checkpoint: str | None
) -> None:
    """Find the first decision on which two runs differ.

    Without OTHER, it compares two branches of THREAD: by default the newest, on the right, with the one before it.
    """
    left = common.thread(thread)
    right = left if other in (None, thread) else common.source.thread(other or "")
    right_leaf = chosen_leaf(right, other_checkpoint)
    left_leaf = _branch_beside(left, right_leaf) if left is right and not checkpoint else chosen_leaf(left, checkpoint)
    comparison = left.comparison(left_leaf, right, right_leaf)
    lines = comparison_lines(comparison, _side(left, left_leaf), _side(right, right_leaf))
    common.present(lambda: comparison_document(comparison), lines)


@click.command("lint")
@_threads_argument
@common_options
def lint_command(common: Common, threads: tuple[str, ...]) -> int:
    """Report faults in how runs used their state. Exits 1 on an error or a warning."""
    source = common.open()
    names = dict.fromkeys(threads or source.threads())
    with _progress(names) as bar:
        findings = [finding for thread in source.each(bar) for finding in thread.findings]
    common.present(lambda: findings_document(findings), findings_lines(findings, len(names)))
    return FOUND if any(finding.severity != "note" for finding in findings) else DONE


@click.command("routes")
@_threads_argument
@common_options
def routes_command(common: Common, threads: tuple[str, ...]) -> None:
    """Count the edges that runs took, and the values that decided them."""
    source = common.open()
    with _progress(dict.fromkeys(threads or source.threads())) as bar:
        graphs = source.routes(bar)
    common.present(lambda: routes_document(graphs), routes_lines(graphs))


@click.command("check")
@click.argument("target")
@_threads_argument
@python_option
@common_options
def check_command(common: Common, target: str, threads: tuple[str, ...], python: str | None) -> int:
    """List the stored decisions that today's code would route elsewhere. Exits 1 if there are any.

    It evaluates routers only: no node runs and no model is called.
    """
    source, interpreter = common.open(), chosen_interpreter(target, python)
    with _progress(threads or source.threads()) as bar:
        report = source.check(target, interpreter, threads, bar.update)
    common.present(lambda: check_document(report), check_lines(report))
    return FOUND if report.changed else DONE


def _progress(names: Collection[str]) -> Any:
    """A bar on a terminal's standard error, and elsewhere only its label."""
    label, is_quick = f"Going through {len(names):,} runs", len(names) < _MANY
    return click.progressbar(names, label=label, file=io.StringIO() if is_quick else sys.stderr)


def _branch_beside(thread: OpenThread, leaf: Step | None) -> Step:
    others = [one for one in thread.timeline.leaves if one is not leaf]
    if not others:
        raise InputError(f"Thread {thread.id!r} has only one branch.", "Name a second thread, or fork this one.")
    return others[-1]


def _side(thread: OpenThread, leaf: Step | None) -> str:
    is_forked = leaf is not None and len(thread.timeline.leaves) > 1
    return f"{thread.id}, the branch that ends at {short_id(leaf.id)}" if leaf and is_forked else thread.id
