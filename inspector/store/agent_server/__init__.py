"""Reads the threads of `langgraph dev`, or of any Agent Server, through its API.

`api_client` asks, `snapshots` gathers a thread's history and `inferred_hops` works out the routing that it lacks.
`checkpoint_rows` lays the result out as a saver would, so that the rest of the store reads it like any other thread.
"""

from .server_database import ServerDatabase

__all__ = ["ServerDatabase"]
