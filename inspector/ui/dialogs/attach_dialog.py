"""Choosing code: a sample or the user's own graph. Nothing is imported until the user asks."""

from collections.abc import Callable, Sequence

import streamlit as st

from ...model.protocol.control import GraphInfo
from ...workspace.facade import RunRef
from ...workspace.run_source import RunSource
from ...workspace.workers.interpreters import OURS, interpreter_for
from ..chrome import as_label, close_dialog, dialog, notice
from ..server.settings import settings
from ..session import workspace

TARGET_FORMS = "file.py, file.py:name, module:name, langgraph.json or a folder that holds one"


def with_code(run: RunRef, then: Callable[[], object]) -> None:
    """Does `then`, after asking which code to load if the user has not said yet."""
    if workspace().code_for(run):
        then()
    else:
        attach_dialog(run, then)


def with_target(run: RunRef, then: Callable[[str], object]) -> None:
    """As `with_code`, for what needs only to know which graph it is."""
    if target := workspace().target_of(run):
        then(target)
    else:
        attach_dialog(run, lambda: then(workspace().target_of(run)))


def source_with_code(db: str) -> RunSource | None:
    """For what looks into many runs, with no one of them open."""
    _load_named_target(db)
    with st.spinner("Loading the graph…"):
        return workspace().source(db, with_code=True)


def use_attached_code(run: RunRef) -> str:
    """Explains what is new in the run, with code that was attached to its database or named as `open TARGET`.

    Returns a warning if that code may not be the run's.
    """
    _load_named_target(run.db)
    with st.spinner("Evaluating the routers…"):
        return workspace().explain(run)


def _load_named_target(db: str) -> None:
    space = workspace()
    if settings.target and db == space.first_db and not st.session_state.get("target_tried"):
        st.session_state.target_tried = True
        with st.spinner("Loading the graph…"):
            graphs = space.graphs(settings.target)
        if settings.db:
            space.offer(db, graphs)


def explain_together(runs: Sequence[RunRef]) -> None:
    """For a page that has no Why panel to offer it: uses attached code, and asks for any that is lacking."""
    warnings = dict.fromkeys(filter(None, map(use_attached_code, runs)))
    space = workspace()
    bare = next((run for run in runs if not space.thread(run).is_explained), None)
    if bare and not space.read_only:
        text = " ".join(warnings) or "Without its code, a run shows which edges it took but not why."
        with notice(text, buttons=True):
            if st.button("Attach code…"):
                attach_dialog(bare, None)
    elif warnings:
        notice(" ".join(warnings))


def python_field(value: str = "", key: str | None = None) -> str:
    """Its label names the flag, since that is what the errors about an interpreter advise."""
    return st.text_input(
        "Python that runs it (`--python`)",
        value,
        key=key,
        placeholder="Optional, such as .venv or .venv/bin/python",
        help="The environment in which your project's packages are installed. Left empty, it is the one last chosen "
        "for this graph, else an active or nearby environment that has LangGraph, else Graph Inspector's own.",
    ).strip(" \"'")


def is_loaded(target: str, python: str) -> bool:
    """Whether this dialog has already loaded it."""
    return bool(st.session_state.get("dialog.loaded") == (target, python))


def pick_graph(target: str, python: str = "") -> GraphInfo:
    """Loads `target`, and offers a choice when it holds several graphs."""
    with st.spinner("Loading the graph…"):
        graphs = workspace().graphs(target, python=python, reload=not is_loaded(target, python))
    st.session_state["dialog.loaded"] = target, python
    if (interpreter := workspace().code.interpreter(target)) != OURS:
        st.caption(as_label(f"Python: {interpreter}"))
    if len(graphs) == 1:
        return graphs[0]
    labels = [graph.target.rpartition(":")[2] for graph in graphs]
    return graphs[st.selectbox("It holds several graphs", range(len(graphs)), format_func=labels.__getitem__)]


def confirmed_graph(target: str, submitted: bool, verb: str, python: str = "") -> GraphInfo | None:
    """The graph that was just asked for. A target with several takes one more click, on a button that says `verb`."""
    if not target or not (submitted or is_loaded(target, python)):
        return None
    graph = pick_graph(target, python)
    return graph if (submitted if len(workspace().graphs(target)) == 1 else st.button(verb)) else None


@dialog("Attach code")
def attach_dialog(run: RunRef, then: Callable[[], object] | None) -> None:
    sequel = (
        "What you asked for needs it, and goes ahead once it is attached."
        if then
        else "Decisions that were not recorded are then explained by evaluating the routers again on the stored "
        "state. No node runs for that."
    )
    st.write(f"Attaching imports the graph's code, so attach only what you trust. {sequel}")
    thread = workspace().thread(run)
    attached = workspace().attached_to(run)
    suggested = attached or thread.target or next(iter(workspace().code.named), "")
    recorded = interpreter_for(suggested, workspace().code.python, thread.python)
    with st.form("dialog.attach", border=False):
        target = st.text_input("Graph", suggested, placeholder=TARGET_FORMS).strip()
        shown = recorded.path if recorded.how in ("named", "recorded") else ""
        python = python_field(shown)
        submitted = st.form_submit_button("Attach", type="primary")
    st.caption("It stays attached for every run in this database that it fits, also after a restart.")
    if attached and st.button("Detach", help="Stop using this code for the runs in this database"):
        workspace().detach(run)
        close_dialog()
    if graph := confirmed_graph(target, submitted, "Attach this one", python):
        st.session_state["dialog.chosen"] = target, graph
    asked_for, graph = st.session_state.get("dialog.chosen", (None, None))
    if graph and asked_for == target and _is_accepted(thread.misfit(graph)):
        del st.session_state["dialog.chosen"]
        with st.spinner("Evaluating the routers…"):
            workspace().attach(run, graph)
        if then:
            then()
        close_dialog()


def _is_accepted(warning: str) -> bool:
    if warning:
        notice(warning, "bad")
    return not warning or st.button("Attach anyway")
