"""The two sides of the Compare page: choosing them, and naming them in the link."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import streamlit as st

from ...model.runs import Step
from ...workspace.facade import RunRef
from ..components import name_in_url
from ..session import switch_page, unread_link, workspace
from .run_pickers import branch_labels, is_there, open_run, pick, pick_run, recent_runs

Branch: TypeAlias = tuple[RunRef, str]
"""A run and the last step of one of its branches; empty for the newest."""

SIDES = ("a", "b")


def compare_runs(left: Branch, right: Branch) -> None:
    st.session_state.compared = [left, right]
    switch_page("compare")


def compared() -> list[Branch]:
    """What the link names, else what was last chosen, else the open run beside its nearest relative."""
    if (link := unread_link()).keys() >= set(SIDES):
        st.session_state.compared = [
            (RunRef(db=link.get(f"{side}_db", ""), thread=link[side]), link.get(f"{side}_branch", "")) for side in SIDES
        ]
    chosen: list[Branch] = st.session_state.get("compared", [])
    there = {run: is_there(run) for run in dict(chosen)}
    if chosen and all(there.values()):
        return chosen
    st.session_state.compared = []
    return _relatives(next(filter(there.get, there), None) or open_run())


def pick_sides(branches: list[Branch]) -> None:
    link: dict[str, str] = {}
    for at, (column, side) in enumerate(zip(st.columns(2), SIDES, strict=True)):
        run, branch = branches[at]
        link |= {side: run.thread, f"{side}_db": run.db, f"{side}_branch": branch}
        with column, st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.markdown(":blue-badge[**A**]" if side == "a" else ":violet-badge[**B**]", width="content")
            _pick_side(run, branch, f"compare.{side}", partial(_choose, branches, at))
    name_in_url(link)


def _choose(branches: list[Branch], at: int, run: RunRef, branch: str = "") -> None:
    st.session_state.compared = [*branches[:at], (run, branch), *branches[at + 1 :]]


def _pick_side(run: RunRef, branch: str, key: str, choose: Callable[..., None]) -> None:
    pick_run(run, key, choose, narrow=True)
    timeline = workspace().thread(run).timeline
    labels = branch_labels(timeline)
    if len(labels) < 2 and (not branch or branch in labels):
        return
    end = end_of((run, branch))
    current = end.id if end else ""
    labels.setdefault(current, "as it was before the fork")
    if (picked := pick("Branch", labels, current, f"{key}.branch", 200)) != current:
        choose(run, picked)
        st.rerun()


def end_of(side: Branch) -> Step | None:
    """A step that was pending when it was chosen is gone once the run has moved on, and the branch is followed."""
    thread = workspace().thread(side[0])
    return next((step for step in thread.timeline.steps if step.id == side[1]), None) or thread.branch_end(side[1])


def _relatives(run: RunRef | None) -> list[Branch]:
    space = workspace()
    db = run.db if run else space.first_db
    runs = recent_runs(db)
    if not runs:
        return []
    run = run or RunRef(db=db, thread=runs[0].thread)
    thread = space.thread(run)
    if len(leaves := thread.timeline.leaves) > 1:
        return [(run, leaves[-2].id), (run, leaves[-1].id)]
    others = [other for other in runs if other.thread != run.thread]
    others.sort(key=lambda other: other.graph_key != thread.run.graph_key)
    return [(RunRef(db=db, thread=others[0].thread), ""), (run, "")] if others else []
