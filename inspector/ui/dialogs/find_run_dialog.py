"""Choosing a run that is too old for a picker, or of another graph."""

from collections.abc import Callable

import streamlit as st

from ...present.html.runs_html import runs_html
from ...present.labels import counted
from ...workspace.facade import RunRef
from ..chrome import close_dialog, dialog
from ..components import run_list
from ..sections.runs_table import PAGE_SIZE, Filters, searched
from ..session import workspace


@dialog("Find a run", "large")
def find_run_dialog(db: str, choose: Callable[[RunRef], None]) -> None:
    source = workspace().source(db)
    assert source
    text = st.text_input("Search", placeholder="Id, name, note, error or state", key="dialog.find").strip()
    with st.container():
        found, is_over = searched(source, Filters(text=text, order="-time"), source.pulse(), "find.search")
    runs = source.runs(limit=PAGE_SIZE) if found is None else source.runs_of(found[:PAGE_SIZE])
    total = source.count() if found is None else len(found)
    words = f"The newest {len(runs)} of {total:,} runs" if total > len(runs) else f"{counted(total, 'run')} found"
    st.caption(f"{words}." if is_over else f"{words} so far.")
    if runs and (clicked := run_list(runs_html(runs), "dialog.found", text)[0]):
        choose(RunRef(db=db, thread=clicked["thread"]))
        close_dialog()
