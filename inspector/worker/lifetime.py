"""What lasts as long as the worker does, and how the worker ends."""

import asyncio
import os
from collections.abc import Coroutine
from contextlib import ExitStack, suppress
from functools import cache
from typing import Any, NoReturn, TypeVar

import psutil

T = TypeVar("T")

cleanup = ExitStack()
"""Closed when an idle worker ends."""

_event_loop = cache(asyncio.new_event_loop)


def run_async(work: Coroutine[Any, Any, T]) -> T:
    """One event loop serves the whole worker, since what a factory opens is tied to the loop that opened it."""
    return _event_loop().run_until_complete(work)


def leave() -> NoReturn:
    """End this process and all that it started, without waiting for the user's threads."""
    try:
        children = psutil.Process().children(recursive=True)
        for child in children:
            with suppress(psutil.Error):
                child.kill()
        psutil.wait_procs(children, timeout=0.2)  # in a container there may be no init to collect them
    finally:
        os._exit(0)
