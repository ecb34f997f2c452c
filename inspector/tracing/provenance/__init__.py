"""Where each value came from, and which of those origins drove a result."""
