"""The row above the board: which run it is, how it stands, and the buttons that run code."""

from functools import partial

import streamlit as st

from ...model.runs import Step
from ...model.trace import Status
from ...workspace.facade import RunRef
from ..board.outline import Outline
from ..dialogs.answer_dialog import answer_dialog
from ..dialogs.attach_dialog import attach_dialog, with_code, with_target
from ..dialogs.breakpoints_dialog import breakpoints_dialog
from ..dialogs.edit_dialogs import fork_dialog
from ..dialogs.export_dialogs import export_dialog
from ..dialogs.housekeeping_dialogs import annotate_dialog
from ..dialogs.new_run_dialog import new_run_dialog
from ..dialogs.replay_dialogs import replay
from ..dialogs.timing_dialog import timing_dialog
from ..server.settings import settings
from ..session import Cursor, workspace
from .next_turn import next_input_dialog
from .run_pickers import pick_for_cursor

_COLOURS = {"finished": "green", "failed": "red", "interrupted": "violet", "unfinished": "gray"}


def toolbar(run: RunRef, outline: Outline, cursor: Cursor) -> None:
    status = branch_status(run, outline)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        pick_for_cursor(run, "toolbar")
        st.markdown(f":{_COLOURS.get(status, 'blue')}-badge[{status}] at step {outline.leaf.number}", width="stretch")
        if outline.thread.run.served:
            _served_controls(run)
        elif not workspace().read_only:
            _controls(run, outline, cursor, status)
        _menu(run, outline)


def branch_status(run: RunRef, outline: Outline) -> Status:
    if outline.leaf is outline.thread.timeline.leaves[-1]:
        return (workspace().progress(run) or outline.thread.run).status
    if outline.leaf.source != "pending":
        return "finished"
    statuses = {task.status for task in outline.leaf.tasks}
    return "failed" if "failed" in statuses else "interrupted" if "interrupted" in statuses else "paused"


def new_run_button(suggested: str = "", *, primary: bool = False) -> None:
    if st.button("New run", icon=":material/add:", type="primary" if primary else "secondary"):
        new_run_dialog(suggested or settings.target)


def _controls(run: RunRef, outline: Outline, cursor: Cursor, status: Status) -> None:
    space, leaf = workspace(), outline.leaf
    is_live = leaf is outline.thread.branch_end() and space.progress(run)
    new_run_button(space.code.as_named(space.code_for(run)))
    if is_live and status == "running":
        if st.button("Pause", icon=":material/pause:"):
            space.steer(run, "pause")
            st.toast("It will pause once the running nodes finish. Stop ends them now.")
    elif status == "interrupted":
        if st.button("Answer", icon=":material/reply:", type="primary"):
            with_code(run, lambda: answer_dialog(run, leaf))
    elif status == "finished":
        if st.button("Next input", icon=":material/input:", help="Run the graph again on this thread"):
            with_code(run, lambda: next_input_dialog(run, leaf))
    else:
        is_over = status == "running"  # without a worker here: another process has it
        if outline.thread.failed_questions(leaf) and st.button("Answer again", icon=":material/reply:", type="primary"):
            with_code(run, lambda: answer_dialog(run, leaf))
        if st.button("Step", icon=":material/step:", disabled=is_over, help="Run one more step"):
            with_code(run, lambda: _go_on(run, leaf, cursor, one_step=True))
        if st.button("Retry" if status == "failed" else "Continue", icon=":material/resume:", disabled=is_over):
            with_code(run, lambda: _go_on(run, leaf, cursor, one_step=False))
    if is_live:
        stop = partial(space.steer, run, "stop")
        st.button("Stop", icon=":material/stop:", on_click=stop, help="End the worker. The run can be resumed.")
    if st.button("Fork", icon=":material/alt_route:", disabled=status == "running", help="Edit this step and run on"):
        with_code(run, lambda: fork_dialog(run, leaf, outline.locate(cursor)))
    again = "Run today's code on this run's inputs and recorded replies. No model is called."
    if st.button("Replay", icon=":material/replay:", disabled=status == "running", help=again):
        with_code(run, lambda: replay(run, leaf))


def _served_controls(run: RunRef) -> None:
    """A server's thread can be explained, but not run on."""
    space = workspace()
    if not space.read_only:
        new_run_button(space.code.as_named(space.code_for(run)))
        if not space.code_for(run) and st.button("Attach code", icon=":material/code:", help="Explain its decisions"):
            attach_dialog(run, None)


def _go_on(run: RunRef, leaf: Step, cursor: Cursor, *, one_step: bool) -> None:
    going = workspace().go_on(run, leaf.id, one_step=one_step)
    cursor.open(going, landing="latest" if one_step else "outcome")
    st.rerun()


def _menu(run: RunRef, outline: Outline) -> None:
    space = workspace()
    showing = "Mask secrets" if space.show_secrets else "Show secrets"
    entries = {
        "Breakpoints…": lambda: with_target(run, lambda target: breakpoints_dialog(target, outline.topology)),
        "Attach code…": lambda: attach_dialog(run, None),
        "Name and note…": lambda: annotate_dialog(run),
        "Time and tokens…": lambda: timing_dialog(outline),
        "Export…": lambda: export_dialog(run, outline.leaf),
        showing: _toggle_secrets,
    }
    if space.read_only:  # whoever shares a team's database does not share its secrets
        entries = {name: entries[name] for name in ("Time and tokens…", "Export…")}
    elif run.db:
        del entries["Name and note…"]
    if chosen := st.menu_button("More", list(entries)):
        entries[chosen]()


def _toggle_secrets() -> None:
    st.session_state.secrets_shown = not st.session_state.get("secrets_shown")
    st.rerun()
