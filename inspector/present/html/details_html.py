"""The closer looks at one task: its state, calls, code and findings."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from markupsafe import Markup

from ...model.findings import Finding
from ...model.memories import STORE_WRITES, StoredItem
from ...model.runs import State
from ...model.topology import Node
from ...model.trace import Attempt, Call
from ...model.values import MISSING, Value
from ..labels import store_address
from .environment import render
from .listing_html import listing_html
from .value_html import value_html


def state_html(
    state: State, driving_fields: Collection[str], sent: Value = MISSING, interactive: bool = True
) -> Markup:
    """`sent` is the argument of the Send that started the task."""
    argument = None if sent is MISSING else value_html(sent)
    return render(
        "state",
        state=state,
        driving_fields=driving_fields,
        sent=argument,
        interactive=interactive,
        value_html=value_html,
    )


def calls_html(attempts: Sequence[Attempt]) -> Markup:
    return render(
        "calls",
        attempts=attempts,
        nested=_nested,
        matters=_matters,
        value_html=value_html,
        store_address=store_address,
        store_writes=STORE_WRITES,
    )


def memories_html(items: Sequence[StoredItem]) -> Markup:
    def when(seconds: float) -> str:
        return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"

    return render("memories", items=items, when=when, value_html=value_html)


def code_html(node: Node | None) -> Markup:
    sources = [node.source, *(router.source for router in node.routers)] if node else []
    listings = [listing_html(source, whole=True) for source in sources if source]
    return Markup().join(listings) or Markup('<p class="empty">No source was stored for this node.</p>')


def findings_html(findings: Sequence[Finding], *, here: str = "") -> Markup:
    """Those of the task `here` come first."""
    ordered = sorted(findings, key=lambda finding: not here or finding.task_id != here)
    return render("findings", findings=ordered, here=here)


def _nested(calls: Sequence[Call]) -> dict[str | None, list[Call]]:
    """Calls by their parent's id. Those whose parent was not recorded are under None."""
    known = {call.id for call in calls}
    children: dict[str | None, list[Call]] = defaultdict(list)
    for call in sorted(calls, key=lambda call: call.started):
        children[call.parent if call.parent in known else None].append(call)
    return children


def _matters(call: Call, children: Mapping[str | None, Sequence[Call]]) -> bool:
    """A chain that leads to no other kind of call and no error is plumbing, and starts folded."""
    return call.kind != "chain" or bool(call.error) or any(_matters(inner, children) for inner in children[call.id])
