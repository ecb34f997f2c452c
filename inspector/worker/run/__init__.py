"""Starts, steps, resumes and forks a run."""
