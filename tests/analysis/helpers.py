"""Runs real graphs, with and without the recorder, and opens what they stored."""

import contextlib
import copy
import importlib.util
import operator
import sys
from pathlib import Path
from typing import Annotated, Any, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph, add_messages
from langgraph.types import Command

from inspector.analysis.routing.decision_evidence import Decisions
from inspector.store import open_database
from inspector.worker.record.in_process.recorded_graph import record

CASES = Path(__file__).parents[1] / "cases"


class State(TypedDict, total=False):
    n: int
    score: Any
    status: Any
    text: str
    box: dict
    items: list
    log: Annotated[list, operator.add]
    total: Annotated[int, operator.add]
    table: Annotated[dict, operator.or_]
    messages: Annotated[list, add_messages]


def nothing(state):
    return {}


def count(state):
    return {"n": state.get("n", 0) + 1}


def build(nodes, edges=(), schema=State, **schemas):
    """An edge is (source, target), or (source, router, targets). A dict as a node is what it returns.

    With no edges, the nodes run in order.
    """
    builder = StateGraph(schema, **schemas)
    for name, node in nodes.items():
        builder.add_node(name, _returning(node) if isinstance(node, dict) else node)
    for source, *rest in edges or zip([START, *nodes], nodes, strict=False):
        if isinstance(rest[0], str):
            builder.add_edge(source, rest[0])
        else:
            builder.add_conditional_edges(source, *rest)
    return builder


def _returning(update):
    return lambda state: copy.deepcopy(update)


def routed(router, update, schema=State):
    """`decide` writes `update`, and its router goes to `yes` or `no`."""
    nodes = {"decide": update, "yes": nothing, "no": nothing}
    return build(nodes, [(START, "decide"), ("decide", router, ["yes", "no"])], schema)


def load(path):
    spec = importlib.util.spec_from_file_location(f"case_{path.stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Runner:
    """Each run is a new thread of one database, unless it names one."""

    def __init__(self, folder):
        self.path = folder / "runs.sqlite"
        self._stack = contextlib.ExitStack()
        self._threads = 0

    def close(self):
        self._stack.close()

    def recorded(self, builder, *inputs, **options):
        return self._run(record(builder.compile(InMemorySaver()), self.path), inputs, **options)

    def stock(self, builder, *inputs, **options):
        return self._run(self.stock_graph(builder), inputs, **options)

    def stock_graph(self, builder):
        return builder.compile(self._stack.enter_context(SqliteSaver.from_conn_string(str(self.path))))

    def open(self, thread):
        database = open_database(self.path)
        self._stack.callback(database.close)
        return database.recording(thread)

    def _run(self, graph, inputs, *, thread=None, limit=40, raises=(), config=None):
        self._threads += 1
        thread = thread or f"t{self._threads}"
        settings = {"configurable": {"thread_id": thread, **(config or {})}, "recursion_limit": limit}
        for given in inputs or ({},):
            with contextlib.suppress(raises):
                graph.invoke(given if isinstance(given, Command) else copy.deepcopy(given), settings, durability="sync")
        return self.open(thread)


def visit_of(recording, node, count=1):
    visits = [visit for visit in recording.timeline.walk() if visit.task.node == node]
    return visits[count - 1 if count > 0 else count]


def decision_of(recording, node="decide", count=1):
    visit = visit_of(recording, node, count)
    return Decisions(recording).of(visit.step, visit.task)[0]


class Counting:
    """A recording that notes which states were asked for."""

    def __init__(self, recording):
        self._recording = recording
        self.reads = []

    def __getattr__(self, name):
        return getattr(self._recording, name)

    def state(self, step):
        self.reads.append(step.id)
        return self._recording.state(step)

    def state_before(self, step):
        self.reads.append(step.parent_id)
        return self._recording.state_before(step)
