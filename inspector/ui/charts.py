"""What the Altair charts share."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import streamlit as st

from ..model.values import Value

ACCENT = "#f08c00"  # reads on both themes; as everywhere, it marks what drove a route
PRIMARY = "#3b7bf0"
_EXACT_IN_A_FLOAT = 2**53


def is_number(value: Value) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < _EXACT_IN_A_FLOAT


def chart_of(rows: Sequence[Mapping[str, Any]]) -> alt.Chart:
    return alt.Chart({"values": list(rows)})


def threshold_lines(thresholds: Mapping[str, float], *, upright: bool = False) -> Any:
    """A dashed, labelled line for each threshold."""
    base = chart_of([{"test": test, "at": at} for test, at in thresholds.items()])
    base = base.encode(x="at:Q") if upright else base.encode(y="at:Q")
    label = base.encode(y=alt.value(0)) if upright else base.encode(x=alt.value(0))
    return base.mark_rule(color=ACCENT, strokeDash=[6, 4]) + label.mark_text(
        color=ACCENT, align="left", dx=5, dy=-7, fontWeight="bold"
    ).encode(text="test:N")


def clickable(points: alt.Chart, *fields: str) -> alt.Chart:
    clicked: alt.Chart = points.add_params(alt.selection_point(name="clicked", fields=list(fields)))
    return clicked


def show(chart: Any, key: str, height: int) -> dict[str, Any] | None:
    """Shows a chart that has a `clickable` layer, and returns the fields of the point that was clicked."""
    state = st.altair_chart(chart, key=key, height=height, on_select="rerun")
    return next(iter(state["selection"].get("clicked") or ()), None)
