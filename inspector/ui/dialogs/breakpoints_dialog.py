"""The breakpoints of a graph. They hold for its live runs and for those started later."""

from contextlib import suppress

import streamlit as st

from ...analysis.state.conditions import Condition
from ...analysis.state.known_fields import check_fields
from ...errors import NotFoundError
from ...model.paths import parse_path
from ...model.protocol.control import Breakpoint
from ...model.recording import Recording
from ...model.topology import START, Topology
from ...present.labels import node_label
from ..chrome import dialog, notice, reporting
from ..session import cursor, workspace

_KINDS = {
    "condition": "When a condition holds",
    "before": "Before a node",
    "after": "After a node",
    "edge": "On an edge",
    "change": "When a field changes",
}


def describe(point: Breakpoint) -> str:
    subject = " › ".join([*point.scope, node_label(point.subject)])
    if point.kind == "edge":
        return f"on {subject} → {node_label(point.target)}"
    return {"change": f"when {subject} changes", "condition": f"when {subject}"}.get(
        point.kind, f"{point.kind} {subject}"
    )


@dialog("Breakpoints")
def breakpoints_dialog(target: str, topology: Topology) -> None:
    edit_breakpoints(target, topology)
    st.caption("You can also click a node or edge of the graph, or the red dot beside a change in the diff.")


def edit_breakpoints(target: str, topology: Topology) -> None:
    space = workspace()
    listed = st.container(gap="xsmall")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        kind = st.selectbox("Break", list(_KINDS), format_func=_KINDS.__getitem__, key="dialog.break.kind")
        point = _subject(kind, topology)
        adding = st.button("Add", key="dialog.break.add")
    if adding and point and point not in space.breakpoints(target):
        with reporting():
            if point.kind in ("condition", "change"):
                paths = Condition(point.subject).paths if point.kind == "condition" else [parse_path(point.subject)]
                if remark := check_fields(paths, _open_run(topology), topology):
                    notice(remark)
            space.toggle_breakpoint(target, point)
    for number, known in enumerate(space.breakpoints(target)):
        with listed.container(horizontal=True, vertical_alignment="center"):
            st.text(f"● {describe(known)}", width="stretch")
            st.button("Remove", key=f"dialog.break.{number}", on_click=space.toggle_breakpoint, args=(target, known))


def _open_run(topology: Topology) -> list[Recording]:
    """If it is of this graph, its values show the keys inside a field, which a schema does not list."""
    run = cursor().run
    with suppress(NotFoundError):
        if run and (thread := workspace().thread(run)).topology().fields == topology.fields:
            return [thread.recording]
    return []


def _subject(kind: str, topology: Topology) -> Breakpoint | None:
    if kind == "condition":
        text = st.text_input("Condition", key="dialog.break.condition", placeholder="retry_count > 2").strip()
        return Breakpoint(kind="condition", subject=text) if text else None
    if kind == "change":
        path = st.selectbox("Field or path", topology.field_names(), accept_new_options=True, key="dialog.break.path")
        return Breakpoint(kind="change", subject=path) if path else None
    points = []
    for scope, graph in topology.graphs():
        if kind == "edge":
            points += [Breakpoint(kind="edge", subject=e.source, target=e.target, scope=scope) for e in graph.edges]
        else:
            names = [node.name for node in graph.nodes if node.name != START]
            points += [
                Breakpoint(kind="before" if kind == "before" else "after", subject=n, scope=scope) for n in names
            ]
    labelled = {describe(point).partition(" ")[2]: point for point in points}
    return labelled.get(st.selectbox("Where", list(labelled), key=f"dialog.break.{kind}"))
