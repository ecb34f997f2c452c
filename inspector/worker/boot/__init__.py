"""Gets our code running in the project's interpreter, where we are not installed."""
