"""What can be told about code and values without running any of the user's code."""
