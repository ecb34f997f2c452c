"""Reads checkpoint databases, and keeps the trace tables in them."""

from .copying import copy_thread, export_thread
from .database import Database, open_database
from .location import Location, locate
from .rewriting import Rewrite
from .trace_writer import TraceWriter, open_for_writing

__all__ = [
    "Database",
    "Location",
    "Rewrite",
    "TraceWriter",
    "copy_thread",
    "export_thread",
    "locate",
    "open_database",
    "open_for_writing",
]
