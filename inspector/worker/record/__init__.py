"""Watches each task of a run, and makes an attempt of it."""
