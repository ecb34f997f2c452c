"""Where a worker process starts. It is run as a script, so it cannot use relative imports."""

import importlib
import importlib.util
import os
import select
import signal
import sys
import time
from pathlib import Path

ALIAS = "_graph_inspector"
"""The name of our package in a worker, which leaves `inspector` free for a module of the user's."""

_GRACE = 5.0  # seconds for a worker whose parent has gone to store its status and end by itself


def _start_watchdog() -> None:
    """Native code can hold the GIL for ever, so it takes a second process to end such a worker once it is an orphan."""
    if sys.platform == "win32" or os.getpgrp() != os.getpid() or os.fork():
        return
    try:
        os.closerange(1, 3)
        requests = select.poll()
        requests.register(0, select.POLLHUP)
        requests.poll()
        time.sleep(_GRACE)
        os.killpg(0, signal.SIGKILL)
    finally:
        os._exit(0)


def main() -> None:
    _start_watchdog()
    # The pipes to the parent move to private descriptors, so nothing printed or read can touch the protocol.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    package = Path(__file__).resolve().parent.parent
    spec = importlib.util.spec_from_file_location(ALIAS, package / "__init__.py")
    assert spec and spec.loader
    sys.modules[ALIAS] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[ALIAS])
    importlib.import_module(f"{ALIAS}.worker.server").serve(requests, replies)


if __name__ == "__main__":
    main()
