"""How a graph uses its state: who reads and writes each field, what is wrong, and which routes it takes."""

import altair as alt
import streamlit as st

from inspector.export.csv_tables import to_csv
from inspector.model.topology import Scope
from inspector.present.html.details_html import findings_html
from inspector.present.html.results_html import check_html, matrix_html
from inspector.present.result_views import check_view
from inspector.ui.board.outline import Outline, outline_of
from inspector.ui.charts import chart_of
from inspector.ui.chrome import keep_up, notice
from inspector.ui.components import name_in_url, panel
from inspector.ui.dialogs.attach_dialog import TARGET_FORMS, confirmed_graph, use_attached_code
from inspector.ui.downloads import download_button
from inspector.ui.sections.history_chart import field_history
from inspector.ui.sections.long_term_store import browse_store
from inspector.ui.sections.routes_section import routes_across_runs
from inspector.ui.sections.run_pickers import open_run, pick_for_cursor, recent_runs
from inspector.ui.session import cursor, open_in_debugger, unread_link, workspace
from inspector.workspace.facade import RunRef


def fields(run: RunRef, outline: Outline) -> None:
    thread, leaf = outline.thread, outline.leaf
    scope = pick_scope(outline)
    used, sizes = thread.field_usage(leaf, scope)
    names = [field.name for field in used.fields]
    if not names:
        notice("This run has no state fields. The debugger shows what each task was given and what it returned.")
        return
    clicked = panel(matrix_html(used, {size.field: size.bytes for size in sizes}), "matrix")
    if clicked and clicked["kind"] == "go":
        open_in_debugger(run, task=clicked["task"])
    driving = next((cell.field for cell in used.cells if cell.drives), names[0])
    key = f"state.path.{outline.drawing.key}.{scope}"
    st.session_state[key] = clicked["path"] if clicked else st.session_state.get(key, driving)
    history, growth = st.columns(2, gap="medium")
    with history:
        path = st.selectbox("History of a field or path", names, accept_new_options=True, key=key)
        if path and (task := field_history(thread, leaf, path, scope)):
            open_in_debugger(run, task=task)
    with growth:
        st.markdown("Size of each field over the run")
        rows = [{"step": size.step.number, "field": size.field, "bytes": size.bytes} for size in sizes]
        bars = chart_of(rows).mark_bar()
        step = alt.X("step:O", axis=alt.Axis(labelAngle=0, labelOverlap=True))
        st.altair_chart(bars.encode(x=step, y="bytes:Q", color="field:N", tooltip=["field:N", "bytes:Q"]), height=320)
        table = [
            {"field": cell.field, "node": cell.actor.node, "router": cell.actor.router}
            | {"reads": len(cell.reads), "writes": len(cell.writes), "drives": len(cell.drives)}
            for cell in used.cells
        ]
        download_button("The matrix as CSV", lambda: ("fields.csv", to_csv(table)))


def pick_scope(outline: Outline) -> Scope:
    scopes = {" › ".join(visit.step.scope) or "the root graph": visit.step.scope for visit in outline.visits}
    return scopes[st.selectbox("State of", list(scopes), width=300)] if len(scopes) > 1 else ()


def findings(run: RunRef, outline: Outline) -> None:
    with st.spinner("Diagnosing…"):
        found = outline.thread.findings
    if clicked := panel(findings_html(found), "findings"):
        open_in_debugger(run, task=clicked["task"])


def code_change(run: RunRef, outline: Outline) -> None:
    if workspace().read_only:
        notice("This server is read-only, so it loads no code.")
        return
    st.write("Today's routers are asked again about every decision stored in this database. No node or model runs.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        suggested = workspace().code_for(run) or outline.thread.target
        kept = f"state.target.{suggested}"
        target = st.text_input("Graph", suggested, placeholder=TARGET_FORMS, key=kept, persist_state="session").strip()
        submitted = st.button("Check", type="primary")
    subject = run.db, target, workspace().show_secrets
    if graph := confirmed_graph(target, submitted, "Check this one"):
        with st.spinner("Asking the routers…"):
            st.session_state["state.check"] = subject, workspace().check(run.db, graph)
    checked, report = st.session_state.get("state.check", (None, None))
    if checked == subject and (clicked := panel(check_html(check_view(report)), "route-changes")):
        open_in_debugger(RunRef(db=run.db, thread=clicked["thread"]), task=clicked["task"])


def page(run: RunRef) -> None:
    with st.container(horizontal=True, gap="xsmall"):
        pick_for_cursor(run, "state")
    keep_up(lambda: workspace().revision(run))
    with st.container():
        if warning := use_attached_code(run):
            notice(warning)
    outline = outline_of(workspace().thread(run), cursor().branch, cursor().shows_idle)
    if outline is None:
        notice("This run has no steps.")
        return
    tabs = {
        "fields": ("Fields", fields),
        "findings": ("Findings", findings),
        "store": ("Store", lambda run, _: browse_store(run)),
        "routes": ("Routes across runs", lambda run, _: routes_across_runs(run)),
        "check": ("What would my change do?", code_change),
    }
    # Streamlit forgets the open tab when the page is left.
    linked = unread_link().get("show", "")
    if linked in tabs or "state.tab" not in st.session_state:
        st.session_state["state.first"] = linked if linked in tabs else st.session_state.get("state.shown", "fields")
    titles, first = [title for title, _ in tabs.values()], tabs[st.session_state["state.first"]][0]
    for name, tab in zip(tabs, st.tabs(titles, default=first, key="state.tab", on_change="rerun"), strict=True):
        if tab.open:
            st.session_state["state.shown"] = name
            name_in_url({"db": run.db, "run": run.thread, "branch": cursor().branch, "show": name})
            with tab:
                tabs[name][1](run, outline)


with st.container():  # always there, so that a notice does not move the rest
    opened = open_run()
if opened is None and (newest := recent_runs(workspace().first_db)):
    cursor().open(RunRef(db=workspace().first_db, thread=newest[0].thread))
if opened := cursor().run:
    page(opened)
else:
    notice("There is no run to look at yet. Start one in the debugger, or open a database on the Runs page.")
