"""A call made by watched code, as a summary of its callee sees it."""

from collections.abc import Callable
from typing import Any

from ..provenance.activation import Activation
from ..provenance.arguments import Arguments, Invocation
from ..provenance.origins import CodeLocation
from ..provenance.shadows import Seen, Shadow
from ..provenance.trace_session import TraceSession
from ..static.known_code import Identity


class ObservedCall:
    session: TraceSession
    caller: Activation | None  # None for the call of the watched function itself
    site: CodeLocation
    written: Invocation  # as the source has it
    target: Invocation  # the same call, with bound methods and partials unwrapped
    arguments: Arguments  # of `target`
    identity: Identity
    finish: Callable[[Any], Shadow] | None = None  # gives the result's shadow, in place of a summary

    def call_back(self, callee: Seen, arguments: Arguments) -> Seen:
        """Make a watched call on behalf of library code that was handed one of the user's functions."""
        raise NotImplementedError
