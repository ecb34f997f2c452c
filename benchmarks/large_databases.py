"""Whole commands on many threads, and on one large text.

    python -m benchmarks.large_databases [--data FOLDER] [--repeats N]

The databases take about 2 GB. They are kept in FOLDER if one is given, and used again. The first release and today's
read the same stock databases, and each its own recordings.
"""

import argparse
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .first_release import COMMIT, TODAY, python, unpacked
from .measure import Cost, cost_of_process, medians

TICKETS = Path(__file__).with_name("tickets.py")
DISTINCT = 100  # threads are really run, and the rest are their clones
FLAT = 1.25  # the most that memory may grow at ten times the threads
SURVEYS: dict[str, list[str | Path]] = {"lint": ["lint"], "routes": ["routes"], "check": ["check", TICKETS]}
TEXTS = (("prose", "recorded"), ("log", "stock"), ("base64", "stock"))


class Row(NamedTuple):
    work: str
    yardstick: Cost
    ours: Cost
    ratio: str
    target: str
    holds: bool


def faster(work: str, yardstick: Cost, ours: Cost, times: float) -> Row:
    ratio = yardstick.cpu / ours.cpu
    return Row(f"{work}, beside {COMMIT}", yardstick, ours, f"{ratio:.1f} times faster", f"{times}", ratio >= times)


def flat(work: str, small: Cost, large: Cost) -> Row:
    ratio = large.megabytes / small.megabytes
    return Row(f"{work}, beside a tenth", small, large, f"{ratio:.2f} times the memory", f"{FLAT}", ratio <= FLAT)


def clone(db: Path, copies: int) -> None:
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("PRAGMA synchronous=OFF")
        connection.execute("PRAGMA journal_mode=OFF")
        for (table,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            names = [row[1] for row in connection.execute(f"PRAGMA table_info({table})")]
            if "thread_id" in names:
                changed = {
                    "id": "NULL",
                    "thread_id": "?1 || thread_id",
                    "data": "replace(data, thread_id, ?1 || thread_id)",
                }
                (last,) = connection.execute(f"SELECT max(rowid) FROM {table}").fetchone()
                columns = ", ".join(map(changed.get, names, names))
                connection.executemany(
                    f"INSERT INTO {table} SELECT {columns} FROM {table} WHERE rowid <= ?2",
                    ((f"{number:04}-", last) for number in range(1, copies)),
                )


def database(folder: Path, release: Path, how: str, threads: int, form: str = "") -> Path:
    writer = TODAY if how == "stock" else release
    db = folder / f"{how}-{threads}{form}{'' if writer == TODAY else '-first'}.sqlite"
    if not db.exists():
        cost_of_process(python(writer, TICKETS, db, how, str(min(threads, DISTINCT)), form))
        clone(db, threads // DISTINCT)
    return db


def rows(folder: Path, repeats: int) -> Iterator[Row]:
    releases = unpacked(folder), TODAY

    def command(release: Path, words: list[str | Path], how: str, threads: int, form: str = "") -> partial[Cost]:
        db = database(folder, release, how, threads, form)
        # `lint` exits with 1 when it has found something.
        return partial(cost_of_process, python(release, "-m", "inspector", *words, "--db", db), statuses=(0, 1))

    listing: list[str | Path] = ["runs", "--limit", "5"]
    searches = (command(TODAY, [*listing, "--node", "classify"], "stock", size) for size in (10_000, 100_000))
    plain, small, large = medians([command(TODAY, listing, "stock", 100_000), *searches], max(repeats, 3))
    work, ratio = "`runs --node X --limit 5` on 100,000 threads", large.cpu / plain.cpu
    yield Row(f"{work}, beside `runs --limit 5`", plain, large, f"{ratio:.1f} times the time", "2", ratio <= 2)
    yield flat(work, small, large)

    for name, words in SURVEYS.items():
        for how in ("stock", "recorded"):
            first, ours = medians((command(release, words, how, 1000) for release in releases), repeats)
            yield faster(f"`{name}` on 1,000 {how} threads", first, ours, 3)
        yield flat(f"`{name}` on 10,000 recorded threads", ours, command(TODAY, words, "recorded", 10_000)())

    export: list[str | Path] = ["export", "thread-0", "--force", "-o", folder / "report.html"]
    for words in (["show", "thread-0"], ["lint"], export):
        for form, how in TEXTS:
            first, ours = medians((command(release, [*words], how, 1, form) for release in releases), 1)
            yield faster(f"`{words[0]}` with 20 MB of {form}, {how}", first, ours, 5)


def main() -> int:
    parser = argparse.ArgumentParser(description="Whole commands on many threads, and on one large text.")
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Work | Yardstick (CPU, memory) | Ours | Ratio | Target |\n|---|---|---|---|---|")
    all_hold = True
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.data or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for *cells, holds in rows(folder, options.repeats):
            print(f"| {' | '.join(map(str, cells))}{'' if holds else ' (missed)'} |", flush=True)
            all_hold &= bool(holds)
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
