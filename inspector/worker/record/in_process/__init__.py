"""`record()`: the same recorder, inside the user's own program."""
