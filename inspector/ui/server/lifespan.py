"""Prints the link once the server answers, and ends the workers when it stops."""

import asyncio
import socket
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import quote

import streamlit as st

from ...debug_log import carrying_on
from ...present.html.environment import compile_templates
from ..first_run import newest_run
from ..session import shared_workspace
from .settings import LOOPBACK, settings

_EVERY_INTERFACE = ("0.0.0.0", "::")


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    threading.Thread(target=_warm_up, daemon=True).start()
    announcing = asyncio.create_task(_announce())
    try:
        yield
    finally:
        announcing.cancel()
        shared_workspace().close()


def _warm_up() -> None:
    """Gets the first page's run ready while the browser is still loading Streamlit's scripts."""
    with carrying_on("opening the newest run ahead of the page"):  # the page meets the same fault, and reports it
        compile_templates()
        if run := newest_run(shared_workspace()):
            shared_workspace().thread(run).topology()


async def _announce() -> None:
    everywhere = settings.address in _EVERY_INTERFACE
    port = st.get_option("server.port")
    while not await _answers(LOOPBACK if everywhere else settings.address, port):
        await asyncio.sleep(0.05)
    host = socket.gethostname() if everywhere else settings.address
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}/?token={quote(settings.token)}"
    print(f"Graph Inspector is at {url}", flush=True)
    if settings.open_browser:
        await asyncio.to_thread(webbrowser.open, url)


async def _answers(host: str, port: int) -> bool:
    try:
        _, writer = await asyncio.open_connection(host, port)
    except OSError:
        return False
    writer.close()
    return True
