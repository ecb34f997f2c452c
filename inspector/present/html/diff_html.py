"""What one step changed, field by field."""

from markupsafe import Markup

from ...analysis.state.word_diff import word_diff
from ...model.changes import Change
from ...model.paths import parse_path
from ..diff_view import DiffView
from .environment import render
from .value_html import is_short, value_html

MAX_CHANGES = 60  # shown for one field; the rest are counted


def diff_html(view: DiffView, *, interactive: bool = False, can_run: bool = False) -> Markup:
    return render(
        "diff",
        view=view,
        interactive=interactive,
        can_run=can_run,
        change_html=change_html,
        value_html=value_html,
        limit=MAX_CHANGES,
    )


def change_html(change: Change, interactive: bool = False) -> Markup:
    before, after = change.before, change.after
    if change.kind == "removed":
        return Markup('<div class="before">{}</div>').format(value_html(before))
    path = parse_path(change.path) if interactive else None
    if change.kind == "added":
        return value_html(after, path)
    if isinstance(before, str) and isinstance(after, str) and not (is_short(before) and is_short(after)):
        spans = (Markup('<span class="{}">{}</span>').format(span.kind, span.text) for span in word_diff(before, after))
        return Markup('<div class="text words">{}</div>').format(Markup().join(spans))
    return Markup('<div class="before">{}</div><span class="arrow">→</span><div class="after">{}</div>').format(
        value_html(before, unfold=0), value_html(after, path)
    )
