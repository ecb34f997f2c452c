"""`run`, `resume` and `fork`: the commands that run the user's graph, in a worker."""

import secrets
from collections.abc import Sequence
from typing import Literal

import click
from msgspec.structs import replace

from ..analysis.approvals import review_of
from ..errors import InputError, InspectorError
from ..model.previews import clean_text
from ..model.protocol.control import DEFAULT_MAX_STEPS, Fork, Order, Pace, Resume, RunSettings, Start
from ..model.runs import Interrupt
from ..model.values import Json
from ..present.json_documents import Document, outcome_document, preview_document
from ..present.replay_documents import replay_entry, tally_entry
from ..present.replay_view import tally_sentence
from ..present.text.lines import paragraphs
from ..present.text.replay_text import replay_lines
from ..present.text.results_text import preview_lines
from ..present.text.runs_text import outcome_lines, question_text
from ..present.text.terminal import DONE, FOUND, STOPPED
from ..workspace.foreground_run import ForegroundRun
from ..workspace.typed_values import parse_edit, parse_value_or_text
from ..workspace.workers.interpreters import Interpreter
from .options import (
    Common,
    branch_option,
    checkpoint_option,
    chosen_interpreter,
    chosen_leaf,
    common_options,
    given_value,
    graph_of,
    idle_option,
    python_option,
    required_step,
    step_option,
)

_max_steps_option = click.option(
    "--max-steps",
    type=click.IntRange(1, 10**9),
    default=DEFAULT_MAX_STEPS,
    metavar="N",
    help=f"Pause, resumably, after this many steps. Default: {DEFAULT_MAX_STEPS}.",
)
graph_option = click.option("--graph", metavar="TARGET", help="The code to run. Default: what the run recorded.")
live_option = click.option(
    "--live", is_flag=True, help="Let a replay really make the calls that have no recorded reply."
)
accept_option = click.option(
    "--accept", "accepts", is_flag=True, help="Let a replay give a changed request the recorded reply."
)
debug_port_option = click.option(
    "--debug-port", type=click.IntRange(1, 65535), metavar="PORT", help="Wait for an editor's debugger on this port."
)
_config_option = click.option(
    "--config", metavar="JSON|@FILE", help="The `configurable` values. Default: the thread's."
)
_context_option = click.option("--context", metavar="JSON|@FILE", help="The run's context. Default: the thread's.")


@click.command("run")
@click.argument("target")
@click.option("--input", "input_", metavar="JSON|@FILE", help="@- reads standard input. Default: the first example.")
@_config_option
@_context_option
@click.option("--thread", metavar="ID", help="A new thread's id, or an existing thread to go on with.")
@python_option
@_max_steps_option
@debug_port_option
@idle_option
@common_options
def run_command(
    common: Common,
    target: str,
    input_: str | None,
    config: str | None,
    context: str | None,
    thread: str | None,
    python: str | None,
    max_steps: int,
    debug_port: int | None,
    shows_idle: bool,
) -> int:
    """Run a graph and record it."""
    if thread is not None and (not thread or clean_text(thread) != thread):
        raise InputError("The thread id is empty or is not valid text.", "Choose another, or leave out --thread.")
    value = None if input_ is None else given_value(input_, "--input")
    if input_ is not None and value is None:
        raise InputError("--input is null, which starts nothing.", "Give {} for an empty input.")
    settings = _settings(config, context)
    order = Start(
        target=target,
        db=common.location,
        thread=thread or secrets.token_hex(4),
        input=value,
        config=settings.config,
        context=settings.context,
        kept=settings.kept,
        seen=None if thread else (),
    )
    pace = Pace(max_steps=max_steps, debug_port=debug_port)
    return _carry_out(common, order, chosen_interpreter(target, python), pace, shows_idle)


@click.command("resume")
@click.argument("thread")
@click.option(
    "--value",
    metavar="JSON|@FILE",
    help="The answer, such as approve or reject. For several interrupts, an object by id or by node.",
)
@live_option
@accept_option
@branch_option
@graph_option
@python_option
@_max_steps_option
@debug_port_option
@idle_option
@common_options
def resume_command(
    common: Common,
    thread: str,
    value: str | None,
    live: bool,
    accepts: bool,
    checkpoint: str | None,
    graph: str | None,
    python: str | None,
    max_steps: int,
    debug_port: int | None,
    shows_idle: bool,
) -> int:
    """Go on with a run that was interrupted, paused or failed."""
    shown = common.thread(thread, to_run=True)
    leaf = chosen_leaf(shown, checkpoint)
    questions = shown.questions(leaf)
    if value is not None:
        again = [one for one in shown.failed_questions(leaf) if one[1].id not in {asked.id for _, asked in questions}]
        answers = _answers([*questions, *again], given_value(value, "--value", parse_value_or_text))
    elif questions:
        raise InputError(f"This run awaits an answer: {_listed(questions)}.", "Give it with --value.")
    else:
        answers = {}
    branch = leaf.id if leaf and checkpoint else ""
    order = Resume(
        db=common.location,
        thread=thread,
        target=graph_of(shown, graph),
        leaf=branch,
        answers=answers,
        seen=shown.settled_launches,
        live=live,
        accepts=accepts,
    )
    interpreter = chosen_interpreter(order.target, python, None if graph else shown)
    return _carry_out(common, order, interpreter, Pace(max_steps=max_steps, debug_port=debug_port), shows_idle)


