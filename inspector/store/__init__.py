"""Reads checkpoint databases, and keeps the trace tables in them."""

from .connections import Connections, waiting_for_lock
from .copying import copy_thread, export_thread
from .database import Database, open_database
from .decoding import placeholders
from .location import Location, locate
from .rewriting import Rewrite
from .status import is_alive
from .trace_writer import TraceWriter, open_for_writing

__all__ = [
    "Connections",
    "Database",
    "Location",
    "Rewrite",
    "TraceWriter",
    "copy_thread",
    "export_thread",
    "is_alive",
    "locate",
    "open_database",
    "open_for_writing",
    "placeholders",
    "waiting_for_lock",
]
