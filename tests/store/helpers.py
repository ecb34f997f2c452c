import operator
import os
import socket
import sqlite3
import time
import uuid
from contextlib import closing, contextmanager
from typing import Annotated, Any, TypedDict

import psutil
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

from inspector.model.decisions import Cause, Decision, Explanation
from inspector.model.topology import Node, Source, Topology
from inspector.model.trace import Attempt, Launch
from inspector.store import open_database

TOPOLOGY = Topology(name="graph", nodes=(Node(name=START),), edges=())
SOURCE = Source(name="route", file="graph.py", line=3, text="def route(state):\n" + "    pass\n" * 200)


class State(TypedDict, total=False):
    n: int
    box: Any
    log: Annotated[list, operator.add]


def chain(schema=State, /, **nodes):
    builder, previous = StateGraph(schema), START
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(previous, name)
        previous = name
    return builder


def note(name):
    return lambda state: {"log": [name]}


def fail(state):
    raise ValueError("no")


def counter(limit):
    builder = chain(count=lambda state: {"n": state["n"] + 1})
    return builder.add_conditional_edges("count", lambda state: "count" if state["n"] < limit else "__end__")


def on(thread="t", **more):
    return {"configurable": {"thread_id": thread, **more}}


class Place:
    """A database of either kind, written by LangGraph's own saver."""

    def __init__(self, location, saver):
        self.location = location
        self.saver = saver
        self._database = None

    @property
    def database(self):
        self._database = self._database or open_database(self.location)
        return self._database

    def compile(self, builder, **options):
        return builder.compile(checkpointer=self.saver, **options)

    def recording(self, thread="t"):
        return self.database.recording(thread)

    def sql(self, statement, *parameters):
        """With ? for each parameter."""
        is_sqlite = isinstance(self.saver, SqliteSaver)
        cursor = self.saver.conn.execute(statement if is_sqlite else statement.replace("?", "%s"), parameters)
        rows = cursor.fetchall() if cursor.description else []
        self.saver.conn.commit()
        return [tuple(row.values()) if isinstance(row, dict) else row for row in rows]

    def close(self):
        if self._database:
            self._database.close()


@contextmanager
def sqlite_place(path, serde=None):
    with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
        connection.execute("PRAGMA synchronous=OFF")
        saver = SqliteSaver(connection, serde=serde)
        saver.setup()
        with closing(Place(path, saver)) as place:
            yield place


@contextmanager
def postgres_place(url):
    from langgraph.checkpoint.postgres import PostgresSaver

    with PostgresSaver.from_conn_string(url) as saver, closing(Place(url, saver)) as place:
        saver.setup()
        yield place


def nodes(recording, leaf=None):
    """A branch as indented node names, with the status of any that did not finish."""
    return [
        " " * visit.depth + visit.task.node + ("" if visit.task.status == "finished" else f" {visit.task.status}")
        for visit in recording.timeline.walk(leaf)
        if visit.task.node != START
    ]


def last_state(recording):
    return recording.state(recording.timeline.leaves[-1])


def launch(thread="t", **fields):
    """By default, running in this process."""
    process = {"host": socket.gethostname(), "pid": os.getpid(), "process_started": psutil.Process().create_time()}
    return Launch(**{"id": uuid.uuid4().hex, "thread": thread, "started": time.time(), **process, **fields})


def attempt(task_id, **fields):
    return Attempt(**{"launch": "", "task_id": task_id, "node": "count", "step": 1, "started": 0.0, **fields})


def decision(task_id, path="n", value=1):
    explanation = Explanation(driven_by=(Cause(path=path, field="n", value=value),), sources=(SOURCE,))
    return Decision(step=1, task_id=task_id, node="count", router="route", explanation=explanation)
