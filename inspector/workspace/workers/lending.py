"""Tells another Python where our libraries are. `worker/boot/borrowing.py` is the other side."""

import os
import sys


def loan_variables() -> dict[str, str]:
    """Environment variables for a process that will load `worker/boot/guest.py`."""
    return {"GRAPH_INSPECTOR_PREFIX": sys.prefix, "GRAPH_INSPECTOR_LIBRARIES": os.pathsep.join(filter(None, sys.path))}
