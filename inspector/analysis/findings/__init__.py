"""Faults in how a graph uses its state, found in a stored run. docs/findings.md lists them."""

from .diagnosis import diagnose, diagnose_all
from .registry import CODES
from .silencing import Silence, read_silenced

__all__ = ["CODES", "Silence", "diagnose", "diagnose_all", "read_silenced"]
