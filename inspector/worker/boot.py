"""Where a worker process starts. It is run as a script, so it cannot use relative imports."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path

ALIAS = "_graph_inspector"
"""The name of our package in a worker, which leaves `inspector` free for a module of the user's."""


def main() -> None:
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
