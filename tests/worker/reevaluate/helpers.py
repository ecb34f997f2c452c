"""Runs a graph with stock LangGraph, and opens the thread beside the code, all in this process."""

import asyncio
import importlib.util
import operator
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph

from inspector.store import open_database
from inspector.worker.load.graph_loader import LoadedGraph
from inspector.worker.reevaluate.current_graph import CurrentGraph
from inspector.worker.reevaluate.thread_pass import reproduce_thread
from inspector.worker.reevaluate.thread_scenes import ThreadScenes

CASES = Path(__file__).parents[2] / "cases"
THREAD = {"configurable": {"thread_id": "t"}}


class State(TypedDict, total=False):
    n: int
    word: str
    log: Annotated[list[str], operator.add]


def by_n(s):
    return "a" if s["n"] > 1 else "b"


def imported(path, monkeypatch):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, path.stem, module)
    spec.loader.exec_module(module)
    return module


def idle(_):
    return {}


def one_router(schema, router, labels=("a", "b", "c"), node=idle):
    """START -> n -> router. `labels` is a path map, or None to declare no targets."""
    builder = StateGraph(schema)
    builder.add_node("n", node)
    builder.add_edge(START, "n")
    for name in "abc":
        builder.add_node(name, idle)
    builder.add_conditional_edges("n", router, list(labels) if isinstance(labels, tuple) else labels)
    return builder


@contextmanager
def stock(builder, db):
    with SqliteSaver.from_conn_string(str(db)) as saver:
        saver.conn.execute("PRAGMA synchronous=OFF")
        yield builder.compile(saver)


def run(builder, db, input, config=THREAD, *, fails=(), **options):
    with stock(builder, db) as graph, suppress(fails):
        graph.invoke(input, config, durability="sync", **options)


def run_async(builder, db, input):
    async def go():
        async with AsyncSqliteSaver.from_conn_string(str(db)) as saver:
            await builder.compile(saver).ainvoke(input, THREAD)

    asyncio.run(go())


def loaded(builder):
    return LoadedGraph(graph=builder.compile(), name="graph", target="", module=sys.modules[__name__])


@contextmanager
def opened(builder, db, thread="t"):
    with open_database(db) as database:
        yield ThreadScenes(CurrentGraph(loaded(builder)), database, database.recording(thread))


def reproduced(builder, db, *, search=False, thread="t"):
    """Every decision, oldest first."""
    with opened(builder, db, thread) as history:
        return [decision for found in reproduce_thread(history, None, search).values() for decision in found]


def causes(decision):
    return {cause.path: cause.value for cause in decision.explanation.driven_by}


def outline(decisions):
    return [(decision.node, decision.evidence, *decision.targets) for decision in decisions]
