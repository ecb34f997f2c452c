"""The parts that the pages are composed from."""
