"""Faults in how a graph uses its state, found in a stored run. docs/findings.md lists them."""

from .checks import CODES
from .diagnosis import diagnose, diagnose_all
from .silencing import Silence, read_silenced

__all__ = ["CODES", "Silence", "diagnose", "diagnose_all", "read_silenced"]
