"""Watches one Python function run, and tells which parts of its state drove its result. Knows no LangGraph.

`static` finds the function's source, and `rewrite` makes each expression in it report to a site in `runtime`. The site
works out where the value came from (`provenance`), with `library` standing in for code that is not traced.
`explanation` walks back from the result and writes the record of a route, and `derivation` that of
each value written. `watch` is the way in, and has an example.
"""

from .derivation import Deriver, is_command
from .effect_guard import Refused
from .provenance.origins import CallOrigin
from .static.function_source import name_of, parses_content_in, reuse_of, source_of
from .watch import Watch

__all__ = [
    "CallOrigin",
    "Deriver",
    "Refused",
    "Watch",
    "is_command",
    "name_of",
    "parses_content_in",
    "reuse_of",
    "source_of",
]
