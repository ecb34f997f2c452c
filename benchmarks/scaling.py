"""How the cost of whole commands grows at ten times the steps, state, nodes and threads.

    python -m benchmarks.scaling

Each figure is the larger run's cost over the smaller one's, so 10 or less is no worse than linear.
"""

import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from .graphs import COMMAND, THREAD, run_command
from .measure import Cost, cost_of_process

READS = (["show", THREAD, "--step", "10"], ["why", THREAD], ["lint", THREAD], ["runs"])
LIMIT = 12  # ten, with room for noise


def costs(db: Path, steps: int = 20, nodes: int = 1, rows: int = 0, threads: int = 1) -> list[Cost]:
    recording = cost_of_process(run_command(db, steps, nodes=nodes, rows=rows))
    with closing(sqlite3.connect(db)) as connection, connection:
        for table in ("checkpoints", "writes"):
            stored = connection.execute(f"SELECT * FROM {table}").fetchall() if threads > 1 else []
            for number in range(1, threads):
                clones = [(f"thread-{number}", *row[1:]) for row in stored]
                connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(stored[0]))})", clones)
    return [recording, *(cost_of_process([COMMAND, *words, "--json", "--db", db]) for words in READS)]


def main() -> int:
    print("| Time, memory | `run` | `show --step` | `why` | `lint` | `runs` |\n|---|---|---|---|---|---|")
    holds = True
    with tempfile.TemporaryDirectory() as scratch:
        for name, usual in {"steps": 500, "rows": 1000, "nodes": 30, "threads": 200}.items():
            small, large = (
                costs(Path(scratch, f"{name}_{size}.sqlite"), **{name: size}) for size in (usual, usual * 10)
            )
            ratios = [(b.cpu / a.cpu, b.megabytes / a.megabytes) for a, b in zip(small, large, strict=True)]
            cells = " | ".join(f"{time:.1f}, {memory:.1f}" for time, memory in ratios)
            print(f"| {usual:,} to {usual * 10:,} {name} | {cells} |", flush=True)
            holds &= max(map(max, ratios)) <= LIMIT
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
