"""Each finding's code, with the function that looks for it."""

from collections.abc import Callable, Iterable

from .calls import call_faults, chat_history_faults, conversation_faults, interrupt_faults, tool_faults, unpaired_calls
from .check_input import CheckInput, Fault
from .routes import join_faults, router_faults, stale_values, stuck_loops, unreachable_tests
from .state import duplicated_items, ignored_defaults, schema_faults, subgraph_losses, write_faults

CHECKS: dict[str, Callable[[CheckInput], Iterable[Fault]]] = {
    "stuck-loop": stuck_loops.stuck_loop,
    "out-of-reach": unreachable_tests.out_of_reach,
    "unmapped-route": router_faults.unmapped_route,
    "unknown-target": router_faults.unknown_target,
    "undeclared-targets": router_faults.undeclared_targets,
    "goto-and-edge": router_faults.goto_and_edge,
    "dropped-key": write_faults.dropped_key,
    "unset-field": router_faults.unset_field,
    "hidden-field": router_faults.hidden_field,
    "in-place-change": write_faults.in_place_change,
    "write-conflict": write_faults.write_conflict,
    "duplicated-items": duplicated_items.duplicated_items,
    "join-repeats": join_faults.join_repeats,
    "join-never-fires": join_faults.join_never_fires,
    "repeats-on-resume": call_faults.repeats_on_resume,
    "unserialisable": write_faults.unserialisable,
    "lost-write": schema_faults.lost_write,
    "unused-field": schema_faults.unused_field,
    "large-field": schema_faults.large_field,
    "sensitive-value": schema_faults.sensitive_value,
    "routes-on-text": router_faults.routes_on_text,
    "only-messages": schema_faults.only_messages,
    "repeated-call": call_faults.repeated_call,
    "history-key": chat_history_faults.history_key,
    "history-unused": chat_history_faults.history_unused,
    "tool-description": tool_faults.tool_description,
    "tool-raised": tool_faults.tool_raised,
    "invalid-tool-call": conversation_faults.invalid_tool_call,
    "unpaired-tool-call": unpaired_calls.unpaired_tool_call,
    "history-replaced": conversation_faults.history_replaced,
    "stale-value": stale_values.stale_value,
    "abandoned-interrupt": interrupt_faults.abandoned_interrupt,
    "swallowed-interrupt": interrupt_faults.swallowed_interrupt,
    "answer-ignored": interrupt_faults.answer_ignored,
    "default-ignored": ignored_defaults.default_ignored,
    "lost-in-subgraph": subgraph_losses.lost_in_subgraph,
}
SHARED_SESSION = "shared-session"
"""The one finding that needs other threads."""

RUN_FAILED = "run-failed"
"""The one finding that needs the others."""

CODES = (*CHECKS, SHARED_SESSION, RUN_FAILED)
