"""Two runs or branches: the first decision on which they differ, and both paths on one graph."""

import streamlit as st

from inspector.analysis.routing.route_statistics import merged
from inspector.present.graph_drawing import Drawing
from inspector.present.html.results_html import comparison_html
from inspector.present.result_views import comparison_view
from inspector.ui.board.outline import Outline
from inspector.ui.chrome import notice
from inspector.ui.components import panel, picture
from inspector.ui.sections.compare_sides import SIDES, Branch, compared, pick_sides
from inspector.ui.session import open_in_debugger, workspace

LEGEND = [("left", "only A"), ("right", "only B"), ("taken", "both"), ("idle", "neither")]


def outline(branch: Branch) -> Outline | None:
    thread = workspace().thread(branch[0])
    leaf = thread.timeline.step(branch[1]) if branch[1] else thread.branch_end()
    return Outline(thread, leaf) if leaf else None


def both_paths(left: Outline, right: Outline) -> None:
    if kept := left.folding.graph.hidden ^ right.folding.graph.hidden:  # or it would seem that only one passed them
        left, right = (Outline(side.thread, side.leaf, kept=kept) for side in (left, right))
    drawing = Drawing(merged(left.drawing.topology, right.drawing.topology))
    ours, theirs = (side.parts_used(drawing) for side in (left, right))
    marks = dict.fromkeys(ours, "left") | dict.fromkeys(theirs, "right")
    picture(drawing, "paths", marks=marks | dict.fromkeys(ours & theirs, "visited taken"), legend=LEGEND, height=570)


def comparison(branches: list[Branch], left: Outline, right: Outline) -> None:
    result = left.thread.comparison(left.leaf, right.thread, right.leaf)
    words, graph = st.columns([3, 2], gap="medium")
    with graph:
        both_paths(left, right)
    with words:
        if clicked := panel(comparison_html(comparison_view(result), (left.folding, right.folding)), "comparison"):
            run, branch = branches[SIDES.index(clicked["side"])]
            open_in_debugger(run, branch=branch, task=clicked["task"])


if chosen := compared():
    pick_sides(chosen)
    first, second = map(outline, chosen)
    if first and second:
        comparison(chosen, first, second)
    else:
        notice("One of these runs has no steps to compare.")
else:
    notice("Comparing takes two runs, or two branches of one. Fork a run in the debugger, or start another.")
