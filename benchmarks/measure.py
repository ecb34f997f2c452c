"""Timing, memory and tables of ratios, shared by the benchmarks.

Work runs in fresh processes, and CPU time is compared, since it changes least on a busy machine.
"""

import gc
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

_MAXRSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


class Cost(NamedTuple):
    wall: float  # seconds
    cpu: float  # seconds
    megabytes: float  # peak resident memory: added by a call, or of a whole process

    def __str__(self) -> str:
        return f"{self.cpu * 1000:,.0f} ms, {self.megabytes:,.0f} MB"


class Row(NamedTuple):
    work: str
    stock: Cost
    ours: Cost
    speedup: float  # the least that must be reached
    megabytes: float = float("inf")  # the most that may be used

    @property
    def ratio(self) -> float:
        return self.stock.cpu / self.ours.cpu

    @property
    def holds(self) -> bool:
        return self.ratio >= self.speedup and self.ours.megabytes < self.megabytes


class Target(NamedTuple):
    """A time of ours, and the most that it may be as a multiple of another."""

    work: str
    ours: float  # seconds
    other: float
    limit: float | None  # None: it is only shown


def cost_of_call(work: Callable[[], object]) -> Cost:
    """In this process, whose peak memory so far must not hide the call's."""
    gc.collect()  # or the call may pay for a collection that the imports made due
    resident = psutil.Process().memory_info().rss / 2**20
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _MAXRSS_PER_MB
    return Cost(wall, cpu, max(peak - resident, 0))


def cost_of_process(command: Sequence[str | Path], statuses: Sequence[int] = (0,)) -> Cost:
    """From start to exit, with the children that it waited for."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        told = process.stderr.read() if process.stderr else b""
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in statuses:
        sys.stderr.buffer.write(told)
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / _MAXRSS_PER_MB)


def cost_reported_by(command: Sequence[str | Path]) -> Cost:
    """Of the call that another process measures and passes to `report`, which leaves its imports out."""
    return Cost(*json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1]))


def report(work: Callable[[], object]) -> None:
    print(json.dumps(cost_of_call(work)))


def medians(measures: Iterable[Callable[[], Cost]], repeats: int = 5) -> list[Cost]:
    """They take turns, so that a slow spell of the machine falls on all of them."""
    measures = list(measures)
    rounds = [[measure() for measure in measures] for _ in range(repeats)]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def print_targets(other: str, rows: Iterable[Target]) -> bool:
    """As Markdown, each row when it is ready. Returns whether every target holds."""
    print(f"| Work | {other} | Ours | Ratio | At most |\n|---|---|---|---|---|")
    all_hold = True
    for row in rows:
        holds = row.limit is None or row.ours <= row.limit * row.other
        limit = "" if row.limit is None else f"{row.limit:g}" + ("" if holds else " (missed)")
        times = f"{row.other * 1000:,.0f} ms | {row.ours * 1000:,.0f} ms"
        print(f"| {row.work} | {times} | {row.ours / row.other:.2f} | {limit} |", flush=True)
        all_hold &= holds
    return all_hold


def print_table(rows: Iterable[Row]) -> bool:
    """As Markdown, each row when it is ready. Returns whether every target holds."""
    print("| Work | Stock (CPU, memory) | Ours | Times faster | Target |\n|---|---|---|---|---|")
    all_hold = True
    for row in rows:
        target = f"{row.speedup:g}" + (f", under {row.megabytes:g} MB" if row.megabytes < float("inf") else "")
        verdict = "" if row.holds else " (missed)"
        print(f"| {row.work} | {row.stock} | {row.ours} | {row.ratio:.1f} | {target}{verdict} |", flush=True)
        all_hold &= row.holds
    return all_hold
