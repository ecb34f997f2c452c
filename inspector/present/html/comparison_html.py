"""Two branches side by side, led by the first decision on which they differ."""

from itertools import groupby

from markupsafe import Markup

from ...analysis.run_comparison import Comparison, Divergence
from ...model.changes import Change
from ..result_words import agreement
from .diff_html import change_html
from .environment import render

_RUN_SHOWN_WHOLE = 8  # of a longer stretch of like rows, the middle is folded


def divergence_html(divergence: Divergence | None, *, same_path: bool) -> Markup:
    return render("divergence", divergence=divergence, agreement=agreement(same_path=same_path))


def changes_html(title: str, changes: list[Change]) -> Markup:
    return render("changes", title=title, changes=changes, change_html=change_html)


def alignment_html(comparison: Comparison) -> Markup:
    marked = comparison.divergence.row if comparison.divergence else None
    rows = enumerate(comparison.rows)
    stretches = [list(run) for _, run in groupby(rows, lambda at: (not at[1].left, not at[1].right, at[0] == marked))]
    return render("alignment", stretches=stretches, marked=marked, whole=_RUN_SHOWN_WHOLE)
