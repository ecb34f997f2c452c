"""Keeps the debugger up with a run that is still being written, and says what has happened to it."""

from collections.abc import Hashable

import streamlit as st

from ...model.trace import Status
from ...present.labels import node_label, place
from ...present.replay_view import tally_sentence
from ...workspace.facade import RunRef
from ...workspace.open_thread import OpenThread
from ..board.outline import Outline
from ..chrome import IDLE_INTERVAL, notice, reporting
from ..session import Cursor, cursor, workspace
from .compare_sides import compare_runs
from .replay_outcome import replay_notice

LIVE_INTERVAL = 0.3
_STREAM_TAIL = 400


def stamp(run: RunRef) -> Hashable:
    """Changes whenever there is something new to show."""
    progress = workspace().progress(run)
    return workspace().revision(run), progress and progress.status, cursor().run == run, cursor().openings


def follow(run: RunRef, shown: Hashable) -> None:
    """Reruns the page once the run has moved on from `shown`. Meanwhile it shows what is running."""

    @st.fragment(run_every=LIVE_INTERVAL if workspace().progress(run) else IDLE_INTERVAL)
    def poll() -> None:
        with reporting():
            if stamp(run) != shown:
                st.rerun()
            if (progress := workspace().progress(run)) and progress.status == "running" and progress.nodes:
                with st.container(key="live-output"):
                    notice(f"Running {', '.join(map(node_label, progress.nodes))}\n{progress.streamed[-_STREAM_TAIL:]}")

    with st.container(key="poller"):
        poll()


def _is_told_by_replay(thread: OpenThread) -> bool:
    return any(launch.stop == "no_reply" for launch in thread.recording.launches[-1:])


def notices(run: RunRef, outline: Outline, cursor: Cursor, status: Status) -> None:
    thread = outline.thread
    reason = (workspace().progress(run) or thread.run).reason
    is_newest = outline.leaf is thread.timeline.leaves[-1]
    says_so_itself = any(visit.task.status == "failed" for visit in outline.visits[-50:])
    if (
        reason
        and is_newest
        and not _is_told_by_replay(thread)
        and status not in ("running", "interrupted")
        and not says_so_itself
    ):
        notice(reason, "bad" if status == "failed" else "plain")
    if thread.losses:
        with notice("Read-only, through an Agent Server's API, which loses detail.", buttons=True):
            st.popover("What is lost").text("\n\n".join(thread.losses))
    replay_notice(run, outline.leaf)
    tally = thread.reuse_tally(outline.leaf) if status != "running" else None
    reused = f" {tally_sentence(tally)}" if tally and (tally.reused or tally.edited or tally.live) else ""
    if cursor.forked_from or reused:
        with notice(f"This is a fork. The original branch is unchanged.{reused}", buttons=True):
            if cursor.forked_from and st.button("Compare with the original"):
                compare_runs((run, cursor.forked_from), (run, outline.leaf.id))
    if not workspace().read_only and (files := thread.changed_files(outline.leaf)):
        notice(
            f"{', '.join(map(place, files))} changed after this ran. The source shown is the one that ran; "
            "Fork, Step and Continue use today's."
        )
