"""Joins what the tracer saw of a node with the calls that LangChain reported, into the attempt's provenance."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...model.derivations import Handover, Provenance
from ...model.trace import Call
from ...model.values import MISSING
from ...tracing import CallOrigin, Deriver, is_command
from .attempt_draft import Draft
from .task_observer import WatchedCall


def note_provenance(draft: Draft, node: WatchedCall | None, tools: Sequence[tuple[str, WatchedCall]]) -> None:
    """`node` is the node's function, if it has just one."""
    routers, draft.senders = draft.senders, []
    handovers: list[Handover] = []

    def derived(call: WatchedCall | None) -> Deriver | None:
        if call is None or call.result is MISSING:
            return None
        return call.watch.derive(call.result, _makers(draft, call.watch.calls), handovers)

    # LangChain's own nodes are told by their calls, in the user's terms.
    own = derived(node) if node and (node.watch.saw_users_code or not draft.calls) else None
    parcels = list(own.parcels) if own else []
    for router in routers:
        deriver = derived(router) if router and router.watch.saw_users_code else None
        if deriver is None or (own is None and any(one.kind == "command" and one.sends for one in draft.decisions)):
            break  # later parcels would stand in the wrong places
        parcels += (replace(parcel, by_router=True) for parcel in deriver.parcels)
    returned = {draft.result_ids.get(call.id): call.id for call in draft.calls.values() if call.kind == "tool"}
    by_tools = {
        returned[id(tool.result)]: tuple(deriver.writes)
        for _, tool in tools
        if is_command(tool.result) and id(tool.result) in returned and (deriver := derived(tool))
    }
    if own or parcels or by_tools:
        writes, kept = (tuple(own.writes), tuple(own.kept)) if own else ((), ())
        draft.provenance = Provenance(
            writes=writes, kept=kept, parcels=tuple(parcels), by_tools=by_tools, handovers=tuple(handovers)
        )


def _makers(draft: Draft, origins: Sequence[CallOrigin]) -> dict[CallOrigin, list[str]]:
    """The model, tool, retriever and store calls that each call in the user's code made."""
    owners: dict[str, CallOrigin | None] = {}
    made: dict[CallOrigin, list[str]] = {}
    calls = dict(draft.calls) if origins else {}
    for number, call in enumerate(calls.values()):
        owner = owners.get(call.parent or "") or _owner(number, draft.result_ids.get(call.id), origins, owners)
        owners[call.id] = owner
        if owner and call.kind != "chain" and not _is_inside_another(call, calls, owners):
            made.setdefault(owner, []).append(call.id)
    # A call that failed is an origin only where none of its owner's succeeded, as a retry may have.
    return {owner: [one for one in ids if not calls[one].error] or ids for owner, ids in made.items()}


def _owner(
    number: int, result_id: int | None, origins: Sequence[CallOrigin], owners: dict[str, CallOrigin | None]
) -> CallOrigin | None:
    """A plain call owns what began during it. Of coroutines that ran together, the one that gave its result does."""
    running = [one for one in origins if one.first <= number and (one.last is None or number < one.last)]
    if plain := next((one for one in running if not one.is_lazy), None):
        return plain
    taken = set(owners.values())
    awaited = [one for one in running if one.last is not None]
    free = [one for one in running if one not in taken]
    for candidates in ([one for one in awaited if one.result_id == result_id and one not in taken], awaited, free):
        if len(candidates) == 1:
            return candidates[0]
    return None


def _is_inside_another(call: Call, calls: dict[str, Call], owners: dict[str, CallOrigin | None]) -> bool:
    """A model that a tool called is part of that tool's work."""
    while (parent := calls.get(call.parent or "")) and owners[parent.id]:
        if parent.kind != "chain":
            return True
        call = parent
    return False
