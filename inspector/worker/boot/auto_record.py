"""Starts recording in a program that `graph-inspector record` runs, once that program makes its first graph.

`startup/sitecustomize.py` loads this file by its path, in the middle of `import langgraph`, on Python 3.8 or later.
The recorder cannot be imported that early, and a process that makes no graph does not need it.
"""

from __future__ import annotations

import asyncio
import functools
import importlib.machinery
import importlib.util
import json
import os
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any


class AutoRecord:
    def __init__(self, pregel: Any, db: str, notes: str, sample: str, variables: dict[str, str]) -> None:
        self._pregel = pregel
        self._db = db
        self._notes = notes
        self._sample = sample
        self._variables = variables
        self._lock = threading.RLock()
        self._started = False

    def wait_for_a_graph(self) -> None:
        self._note()
        if hasattr(os, "register_at_fork"):
            # A child forked in the middle of our imports would inherit half of them.
            os.register_at_fork(
                before=self._lock.acquire, after_in_parent=self._lock.release, after_in_child=self._forked
            )
        initialise = self._pregel.__init__

        @functools.wraps(initialise)
        def start_first(*arguments: Any, **options: Any) -> None:
            with self._lock:
                self._start()
                if self._pregel.__init__ is start_first:  # unless another library has wrapped it since
                    self._pregel.__init__ = initialise
            initialise(*arguments, **options)

        self._pregel.__init__ = start_first

    def _start(self) -> None:
        already, self._started = self._started, True
        is_our_worker = "_graph_inspector.worker.request_loop" in sys.modules  # which records by itself
        if not already and not is_our_worker:
            _outside_event_loop(self._load)

    def _load(self) -> None:
        spec = importlib.util.spec_from_file_location("_graph_inspector_guest", Path(__file__).with_name("guest.py"))
        assert spec and spec.loader
        guest = importlib.util.module_from_spec(spec)
        loader: Any = importlib.machinery.SourceFileLoader
        write_bytecode = loader.set_data
        cleared = {name: value for name, value in self._variables.items() if name not in os.environ}
        os.environ.update(cleared)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # warnings from our imports are not the program's
                spec.loader.exec_module(guest)
                guest.leave_environment_unchanged()
                recording = guest.load("worker.record.in_process.recorded_graph")
                recording.record_every_graph(self._db, self._note, float(self._sample))
        except getattr(guest, "Unsupported", ()) as error:
            self._note(f"{error} The program runs on unrecorded.")
        except Exception as error:
            import runpy  # only now, so that the program's own modules are as they would be

            # By its path, since importing our package is what failed.
            runpy.run_path(str(Path(__file__).parents[2] / "debug_log.py"))["log_caught"]("starting to record")
            self._note(f"Recording could not start in {sys.executable}: {error!r}. The program runs on unrecorded.")
        finally:
            loader.set_data = write_bytecode  # what the program imports is cached as usual
            for name in cleared:
                os.environ.pop(name, None)

    def _forked(self) -> None:
        self._lock.release()
        self._note()

    def _note(self, problem: str = "") -> None:
        """Report our pid, and any problem, to `graph-inspector record` in a file: stdout belongs to the program."""
        line = json.dumps({"pid": os.getpid(), "problem": problem}) + "\n"
        for file in self._notes.splitlines():  # one for each `record` around us, gone if we have outlived it
            with suppress(OSError), os.fdopen(os.open(file, os.O_WRONLY | os.O_APPEND), "wb") as notes:
                notes.write(line.encode())


def _outside_event_loop(work: Callable[[], None]) -> None:
    """`langgraph dev` makes many file operations raise in the thread of its event loop, where a factory is called."""
    if asyncio._get_running_loop() is None:
        work()
    else:
        thread = threading.Thread(target=work, name="graph-inspector")
        thread.start()
        thread.join()
