"""The lessons of the Learn page, and the small graphs that they run. Some graphs have a bug on purpose."""
