"""Choosing a run and one of its branches."""

import secrets
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime

import streamlit as st

from ...errors import NotFoundError
from ...model.runs import EDIT, RunSummary, Step, graph_labels
from ...model.timeline import Timeline
from ...present.labels import brief_label, run_input_label
from ...workspace.facade import RunRef
from ..chrome import notice
from ..dialogs.find_run_dialog import find_run_dialog
from ..session import cursor, page_memory, workspace

RECENT = 50  # the rest are searched for
NO_GRAPH = "graph not recorded"
_FIND = "\0find"  # no thread's id


def recent_runs(db: str, current: RunSummary | None = None) -> list[RunSummary]:
    """The newest runs, and `current` however old. Kept between reruns, since a live run reruns the page often."""
    source = workspace().source(db)
    if source is None:
        return []
    stamp = db, source.show_secrets, source.count(), current and (current.thread, current.status, current.name)
    if page_memory().get("recent runs", (None,))[0] != stamp:
        listed = [*source.newest_but(current.thread, RECENT), current] if current else source.runs(limit=RECENT)
        page_memory()["recent runs"] = stamp, sorted(listed, key=lambda run: -(run.updated or 0))
    runs: list[RunSummary] = page_memory()["recent runs"][1]
    return runs


def is_there(run: RunRef) -> bool:
    """If it is not, as when it has been deleted, the page says so."""
    try:
        workspace().thread(run)
    except NotFoundError as error:
        notice(error.cause, "bad", key=secrets.token_hex(4))
        return False
    return True


def open_run() -> RunRef | None:
    """The cursor's, which is closed if it is no longer there."""
    at = cursor()
    if at.run and not is_there(at.run):
        at.run = None
    return at.run


def run_label(run: RunSummary) -> str:
    when = f"{datetime.fromtimestamp(run.updated):%b %d %H:%M}" if run.updated else ""
    given = run_input_label(run, 48) if run.input else ""
    parts = [run.name, given, run.thread, when] if run.said else [run.name or run.thread, when, given]
    return " · ".join(filter(None, parts))


def pick(label: str, options: dict[str, str], current: str, key: str, width: int | None = None) -> str:
    """A select box that follows `current`, and returns the user's choice on the rerun in which it is made.

    Each `current` gets a box that was never used. The browser and the session both remember what was chosen in an
    earlier one, and would choose it again.
    """
    if st.session_state.get(key, (None,))[0] != current:
        st.session_state[key] = current, secrets.token_hex(4)
    # The browser names its choice by its label.
    uses = Counter(options.values())
    labels = {option: text if uses[text] == 1 else f"{text} · {option}" for option, text in options.items()}
    chosen: str = st.selectbox(
        label,
        list(options),
        list(options).index(current) if current in options else 0,
        format_func=lambda option: labels.get(option, option),
        key=f"{key}.{st.session_state[key][1]}",
        label_visibility="collapsed",
        filter_mode=None if _FIND in options else "fuzzy",  # typing would deny that an older run exists
        width=width or "stretch",
    )
    return chosen


def pick_run(ref: RunRef, key: str, choose: Callable[[RunRef], None], *, narrow: bool = False) -> None:
    """A graph and one of its runs. Another choice is given to `choose`, and the page is drawn again."""
    current = workspace().thread(ref).run
    runs = recent_runs(ref.db, current)
    graphs = {graph: label or NO_GRAPH for graph, label in graph_labels(runs).items()}
    graph = pick("Graph", graphs, current.graph_key, f"{key}.graph", 150 if narrow else 190)
    options = {run.thread: run_label(run) for run in runs if run.graph_key == graph}
    if graph != current.graph_key:
        thread = next(iter(options))
    else:
        more = {_FIND: "Find another run…"} if len(runs) >= RECENT else {}
        thread = pick("Run", more | options, ref.thread, f"{key}.run", 230 if narrow else 270)
    if thread == _FIND:
        del st.session_state[f"{key}.run"]
        find_run_dialog(ref.db, choose)
    if thread != ref.thread:
        choose(RunRef(db=ref.db, thread=thread))
        st.rerun()


def pick_for_cursor(ref: RunRef, key: str) -> None:
    """The graph, run and branch that the cursor is on."""
    thread = workspace().thread(ref)
    pick_run(ref, key, cursor().open)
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
