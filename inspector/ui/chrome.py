"""What every page shares: its frame, notices and dialogs. Users' text goes only where Markdown is not read."""

import re
import secrets
import time
import zlib
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any, Literal, NoReturn

import streamlit as st

from ..errors import InspectorError
from ..workspace.run_source import masked_message
from .components import ASSETS, asset
from .downloads import hand_over_download
from .session import arrive, cursor, workspace

ICON = str(ASSETS / "icon.svg")
IDLE_INTERVAL = 2.0  # seconds between looks at a database, to which another process may add at any time


@contextmanager
def page_frame(page: str) -> Iterator[None]:
    arrive(page)
    st.session_state.page_runs = st.session_state.get("page_runs", 0) + 1
    if "token" in st.query_params:  # it is in a cookie now, and should not be copied along with links
        del st.query_params["token"]
    st.html(f"<style>{asset('page.css')}</style>")
    st.logo(ICON)
    with reporting():
        yield
    with reporting():
        hand_over_download()
    if opened := cursor().dialog:
        opened()


def keep_up(stamp: Callable[[], Hashable]) -> Hashable:
    """Reruns the page once `stamp` gives something other than now. Call it before reading what is to be shown."""
    began = time.monotonic()
    shown = stamp()

    # A database that is slow to look at is looked at less often.
    @st.fragment(run_every=max(IDLE_INTERVAL, 10 * (time.monotonic() - began)))
    def poll() -> None:
        with reporting():
            if next(looks) and stamp() != shown:  # the first is part of this run of the page
                st.rerun()

    looks = count()
    with st.container(key="poller"):
        poll()
    return shown


@contextmanager
def reporting() -> Iterator[None]:
    """Shows an error that the user can act on, in place of the rest of the block."""
    try:
        yield
    except InspectorError as error:
        show_error(error)


def show_error(error: InspectorError) -> None:
    message, detail = (masked_message(it, show_secrets=workspace().show_secrets) for it in (str(error), error.detail))
    with notice(message, "bad", key=secrets.token_hex(4)):
        if detail:
            st.code(detail, language=None, wrap_lines=True)


def notice(text: str, tone: Literal["plain", "good", "bad"] = "plain", *, buttons: bool = False, key: str = "") -> Any:
    """A box around `text`. More can be added to it with `with`. A `key` lets the same text appear twice."""
    key = f"notice-{tone}-{zlib.crc32((key + text).encode(errors='replace'))}"
    box = st.container(key=key, horizontal=buttons, vertical_alignment="center")
    box.text(text, width="stretch")
    return box


def as_label(text: str) -> str:
    """`text` with its Markdown escaped, for the labels of widgets."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(text.split()))


def dialog(
    title: str, width: Literal["small", "medium", "large"] = "medium"
) -> Callable[[Callable[..., None]], Callable[..., NoReturn]]:
    """Calling the decorated function opens it as a dialog, which stays open while a live run reruns the page."""

    def decorate(body: Callable[..., None]) -> Callable[..., NoReturn]:
        def shown(*arguments: Any) -> None:
            with reporting():
                body(*arguments)

        def open_dialog(*arguments: Any) -> NoReturn:
            for key in [key for key in st.session_state if str(key).startswith("dialog.")]:
                del st.session_state[key]
            cursor().dialog = partial(st.dialog(title, width=width, on_dismiss=_forget_dialog)(shown), *arguments)
            st.rerun()

        return open_dialog

    return decorate


def close_dialog() -> NoReturn:
    _forget_dialog()
    st.rerun()


def _forget_dialog() -> None:
    cursor().dialog = None
