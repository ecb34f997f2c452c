"""Each graph's breakpoints, by its target, kept in a file so that they outlast the server."""

import os
import threading
from pathlib import Path

import msgspec

from ...errors import InputError
from ...model.protocol.control import Breakpoint

_ByGraph = dict[str, tuple[Breakpoint, ...]]


class Breakpoints:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._points = self._read()

    def of(self, graph: str) -> tuple[Breakpoint, ...]:
        return self._points.get(graph, ())

    def toggle(self, graph: str, point: Breakpoint) -> None:
        with self._lock:
            old = self.of(graph)
            new = tuple(other for other in old if other != point) if point in old else (*old, point)
            self._write(self._read() | {graph: new})  # another server in this folder may have set some too
            self._points[graph] = new

    def _read(self) -> _ByGraph:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=_ByGraph)
        except (OSError, ValueError, msgspec.DecodeError):
            return {}  # they are quickly set again

    def _write(self, points: _ByGraph) -> None:
        draft = self._file.with_suffix(f".{os.getpid()}.tmp")
        try:
            self._file.parent.mkdir(exist_ok=True)
            draft.write_bytes(msgspec.json.encode({graph: some for graph, some in points.items() if some}))
            draft.replace(self._file)
        except OSError as error:
            raise InputError(
                f"Breakpoints cannot be saved in {self._file}: {error.strerror}.",
                "Start in a folder that you can write to.",
            ) from None
