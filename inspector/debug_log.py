"""The log of the faults that we catch and carry on from. It is silent unless `--debug` or the variable asks for it."""

import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Final

VARIABLE: Final = "GRAPH_INSPECTOR_DEBUG"
"""It reaches workers and recorded programs through the environment."""


def log_caught(doing: str) -> None:
    """Call it in a broad `except`. The `logging` module is not used, since it belongs to the recorded program."""
    if os.environ.get(VARIABLE, "0") not in ("", "0"):
        with suppress(OSError):
            os.write(
                2, f"graph-inspector debug: caught while {doing}\n{traceback.format_exc()}".encode(errors="replace")
            )


@contextmanager
def carrying_on(doing: str) -> Iterator[None]:
    """In place of `suppress(Exception)`."""
    try:
        yield
    except Exception:
        log_caught(doing)
