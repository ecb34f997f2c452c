"""A local debugger for LangGraph that tells which field drove each routing decision.

`record(graph)` records a graph's runs from your own program, `last_run(graph)` gives the latest of them, and
`open(db)` reads any checkpoint database.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import last_run, open
    from .errors import InspectorError
    from .worker.record.in_process.recorded_graph import record

__all__ = ["InspectorError", "last_run", "open", "record"]

_HOMES = {
    "InspectorError": ".errors",
    "last_run": ".api",
    "open": ".api",
    "record": ".worker.record.in_process.recorded_graph",
}


def __getattr__(name: str) -> Any:
    """Each name is imported on first use, since every command and worker imports this package."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
