"""Ordinary LangGraph files to run, read and copy. Each has a compiled `graph` and `EXAMPLES` of its input."""