@click.command("fork")
@click.argument("thread")
@step_option
@checkpoint_option
@click.option(
    "--set", "sets", multiple=True, metavar="PATH=JSON", help="Set a value, past any reducer. May be repeated."
)
@click.option(
    "--append", "appends", multiple=True, metavar="PATH=JSON", help="Add to a value instead, after any --set."
)
@click.option("--rerun", is_flag=True, help="Branch off before the step, so that its nodes run again.")
@click.option("--reuse", is_flag=True, help="Serve the recorded reply wherever a request is the same as it was.")
@_config_option
@_context_option
@click.option("--preview", is_flag=True, help="Show the changes and the route, and run no node.")
@graph_option
@python_option
@_max_steps_option
@debug_port_option
@idle_option
@common_options
def fork_command(
    common: Common,
    thread: str,
    step: int | None,
    checkpoint: str | None,
    sets: tuple[str, ...],
    appends: tuple[str, ...],
    rerun: bool,
    reuse: bool,
    config: str | None,
    context: str | None,
    preview: bool,
    graph: str | None,
    python: str | None,
    max_steps: int,
    debug_port: int | None,
    shows_idle: bool,
) -> int:
    """Run a new branch from the state after a step, with changes."""
    edits = (*map(parse_edit, sets), *(parse_edit(text, append=True) for text in appends))
    shown = common.thread(thread, to_run=True)
    chosen = required_step(shown, step, checkpoint)
    target = graph_of(shown, graph)
    order = Fork(db=common.location, thread=thread, target=target, step_id=chosen.id, edits=edits, rerun=rerun)
    order = replace(order, reuse=reuse, settings=_settings(config, context))
    interpreter = chosen_interpreter(target, python, None if graph else shown)
    if preview:
        planned = shown.fork_preview(order, interpreter)
        common.present(lambda: preview_document(planned), preview_lines(planned))
        return DONE
    return _carry_out(common, order, interpreter, Pace(max_steps=max_steps, debug_port=debug_port), shows_idle)


def _carry_out(common: Common, order: Order, interpreter: Interpreter, pace: Pace, shows_idle: bool) -> int:
    run = ForegroundRun(order, pace, interpreter, show_secrets=common.show_secrets)
    is_stopped = False
    try:
        run.wait()
    except KeyboardInterrupt:
        is_stopped = True
    progress = run.progress
    try:
        shown = common.thread(order.thread)
    except InspectorError as error:
        if is_stopped:  # before anything was stored
            raise click.Abort from None
        if failure := progress.error:  # the likely reason why it cannot be read either
            error.detail = f"The thread {order.thread} failed. {failure.kind}: {failure.message}"
        raise
    shown.follow(progress)
    lines = outcome_lines(shown, common.command, shows_idle=shows_idle)
    reused: Document = {}
    if report := shown.replay_report():
        reused, lines = {"replay": replay_entry(report)}, paragraphs(lines, replay_lines(report, common.command))
    elif tally := shown.reuse_tally():
        reused, lines = tally_entry(tally), paragraphs(lines, [[tally_sentence(tally)]])
    common.present(lambda: outcome_document(shown) | reused, lines)
    return STOPPED if is_stopped else FOUND if progress.status == "failed" else DONE


def _settings(config: str | None, context: str | None) -> RunSettings:
    given: dict[Literal["config", "context"], str | None] = {"config": config, "context": context}
    return RunSettings(
        config={} if config is None else _configurable(given_value(config, "--config")),
        context=None if context is None else given_value(context, "--context"),
        kept=tuple(name for name, text in given.items() if text is None),
    )


def _configurable(config: Json) -> dict[str, Json]:
    """Takes a whole config as it is written in Python too, with the values under `configurable`."""
    values = config["configurable"] if isinstance(config, dict) and list(config) == ["configurable"] else config
    if not isinstance(values, dict) or "configurable" in values:
        raise InputError("--config takes one object of `configurable` values.", 'Write it like {"model": "small"}.')
    return values


def _answers(questions: Sequence[tuple[str, Interrupt]], value: Json) -> dict[str, Json]:
    """By interrupt id. Those left out stay pending."""
    if not questions:
        raise InputError("This run is not waiting for an answer.", "Leave out --value.")
    nodes = [node for node, _ in questions]
    ids = {asked.id: asked.id for _, asked in questions}
    if len(questions) > 1:  # the answer to a lone question may well have a key that is also its node's name
        ids |= {node: asked.id for node, asked in questions if nodes.count(node) == 1}
    if isinstance(value, dict) and value and value.keys() <= ids.keys():
        return {ids[key]: answer for key, answer in value.items()}
    if len(questions) == 1 or (isinstance(value, str) and all(review_of(asked) for _, asked in questions)):
        return {asked.id: value for _, asked in questions}
    raise InputError(
        f"{len(questions)} interrupts await an answer: {_listed(questions)}.",
        f'Give --value an object by id or by node, such as {{"{questions[0][1].id}": true}}.',
    )


def _listed(questions: Sequence[tuple[str, Interrupt]]) -> str:
    return "; ".join(f"{node} ({asked.id}) asks {question_text(asked, 160)}" for node, asked in questions)
