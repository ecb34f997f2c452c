"""The closer looks at one task: its diff, state, conversation, calls, code and findings."""

from collections.abc import Collection, Iterable, Sequence

from markupsafe import Markup
from msgspec.structs import replace

from ...analysis.approvals import review_of
from ...analysis.conversation import Conversation
from ...analysis.state.task_input import without_result
from ...analysis.text_search import MAX_SIGHTINGS, Sighting
from ...model.findings import Finding
from ...model.memories import StoredItem
from ...model.runs import Interrupt, State
from ...model.topology import Node
from ...model.values import MISSING, Value
from ..call_view import AttemptView
from ..conversation_view import transcript, with_reviews
from ..diff_view import DiffView
from ..folding import Folding
from ..labels import counted
from ..origins.chain_view import OriginView
from ..origins.consequences_view import ConsequencesView
from ..result_views import finding_place
from .environment import render
from .listing_html import listing_html


def diff_html(view: DiffView, *, interactive: bool = False, can_run: bool = False) -> Markup:
    return render("diff", view=view, interactive=interactive, can_run=can_run)


def state_html(
    state: State, driving_fields: Collection[str], sent: Value = MISSING, interactive: bool = True
) -> Markup:
    """`sent` is the argument of the Send that started the task."""
    state = replace(state, values=without_result(state.values))
    return render("state", state=state, driving_fields=driving_fields, sent=sent, interactive=interactive)


def conversation_html(conversation: Conversation, questions: Iterable[Interrupt] = ()) -> Markup:
    """`questions` are those that the branch is waiting on."""
    reviewed = [call for review in filter(None, map(review_of, questions)) for call in review.calls]
    return render("conversation", view=with_reviews(transcript(conversation), reviewed))


def sightings_html(found: Sequence[Sighting], folding: Folding) -> Markup:
    tally = f"The first {MAX_SIGHTINGS} steps" if found[MAX_SIGHTINGS:] else f"Found in {counted(len(found), 'step')}"
    return render("sightings", tally=tally, found=found[:MAX_SIGHTINGS], folding=folding)


def origin_html(view: OriginView, *, address: str = "", can_go_on: bool = False) -> Markup:
    """With the `address` that it answers, its links can be followed."""
    return render("origin", view=view, address=address, can_go_on=can_go_on)


def consequences_html(view: ConsequencesView, *, address: str) -> Markup:
    return render("consequences", view=view, address=address)


def calls_html(views: Sequence[AttemptView]) -> Markup:
    return render("calls", views=views)


def memories_html(items: Sequence[StoredItem]) -> Markup:
    return render("memories", items=items)


def code_html(node: Node | None, called: Collection[str] = ()) -> Markup:
    """The user's own code, and a library's folded away. Of a node's tools, those that were `called`, or else all."""
    sources = []
    if node:
        tools = [source for name, source in node.tools.items() if name in called or not called]
        sources = [*tools, *node.wrappers, *filter(None, (node.source, *(router.source for router in node.routers)))]
    listings = [(source.library, listing_html(source, whole=True)) for source in sources]
    return render("code", listings=listings)


def findings_html(findings: Sequence[Finding], *, here: str = "") -> Markup:
    """Those of the task `here` come first."""
    ordered = sorted(findings, key=lambda finding: not here or finding.task_id != here)
    return render("findings", findings=ordered, finding_place=finding_place, here=here)
