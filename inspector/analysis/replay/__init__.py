"""What makes a replay the same as its original, and where it first is not."""
