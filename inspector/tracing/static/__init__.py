"""What can be told about code and values without running any of the code of the user."""
