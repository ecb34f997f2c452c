"""Small graphs written to files, and runs of them in real workers."""

import textwrap
import time
from pathlib import Path

from inspector.model.protocol.control import Edit, Fork, Pace, Resume, Start
from inspector.model.protocol.requests import Execute, PreviewFork
from inspector.model.topology import START
from inspector.model.values import to_json
from inspector.store import open_database
from inspector.workspace.workers.live_run import LiveRun

CASES = Path(__file__).parent.parent / "cases"
WAIT = 120

PRELUDE = """\
import asyncio, operator, os, sys, time
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypedDict
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, RetryPolicy, Send, interrupt

class State(TypedDict, total=False):
    n: int
    text: str
    box: dict
    log: Annotated[list, operator.add]

def logs(name):
    return lambda state: {"log": [name]}

def chain(*names, schema=State, **nodes):
    builder = StateGraph(schema)
    builder.add_sequence([(name, nodes.get(name) or logs(name)) for name in names])
    return builder.add_edge(START, names[0])
"""

LOCKS = """
    import {driver}
    sys.modules["_graph_inspector.store.connections"].WRITE_WAIT_SECONDS = 0.5
    held = []
    def lock(state):
        if not os.path.exists("locked"):
            os.mkdir("locked")
            held.append({driver}.connect({db!r}))
            held[0].execute({statement!r})
        return {{"log": ["lock"]}}
    graph = chain("a", "lock", "z", lock=lock)
"""


def write(path, source, prelude=PRELUDE):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(prelude + textwrap.dedent(source), encoding="utf-8")
    return str(path)


def eventually(check):
    deadline = time.monotonic() + WAIT
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Thread:
    """One thread of one database, with shorthands for running and reading it."""

    def __init__(self, db, name="t", target="", worker=None):
        self.db, self.name, self.target = str(db), name, str(target)
        self.worker = worker
        self.runs = []

    def launch(self, order, **pace):
        self.runs.append(LiveRun(order, Pace(**pace)))
        return self.runs[-1]

    def carry_out(self, order, **pace):
        if self.worker is None or pace.get("hold"):
            return self.launch(order, **pace).wait(WAIT)
        return self.worker.ask(Execute(order=order, pace=Pace(**pace)), timeout=WAIT)

    def preview(self, node, **values):
        return self.worker.ask(PreviewFork(order=self.fork_order(node, **values)), timeout=WAIT)

    def live(self, input, **pace):
        return self.launch(Start(target=self.target, db=self.db, thread=self.name, input=input), **pace)

    def start(self, input, *, config=None, context=None, **pace):
        order = Start(
            target=self.target, db=self.db, thread=self.name, input=input, config=config or {}, context=context
        )
        return self.carry_out(order, **pace)

    def resume(self, answers=None, *, leaf="", target="", **pace):
        order = Resume(db=self.db, thread=self.name, answers=answers or {}, leaf=leaf, target=target)
        return self.carry_out(order, **pace)

    def fork_order(self, node, *edits, visit=0, rerun=False, target="", **values):
        edits = (*edits, *(Edit(path=path, value=value) for path, value in values.items()))
        step = self.visits(node)[visit].step
        return Fork(db=self.db, thread=self.name, step_id=step.id, edits=edits, rerun=rerun, target=target)

    def fork(self, node, *edits, **options):
        return self.carry_out(self.fork_order(node, *edits, **options))

    def read(self, question):
        with open_database(self.db) as database:
            return question(database.recording(self.name))

    @property
    def status(self):
        return self.read(lambda recording: recording.run.status)

    @property
    def state(self):
        return self.read(lambda recording: to_json(recording.state(recording.timeline.leaves[-1]).values))

    @property
    def path(self):
        return [visit.task.node for visit in self.visits() if visit.task.status == "finished"]

    @property
    def questions(self):
        asking = (visit.task for visit in self.visits() if visit.task.status == "interrupted")
        return {question.value: question.id for task in asking for question in task.interrupts}

    @property
    def decisions(self):
        return self.read(lambda it: [d for visit in it.timeline.walk() for d in it.decisions(visit.task.id)])

    def visits(self, node=None):
        walk = self.read(lambda recording: recording.timeline.walk())
        return [visit for visit in walk if (visit.task.node == node if node else visit.task.node != START)]

    def attempts(self, node):
        return self.read(lambda it: [a for visit in self.visits(node) for a in it.attempts(visit.task.id)])
