"""Reads the tables of LangGraph's savers, without LangGraph."""
