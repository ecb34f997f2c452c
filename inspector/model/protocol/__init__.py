"""What a worker and its parent say to each other."""
