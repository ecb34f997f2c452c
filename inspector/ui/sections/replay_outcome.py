"""How a replay went, above the debugger and at the top of Compare, with the ways to go on."""

from functools import partial
from typing import Literal

import streamlit as st

from ...analysis.replay.report import ReplayReport
from ...errors import NotFoundError
from ...model.runs import Step
from ...present.html.replay_html import replay_html
from ...present.replay_view import replay_view
from ...workspace.facade import RunRef
from ..chrome import notice
from ..components import panel
from ..dialogs.attach_dialog import with_code
from ..session import cursor, open_in_debugger, workspace
from .compare_sides import Branch, compare_runs

_TONES: dict[str, Literal["good", "bad", "plain"]] = {"same": "good", "differs": "bad", "open": "plain"}


def replay_notice(run: RunRef, leaf: Step) -> None:
    """A replay that was started in this tab opens in Compare once it is seen to differ."""
    progress = workspace().progress(run)
    if (progress and not progress.held) or (report := _report(run, leaf)) is None:
        return
    sides = (RunRef(db=run.db, thread=report.original), report.original_leaf), (run, "")
    if not progress and st.session_state.get("awaited_replay") == run:
        del st.session_state["awaited_replay"]
        if report.difference:
            compare_runs(*sides)
    view = replay_view(report)
    with notice(f"A replay of {report.original}. {view.heading} {view.tally}", _TONES[view.tone], buttons=True):
        _ways_on(run, leaf, report)
        if st.button("Compare", key="replay.compare"):
            compare_runs(*sides)


def first_difference(sides: list[Branch]) -> None:
    """If the right side is a replay of the left."""
    (original, _), (run, branch) = sides
    leaf = workspace().thread(run).branch_end(branch)
    report = _report(run, leaf) if leaf else None
    if leaf is None or report is None or RunRef(db=run.db, thread=report.original) != original:
        return
    with st.container(border=True, key="first-difference", gap="xsmall"):
        panel(replay_html(replay_view(report)), "replay")
        with st.container(horizontal=True):
            _ways_on(run, leaf, report)
            if report.difference and st.button("Open that step", key="replay.open"):
                open_in_debugger(run, task=report.difference.task_id)


def _report(run: RunRef, leaf: Step) -> ReplayReport | None:
    try:
        return workspace().thread(run).replay_report(leaf)
    except NotFoundError:
        notice("This is a replay of a run that is no longer stored.")
        return None


def _ways_on(run: RunRef, leaf: Step, report: ReplayReport) -> None:
    if workspace().read_only or run.db:
        return
    if report.can_go_live and st.button(
        "Go on with real calls", key="replay.live", help="Requests that still match stay free"
    ):
        with_code(run, partial(_go_on, run, leaf, live=True))
    accepting = "For a prompt that differs only by the time or by chance"
    if replay_view(report).can_accept and st.button("Use the recorded reply", key="replay.accept", help=accepting):
        with_code(run, partial(_go_on, run, leaf, accepts=True))


def _go_on(run: RunRef, leaf: Step, *, live: bool = False, accepts: bool = False) -> None:
    with st.spinner("Going on…"):
        cursor().open(workspace().go_on(run, leaf.id, live=live, accepts=accepts))
    st.switch_page("pages/debugger.py")
