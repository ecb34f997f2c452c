"""Choosing a run and one of its branches."""

from collections.abc import Sequence
from datetime import datetime

import streamlit as st

from ...model.runs import EDIT, Run, Step
from ...model.timeline import Timeline
from ...present.labels import brief_label, human_texts, input_label
from ...workspace.facade import RunRef
from ..session import cursor, workspace

RECENT = 50  # the Runs page has the rest
NO_GRAPH = "graph not recorded"


def recent_runs(db: str, current: Run | None = None) -> list[Run]:
    """The newest runs, and `current` however old. Kept between reruns, since a live run reruns the page often."""
    source = workspace().source(db)
    if source is None:
        return []
    stamp = db, source.show_secrets, source.count(), current and (current.thread, current.status, current.name)
    if st.session_state.get("recent_runs", (None,))[0] != stamp:
        st.session_state.recent_runs = stamp, source.runs(limit=RECENT)
    runs: list[Run] = st.session_state.recent_runs[1]
    return runs if current is None or any(run.thread == current.thread for run in runs) else [*runs, current]


def run_label(run: Run) -> str:
    when = f"{datetime.fromtimestamp(run.updated):%b %d %H:%M}" if run.updated else ""
    given = input_label(run.input or None, 48)
    parts = [run.name, given, run.thread, when] if human_texts(run.input) else [run.name or run.thread, when, given]
    return " · ".join(filter(None, parts))


def pick(label: str, options: dict[str, str], current: str, key: str, width: int | None = None) -> str:
    """A select box that follows `current`, and returns the user's choice on the rerun in which it is made."""
    chosen: str = st.selectbox(
        label,
        list(options),
        list(options).index(current) if current in options else 0,
        format_func=lambda option: options.get(option, option),
        key=f"{key}.{current}",  # a new box, or a rerun that was already on its way would bring the old choice back
        label_visibility="collapsed",
        width=width or "stretch",
    )
    return chosen


def pick_run(ref: RunRef, key: str, *, narrow: bool = False) -> RunRef:
    """A graph and one of its runs."""
    current = workspace().thread(ref).run
    runs = recent_runs(ref.db, current)
    graph = pick(
        "Graph",
        {run.graph: run.graph or NO_GRAPH for run in runs},
        current.graph,
        f"{key}.graph",
        150 if narrow else 190,
    )
    of_graph = {run.thread: run_label(run) for run in runs if run.graph == graph}
    thread = ref.thread if ref.thread in of_graph else next(iter(of_graph))
    return RunRef(db=ref.db, thread=pick("Run", of_graph, thread, f"{key}.run", 230 if narrow else 270))


def pick_for_cursor(ref: RunRef, key: str) -> None:
    """The graph, run and branch that the cursor is on."""
    thread = workspace().thread(ref)
    if (chosen := pick_run(ref, key)) != ref:
        cursor().open(chosen)
        st.rerun()
    if len(thread.timeline.leaves) > 1 and (leaf := thread.branch_end(cursor().branch)):
        branch = pick("Branch", branch_labels(thread.timeline), leaf.id, f"{key}.branch", 230)
        if branch != leaf.id:
            cursor().open(ref, branch=branch)
            st.rerun()


def branch_labels(timeline: Timeline) -> dict[str, str]:
    """Each branch's last step, in the order of a tree: a fork is indented under the branch that it left."""
    owner: dict[str, int] = {}
    lines: list[tuple[tuple[int, ...], Step, str]] = []
    for number, leaf in enumerate(timeline.leaves):
        steps = timeline.branch(leaf)
        shared = [step for step in steps if step.id in owner]
        owner.update((step.id, number) for step in steps[len(shared) :])
        lineage = (*lines[owner[shared[-1].id]][0], number) if shared else (number,)
        origin = f"fork {number} at step {shared[-1].number}" if shared else "original"
        indent = " " * (len(lineage) - 2) + "└ " if shared else ""
        lines.append((lineage, leaf, f"{indent}{origin}{_edited(steps[len(shared) :])} → {_last_node(leaf)}"))
    return {leaf.id: label for _, leaf, label in sorted(lines, key=lambda line: line[0])}


def _edited(own_steps: Sequence[Step]) -> str:
    fields = [field for step in own_steps[:1] for task in step.tasks if task.node == EDIT for field in task.wrote]
    return f", {', '.join(fields)} edited" if fields else ""


def _last_node(leaf: Step) -> str:
    return brief_label(leaf.tasks[-1].node) if leaf.tasks else f"step {leaf.number}"
