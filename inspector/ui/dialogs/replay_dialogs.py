"""Starting a replay of one run, or of all the runs of a graph."""

import streamlit as st

from ...model.runs import Step
from ...present.labels import counted
from ...present.replay_view import batch_heading, effects_sentence, replay_view
from ...workspace.facade import RunRef
from ...workspace.replays import Replayed, Skipped
from ..chrome import dialog, notice
from ..sections.compare_sides import compare_runs
from ..session import cursor, workspace


def replay(run: RunRef, leaf: Step) -> None:
    """Asks first if the run was seen to have effects."""
    (_confirm_dialog if workspace().thread(run).effects(leaf) else _start)(run, leaf)


@dialog("Replay")
def _confirm_dialog(run: RunRef, leaf: Step) -> None:
    st.text("No model, tool or retriever is called, and the store is not changed.")
    notice(effects_sentence(workspace().thread(run).effects(leaf)))
    if st.button("Replay anyway", type="primary"):
        _start(run, leaf)


def _start(run: RunRef, leaf: Step) -> None:
    with st.spinner("Replaying…"):
        cursor().open(started := workspace().replay(run, leaf.id))
    st.session_state.awaited_replay = started
    st.rerun()


@dialog("Replay all runs", "large")
def replay_all_dialog(run: RunRef) -> None:
    """Those of the same graph as `run`, in its database."""
    space = workspace()
    if "dialog.replayed" not in st.session_state:
        graph = space.graph_of(run)
        st.text(f"Runs today's {graph.name} on every stored run of it, with the recorded replies. No model is called.")
        st.text(effects_sentence(space.thread(run).effects()))
        if not st.button("Replay them", type="primary"):
            return
        bar, outcomes = st.progress(0.0, "Starting…"), []
        for outcome, total in space.replay_all(run):
            outcomes.append(outcome)
            bar.progress(len(outcomes) / total, f"Replayed {len(outcomes):,} of {counted(total, 'run')}")
        st.session_state["dialog.replayed"] = outcomes
        st.rerun(scope="fragment")
    _results(st.session_state["dialog.replayed"])


def _results(outcomes: list[Replayed | Skipped]) -> None:
    reports = [it.report for it in outcomes if isinstance(it, Replayed)]
    differing, skipped = [it for it in reports if it.difference], [it for it in outcomes if isinstance(it, Skipped)]
    notice(batch_heading(len(reports), len(differing), len(skipped)), "bad" if differing or skipped else "good")
    for report in differing:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(f"{report.copied_from or report.original}: {replay_view(report).heading}", width="stretch")
            if st.button("Compare", key=f"dialog.compare.{report.thread}"):
                cursor().dialog = None
                compare_runs((RunRef(thread=report.original), ""), (RunRef(thread=report.thread), ""))
    for thread, reason in skipped:
        st.text(f"{thread} could not be replayed. {reason}")
