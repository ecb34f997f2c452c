"""Results that span steps or runs."""

from collections.abc import Mapping
from itertools import groupby

from markupsafe import Markup

from ...analysis.run_comparison import Row
from ...analysis.state.field_usage import Usage
from ..folding import Folding
from ..result_views import CheckView, ComparisonView, PreviewView
from .environment import render


def comparison_html(view: ComparisonView, sides: tuple[Folding, Folding]) -> Markup:
    def is_listed(row: Row) -> bool:
        return any(
            visit and not side.is_folded(visit) for side, visit in zip(sides, (row.left, row.right), strict=True)
        )

    listed = [(at, row) for at, row in enumerate(view.rows) if is_listed(row)]
    parting = view.parting_row  # if that row is folded, the one before it tells the decision
    marked = None if parting is None else max((at for at, _ in listed if at <= parting), default=None)
    alike = groupby(listed, lambda at: (not at[1].left, not at[1].right, at[0] == marked))
    return render("comparison", view=view, sides=sides, marked=marked, stretches=[list(rows) for _, rows in alike])


def check_html(view: CheckView) -> Markup:
    return render("check", view=view)


def preview_html(view: PreviewView) -> Markup:
    return render("preview", view=view)


def matrix_html(usage: Usage, sizes: Mapping[str, int]) -> Markup:
    """Which node uses which field. `sizes` holds each field's bytes at the end of the run."""
    return render("matrix", usage=usage, sizes=sizes, cells={(cell.field, cell.actor): cell for cell in usage.cells})
