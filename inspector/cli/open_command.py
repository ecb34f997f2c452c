"""The `open` command: starts the server."""

import socket
from collections.abc import Iterable

import click

from ..errors import InputError
from ..locations import BUNDLE
from .options import chosen_interpreter, python_option

FIRST_PORT = 8501
PORTS_TRIED = 100

# Flags outrank the current folder's .streamlit/config.toml, which could otherwise switch these off.
FIXED_OPTIONS = {
    "server.headless": "true",
    "server.enableCORS": "true",
    "server.enableXsrfProtection": "true",
    "server.enableAgentApi": "false",
    "server.enableStaticServing": "false",
    "server.baseUrlPath": "",
    "browser.gatherUsageStats": "false",
    "global.developmentMode": "false",
}


@click.command("open")
@click.argument("target", default="")
@click.option("--db", default="", metavar="DB", help="A database to read: a path or a URL. Default: the workspace.")
@click.option("--port", type=click.IntRange(1, 65535), help=f"Default: the first free one from {FIRST_PORT}.")
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@click.option("--address", default="127.0.0.1", help="Listen there instead of on loopback, for other machines.")
@click.option("--read-only", is_flag=True, help="Run no code and write nothing, for sharing a team's database.")
@python_option
def open_command(
    target: str, db: str, python: str | None, port: int | None, no_browser: bool, address: str, read_only: bool
) -> None:
    """Open the debugger in a browser, on TARGET if given."""
    from streamlit.web import cli as streamlit_cli

    from ..ui.server.settings import settings
    from ..ui.session import shared_workspace

    if target and read_only:
        raise InputError("--read-only runs no code, so it cannot open a graph.", "Leave out the TARGET or the flag.")
    settings.target, settings.db, settings.read_only = target, db, read_only
    settings.python = python or ""
    if target:
        chosen_interpreter(target, python)
    settings.address, settings.open_browser = address, not no_browser
    port = _free_port(address, [port] if port else range(FIRST_PORT, FIRST_PORT + PORTS_TRIED))
    shared_workspace()  # a database that cannot be opened is reported here rather than in the page
    if not settings.is_local and not read_only:
        click.echo("Anyone with the link can run code on this machine. Add --read-only to prevent that.", err=True)
    options = FIXED_OPTIONS | {"server.address": address, "server.port": str(port)}
    flags = [f"--{name}={value}" for name, value in options.items()]
    if settings.is_local:
        flags += [f"--server.allowedHosts={host}" for host in {address, "127.0.0.1", "localhost"}]
    streamlit_cli.main(["run", str(BUNDLE / "app.py"), *flags], standalone_mode=False)


def _free_port(address: str, ports: Iterable[int]) -> int:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    problem = ""
    for port in ports:
        try:
            socket.create_server((address, port), family=family).close()
        except OSError as error:
            problem = f"Cannot listen on {address}, port {port}: {error.strerror}."
        else:
            return port
    raise InputError(problem, "Choose another with --port or --address.")
