"""Runs today's code on a stored thread, and serves its calls from the recording."""
