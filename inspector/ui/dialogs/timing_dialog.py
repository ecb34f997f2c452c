"""Where a run's time and tokens went."""

import streamlit as st

from ...present.labels import duration
from ..board.outline import Outline
from ..chrome import close_dialog, dialog, notice
from ..session import cursor


@dialog("Time and tokens", "large")
def timing_dialog(outline: Outline) -> None:
    import altair as alt  # slow to import

    from ..charts import chart_of, clickable, show

    spent = outline.thread.timing(outline.leaf)
    if not spent.bars:
        notice("Checkpoints alone hold no timings. Record the run to see them.")
        return
    reported = spent.input_tokens is not None or spent.output_tokens is not None
    tokens = f"{spent.input_tokens or 0:,} tokens in, {spent.output_tokens or 0:,} out"
    st.text(f"{duration(spent.seconds)} in all · {tokens if reported else 'no provider reported tokens'}")
    rows = [
        {
            "what": " › ".join([*bar.scope, bar.node, *([] if bar.kind in ("node", "subgraph") else [bar.name])]),
            "kind": bar.kind,
            "start": bar.start * 1000,
            "end": (bar.start + bar.seconds) * 1000,
            "took": duration(bar.seconds),
            "task": bar.task_id,
        }
        for bar in spent.bars
    ]
    bars = (
        chart_of(rows)
        .mark_bar(cursor="pointer", cornerRadius=2, minBandSize=2)
        .encode(
            x=alt.X("start:Q", title="milliseconds, without the waits between launches"),
            x2="end:Q",
            y=alt.Y("what:N", sort=None, title=None, axis=alt.Axis(labelLimit=260)),
            color="kind:N",
            tooltip=["what:N", "kind:N", "took:N"],
        )
    )
    if clicked := show(clickable(bars, "task"), "dialog.timing", min(90 + 22 * len({r["what"] for r in rows}), 460)):
        cursor().move(clicked["task"])
        close_dialog()
    totals = [
        {"node": " › ".join([*cost.scope, cost.node]), "kind": cost.kind, "name": cost.name, "times": cost.count}
        | {"milliseconds": round(cost.seconds * 1000, 1)}
        | ({"tokens in": cost.input_tokens, "tokens out": cost.output_tokens} if reported else {})
        for cost in (*spent.nodes, *spent.calls)
    ]
    st.dataframe(totals, hide_index=True, height=min(35 * len(totals) + 38, 230))
