"""What the state held, what changed it and who wrote it."""
