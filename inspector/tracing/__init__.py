"""Watches one Python function run, and tells which parts of its state drove its result. Knows no LangGraph.

`sources` finds and verifies a function's text, `flow` reads it, and `rewrite` makes it report to a `Frame`.
Each place that reports is a `Site`, which works out its value's `Shadow` from those of its operands.
Shadows point into a graph of `origins`; `blame` walks that back from the result and `explain` writes the record.
"""

from .effect_guard import Refused
from .static.function_source import name_of, reuse_of, source_of
from .watch import Watch

__all__ = ["Refused", "Watch", "name_of", "reuse_of", "source_of"]
