"""What a change of state would lead to."""

from collections.abc import Sequence

from markupsafe import Markup

from ...model.decisions import Decision
from ...model.protocol.control import ForkPreview
from ..result_words import preview_notes
from .environment import render


def outcome_html(now: Sequence[Decision], before: Sequence[Decision]) -> Markup:
    """Each router's route on the changed state, beside the one that it took."""
    was = {(decision.node, decision.router): decision.targets for decision in before}
    return render("outcome", decisions=now, was=was)


def preview_html(preview: ForkPreview, before: Sequence[Decision]) -> Markup:
    return render(
        "preview", preview=preview, outcome=outcome_html(preview.decisions, before), notes=preview_notes(preview)
    )
