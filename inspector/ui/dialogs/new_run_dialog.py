"""Starting a run: which graph, on which input, at what pace."""

from typing import Any

import streamlit as st

from ...locations import sample_behind, sample_names
from ...model.protocol.control import DEFAULT_MAX_STEPS, GraphInfo, Pace, RunSettings
from ...workspace.chosen_code import sample_model_note
from ...workspace.facade import RunRef
from ...workspace.typed_values import parse_value
from ..chrome import close_dialog, dialog, notice, reporting
from ..sections.input_form import input_form
from ..sections.settings_form import SettingsForm
from ..session import cursor, workspace
from .attach_dialog import TARGET_FORMS, is_loaded, pick_graph, python_field
from .breakpoints_dialog import edit_breakpoints

_OWN = "Your own graph…"
_WAITING_SEEN = 20


@dialog("New run", "large")
def new_run_dialog(suggested: str) -> None:
    choices = st.container(horizontal=True)  # one row, so that Run and its errors fit a small screen
    with choices:
        target, python = _target_and_python(suggested)
    graph = _loaded(target, python) if target else None
    if graph is None:
        return
    starts: dict[str, Any] = workspace().inputs(graph) | {"Your own": {}}
    title = choices.selectbox("Input", list(starts), key=f"dialog.example.{graph.target}")
    with st.container():
        if cursor().run is None:
            _offer_waiting(graph)
    if graph.description:
        st.text(graph.description.strip().split("\n")[0])
    if sample_behind(graph.target):
        st.text(sample_model_note())
    typed = input_form(graph.input_schema, starts[title], f"dialog.input.{graph.target}.{title}")
    with st.container(horizontal=True):
        running, paused = st.button("Run", type="primary"), st.button("Start paused")
    outcome = st.container()  # beside the buttons, where an error is seen
    with st.expander("Config, context and breakpoints", expanded=bool((graph.context_schema or {}).get("required"))):
        form = SettingsForm(graph, RunSettings())
        max_steps = st.number_input("Pause after this many steps", 1, value=DEFAULT_MAX_STEPS, key="dialog.cap")
        edit_breakpoints(graph.target, graph.topology)
    if not (running or paused):
        return
    with outcome, reporting(), st.spinner("Starting…"):
        settings = form.read()
        run = workspace().start(
            graph,
            parse_value(typed, "The input"),
            Pace(paused=paused, max_steps=max_steps),
            edited_from=title,
            config=settings.config,
            context=settings.context,
        )
        cursor().open(run, landing="latest" if paused else "outcome")
        close_dialog()


def _offer_waiting(graph: GraphInfo) -> None:
    """Whoever restarts the server lands here, and would otherwise begin again."""
    source = workspace().source("")
    waiting = source.runs(limit=_WAITING_SEEN, statuses=("paused", "interrupted")) if source else []
    alike = (run for run in waiting if run.graph == graph.name)
    if run := next(
        (run for run in alike if workspace().thread(RunRef(thread=run.thread)).target == graph.target), None
    ):
        with notice(f"Run {run.name or run.thread} of this graph is {run.status}. {run.reason}", buttons=True):
            if st.button("Open it"):
                cursor().open(RunRef(thread=run.thread), landing="latest")
                close_dialog()


def _target_and_python(suggested: str) -> tuple[str, str]:
    known = st.session_state.setdefault(
        "dialog.known", list(dict.fromkeys(filter(None, [suggested, *workspace().code.named, *sample_names()])))
    )
    target = listed = st.selectbox("Graph", [*known, _OWN], key="dialog.graph", format_func=_short)
    if listed == _OWN:
        target = st.text_input("Where it is", key="dialog.own", placeholder="file.py", help=TARGET_FORMS).strip()
    return target, "" if listed in sample_names() else python_field(key=f"dialog.python.{listed}")


def _loaded(target: str, python: str) -> GraphInfo:
    try:
        return pick_graph(target, python)
    finally:
        if not is_loaded(target, python):
            st.button("Try again")


def _short(target: str) -> str:
    if target in sample_names():
        return f"{target} (sample)"
    return target if len(target) < 56 else f"…{target[-55:]}"
