"""Faults in where a run went: routers, loops and joins."""
