"""Files that the page saves.

`st.download_button` alone saves what the last run made, which misses a choice that is still on its way, such as a field
to leave out. So an ordinary button has the file made, and the page then presses a hidden download button.
"""

import time
from collections.abc import Callable

import streamlit as st

from .components import component
from .session import Download, cursor

_OFFERED_SECONDS = 60  # Streamlit discards a file that is no longer offered, even on its way to the browser


def download_button(label: str, make: Callable[[], tuple[str, bytes]], *, primary: bool = False) -> None:
    """`make` gives the file's name and content. It is saved even if its dialog is closed meanwhile."""
    if st.button(label, icon=":material/download:", type="primary" if primary else "secondary"):
        cursor().download = Download(make)
        _prepared()  # here, so that an error shows beside the choices that caused it
        st.rerun()


def hand_over_download() -> None:
    download = _prepared()
    if download and download.file and time.monotonic() < download.made + _OFFERED_SECONDS:
        name, content = download.file
        with st.container(key="offstage-download"):
            st.download_button("Save", content, name, key=download.key, on_click="ignore")
            component("download")(data=download.key)
    elif download:
        cursor().download = None


def _prepared() -> Download | None:
    tab = cursor()
    if (download := tab.download) and not download.file:
        with st.spinner("Preparing…"):
            try:
                download.file, download.made = download.make(), time.monotonic()
            except Exception:
                tab.download = None  # or every later run would fail the same way
                raise
    return download
