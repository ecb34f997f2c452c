"""What recording costs: a loop of empty steps, beside a stock run with LangGraph's SQLite saver.

Each figure is a whole process, imports included. Run it as `python -m benchmarks.recording [STEPS]`.
"""

import sqlite3
import sys
import tempfile
from contextlib import chdir, closing
from functools import partial
from pathlib import Path

from .measure import Cost, cost_of_process, medians

LIMIT = 2.0

GRAPH = """
from typing import TypedDict
from langgraph.graph import END, START, StateGraph

class State(TypedDict):
    n: int

def step(state):
    return {{"n": state["n"] + 1}}

def again(state):
    return "step" if state["n"] < {steps} else END

builder = StateGraph(State).add_node(step).add_edge(START, "step").add_conditional_edges("step", again)
"""

PROGRAMS = {
    "Stock run": """
import sys
from langgraph.checkpoint.sqlite import SqliteSaver
from loop import builder
with SqliteSaver.from_conn_string(sys.argv[1]) as saver:
    builder.compile(saver).invoke({"n": 0}, {"configurable": {"thread_id": "t"}, "recursion_limit": 10**6})
""",
    "In a worker, with its parent": """
import sys
from inspector.model.protocol.control import Pace, Start
from inspector.workspace.workers.live_run import LiveRun
order = Start(target="loop.py", db=sys.argv[1], thread="t", input={"n": 0}, config={"recursion_limit": 10**6})
assert LiveRun(order, Pace(max_steps=10**6)).wait().status == "finished"
""",
    "record(), with no checkpointer": """
import sys
from inspector import record
from loop import builder
record(builder.compile(), sys.argv[1]).invoke({"n": 0}, {"recursion_limit": 10**6})
""",
    "record(), in the saver's own database": """
import sys
from langgraph.checkpoint.sqlite import SqliteSaver
from inspector import record
from loop import builder
with SqliteSaver.from_conn_string(sys.argv[1]) as saver:
    graph = record(builder.compile(saver), sys.argv[1])
    graph.invoke({"n": 0}, {"configurable": {"thread_id": "t"}, "recursion_limit": 10**6})
""",
}


def run_once(program: str, db: Path) -> Cost:
    for file in db.parent.glob(f"{db.name}*"):
        file.unlink()
    return cost_of_process([sys.executable, "-c", program, db])


def stored_bytes(db: Path) -> int:
    with closing(sqlite3.connect(db)) as connection:
        return int(
            connection.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]
        )


def measured(steps: int, repeats: int) -> tuple[list[Cost], list[int]]:
    """Each program's cost, and the bytes that it stores a step."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("loop.py").write_text(GRAPH.format(steps=steps))
        databases = {Path(folder, f"runs-{number}.db"): program for number, program in enumerate(PROGRAMS.values())}
        costs = medians((partial(run_once, program, db) for db, program in databases.items()), repeats)
        return costs, [stored_bytes(db) // steps for db in databases]


def main(steps: int) -> bool:
    (costs, sizes), (_, sizes_when_short) = measured(steps, 5), measured(steps // 10, 1)
    print(f"| {steps:,} steps | CPU | Against stock | Wall | Against stock | Bytes a step | At {steps // 10:,} steps |")
    print("|---" * 7 + "|")
    stock, holds = costs[0], True
    for name, cost, size, size_when_short in zip(PROGRAMS, costs, sizes, sizes_when_short, strict=True):
        cpu, wall = cost.cpu / stock.cpu, cost.wall / stock.wall
        print(f"| {name} | {cost.cpu:.1f} s | {cpu:.2f} | {cost.wall:.1f} s | {wall:.2f}", end=" ")
        print(f"| {size:,} | {size_when_short:,} |")
        holds &= max(cpu, wall) <= LIMIT and size <= size_when_short * 1.1
    return holds


if __name__ == "__main__":
    sys.exit(0 if main(int(sys.argv[1]) if len(sys.argv) > 1 else 3000) else 1)
