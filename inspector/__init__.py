"""A local debugger for LangGraph that tells which field drove each routing decision."""
