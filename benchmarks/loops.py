"""What recording costs a node that computes: long loops and recursion, beside the same graph run plainly.

    python -m benchmarks.loops

Each figure is the CPU time of one `invoke`, the median of several in one process, with the two sides taking turns.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypedDict

from langgraph.graph import START, StateGraph

from inspector import record

from .measure import Target, cost_of_call, medians, print_targets

MILLION = 1_000_000


class State(TypedDict):
    turns: int
    rows: list[int]
    total: int


def score(number: int) -> int:
    return number * 3 if number % 2 else number // 2


def fibonacci(number: int) -> int:
    return number if number < 2 else fibonacci(number - 1) + fibonacci(number - 2)


def with_helper(state: State) -> dict[str, int]:
    total = state["total"]
    for number in range(3000):
        total += score(number)
    return {"total": total}


def helper_on_state(state: State) -> dict[str, int]:
    total = 0
    for row in state["rows"]:
        total += score(row)
    return {"total": total}


def counting_for(state: State) -> dict[str, int]:
    total = 0
    for number in range(state["turns"]):
        total += number
    return {"total": total}


def counting_while(state: State) -> dict[str, int]:
    total = number = 0
    while number < MILLION:
        total += number
        number += 1
    return {"total": total}


def nested(state: State) -> dict[str, int]:
    total = 0
    for row in range(100):
        for column in range(100):
            for layer in range(100):
                total += row * column + layer
    return {"total": total}


def recursion(state: State) -> dict[str, int]:
    return {"total": fibonacci(28)}


def seconds(node: Callable[..., Any], db: Path, rows: int = 0) -> list[float]:
    """Run plainly, and recorded."""
    graph = StateGraph(State).add_node(node).add_edge(START, node.__name__).compile()
    given: State = {"turns": MILLION, "rows": list(range(rows)), "total": 0}
    sides = (graph, record(graph, db))
    return [
        cost.cpu for cost in medians((lambda side=side: cost_of_call(lambda: side.invoke(given)) for side in sides), 9)
    ]


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        db = Path(scratch, "runs.sqlite")
        kinds = {"`for`": counting_for, "`while`": counting_while, "three nested loops": nested, "recursion": recursion}
        found = {name: seconds(node, db) for name, node in kinds.items()}
        million, _ = found["`for`"]
        rows = [Target(f"A million turns of {name}", ours, plain, 2) for name, (plain, ours) in found.items()]
        plain, ours = seconds(with_helper, db)
        rows.append(Target("Added to 3,000 turns with a helper, against the plain `for`", ours - plain, million, 0.5))
        plain, ours = seconds(helper_on_state, db, 3000)
        rows.append(Target("The same over 3,000 items of the state, all watched", ours - plain, million, None))
    return 0 if print_targets("Plain", rows) else 1


if __name__ == "__main__":
    sys.exit(main())
