"""Faults in conversations, and in calls of models, tools and interrupt()."""
