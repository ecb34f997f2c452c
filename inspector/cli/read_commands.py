"""`runs`, `show`, `why` and `origin`. They load no code, unless `why` is given a graph."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain, islice
from typing import get_args

import click

from ..analysis.run_query import Query
from ..analysis.state.conditions import Condition
from ..errors import InputError, InspectorError
from ..model.trace import Status
from ..present.json_documents import (
    chain_document,
    consequences_document,
    decisions_document,
    runs_document,
    steps_document,
)
from ..present.origins.chain_view import origin_view
from ..present.origins.consequences_view import consequences_view
from ..present.text.origin_text import consequences_lines, origin_lines
from ..present.text.runs_text import idle_note, runs_lines
from ..present.text.steps_text import steps_lines
from ..present.text.terminal import tell
from ..present.text.why_text import decisions_lines
from ..workspace.query_check import check_condition, check_nodes
from ..workspace.run_source import RunSource
from .options import (
    Common,
    checkpoint_option,
    chosen_interpreter,
    chosen_step,
    common_options,
    idle_option,
    python_option,
    step_option,
)


@click.command("runs")
@click.option("--status", "statuses", multiple=True, type=click.Choice(get_args(Status)), help="May be repeated.")
@click.option("--since", metavar="TIME", help="Last changed at or after this, such as 2026-01-31 or 2026-01-31T14:00.")
@click.option("--until", metavar="TIME", help="Last changed before this.")
@click.option("--node", metavar="NODE", help="Visited this node.")
@click.option("--edge", nargs=2, metavar="FROM TO", help="Took this edge.")
@click.option("--text", metavar="TEXT", help="Had this text in its id, name, note, error or state, in any case.")
@click.option("--where", metavar="CONDITION", help="Met this at some step, such as 'retry_count >= 3'.")
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", help="Only the newest N. Default: all.")
@common_options
def runs_command(
    common: Common,
    statuses: tuple[str, ...],
    since: str | None,
    until: str | None,
    node: str | None,
    edge: tuple[str, str] | None,
    text: str | None,
    where: str | None,
    limit: int | None,
) -> None:
    """List the runs in a database, newest first."""
    query = Query(node=node, edge=edge, text=text, condition=None if where is None else Condition(where))
    start, end = _moment(since, "--since"), _moment(until, "--until")
    source = common.open()
    if isinstance(query.condition, Condition) and (remark := check_condition(source, query.condition)):
        tell(f"{remark}\n")
    if query == Query():
        runs = source.runs(limit=limit, statuses=statuses, since=start, until=end)
    else:
        names = source.newest_first(statuses, start, end)
        runs = source.runs_of(list(islice(_matching(source, names, query), limit)))
        if not runs and (remark := check_nodes(source, query)):
            tell(f"{remark}\n")
    common.present(lambda: runs_document(runs), runs_lines(runs))


@click.command("show")
@click.argument("thread")
@step_option
@checkpoint_option
@click.option("--state", "with_state", is_flag=True, help="Add the whole state after each step.")
@common_options
def show_command(common: Common, thread: str, step: int | None, checkpoint: str | None, with_state: bool) -> None:
    """Show what each step of a run changed."""
    shown = common.thread(thread)
    if step is None and checkpoint is None:
        shown = shown.in_full()
    chosen = chosen_step(shown, step, checkpoint)
    steps = [chosen] if chosen else shown.timeline.steps
    common.present(
        lambda: steps_document(shown, steps, with_state=with_state), steps_lines(shown, steps, with_state=with_state)
    )


@click.command("why")
@click.argument("thread")
@step_option
@checkpoint_option
@click.option("--graph", metavar="TARGET", help="Load this code to explain what was not recorded. No node is run.")
@python_option
@idle_option
@common_options
def why_command(
    common: Common,
    thread: str,
    step: int | None,
    checkpoint: str | None,
    graph: str | None,
    python: str | None,
    shows_idle: bool,
) -> None:
    """Explain a run's routing decisions."""
    shown = common.thread(thread)
    if graph is not None:
        was_open = shown.run.may_go_on
        shown = shown.explained(graph, chosen_interpreter(graph, python), chosen_step(shown, step, checkpoint))
        if shown.code_warning:
            tell(f"{shown.code_warning}\n")
        if was_open and not shown.run.may_go_on:
            tell(f"By this code, the run is {shown.run.status}. {shown.run.reason}".rstrip() + "\n")
    chosen = chosen_step(shown, step, checkpoint)
    decisions = shown.decisions_in(chosen) if chosen else shown.decisions()
    nothing = f"No routing decision was made in {'this step' if chosen else 'this run'}."
    leaf = shown.timeline.leaf_of(chosen) if chosen else None
    listed = shown.decisions_told_in(chosen) if chosen else [one for one in decisions if shows_idle or not one.idle]
    note = () if chosen else idle_note(len(decisions) - len(listed), "check")
    common.present(
        lambda: decisions_document(decisions, shown), chain(decisions_lines(shown, leaf, listed, nothing), note)
    )
    if decisions and graph is None and not shown.recording.launches and not common.as_json:
        tell("\nAdd --graph TARGET to explain these from the graph's code.\n")


@click.command("origin")
@click.argument("thread")
@click.argument("path")
@step_option
@checkpoint_option
@click.option("--text", metavar="TEXT", help="Also find where this text first appeared.")
@click.option("--forward", is_flag=True, help="Instead, list the later writes and routes that it affected.")
@common_options
def origin_command(
    common: Common, thread: str, path: str, step: int | None, checkpoint: str | None, text: str | None, forward: bool
) -> None:
    """Follow a value of the state, such as messages[-1].content, back to where it came from."""
    if text is not None and (forward or not text.strip()):
        raise click.UsageError("--text takes some text to find, and does not go with --forward.")
    shown = common.thread(thread)
    chosen = chosen_step(shown, step, checkpoint)
    question = shown.question(path, chosen)
    if forward:
        found = shown.consequences(question, chosen and shown.timeline.leaf_of(chosen))
        common.present(lambda: consequences_document(shown, found), consequences_lines(consequences_view(shown, found)))
    else:
        chain = shown.origin(question, text=text or "")
        common.present(lambda: chain_document(chain), origin_lines(origin_view(chain, text or "")))


def _moment(text: str | None, flag: str) -> float | None:
    try:
        return None if text is None else datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise InputError(f"{flag} cannot read {text!r}.", "Write it as 2026-01-31 or 2026-01-31T14:00.") from None


def _matching(source: RunSource, names: Iterable[str], query: Query) -> Iterator[str]:
    for name in names:
        try:
            if source.matches(name, query):
                yield name
        except InspectorError as error:
            tell(f"Thread {name!r} could not be searched: {error}\n")
