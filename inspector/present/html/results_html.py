"""Results that span steps or runs."""

from collections.abc import Mapping
from itertools import groupby

from markupsafe import Markup

from ...analysis.state.field_usage import Usage
from ..result_views import CheckView, ComparisonView, PreviewView
from .environment import render


def comparison_html(view: ComparisonView) -> Markup:
    marked = view.parting_row
    alike = groupby(enumerate(view.rows), lambda at: (not at[1].left, not at[1].right, at[0] == marked))
    return render("comparison", view=view, marked=marked, stretches=[list(rows) for _, rows in alike])


def check_html(view: CheckView) -> Markup:
    return render("check", view=view)


def preview_html(view: PreviewView) -> Markup:
    return render("preview", view=view)


def matrix_html(usage: Usage, sizes: Mapping[str, int]) -> Markup:
    """Which node uses which field. `sizes` holds each field's bytes at the end of the run."""
    return render("matrix", usage=usage, sizes=sizes, cells={(cell.field, cell.actor): cell for cell in usage.cells})
