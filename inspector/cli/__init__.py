"""The `graph-inspector` command."""

import io
import os
import sys
import traceback
from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from typing import Final, NoReturn

import click

from .. import debug_log
from ..errors import InspectorError
from ..locations import SAMPLES
from ..present.text.terminal import STOPPED, UNUSABLE, emit, tell

# Each is imported only when it is called for, so that reading a run does not wait for what running one needs.
COMMANDS: Final = {
    "open": "open_command",
    "run": "run_commands",
    "resume": "run_commands",
    "fork": "run_commands",
    "replay": "replay_command",
    "record": "record_command",
    "runs": "read_commands",
    "show": "read_commands",
    "why": "read_commands",
    "origin": "read_commands",
    "compare": "diagnose_commands",
    "lint": "diagnose_commands",
    "routes": "diagnose_commands",
    "check": "diagnose_commands",
    "export": "export_commands",
    "test": "export_commands",
    "delete": "tending_commands",
    "prune": "tending_commands",
}
_OWN_FLAGS: Final = ("-h", "--help", "--version")


def _start_debug_log(_context: click.Context, _option: click.Parameter, is_given: bool) -> None:
    if is_given:
        os.environ[debug_log.VARIABLE] = "1"


_DEBUG: Final = click.Option(
    ["--debug"],
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_start_debug_log,
    help="Log the faults that Graph Inspector catches, on standard error.",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f".{COMMANDS[cmd_name]}", __name__), f"{cmd_name}_command")
        if _DEBUG not in command.params:
            command.params.append(_DEBUG)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] == ["--debug"] and args[1:2] and args[1] in COMMANDS:
            args = [args[1], args[0], *args[2:]]
        if not args or _belongs_to_open(args[0]):
            args = ["open", *args]
        elif args[0] not in (*COMMANDS, *_OWN_FLAGS):
            near = get_close_matches(args[0], COMMANDS, n=1)
            ctx.fail(f"There is no command {args[0]!r}." + (f" Did you mean {near[0]!r}?" if near else ""))
        return super().parse_args(ctx, args)


def _belongs_to_open(word: str) -> bool:
    """Whether a first argument is a flag or a target, rather than a command or a slip in typing one."""
    if word in COMMANDS or word in _OWN_FLAGS:
        return False
    return not word.isalpha() or Path(word).exists() or (SAMPLES / f"{word}.py").exists()


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="graph-inspector", message="%(prog)s %(version)s")
def commands() -> None:
    """A local debugger for LangGraph that tells which field drove each routing decision.

    Without a command, it opens the debugger in a browser. A TARGET is file.py[:name], module:name,
    langgraph.json[:graph], a folder that holds one, or a sample's name.
    """


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    words = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal's encoding may lack the state's script
    try:
        sys.exit(commands.main(words, "graph-inspector", standalone_mode=False, windows_expand_args=False) or 0)
    except (click.Abort, KeyboardInterrupt):
        _leave(words, "Stopped.", status=STOPPED)
    except click.ClickException as error:
        context = error.ctx if isinstance(error, click.UsageError) else None
        _leave(words, error.format_message(), f"See `{context.command_path} --help`." if context else "")
    except InspectorError as error:
        _leave(words, error.cause, error.next_step, error.detail)
    except Exception as error:
        debug_log.log_caught("running the command")
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"Graph Inspector failed at {Path(frame.filename).name}:{frame.lineno}: {error!r}."
        _leave(words, cause, "Please report this. --debug shows how it got there.")


def _leave(words: list[str], cause: str, next_step: str = "", detail: str = "", *, status: int = UNUSABLE) -> NoReturn:
    """The words are searched for flags because the fault may be that they could not be parsed."""
    from ..present.json_documents import encode, error_document
    from ..workspace.run_source import masked_message

    if words[:1] == ["record"]:
        words = []  # its flags are those of the command that it runs
    texts = f"{cause} {next_step}".strip(), detail
    message, detail = (masked_message(text, show_secrets="--show-secrets" in words) for text in texts)
    tell(f"{detail.rstrip()}\n\n" * bool(detail) + f"Error: {message}\n")
    if "--json" in words:
        emit(encode(error_document(message, detail)))
    sys.exit(status)
