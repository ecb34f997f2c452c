"""Parts of the prebuilt agents that run on every step, and whose meaning we know.

Watching them would cost more than all the rest of the step, and show nothing that the recorded calls do not.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from ..provenance import lookups
from ..provenance.shadows import Shadow, copy_of
from .observed_call import ObservedCall

Finish: TypeAlias = Callable[[Any], Shadow]

_FACTORY = "langchain.agents.factory"
# Each form of the model's node, and the variable of its closure that holds the middleware around the call.
_WRAPPERS = {"model_node": "wrap_model_call_handler", "amodel_node": "awrap_model_call_handler"}
_TOOL_NODES = {("langgraph.prebuilt.tool_node", name, "ToolNode") for name in ("_func", "_afunc")}


def known_finish(call: ObservedCall) -> Finish | None:
    """What gives the shadow of the result, if this call need not be watched."""
    if call.identity in _TOOL_NODES and call.caller is None:
        return _tool_node(call)
    if call.identity.module != _FACTORY:
        return None
    if call.identity.name in _WRAPPERS and call.caller is None:
        return _bare_model_node(call)
    return _nothing_to_repair(call) if call.identity.name == "_patch_invalid_tool_calls" else None


def _tool_node(call: ObservedCall) -> Finish:
    """It only hands the calls to their tools, and each of those is watched by itself."""
    handed = call.session.unknown("A ToolNode hands the state to its tools.")
    handed.is_handed_state = True
    return lambda _: Shadow(handed)


def _bare_model_node(call: ObservedCall) -> Finish | None:
    """With no middleware around it, it runs none of the user's code, and its recorded model call tells what it did."""
    node, session = call.target.function, call.session
    cells = dict(zip(node.__code__.co_freevars, node.__closure__ or (), strict=True))
    wrapper = cells.get(_WRAPPERS[call.identity.name])
    if wrapper is None or wrapper.cell_contents is not None or type(session.root.value) is not dict:
        return None
    messages = lookups.state_field(session, "messages").whole()
    session.reads_complete = False  # a later release may read more
    return lambda _: Shadow(messages)


def _nothing_to_repair(call: ObservedCall) -> Finish | None:
    """It answers a model's malformed calls. Where there is none, it returns a copy of the conversation."""
    if len(call.arguments.positional) != 1:
        return None
    ((shadow, messages),) = call.arguments.positional
    if type(messages) is not list or any(getattr(it, "__dict__", {}).get("invalid_tool_calls") for it in messages):
        return None

    def finish(result: Any) -> Shadow:
        if type(result) is list and len(result) == len(messages) and all(map(operator.is_, result, messages)):
            return copy_of(shadow)
        # A later release may do more.
        return lookups.derived(call.session, lookups.consume(call.session, [(shadow, messages)], ""), result)

    return finish
