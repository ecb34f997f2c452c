"""Helpers of LangChain's agent that go through the whole conversation on every call, and whose meaning we know.

Watching one would cost more than all the rest of a long agent's step.
"""

import operator
from collections.abc import Callable
from typing import Any

from ..provenance import lookups
from ..provenance.shadows import Shadow, copy_of
from .observed_call import ObservedCall

_ANSWERS_MALFORMED_CALLS = ("langchain.agents.factory", "_patch_invalid_tool_calls", "")


def known_finish(call: ObservedCall) -> Callable[[Any], Shadow] | None:
    """What gives the shadow of the result, if this call need not be watched."""
    if call.identity != _ANSWERS_MALFORMED_CALLS or len(call.arguments.positional) != 1:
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
