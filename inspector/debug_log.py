"""The log of the faults that we catch and carry on from. It is silent unless `--debug` or the variable asks for it.

An entry gives an exception's type and frames. Its message and source lines are left out: either may quote a secret,
and inside a recorded program nothing knows which values are secret.
"""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Final

VARIABLE: Final = "GRAPH_INSPECTOR_DEBUG"
"""It reaches workers and recorded programs through the environment."""
_PREFIX: Final = "graph-inspector debug: "


def log_caught(doing: str) -> None:
    """Call it in a broad `except`. The `logging` module is not used, since it belongs to the recorded program."""
    if os.environ.get(VARIABLE, "0") in ("", "0"):
        return
    lines, error = [], sys.exception()
    seen: set[int] = set()  # a chain of causes may loop
    while error is not None and id(error) not in seen:
        lines.append(f"  after {type(error).__name__}" if seen else f"caught while {doing}: {type(error).__name__}")
        for frame, line in traceback.walk_tb(error.__traceback__):
            lines.append(f"    {frame.f_code.co_filename}:{line} in {frame.f_code.co_qualname}")
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    pass_on("".join(f"{_PREFIX}{line}\n" for line in lines))


def pass_on(output: str) -> None:
    """Writes only the log's lines, so it can be given all the output of a worker that is otherwise not shown."""
    if lines := [line for line in output.splitlines(keepends=True) if line.startswith(_PREFIX)]:
        with suppress(OSError):
            os.write(2, "".join(lines).encode(errors="replace"))


@contextmanager
def carrying_on(doing: str) -> Iterator[None]:
    """In place of `suppress(Exception)`."""
    try:
        yield
    except Exception:
        log_caught(doing)
