"""Reads checkpoint databases, and keeps the trace tables in them."""

from .checkpoints.decoding import placeholders
from .checkpoints.row_masking import Rewrite
from .connections import Connections, waiting_for_lock
from .database import Database, open_database
from .location import Location, locate
from .thread_copy import copy_thread, export_thread
from .thread_status import is_alive
from .trace.trace_writer import TraceWriter, open_for_writing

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
