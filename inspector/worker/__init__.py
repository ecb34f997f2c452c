"""Everything that imports LangGraph or the user's code."""
