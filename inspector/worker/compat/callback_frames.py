"""Finds on the stack what LangChain does not tell a callback."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.runnables import Runnable


def calling_locals(depth: int = 14) -> Iterator[Mapping[str, Any]]:
    """The locals of the Runnables' methods that fired a callback, which is not told what object it is about."""
    frame = sys._getframe(1).f_back
    while frame and depth:
        if frame.f_code.co_varnames[:1] == ("self",) and isinstance(frame.f_locals.get("self"), Runnable):
            yield frame.f_locals
        frame, depth = frame.f_back, depth - 1
