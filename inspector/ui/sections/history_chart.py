"""The history of one path across a run: a plot against its thresholds where it is a number, and a table."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import altair as alt
import streamlit as st

from ...analysis.routing.clauses import state_first
from ...analysis.state.path_history import Point
from ...model.decisions import Decision
from ...model.paths import field_of
from ...model.previews import literal
from ...model.runs import Step
from ...model.topology import Scope
from ...model.values import MISSING
from ...present.labels import node_label, targets_label
from ...workspace.open_thread import OpenThread
from ..charts import ACCENT, PRIMARY, chart_of, clickable, is_number, show, threshold_lines
from ..chrome import notice


def field_history(thread: OpenThread, leaf: Step, path: str, scope: Scope) -> str | None:
    """Returns the task that was clicked."""
    with st.spinner("Reading the run…"):
        points = thread.history(leaf, path, scope)
    visits = (visit for visit in thread.timeline.walk(leaf) if visit.step.scope == scope)
    decisions = [decision for visit in visits for decision in thread.stored_decisions(visit.task.id)]
    driven = [d for d in decisions if any(cause.path == path for cause in d.explanation.driven_by)]
    if not points:
        notice(f"Nothing wrote {path} on this branch.")
        return None
    clicked = _plot(points, driven, _thresholds(decisions, path), path)
    routes: dict[int, dict[str, None]] = defaultdict(dict)
    numbers = [point.step.number for point in points]
    for decision in driven if not scope else ():  # a subgraph numbers its steps anew on each call
        last_write = bisect_right(numbers, decision.step - (decision.kind == "command")) - 1
        routes[last_write][f"◆ {node_label(decision.node)} → {targets_label(decision.targets)}"] = None
    rows = [
        {
            "step": point.step.number,
            "written by": ", ".join(map(node_label, point.nodes)) or _no_writer(point),
            "value": literal(point.value, 160) + ("" if point.changed else " (unchanged)"),
            "drove": ", ".join(routes[at]),
        }
        for at, point in enumerate(points)
    ]
    height = min(35 * len(rows) + 38, 260)
    table = st.dataframe(rows, hide_index=True, height=height, on_select="rerun", selection_mode="single-cell")
    st.caption("Click a point or a row to go to that step.")
    if cells := table.selection.cells:
        return _writer(points[cells[0][0]], path)
    return clicked


def _no_writer(point: Point) -> str:
    return "the schema's default" if point.is_default else "no write"


def _writer(point: Point, path: str) -> str:
    tasks = point.step.tasks
    return next((task.id for task in tasks if field_of(path) in task.wrote), tasks[0].id if tasks else point.step.id)


def _thresholds(decisions: Sequence[Decision], path: str) -> dict[str, float]:
    checks = (state_first(c) for decision in decisions for test in decision.explanation.tests for c in test.checks)
    return {
        f"{check.operator} {check.right.value}": check.right.value
        for check in checks
        if check.left.path == path and check.right and is_number(check.right.value)
    }


def _plot(points: Sequence[Point], driven: Sequence[Decision], thresholds: dict[str, float], path: str) -> str | None:
    """Numbers are plotted as they are, and lists by their length."""
    held = [point for point in points if point.value is not MISSING and point.value is not None]
    by_length = all(isinstance(point.value, list) for point in held)
    if not held or not (by_length or all(is_number(point.value) for point in held)):
        return None
    rows: list[dict[str, Any]] = [
        {"step": p.step.number, "value": p.size if by_length else p.value, "task": _writer(p, path)}
        | {"what": "default" if p.is_default else "written"}
        for p in held
    ]
    for decision in driven:
        cause = next(cause for cause in decision.explanation.driven_by if cause.path == path)
        if is_number(value := cause.size if by_length else cause.value):
            what = f"drove the route to {targets_label(decision.targets)}"
            rows.append({"step": decision.step, "value": value, "task": decision.task_id, "what": what})
    base = chart_of(rows).encode(
        x=alt.X("step:Q", axis=alt.Axis(tickMinStep=1, format="d")),
        y=alt.Y("value:Q", title="length" if by_length else "value"),
    )
    is_write = (alt.datum.what == "written") | (alt.datum.what == "default")
    marks = base.mark_point(filled=True, opacity=1, cursor="pointer").encode(
        shape=alt.when(is_write).then(alt.value("circle")).otherwise(alt.value("diamond")),
        color=alt.when(is_write).then(alt.value(PRIMARY)).otherwise(alt.value(ACCENT)),
        size=alt.value(130 if len(rows) < 100 else 20),
        tooltip=["step:Q", "value:Q", "what:N"],
    )
    line = base.transform_filter(is_write).mark_line(interpolate="step-after", color=PRIMARY)
    chart = line + threshold_lines(thresholds) + clickable(marks, "task")
    clicked = show(chart, f"history.{path}.{'dialog' in st.session_state}", 250)
    return clicked["task"] if clicked else None
