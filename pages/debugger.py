"""One run under one cursor: its steps, its graph, why it went there and what changed."""

import streamlit as st

from inspector.errors import NotFoundError
from inspector.ui.board.board import board
from inspector.ui.board.outline import outline_of
from inspector.ui.chrome import keep_up, notice
from inspector.ui.dialogs.attach_dialog import use_attached_code
from inspector.ui.first_run import choose_run
from inspector.ui.sections.live_status import follow, notices, stamp
from inspector.ui.sections.next_turn import CHAT_HEIGHT, chat_box, chat_field
from inspector.ui.sections.toolbar import branch_status, new_run_button, toolbar
from inspector.ui.session import cursor, workspace
from inspector.workspace.facade import RunRef


def debugger(run: RunRef) -> None:
    shown = stamp(run)  # first, so that a step which arrives meanwhile is explained by the next rerun
    warning = use_attached_code(run)
    thread = workspace().thread(run)
    if outline := outline_of(thread, at.branch, at.shows_idle):
        status = branch_status(run, outline)
        toolbar(run, outline, at)
        with st.container(key="notices", gap="xsmall"):
            notices(run, outline, at, status)
            if warning:
                notice(warning)
        field = None if workspace().read_only else chat_field(outline)
        board(outline, at, reserve=CHAT_HEIGHT if field else 12)
        if field:
            chat_box(run, outline.leaf, field, status)
    else:
        notice(f"This run has no steps. {thread.run.reason}")
        nothing_to_show()
    follow(run, shown)


def nothing_to_show() -> None:
    with st.container(horizontal=True):
        if not workspace().read_only:
            new_run_button(primary=True)
        st.page_link("pages/runs.py", label="Browse runs, or open a database")


at = cursor()
if at.run is None:
    choose_run(at)
if at.run is None:
    keep_up(lambda: at.run)  # a run may be on its way, from a dialog that was closed too soon
    st.subheader("No run is open", anchor=False)
    nothing_to_show()
else:
    try:
        debugger(at.run)
    except NotFoundError as error:
        notice(error.cause, "bad")
        nothing_to_show()
