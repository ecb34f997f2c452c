"""The runs of a database, those that need attention first."""

import math
from collections.abc import Hashable, Sequence

import streamlit as st

from inspector.export.csv_tables import to_csv
from inspector.model.runs import RunSummary
from inspector.present.html.runs_html import runs_html
from inspector.present.labels import counted
from inspector.present.run_rows import run_rows
from inspector.ui.chrome import keep_up, notice
from inspector.ui.components import name_in_url, run_list
from inspector.ui.dialogs.attach_dialog import source_with_code, with_code
from inspector.ui.dialogs.export_dialogs import export_dialog
from inspector.ui.dialogs.housekeeping_dialogs import annotate_dialog, delete_dialog
from inspector.ui.dialogs.replay_dialogs import replay_all_dialog
from inspector.ui.downloads import download_button
from inspector.ui.sections.compare_sides import compare_runs
from inspector.ui.sections.database_picker import pick_database
from inspector.ui.sections.runs_table import ORDER, PAGE_SIZE, Filters, filters, searched, set_filters
from inspector.ui.session import open_in_debugger, shared_workspace, unread_link, workspace
from inspector.workspace.facade import RunRef
from inspector.workspace.run_source import RunSource

WORKSPACE = "workspace"  # in a link, since its own key is empty and no `db` means the one given to `open`


def table(key: str, source: RunSource, wanted: Filters, pulse: Hashable) -> None:
    with st.container():  # always there, so that the table below keeps its place
        passing, is_over = searched(source, wanted, pulse, "runs.search")
    total = wanted.count(source) if passing is None else len(passing)
    if not total:
        if is_over:
            notice("No run passes these filters." if source.count() else "This database holds no runs yet.")
        return
    buttons, grid = st.container(horizontal=True, vertical_alignment="center"), st.container()
    pages, listing = math.ceil(total / PAGE_SIZE), f"{key}.{hash(wanted)}"
    page = st.pagination(pages, key=f"runs.page.{listing}", persist_state="session") if pages > 1 else 1
    start = PAGE_SIZE * (page - 1)
    runs = wanted.runs(source, start, PAGE_SIZE) if passing is None else source.runs_of(passing[start:][:PAGE_SIZE])
    if not runs:  # deleted since they were counted, which the next look at the database will notice
        return
    unticked = st.session_state.get("runs.unticked", 0)
    with grid:
        clicked, names = run_list(runs_html(runs, wanted.order), f"runs.list.{key}.{unticked}", f"{listing}.{page}")
    if clicked and clicked["kind"] == "sort":
        st.session_state[ORDER] = clicked["order"]
        st.rerun()
    elif clicked:
        open_in_debugger(RunRef(db=key, thread=clicked["thread"]))
    ticked = sorted(source.runs_of(names), key=lambda run: run.updated or 0, reverse=True)
    with buttons:
        hint = f"{len(ticked):,} ticked:" if ticked else "Click one to open it, or tick some:"
        st.markdown(f"**{counted(total, 'run')}** :gray[{hint}]", width="content")
        actions(key, ticked, runs[0])
        if is_over:  # or the file would lack the runs that are yet to be found
            download_button("CSV", lambda: ("runs.csv", as_csv(key, wanted, passing)))
        if ticked:  # some may be on other pages, or filtered out
            st.button(
                "Untick all", type="tertiary", on_click=st.session_state.update, args=({"runs.unticked": unticked + 1},)
            )


def as_csv(key: str, wanted: Filters, passing: Sequence[str] | None) -> bytes:
    """The runs are listed again, since a file is masked even while this tab shows secrets."""
    source = shared_workspace().source(key)
    assert source
    return to_csv(run_rows(wanted.runs(source) if passing is None else source.runs_of(passing)))


def actions(key: str, ticked: Sequence[RunSummary], first: RunSummary) -> None:
    refs = [RunRef(db=key, thread=run.thread) for run in ticked]
    if st.button("Compare", disabled=len(refs) != 2, help="Tick two runs"):
        compare_runs((refs[1], ""), (refs[0], ""))
    if st.button("Export…", disabled=len(refs) != 1):
        export_dialog(refs[0], workspace().thread(refs[0]).branch_end())
    which = "Today's code on every run of one graph: that of the first run ticked, or listed"
    if not workspace().read_only and not first.served and st.button("Replay all…", help=which):
        like = refs[0] if refs else RunRef(db=key, thread=first.thread)
        with_code(like, lambda: replay_all_dialog(like))
    if not key and not workspace().read_only:
        if st.button("Name…", disabled=len(refs) != 1):
            annotate_dialog(refs[0])
        if st.button("Delete…", disabled=not refs):
            delete_dialog(refs)


def pulse_of(key: str) -> Hashable:
    source = workspace().source(key)
    return source and source.pulse()


def follow_link(link: dict[str, str]) -> None:
    if link.keys() & {"db", *Filters().link()}:
        set_filters(link)
        st.session_state.database = "" if link.get("db") == WORKSPACE else link.get("db", workspace().first_db)
    if link.get("db", WORKSPACE) not in (WORKSPACE, *workspace().database_labels()):
        notice("This link is to a database that is not open. Choose Open a database… to open it again.", "bad")


def page() -> None:
    with st.container():
        follow_link(unread_link())
    with st.container(horizontal=True, vertical_alignment="center"):
        key = pick_database()
    named = {"db": key or (WORKSPACE if workspace().first_db else "")}
    pulse = keep_up(lambda: pulse_of(key))
    if (source := workspace().source(key)) is None:
        name_in_url(named)
        notice("Nothing has been run in this folder yet. Start a run in the debugger, or open a database.")
        return
    if source.losses:
        st.caption("An Agent Server, read-only. A run's steps are fetched when it is opened or searched.")
    wanted = filters()
    name_in_url(named | wanted.link())
    with st.container():
        if wanted.where or wanted.edge:  # checkpoints hold no defaults, and old ones no plain edges
            source = source_with_code(key) or source
    table(key, source, wanted, pulse)


page()
