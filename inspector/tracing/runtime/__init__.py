"""What rewritten code calls while it runs: one site for each place in the source, and one frame for each call."""
