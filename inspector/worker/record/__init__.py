"""Watches each task of a run, and makes an attempt of it."""


class RecordingWarning(UserWarning):
    """A run went on, but was not recorded in full. Users' warning filters name it by this module."""
