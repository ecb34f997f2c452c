"""Reads checkpoint databases, and keeps the trace tables in them."""
