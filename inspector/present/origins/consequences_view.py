"""What a value went on to affect."""

from collections.abc import Sequence, Set

from msgspec.structs import replace

from ...model.derivations import Consequences
from ...model.record import Record
from ...privacy.masked_thread import MaskedThread
from ..decision_view import RouteView, route_view
from .link_view import LinkView, link_view


class ConsequencesView(Record, frozen=True, kw_only=True):
    links: Sequence[LinkView]  # the value itself, then what it affected, oldest first
    routes: Sequence[RouteView]
    notes: Sequence[str]

    @property
    def tasks(self) -> Set[str]:
        return {one.link.task_id for one in self.links} | {route.task_id for route in self.routes}


def consequences_view(shown: MaskedThread, found: Consequences) -> ConsequencesView:
    notes = [
        "It is not known to have affected a later write or route." * (not found.links[1:] and not found.routes),
        "More followed than is shown." * found.is_cut,
        "Some later steps were not recorded in full, so more may have been affected." * found.is_partial,
    ]
    return ConsequencesView(
        links=[replace(link_view(at, link), lead="affects" * bool(at)) for at, link in enumerate(found.links)],
        routes=[route_view(decision) for decision, _ in shown.routes_in(found) if not decision.idle],
        notes=list(filter(None, notes)),
    )
