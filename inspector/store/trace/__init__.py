"""Our own tables, beside LangGraph's."""
