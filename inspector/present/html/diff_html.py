"""What one step changed, field by field."""

from collections.abc import Collection, Mapping

from markupsafe import Markup

from ...analysis.state.word_diff import word_diff
from ...model.changes import Change, StepDiff
from ...model.paths import overlaps, parse_path
from ...model.values import Json
from .environment import render
from .value_html import is_short, value_html

MAX_CHANGES = 60  # shown for one field; the rest are counted


def diff_html(
    diff: StepDiff,
    driving: Collection[str] = (),
    interactive: bool = False,
    *,
    tested: Collection[str] = (),
    reducers: Mapping[str, str] | None = None,
    dropped: Mapping[str, Json] | None = None,
    is_input: bool = False,
    name_writers: bool = False,
    can_run: bool = True,
) -> Markup:
    """`driving` holds the paths that drove the step's routes, with indices counted from the start.

    `tested` names the fields that drove a route, so that they are marked also where the step left them as they were.
    """
    driving_paths = [parse_path(path) for path in driving if path]

    def drove(path: str) -> bool:
        return any(overlaps(parse_path(path), other) for other in driving_paths)

    driving_fields = {path[0] for path in driving_paths} | set(tested)
    return render(
        "diff",
        diff=diff,
        fields=sorted(diff.fields, key=lambda field: (field.field not in driving_fields, not field.changes)),
        drove=drove,
        driving_fields=driving_fields,
        reducers=reducers or {},
        dropped=dropped or {},
        is_input=is_input,
        name_writers=name_writers,
        interactive=interactive,
        can_run=interactive and can_run,
        change_html=lambda change: change_html(change, interactive),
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
