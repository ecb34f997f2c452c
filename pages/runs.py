"""The runs of a database, those that need attention first."""

import math
from collections.abc import Sequence

import streamlit as st

from inspector.export.csv_tables import to_csv
from inspector.model.runs import Run
from inspector.present.labels import counted
from inspector.ui.chrome import notice
from inspector.ui.dialogs.export_dialogs import export_dialog
from inspector.ui.dialogs.housekeeping_dialogs import annotate_dialog, delete_dialog
from inspector.ui.sections.compare_sides import compare_runs
from inspector.ui.sections.database_picker import pick_database
from inspector.ui.sections.runs_table import PAGE_SIZE, Filters, filters, rows, search_progress, searched
from inspector.ui.session import open_in_debugger, shared_workspace, workspace
from inspector.workspace.facade import RunRef
from inspector.workspace.run_source import RunSource


def table(key: str, source: RunSource) -> None:
    if source.losses:
        st.caption("An Agent Server, read-only. A run's steps are fetched when it is opened or searched.")
    wanted = filters()
    with st.container():  # always there, so that the table below keeps its place
        if search := searched(source, wanted):
            search_progress(search)
    passing = list(search.found) if search else None
    total = wanted.count(source) if passing is None else len(passing)
    if not total:
        notice("No run passes these filters." if source.count() else "This database holds no runs yet.")
        return
    buttons, grid = st.container(horizontal=True, vertical_alignment="center"), st.container()
    pages = math.ceil(total / PAGE_SIZE)
    start = PAGE_SIZE * (st.pagination(pages, key=f"runs.page.{key}.{total}") - 1) if pages > 1 else 0
    runs = wanted.runs(source, start, PAGE_SIZE) if passing is None else passing[start : start + PAGE_SIZE]
    selection = grid.dataframe(
        rows(runs),
        hide_index=True,
        height=min(560, 35 * len(runs) + 38),
        on_select="rerun",
        selection_mode=["multi-row", "single-cell"],
        key=f"runs.table.{hash(tuple(run.thread for run in runs))}",
    ).selection
    if selection.cells:
        open_in_debugger(RunRef(db=key, thread=runs[selection.cells[0][0]].thread))
    with buttons:
        st.markdown(f"**{counted(total, 'run')}** :gray[Click one to open it, or tick some:]", width="content")
        actions(key, [runs[row] for row in selection.rows])
        st.download_button("CSV", lambda: as_csv(key, wanted, passing), "runs.csv", icon=":material/download:")


def as_csv(key: str, wanted: Filters, passing: Sequence[Run] | None) -> bytes:
    """The runs are listed again, since a file is masked even while this tab shows secrets."""
    source, threads = shared_workspace().source(key), {run.thread for run in passing or ()}
    assert source
    return to_csv(rows([run for run in wanted.runs(source) if passing is None or run.thread in threads]))


def actions(key: str, ticked: Sequence[Run]) -> None:
    refs = [RunRef(db=key, thread=run.thread) for run in ticked]
    if st.button("Compare", disabled=len(refs) != 2, help="Tick two runs"):
        compare_runs((refs[1], ""), (refs[0], ""))
    if st.button("Export…", disabled=len(refs) != 1):
        export_dialog(refs[0], workspace().thread(refs[0]).branch_end())
    if not key and not workspace().read_only:
        if st.button("Name…", disabled=len(refs) != 1):
            annotate_dialog(refs[0])
        if st.button("Delete…", disabled=not refs):
            delete_dialog(refs)


with st.container(horizontal=True, vertical_alignment="center"):
    chosen = pick_database()
if opened := workspace().source(chosen):
    table(chosen, opened)
else:
    notice("Nothing has been run in this folder yet. Start a run in the debugger, or open a database.")
