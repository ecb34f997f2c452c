"""Evaluates today's routers on stored state, without running a node."""
