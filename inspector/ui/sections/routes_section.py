"""Routes across a graph's runs: how often each edge was taken, and how its deciding values were spread."""

from collections import Counter
from collections.abc import Iterator, Sequence

import altair as alt
import streamlit as st

from ...analysis.routing.route_statistics import EdgeUse, GraphRoutes, Occasion, Spread
from ...model.previews import literal
from ...present.graph_drawing import Drawing
from ...present.labels import counted, node_label, targets_label
from ...workspace.facade import RunRef
from ..charts import chart_of, clickable, is_number, show, threshold_lines
from ..chrome import notice
from ..components import picture
from ..dialogs.attach_dialog import source_with_code
from ..session import open_in_debugger, workspace

FIRST_BATCH = 200  # of the newest runs; a button surveys the rest
_KINDS_OF_VALUE = 12


def routes_across_runs(run: RunRef) -> None:
    routes = _surveyed(run)
    if routes is None:
        notice("This run has taken no edge yet.")
        return
    drawing = Drawing(routes.topology)
    uses = {drawing.edge_id(use.scope, use.source, use.target, use.kind) or "": use for use in routes.edges}
    taken = {part: len(use.occasions) for part, use in uses.items() if use.occasions}
    ends = [(use.scope, node) for use in routes.edges if use.occasions for node in (use.source, use.target)]
    marks = dict.fromkeys(taken, "taken") | {drawing.node_ids.get(end, ""): "visited" for end in ends}
    graph, details = st.columns([2, 3], gap="medium")
    with graph:
        legend = [("taken", "taken, with how often"), ("idle", "never taken")]
        picked = picture(drawing, "routes", marks=marks, badges=taken, legend=legend, height=550, grows=True)
        if picked in uses:
            st.session_state["routes.edge"] = drawing.key, picked
    with details:
        st.markdown(f"**{counted(len(routes.threads), 'run')}** :gray[Click an edge, point or bar for its runs.]")
        if routes.never_taken:
            st.text("Never taken: " + ", ".join(map(_edge_label, routes.never_taken)))
        shown_on, part = st.session_state.get("routes.edge", ("", ""))
        if shown_on == drawing.key:
            _occasions(run.db, _edge_label(uses[part]), uses[part].occasions, part)
        if not workspace().thread(run).run.recorded:
            st.caption("The values behind each route are plotted only for runs that Graph Inspector recorded.")
        for number, spread in enumerate(routes.own_spreads):
            _spread(run.db, spread, f"routes.spread.{number}")


def _surveyed(run: RunRef) -> GraphRoutes | None:
    space = workspace()
    source, graph = source_with_code(run.db), space.thread(run).run.graph_key
    assert source
    total = source.count()
    if total > FIRST_BATCH:
        st.toggle(f"Survey all {total:,} runs, not only the newest {FIRST_BATCH}", key="routes.all")
    limit = None if st.session_state.get("routes.all") else FIRST_BATCH
    asked = run, limit, total, space.revision(run), space.show_secrets, source.attached
    if st.session_state.get("routes.survey", (None,))[0] != asked:
        others = [other.thread for other in source.runs(limit=limit) if other.graph_key == graph]
        threads = list(dict.fromkeys([run.thread, *others]))
        bar = st.progress(0.0)

        def with_progress() -> Iterator[str]:
            for done, thread in enumerate(threads):
                if done % 20 == 0:
                    bar.progress(done / len(threads), f"Reading run {done + 1:,} of {len(threads):,}")
                yield thread

        st.session_state["routes.survey"] = asked, source.routes(with_progress())
        bar.empty()
    surveyed: list[GraphRoutes] = st.session_state["routes.survey"][1]
    return next((routes for routes in surveyed if run.thread in routes.threads), None)


def _edge_label(use: EdgeUse) -> str:
    return " › ".join([*use.scope, f"{node_label(use.source)} → {node_label(use.target)}"])


def _spread(db: str, spread: Spread, key: str) -> None:
    threshold = spread.threshold
    against = spread.against or literal(threshold, 40)
    test = f"{spread.operator} {against}" if spread.operator else ""
    st.text(f"After {node_label(spread.node)}: {spread.subject} {test} (in {spread.router})")
    numeric = all(is_number(sample.value) for sample in spread.samples)
    values = [
        sample.value if numeric else "not set" if sample.missing else literal(sample.value, 40)
        for sample in spread.samples
    ]
    if not numeric:
        common = {value for value, _ in Counter(values).most_common(_KINDS_OF_VALUE)}
        values = [value if value in common else "other values" for value in values]
    groups = [(value, targets_label(sample.targets)) for value, sample in zip(values, spread.samples, strict=True)]
    rows = [{"value": value, "route": route, "decisions": count} for (value, route), count in Counter(groups).items()]
    base = chart_of(rows).encode(tooltip=["value:N", "route:N", "decisions:Q"])
    if numeric:
        is_whole = all(isinstance(value, int) for value in values)
        axis = alt.Axis(format=",d", tickMinStep=1) if is_whole else alt.Axis(format="~g")
        points = base.mark_circle(cursor="pointer", opacity=0.75).encode(
            x=alt.X("value:Q", title=None, axis=axis, scale=alt.Scale(padding=24, zero=False)),
            y=alt.Y("route:N", title=None),
            size=alt.Size("decisions:Q", legend=None, scale=alt.Scale(range=[90, 400])),
        )
        thresholds = {f"{spread.operator} {threshold}": threshold} if is_number(threshold) else {}
        chart = clickable(points, "value", "route") + threshold_lines(thresholds, upright=True)
    else:
        bars = base.mark_bar(cursor="pointer").encode(
            x=alt.X("decisions:Q", axis=alt.Axis(tickMinStep=1), title=None),
            y=alt.Y("value:N", title=None),
            color="route:N",
        )
        chart = alt.layer(clickable(bars, "value", "route"))
    lines = len({row["route" if numeric else "value"] for row in rows})
    if clicked := show(chart, key, 64 + 24 * lines):
        group = clicked["value"], clicked["route"]
        behind = [sample.occasion for sample, its in zip(spread.samples, groups, strict=True) if its == group]
        _occasions(db, f"{group[0]} → {group[1]}", behind, key)


def _occasions(db: str, title: str, occasions: Sequence[Occasion], key: str) -> None:
    st.text(f"{title}: {counted(len(occasions), 'time')}")
    if not occasions:
        return
    rows = [{"run": occasion.thread, "step": occasion.step} for occasion in occasions]
    height = min(35 * len(rows) + 38, 200)
    table = st.dataframe(
        rows, hide_index=True, height=height, on_select="rerun", selection_mode="single-cell", key=f"{key}.{title}"
    )
    if cells := table.selection.cells:
        chosen = occasions[cells[0][0]]
        open_in_debugger(RunRef(db=db, thread=chosen.thread), task=chosen.task_id)
