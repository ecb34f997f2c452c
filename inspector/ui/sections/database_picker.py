"""Choosing a database, and opening another by path, URL or upload."""

import streamlit as st

from ..chrome import close_dialog, dialog
from ..session import cursor, workspace
from .run_pickers import pick


def current_database() -> str:
    run = cursor().run
    key: str = st.session_state.get("database", run.db if run else workspace().first_db)
    return key if key in workspace().database_labels() else workspace().first_db


def pick_database() -> str:
    space, current = workspace(), current_database()
    key = st.session_state.database = pick("Database", space.database_labels(), current, "database.picker", 420)
    if key != current:
        st.rerun()
    if not space.read_only and st.button("Open a database…", icon=":material/database:"):
        _open_dialog()
    return key


@dialog("Open a database")
def _open_dialog() -> None:
    st.write(
        "Any database that LangGraph's SQLite or Postgres saver writes, or the URL of `langgraph dev` or another "
        "Agent Server. It is opened read-only."
    )
    with st.form("dialog.location", border=False):
        location = st.text_input(
            "Path or URL",
            type="password" if st.session_state.get("dialog.hidden") else "default",
            placeholder="runs.sqlite, postgresql://user@host/db or http://127.0.0.1:2024",
            autocomplete="off",
        )
        by_location = st.form_submit_button("Open", type="primary")
    st.toggle("Hide what I type", key="dialog.hidden")
    files = st.file_uploader(
        "Or upload a SQLite file",
        accept_multiple_files=True,
        key="dialog.upload",
        help="If a file of the same name ending in -wal is beside it, upload both: that one holds the newest steps.",
    )
    if by_location and location.strip():
        st.session_state.database = workspace().add_database(location.strip().strip("\"'"))
        close_dialog()
    if files and st.button("Open the upload", type="primary"):
        st.session_state.database = workspace().add_upload({file.name: file.getvalue() for file in files})
        close_dialog()
