"""A custom Runnable that keeps banned phrases out of a reply."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from langchain_core.runnables import Runnable, RunnableConfig


class Verdict(NamedTuple):
    text: str
    blocked: bool


class PhraseGate(Runnable[str, Verdict]):
    """Lets a text through, or replaces the whole of it when it holds a banned phrase."""

    def __init__(self, banned: Sequence[str], replacement: str) -> None:
        self.banned = [phrase.casefold() for phrase in banned]
        self.replacement = replacement

    def invoke(self, input: str, config: RunnableConfig | None = None, **kwargs: Any) -> Verdict:
        # Going through _call_with_config is what makes the call show up in traces.
        return self._call_with_config(self._check, input, config)

    def _check(self, text: str) -> Verdict:
        blocked = any(phrase in text.casefold() for phrase in self.banned)
        return Verdict(self.replacement if blocked else text, blocked)
