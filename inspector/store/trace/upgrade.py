"""Gives the records of edition 1 the facts that it left to be read from its wording and from source text.

Nothing else knows that wording. It is spelled out here and not imported, because it must stay as it was stored.
"""

from typing import TypeVar

from msgspec.structs import replace

from ...model.trace import Launch, StopCode

T = TypeVar("T")

_STOPS: dict[StopCode, tuple[str, ...]] = {
    "step_limit": ("Reached the limit of ",),
    "breakpoint": ("Breakpoint: ",),
    "static_interrupt": ("At one of the graph's own ",),
    "request": ("Started paused.", "Paused on request.", "Stepped.", "Stopped on request.", "The program stopped "),
}


def upgraded(record: T) -> T:
    if isinstance(record, Launch):
        return replace(record, stop=next((code for code in _STOPS if record.reason.startswith(_STOPS[code])), None))
    return record
