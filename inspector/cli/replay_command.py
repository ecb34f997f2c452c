"""`replay`: past runs on today's code, with their recorded replies."""

import sys
from collections.abc import Sequence
from dataclasses import replace as with_fields
from itertools import takewhile

import click
from msgspec.structs import replace

from ..errors import InputError, InspectorError
from ..locations import workspace_database
from ..model.protocol.control import Pace, Replay
from ..present.replay_documents import replays_document
from ..present.text.replay_text import batch_lines, replay_lines
from ..present.text.terminal import DONE, FOUND, STOPPED, UNUSABLE, tell
from ..workspace.open_thread import OpenThread
from ..workspace.replays import Replayed, Replays, Skipped, room_for
from ..workspace.workers.interpreters import Interpreter, interpreter_for
from .options import Common, branch_option, chosen_interpreter, chosen_leaf, common_options, graph_of, python_option
from .run_commands import accept_option, debug_port_option, graph_option, live_option


@click.command("replay")
@click.argument("threads", nargs=-1, metavar="[THREAD]...")
@graph_option
@live_option
@accept_option
@branch_option
@python_option
@debug_port_option
@common_options
def replay_command(
    common: Common,
    threads: tuple[str, ...],
    graph: str | None,
    live: bool,
    accepts: bool,
    checkpoint: str | None,
    python: str | None,
    debug_port: int | None,
) -> int:
    """Run past runs again on today's code, with their recorded replies. Exits 1 if any differs.

    No model, tool or retriever is really called without --live. With no THREAD, it takes every run of the graph.
    """
    if len(threads) != 1 and (checkpoint or debug_port is not None):
        raise click.UsageError("--checkpoint and --debug-port need exactly one THREAD.")
    originals = [common.thread(name, to_run=True) for name in dict.fromkeys(threads)]
    common.open()
    like = Replay(db="", thread="", original="", live=live, accepts=accepts)
    outcomes: list[Replayed | Skipped] = []
    with Replays(common.location, workspace_database(), show_secrets=common.show_secrets) as replays:
        for shown in takewhile(lambda _: not replays.is_interrupted, originals):
            try:
                leaf = chosen_leaf(shown, checkpoint)
                order = replace(like, original=shown.id, target=graph_of(shown, graph), leaf=leaf.id if leaf else "")
                interpreter = chosen_interpreter(order.target, python, None if graph else shown)
                outcomes.append(replays.one(order, Pace(max_steps=room_for(shown), debug_port=debug_port), interpreter))
            except InspectorError as error:
                if len(originals) == 1:
                    raise
                outcomes.append(Skipped(shown.id, f"{error.cause} {error.next_step}"))
        outcomes = outcomes or _all(replays, like, graph, python)
    done = [it for it in outcomes if isinstance(it, Replayed)]
    skipped = [it for it in outcomes if isinstance(it, Skipped)]
    command = (common if replays.is_beside else with_fields(common, db=None)).command
    reports = [it.report for it in done]
    lines = replay_lines(reports[0], command) if len(originals) == 1 else batch_lines(reports, skipped, command)
    common.present(lambda: replays_document(done, skipped, replays.place.label), lines)
    if replays.is_interrupted:
        return STOPPED
    return FOUND if any(it.difference or it.is_partial for it in reports) else UNUSABLE if skipped else DONE


def _all(replays: Replays, like: Replay, graph: str | None, python: str | None) -> list[Replayed | Skipped]:
    named = chosen_interpreter(graph, python) if graph else None
    names = replays.runs_of(replays.graph(graph, named) if graph and named else None)
    if not names:
        raise InputError(f"There is no run{f' of {graph}' * bool(graph)} to replay.", "`runs` lists what is stored.")

    def code_of(shown: OpenThread) -> tuple[str, Interpreter]:
        target = graph_of(shown, graph)
        return target, named or interpreter_for(target, python, shown.python)

    outcomes = []
    for outcome in replays.each(names, like, code_of):
        outcomes.append(outcome)
        _show_progress(names, len(outcomes), outcome)
    return outcomes


def _show_progress(names: Sequence[str], done: int, outcome: Replayed | Skipped) -> None:
    verdict = "skipped" if isinstance(outcome, Skipped) else "differs" if outcome.report.difference else "same"
    tell(f"[{done}/{len(names)}] {names[done - 1]}: {verdict}\n")
    sys.stderr.flush()
