"""A call made by watched code, as a summary of its callee sees it."""

from collections.abc import Callable
from typing import Any

from ..provenance.activation import Activation
from ..provenance.arguments import Arguments, Invocation
from ..provenance.origins import CodeLocation
from ..provenance.shadows import Seen, Shadow
from ..provenance.trace_session import TraceSession
from ..static import known_code


class ObservedCall:
    def __init__(self, session: TraceSession, caller: Activation | None, site: CodeLocation, call: Invocation) -> None:
        self.session = session
        self.caller = caller  # None for the call of the watched function itself
        self.site = site
        self.written = call
        self.target = call.unwrapped(session, site.callee_source)  # without bound methods and partials
        self.arguments = self.target.arguments
        self.identity = known_code.identify(self.target.function)
        self.finish: Callable[[Any], Shadow] | None = None  # gives the result's shadow, in place of a summary

    def call_back(self, callee: Seen, arguments: Arguments) -> Seen:
        """Make a watched call on behalf of library code that was handed one of the user's functions."""
        raise NotImplementedError
