"""Each finding's code, with the function that looks for it."""

from collections.abc import Callable, Iterable

from . import calls, design, duplicates, joins, memory, reach, routing, stuck, tools, writes
from .case import Case, Fault

CHECKS: dict[str, Callable[[Case], Iterable[Fault]]] = {
    "stuck-loop": stuck.stuck_loop,
    "out-of-reach": reach.out_of_reach,
    "unmapped-route": routing.unmapped_route,
    "unknown-target": routing.unknown_target,
    "undeclared-targets": routing.undeclared_targets,
    "goto-and-edge": routing.goto_and_edge,
    "dropped-key": writes.dropped_key,
    "unset-field": routing.unset_field,
    "hidden-field": routing.hidden_field,
    "in-place-change": writes.in_place_change,
    "write-conflict": writes.write_conflict,
    "duplicated-items": duplicates.duplicated_items,
    "join-repeats": joins.join_repeats,
    "join-never-fires": joins.join_never_fires,
    "repeats-on-resume": calls.repeats_on_resume,
    "unserialisable": writes.unserialisable,
    "lost-write": design.lost_write,
    "unused-field": design.unused_field,
    "large-field": design.large_field,
    "sensitive-value": design.sensitive_value,
    "routes-on-text": routing.routes_on_text,
    "only-messages": design.only_messages,
    "repeated-call": calls.repeated_call,
    "history-key": memory.history_key,
    "history-unused": memory.history_unused,
    "tool-description": tools.tool_description,
    "tool-raised": tools.tool_raised,
}
SHARED_SESSION = "shared-session"
"""The one finding that needs other threads."""

CODES = (*CHECKS, SHARED_SESSION)
