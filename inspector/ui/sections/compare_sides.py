"""The two sides of the Compare page: choosing them, and naming them in the link."""

from typing import TypeAlias

import streamlit as st

from ...workspace.facade import RunRef
from ..components import name_in_url
from ..session import cursor, workspace
from .run_pickers import branch_labels, pick, pick_run, recent_runs

Branch: TypeAlias = tuple[RunRef, str]
"""A run and the last step of one of its branches; empty for the newest."""

SIDES = ("a", "b")


def compare_runs(left: Branch, right: Branch) -> None:
    st.session_state.compared = [left, right]
    st.switch_page("pages/compare.py")


def compared() -> list[Branch]:
    """What was last chosen, else what the link names, else the open run beside its nearest relative."""
    link = st.query_params
    if "compared" not in st.session_state:
        if all(side in link for side in SIDES):
            st.session_state.compared = [
                (RunRef(db=link.get(f"{side}_db", ""), thread=link[side]), link.get(f"{side}_branch", ""))
                for side in SIDES
            ]
        else:
            return _relatives()
    chosen: list[Branch] = st.session_state.compared
    return chosen


def pick_sides(branches: list[Branch]) -> None:
    link: dict[str, str] = {}
    for at, (column, side) in enumerate(zip(st.columns(2), SIDES, strict=True)):
        run, branch = branches[at]
        link |= {side: run.thread, f"{side}_db": run.db, f"{side}_branch": branch}
        with column, st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.markdown(":blue-badge[**A**]" if side == "a" else ":violet-badge[**B**]", width="content")
            if (chosen := _pick_side(run, branch, f"compare.{side}")) != (run, branch):
                st.session_state.compared = [*branches[:at], chosen, *branches[at + 1 :]]
                st.rerun()
    name_in_url(link)


def _pick_side(run: RunRef, branch: str, key: str) -> Branch:
    if (chosen := pick_run(run, key, narrow=True)) != run:
        return chosen, ""
    timeline = workspace().thread(run).timeline
    labels = branch_labels(timeline)
    if len(labels) < 2 and (not branch or branch in labels):
        return run, branch
    current = branch or timeline.leaves[-1].id
    labels.setdefault(current, "as it was before the fork")
    picked = pick("Branch", labels, current, f"{key}.branch", 200)
    return run, branch if picked == current else picked


def _relatives() -> list[Branch]:
    space = workspace()
    db = run.db if (run := cursor().run) else space.first_db
    runs = recent_runs(db)
    if not runs:
        return []
    run = run or RunRef(db=db, thread=runs[0].thread)
    thread = space.thread(run)
    if len(leaves := thread.timeline.leaves) > 1:
        return [(run, leaves[-2].id), (run, leaves[-1].id)]
    others = [other for other in runs if other.thread != run.thread]
    others.sort(key=lambda other: other.graph != thread.run.graph)
    return [(RunRef(db=db, thread=others[0].thread), ""), (run, "")] if others else []
