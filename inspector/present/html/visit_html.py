"""What became of one task: how it ended, where it led and what it read."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from ...model.decisions import Decision, Writer
from ...model.runs import Task
from ...model.topology import Edge
from ...model.trace import Failure
from ..labels import targets_label
from .environment import render
from .value_html import value_html
from .why_html import sentence_html


@dataclass(frozen=True)
class Read:
    path: str
    written_by: Writer | None


def visit_html(
    task: Task,
    decisions: Markup,
    *,
    edges: Sequence[Edge],
    arrival: Decision | None,
    failure: Failure | None,
    reads: Sequence[Read] | None,
    was_answered: bool,
    can_run: bool,
) -> Markup:
    """`edges` are those that it took, and `arrival` is the decision that led to it."""
    return render(
        "visit",
        task=task,
        decisions=decisions,
        targets=targets_label([edge.target for edge in edges]) if edges else "",
        fixed=[edge for edge in edges if edge.kind in ("static", "join")],
        arrival=arrival,
        arrival_sentence=arrival and sentence_html(arrival),
        failure=failure,
        reads=reads,
        was_answered=was_answered,
        can_run=can_run,
        value_html=value_html,
    )
