"""Rewrites a function's syntax tree so that it reports what it does, and what can be told from its text alone."""
