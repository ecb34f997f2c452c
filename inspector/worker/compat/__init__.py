"""All that leans on private parts of LangGraph or LangChain, or differs between their releases."""
