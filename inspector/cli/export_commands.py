"""`export` and `test`: the commands that write a file."""

import os
from pathlib import Path
from typing import get_args

import click

from ..errors import InputError, NotFoundError
from ..export.generated_test import RUNS_NODE, test_for
from ..export.replay_test import replay_test
from ..export.run_file import Format, format_of
from ..model.decisions import Decision
from ..model.runs import Step
from ..present.json_documents import test_document, written_document
from ..present.text.terminal import emit, tell
from ..workspace.open_thread import OpenThread
from .options import (
    Common,
    branch_option,
    checkpoint_option,
    chosen_interpreter,
    chosen_leaf,
    common_options,
    graph_of,
    python_option,
    required_step,
    step_option,
)

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("export")
@click.argument("thread")
@click.option("-o", "--output", required=True, type=_FILE, help="The file to write: .html, .sqlite or .json.")
@click.option("--format", "kind", type=click.Choice(get_args(Format)), help="Default: from the file's suffix.")
@click.option("--redact", multiple=True, metavar="PATH", help="Remove every copy of this value. May be repeated.")
@branch_option
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@common_options
def export_command(
    common: Common,
    thread: str,
    output: Path,
    kind: Format | None,
    redact: tuple[str, ...],
    checkpoint: str | None,
    force: bool,
) -> None:
    """Write a run as one file: an HTML report, a SQLite database or JSON."""
    format = kind or format_of(output)
    if format == "sqlite" and checkpoint:
        raise InputError("A SQLite export holds every branch.", "Leave out --checkpoint.")
    shown = common.thread(thread)
    content = shown.export(format, redact=redact, leaf=chosen_leaf(shown, checkpoint)).content
    shown.write_file(output, content, force=force)
    said = (
        f"Wrote {output} ({len(content) / 1000:,.0f} kB), with secrets {'shown' if common.show_secrets else 'masked'}."
    )
    common.present(lambda: written_document(str(output.absolute()), format), [[said]])


@click.command("test")
@click.argument("thread")
@step_option
@checkpoint_option
@click.option("--router", metavar="NAME", help="The router, or its node, where the step made several decisions.")
@click.option("--graph", metavar="TARGET", help="The code to test. Default: what the run recorded.")
@click.option("-o", "--output", type=_FILE, help="The file to write. Default: print it.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@python_option
@common_options
def test_command(
    common: Common,
    thread: str,
    step: int | None,
    checkpoint: str | None,
    router: str | None,
    graph: str | None,
    python: str | None,
    output: Path | None,
    force: bool,
) -> None:
    """Write a pytest test that fails when a decision's route changes.

    With no step, the test replays the whole run, from an export that is written beside it.
    """
    shown = common.thread(thread)
    target = graph_of(shown, graph)
    in_project = output is None or output.resolve().is_relative_to(Path.cwd())
    if step is None and checkpoint is None and router is None:
        _write_replay_test(common, shown, _anchored(target), output, relative=in_project, force=force)
        return
    chosen = required_step(shown, step, checkpoint)
    if graph and not all(shown.recording.attempts(task.id) for task in chosen.tasks):
        shown = shown.explained(graph, chosen_interpreter(graph, python), chosen)
    shown = shown.in_full()
    decision = _decision(shown, chosen, router)
    source = test_for(shown, decision, _anchored(target), relative=in_project)
    if output:
        shown.write_file(output, source.encode(), force=force)
    if decision.kind == "command":
        tell(f"{RUNS_NODE}\n")
    if output or common.as_json:
        path = str(output.absolute()) if output else None
        common.present(lambda: test_document(path, source), [[f"Wrote {output}. Run it with pytest."]])
    else:
        emit(source.encode())


def _write_replay_test(
    common: Common, shown: OpenThread, target: str, output: Path | None, *, relative: bool, force: bool
) -> None:
    if output is None:
        raise click.UsageError("Choose a step with --step or --checkpoint, or give -o FILE to test the whole run.")
    shown.require_runnable()
    beside = output.with_suffix(".sqlite")
    if taken := next((path for path in (output, beside) if path.exists() and not force), None):
        raise InputError(f"{taken} exists.", "Choose another name, or add --force to replace it.")
    name, content = shown.export("sqlite")
    source = replay_test(name, beside.name, target, relative=relative)
    shown.write_file(output, source.encode(), force=force)
    shown.write_file(beside, content, force=force)
    said = f"Wrote {output} and {beside}, with secrets {'shown' if common.show_secrets else 'masked'}."
    common.present(lambda: test_document(str(output.absolute()), source), [[f"{said} Run it with pytest."]])


def _decision(shown: OpenThread, step: Step, name: str | None) -> Decision:
    """Of several tasks of one node, as after a fan-out, it is the first one's."""
    made = {(one.node, one.router): one for one in reversed(shown.decisions_told_in(step))}
    if not made:
        raise NotFoundError(f"Step {step.number} made no routing decision.", "`why` lists the steps that did.")
    fitting = [one for names, one in made.items() if name in (None, *names, ".".join(names))]
    if len(fitting) != 1:
        choices = ", ".join(sorted(".".join(names) for names in made))
        raise InputError(f"Step {step.number} has the decisions {choices}.", "Choose one of them with --router.")
    return fitting[0]


def _anchored(target: str) -> str:
    """A target that is a path, made absolute."""
    is_path = any(os.path.exists(text) for text in (target, target.rpartition(":")[0]))  # noqa: PTH110  never raises
    return str(Path(target).absolute()) if is_path else target
