"""Which run the debugger shows when the link names none."""

import threading

import streamlit as st

from ..model.protocol.control import Pace
from ..workspace.facade import RunRef, Workspace
from .dialogs.new_run_dialog import new_run_dialog
from .server.settings import settings
from .session import Cursor, workspace

FIRST_SAMPLE = "rag_qa"

_first_run = threading.Lock()  # two tabs that open at once share one first run


def newest_run(space: Workspace) -> RunRef | None:
    source = space.source(space.first_db)
    thread = next(source.newest_first(), None) if source else None
    return None if thread is None else RunRef(db=space.first_db, thread=thread)


def choose_run(cursor: Cursor) -> None:
    """The graph named on the command line, else the newest run, else a first run of a sample."""
    space = workspace()
    if settings.target and not settings.db and not space.has_started:
        if not st.session_state.get("offered_target"):
            st.session_state.offered_target = True
            new_run_dialog(settings.target)
        return
    with _first_run:
        if newest := newest_run(space):
            cursor.open(newest)
        elif not space.first_db and not space.read_only:
            with st.spinner("Running a sample graph…"):
                run = space.start(space.graphs(FIRST_SAMPLE)[0], None, Pace())
                space.steer(run, "wait")
            cursor.open(run, landing="first decision")
