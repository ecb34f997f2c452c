"""The checkpointers that a recorded graph is given, and the way from them to the database."""
