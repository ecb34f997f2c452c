"""Where a worker process starts. It is run as a script, by a Python that may be too old for the rest of us."""

import json
import os
import runpy
import select
import signal
import sys
import time
from pathlib import Path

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
    here = Path(__file__).resolve().parent
    sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != here]
    _start_watchdog()
    # The pipes to the parent move to private descriptors, so nothing printed or read can touch the protocol.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    os.write(replies.fileno(), b"graph-inspector worker\n")

    guest = runpy.run_path(str(here / "guest.py"))
    try:
        guest["leave_environment_unchanged"]()
        server = guest["load"]("worker.request_loop")
    except guest["Unsupported"] as error:
        advice = "Name your project's interpreter with --python, or install what is needed in this one."
        refusal = {"type": "Refusal", "kind": "LoadError", "cause": str(error), "next_step": advice}
        os.write(replies.fileno(), b"\x1einspector " + json.dumps(refusal).encode() + b"\n")
    else:
        server.serve(requests, replies)


if __name__ == "__main__":
    main()
