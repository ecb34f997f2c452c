"""Two runs or branches: the first decision on which they differ, and both paths on one graph."""

import streamlit as st

from inspector.analysis.routing.route_statistics import merged
from inspector.model.timeline import Visit
from inspector.present.graph_drawing import Drawing
from inspector.present.html.results_html import comparison_html
from inspector.present.result_views import comparison_view
from inspector.ui.board.outline import Outline
from inspector.ui.chrome import keep_up, notice
from inspector.ui.components import panel, picture
from inspector.ui.dialogs.attach_dialog import explain_together
from inspector.ui.sections.compare_sides import SIDES, Branch, compared, end_of, pick_sides
from inspector.ui.sections.replay_outcome import first_difference
from inspector.ui.session import open_in_debugger, workspace

LEGEND = [("left", "only A"), ("right", "only B"), ("taken", "both"), ("idle", "neither")]


def outline(branch: Branch) -> Outline | None:
    thread = workspace().thread(branch[0])
    leaf = end_of(branch)
    return Outline(thread, leaf) if leaf else None


def both_paths(left: Outline, right: Outline, parting: Visit | None) -> None:
    if kept := left.folding.graph.hidden ^ right.folding.graph.hidden:  # or it would seem that only one passed them
        left, right = (Outline(side.thread, side.leaf, kept=kept) for side in (left, right))
    drawing = Drawing(merged(left.drawing.topology, right.drawing.topology))
    ours, theirs = (side.parts_used(drawing) for side in (left, right))
    marks = dict.fromkeys(ours, "left") | dict.fromkeys(theirs, "right")
    marks |= dict.fromkeys(ours & theirs, "visited taken")
    focus = drawing.node_ids.get((parting.step.scope, parting.task.node)) if parting else None
    picture(drawing, "paths", marks=marks, legend=LEGEND, height=570, grows=True, focus=focus)


def comparison(branches: list[Branch], left: Outline, right: Outline) -> None:
    result = left.thread.comparison(left.leaf, right.thread, right.leaf)
    with st.container():
        if len({side.thread.run.graph_key for side in (left, right)} - {""}) > 1:
            notice("These are runs of different graphs. Their steps are matched only by the names of their nodes.")
    words, graph = st.columns([3, 2], gap="medium")
    with graph:
        both_paths(left, right, result.rows[result.divergence.row].left if result.divergence else None)
    with words:
        if clicked := panel(comparison_html(comparison_view(result), (left.folding, right.folding)), "comparison"):
            run, branch = branches[SIDES.index(clicked["side"])]
            open_in_debugger(run, branch=branch, task=clicked["task"])


with st.container():  # always there, so that a notice does not move the rest
    chosen = compared()
if chosen:
    keep_up(lambda: tuple(workspace().revision(run) for run, _ in chosen))
    pick_sides(chosen)
    with st.container():
        explain_together([run for run, _ in chosen])
        first_difference(chosen)
    first, second = map(outline, chosen)
    if first and second:
        comparison(chosen, first, second)
    else:
        notice("One of these runs has no steps to compare.")
else:
    notice("Comparing takes two runs, or two branches of one. Fork a run in the debugger, or start another.")
