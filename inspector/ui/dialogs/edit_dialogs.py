"""Changing state at a step: to see where a router would go, or to fork the run from there."""

import json
from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from ...errors import InputError
from ...model.decisions import Decision
from ...model.paths import parse_path, value_at
from ...model.previews import MASK
from ...model.protocol.control import Edit, ForkPreview, Pace, RunSettings
from ...model.runs import Step
from ...model.timeline import Visit
from ...model.values import MISSING, to_json
from ...present.html.results_html import preview_html
from ...present.labels import node_label
from ...present.result_views import preview_view, what_if_view
from ...workspace.facade import RunRef
from ...workspace.typed_values import parse_replacement
from ..chrome import as_label, close_dialog, dialog
from ..components import panel
from ..sections.settings_form import changed_settings
from ..session import cursor, workspace

_REUSE = (
    "A model, tool or retriever call whose request is unchanged gets the reply that it got on this branch, for free. "
    "Any other call is really made, and so are those of a step that you run again."
)


def open_fork(leaf: Step, fork: Callable[[], RunRef]) -> None:
    with st.spinner("Forking…"):
        cursor().open(fork())
        cursor().forked_from = leaf.id
    close_dialog()


@dialog("What if…")
def what_if_dialog(run: RunRef, leaf: Step, visit: Visit) -> None:
    st.caption("Change a value and the real router is asked again, on a copy. No node runs.")
    decisions = workspace().thread(run).decisions_of(visit.step, visit.task)
    edits = _edits(run, visit.step, decisions, for_fork=False)
    with st.spinner("Asking the router…"):
        now = workspace().what_if(run, visit.task.id, edits)
    panel(preview_html(what_if_view(now, decisions)), "what-if")
    if st.button("Fork with it", type="primary", disabled=not edits):
        open_fork(leaf, lambda: workspace().fork(run, visit.step.id, edits, rerun=False, pace=Pace(), reused=leaf.id))


@dialog("Fork")
def fork_dialog(run: RunRef, leaf: Step, visit: Visit) -> None:
    step, thread = visit.step, workspace().thread(run)
    nodes = ", ".join(dict.fromkeys(node_label(task.node) for task in step.tasks))
    st.text(
        f"A new branch from {'inner ' if visit.depth else ''}step {step.number} ({nodes}). The original stays as it is."
    )
    if run.db:
        st.caption("The thread is copied to the workspace first. Its own database is never written.")
    is_pending = step.source == "pending"
    rerun = is_pending or st.toggle(
        "Run this step again",
        key="dialog.rerun",
        help="Branch off before the step, with today's code. This is how to try a fixed node, or change the route "
        "of a node that returns a Command.",
    )
    base = thread.timeline.parent(step) if rerun else step
    decisions = thread.decisions_of(step, visit.task)
    if not rerun and any(decision.kind == "command" for decision in decisions):
        st.caption("This node chose its route itself, with a Command. To change that route, run the step again.")
    edits = _edits(run, base or step, decisions, for_fork=True)
    form = changed_settings(run, step)
    settings = form.read() if form else None
    preview = st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        go = st.button("Fork and run", type="primary")
        paused = st.checkbox("Start paused", key="dialog.paused")
        reuse = st.checkbox("Reuse recorded replies", True, key="dialog.reuse", help=_REUSE)
    if go:
        pace = Pace(paused=paused)
        fork = partial(workspace().fork, run, step.id, edits, rerun=rerun, pace=pace, settings=settings)
        open_fork(leaf, lambda: fork(reused=leaf.id if reuse else None))
    with preview:
        panel(preview_html(preview_view(_preview(run, step, edits, rerun, settings), decisions)), "fork-preview")


def _preview(run: RunRef, step: Step, edits: Sequence[Edit], rerun: bool, settings: RunSettings | None) -> ForkPreview:
    asked = repr((edits, rerun, settings))
    if st.session_state.get("dialog.preview", ("",))[0] != asked:
        with st.spinner("Working out what would happen…"):
            found = workspace().preview(run, step.id, edits, rerun=rerun, settings=settings)
        st.session_state["dialog.preview"] = asked, found
    preview: ForkPreview = st.session_state["dialog.preview"][1]
    return preview


def _edits(run: RunRef, step: Step, decisions: Sequence[Decision], *, for_fork: bool) -> list[Edit]:
    """A row for each path to change. A value that is left as it was shown is no edit, so a mask is never written."""
    thread = workspace().thread(run)
    state = thread.state(step).as_seen
    driving = [cause.path for decision in decisions for cause in decision.explanation.driven_by if cause.path]
    graph = thread.topology(step).inside(step.scope)
    declared = {field.name: field.type for field in graph.fields} if graph else {}
    paths = st.multiselect(
        "Paths to change",
        list(dict.fromkeys([*driving, *state, *declared])),
        default=list(dict.fromkeys(driving))[:3],
        accept_new_options=True,
        placeholder="Choose a field, or type a path such as review.score",
        key="dialog.paths",
    )
    edits = []
    for path in paths:
        value = value_at(state, parse_path(path))
        shown = "" if value is MISSING else json.dumps(to_json(value), ensure_ascii=False)
        name, box, how = st.columns([3, 6, 2.2], vertical_alignment="center")
        name.text(path)
        key = f"dialog.value.{path}"
        # What has been typed outlives a change of the step that is being edited.
        if key not in st.session_state or st.session_state[key] == st.session_state.get(f"{key}.shown"):
            st.session_state[key] = shown
        st.session_state[f"{key}.shown"] = shown
        typed = box.text_input(
            f"New {as_label(path)}",
            key=key,
            label_visibility="collapsed",
            placeholder="not set" if value is MISSING else "empty",
            live=not for_fork,
        )
        appends = for_fork and isinstance(value, list) and how.checkbox("Append", key=f"{key}.append")
        if typed != shown and (typed.strip() or not (appends or value is MISSING)):
            if MASK in shown and MASK in typed:
                raise InputError(f"The new {path} still holds a masked secret.", "Edit a narrower path instead.")
            new = parse_replacement(typed, value, declared.get(path, ""), f"The new {path}")
            edits.append(Edit(path=path, value=new, append=appends))
    return edits
