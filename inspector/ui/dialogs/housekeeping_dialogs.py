"""Naming and deleting the workspace's runs."""

from collections.abc import Sequence

import streamlit as st

from ...model.previews import shortened
from ...present.labels import counted
from ...workspace.facade import RunRef
from ..chrome import close_dialog, dialog
from ..session import cursor, workspace


@dialog("Name and note")
def annotate_dialog(run: RunRef) -> None:
    known = workspace().thread(run).run
    with st.form("dialog.annotation", border=False):
        name, note = st.text_input("Name", known.name), st.text_area("Note", known.note)
        saved = st.form_submit_button("Save", type="primary")
    if saved:
        workspace().annotate(run.thread, name.strip(), note.strip())
        close_dialog()


@dialog("Delete", "small")
def delete_dialog(runs: Sequence[RunRef]) -> None:
    st.write(f"Delete {counted(len(runs), 'run')} from the workspace, with every branch? This cannot be undone.")
    st.text(shortened(", ".join(run.thread for run in runs), 400))
    if st.button("Delete", type="primary"):
        for run in runs:
            workspace().delete(run.thread)
        if cursor().run in runs:
            cursor().run = None
        close_dialog()
