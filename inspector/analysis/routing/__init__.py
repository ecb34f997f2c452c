"""Routing decisions: their evidence, their wording and their statistics."""
