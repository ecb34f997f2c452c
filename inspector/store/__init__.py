"""Reads checkpoint databases, and keeps the trace tables in them."""

from .database import Database, open_database
from .location import Location, locate
from .trace_writer import TraceWriter, open_for_writing

__all__ = ["Database", "Location", "TraceWriter", "locate", "open_database", "open_for_writing"]
