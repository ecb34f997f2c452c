"""Graphs of any size, and recorded runs of them."""

import json
import subprocess
import sys
from pathlib import Path

COMMAND = Path(sys.executable).with_name("graph-inspector")
THREAD = "thread-0"

_SOURCE = """
from typing import Annotated, TypedDict
from langchain_core.messages import AIMessage
from langgraph.graph import END, START, StateGraph, add_messages

class State(TypedDict):
    n: int
    messages: Annotated[list, add_messages]
    rows: list

def work(state):
    said = {{"messages": [AIMessage(f"{{state['n']:>9}} " * 50)]}} if {messages} else {{}}
    rows = [{{"id": row, "n": state["n"] * (row == 0)}} for row in range({rows})]
    return {{"n": state["n"] + 1, "rows": rows, **said}}

def go_on(state):
    return "more" if state["n"] < {steps} else "done"

builder = StateGraph(State).add_edge(START, "node_0")
for number in range({nodes}):
    builder.add_node(f"node_{{number}}", work)
    following = f"node_{{(number + 1) % {nodes}}}"
    builder.add_conditional_edges(f"node_{{number}}", go_on, {{"more": following, "done": END}})
"""


def run_command(db: Path, steps: int, *, nodes: int = 1, rows: int = 0, messages: bool = False) -> list[str | Path]:
    """Records a ring of `nodes` for `steps` steps. Each step rewrites `rows` rows, and may add a message."""
    graph = db.with_suffix(".py")
    graph.write_text(_SOURCE.format(steps=steps, nodes=nodes, rows=rows, messages=messages))
    options = ["--input", json.dumps({"n": 0}), "--thread", THREAD, "--max-steps", str(steps + 1)]
    options += ["--config", json.dumps({"recursion_limit": steps + 10})]
    return [COMMAND, "run", graph, "--db", db, "--json", *options]


def recorded(db: Path, steps: int, *, nodes: int = 1, messages: bool = False) -> Path:
    if not db.exists():
        subprocess.run(run_command(db, steps, nodes=nodes, messages=messages), check=True, stdout=subprocess.DEVNULL)
    return db
