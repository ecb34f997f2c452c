"""A graph's use of its state, and what a change of its code would do."""

from collections.abc import Mapping

from markupsafe import Markup

from ...analysis.state.field_usage import Usage
from ...model.protocol.evaluation import CheckReport
from .environment import render


def matrix_html(usage: Usage, sizes: Mapping[str, int]) -> Markup:
    """`sizes` holds each field's bytes at the end of the run."""
    return render("matrix", usage=usage, sizes=sizes, cells={(cell.field, cell.actor): cell for cell in usage.cells})


def route_changes_html(report: CheckReport) -> Markup:
    return render("route_changes", report=report)
