"""Rewrites a function's syntax tree so that it reports what it does."""
