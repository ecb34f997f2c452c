"""Reading big databases, beside LangGraph's own API.

    python -m benchmarks.reading [--data FOLDER] [--repeats N]

The databases take about 550 MB. They are kept in FOLDER if one is given, and used again.
"""

import argparse
import sqlite3
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, TypedDict

from .measure import Cost, Row, cost_of_process, cost_reported_by, medians, print_table, report

THREAD = "thread-0"
PAGE = 50
DIALECT = "sqlalchemy.dialects.sqlite"  # loaded on first use, and imports are left out on both sides
CONFIG: Any = {"configurable": {"thread_id": THREAD}, "recursion_limit": 20_000}
DATABASES = {"messages-1000": (1000, 1), "messages-600": (600, 1), "small-10000": (10_000, 1), "threads": (3, 10_000)}
"""By name, the steps in a thread and the number of threads."""


def stock_graph(path: Path) -> Any:
    """One node that loops. In the `messages` databases it adds a 500-character message each time."""
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import END, START, StateGraph, add_messages

    class State(TypedDict):
        n: int
        messages: Annotated[list[Any], add_messages]

    def work(state: State) -> dict[str, Any]:
        said = {"messages": [AIMessage(f"{state['n']:>9} " * 50)]} if path.stem.startswith("messages") else {}
        return {"n": state["n"] + 1, **said}

    builder = StateGraph(State).add_node(work).add_edge(START, "work")
    builder.add_conditional_edges("work", lambda state: "work" if state["n"] < DATABASES[path.stem][0] else END)
    connection = sqlite3.connect(path, check_same_thread=False)
    connection.execute("PRAGMA synchronous=OFF")
    return builder.compile(checkpointer=SqliteSaver(connection))


def write(path: Path) -> None:
    """Run one thread, and clone it for the rest."""
    graph = stock_graph(path)
    graph.invoke({"n": 0}, CONFIG, durability="sync")
    with closing(graph.checkpointer.conn) as connection, connection:
        for table in ("checkpoints", "writes"):
            rows = connection.execute(f"SELECT * FROM {table}").fetchall() if DATABASES[path.stem][1] > 1 else []
            for number in range(1, DATABASES[path.stem][1]):
                clones = [(f"thread-{number}", *row[1:]) for row in rows]
                connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", clones)


def stock_history(path: Path) -> Callable[[], object]:
    graph = stock_graph(path)
    return lambda: list(graph.get_state_history(CONFIG))


def stock_threads(path: Path) -> Callable[[], object]:
    saver = stock_graph(path).checkpointer
    return lambda: {saved.config["configurable"]["thread_id"] for saved in saver.list(None)}


def our_timeline(path: Path) -> Callable[[], object]:
    import_module(DIALECT)
    from inspector.analysis.state.state_diff import diff_step
    from inspector.store import open_database

    def work() -> object:
        recording = open_database(path).recording(THREAD)
        visits = recording.timeline.walk()
        return diff_step(recording, visits[len(visits) * 9 // 10].step)

    return work


def our_page(path: Path) -> Callable[[], object]:
    import_module(DIALECT)
    from inspector.store import open_database

    return lambda: open_database(path).runs(0, PAGE, attention_first=True)


JOBS = {job.__name__: job for job in (stock_history, stock_threads, our_timeline, our_page)}


def rows(folder: Path, repeats: int) -> Iterator[Row]:
    def command(job: str, name: str) -> list[str]:
        return [sys.executable, "-m", __spec__.name, "--job", job, "--data", str(folder / f"{name}.sqlite")]

    def pair(name: str, *jobs: str) -> list[Cost]:
        return medians((partial(cost_reported_by, command(job, name)) for job in jobs), repeats)

    for name in DATABASES:
        if not (folder / f"{name}.sqlite").exists():
            cost_of_process(command("write", name))  # elsewhere, since a child inherits this process's peak memory

    stock, ours = pair("messages-1000", "stock_history", "our_timeline")
    yield Row("1,000 steps of growing messages: timeline and one diff", stock, ours, 30, megabytes=100)

    program, database = Path(sys.executable).with_name("graph-inspector"), folder / "messages-600.sqlite"
    show = [str(program), "show", THREAD, "--step", "540", "--json", "--db", str(database)]
    processes = (command("stock_history", database.stem), show)
    stock, ours = medians((partial(cost_of_process, process) for process in processes), repeats)
    yield Row("`show --step` on 600 such steps, as whole processes", stock, ours, 8)

    stock, ours = pair("small-10000", "stock_history", "our_timeline")
    yield Row("10,000 small steps: timeline and one diff", stock, ours, 5)

    stock, ours = pair("threads", "stock_threads", "our_page")
    yield Row(f"First {PAGE} of 10,000 threads, those needing attention first", stock, ours, 10)


def main() -> int:
    parser = argparse.ArgumentParser(description="Reading big databases, beside LangGraph's own API.")
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--job", choices=["write", *JOBS], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job == "write":
        write(options.data)
    elif options.job:
        report(JOBS[options.job](options.data))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            folder = options.data or Path(scratch)
            folder.mkdir(parents=True, exist_ok=True)
            return 0 if print_table(rows(folder, options.repeats)) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
