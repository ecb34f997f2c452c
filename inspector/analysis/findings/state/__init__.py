"""Faults in what the state holds, and in how it is written."""
