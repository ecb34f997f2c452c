"""Write a small checkpoint database, and its ground truth, with the installed LangGraph.

    python make_fixtures.py OUT_DIR                 # langgraph-<version>.sqlite and .json
    python make_fixtures.py OUT_DIR --postgres DSN  # same threads into an empty database

Runs on LangGraph 0.2 and later. Threads that need a feature the installed version
lacks are left out and named under "skipped". All data is made up.

The JSON holds, per thread:

  steps  one entry per stored checkpoint (every namespace), oldest first:
           ns, checkpoint_id, parent_id, step, source
           state  get_state() at this checkpoint, that is AFTER the step
           streamed_state  only where the live run showed a different state
           next   tasks that get_state() plans FROM this checkpoint (id, node)
           ran    tasks the live run executed to PRODUCE this checkpoint (id, node,
                  updates as [channel, value] pairs, null if no result was streamed);
                  null when the stream did not show the step. LangGraph hides
                  "__start__" from streams, so step 0 has an empty list.
  runs   one entry per call: the "updates" stream, every task attempt, and the
         exception that ended it, if any

Values are made plain by plain() below. Nothing here reads the tables directly.
"""

import argparse
import base64
import dataclasses
import datetime as dt
import decimal
import enum
import inspect
import json
import logging
import operator
import sqlite3
import time
import uuid
import warnings
from collections import deque
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph import channels, types
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import add_messages
from langgraph.types import Command, RetryPolicy, Send, interrupt
from pydantic import BaseModel
from typing_extensions import TypedDict

NODE_OPTIONS = inspect.signature(StateGraph.add_node).parameters
THREADS = {}


class Unsupported(Exception):
    """The installed version lacks the feature a thread shows."""


def need(feature):
    if not feature:
        raise Unsupported
    return feature


def thread(fn):
    THREADS[fn.__name__] = fn
    return fn


def plain(value):
    """JSON form of a value: objects become their fields, scalars their usual text."""
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, BaseModel):
        return plain(value.model_dump())
    if isinstance(value, dict):
        return {str(k): plain(v) for k, v in value.items()}
    if isinstance(value, (list, tuple, deque)):
        return [plain(v) for v in value]
    if isinstance(value, (set, frozenset)):
        return sorted((plain(v) for v in value), key=json.dumps)
    if isinstance(value, bytes):
        return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, (dt.datetime, dt.date)):
        return value.isoformat()
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    if isinstance(value, (uuid.UUID, decimal.Decimal)):
        return str(value)
    if dataclasses.is_dataclass(value):
        return {f.name: plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, BaseException):
        return repr(value)
    raise TypeError(f"no plain form for {type(value).__name__}")


class Recorder:
    """Runs one thread and keeps what the public API says about it."""

    def __init__(self, name, saver):
        self.saver = saver
        self.config = {"configurable": {"thread_id": name}}
        self.graph = None
        self.runs, self.ran, self.streamed = [], {}, {}

    def compile(self, builder, **options):
        self.graph = builder.compile(checkpointer=self.saver, **options)

    def run(self, value, config=None, fails=False, **options):
        record = {"updates": [], "tasks": [], "raised": None}
        self.runs.append(record)
        at, open_tasks = {}, {}
        stream = self.graph.stream(
            value, config or self.config, stream_mode=["debug", "updates"], subgraphs=True, **options
        )
        try:
            for path, mode, event in stream:
                ns = "|".join(path)
                if mode == "updates":
                    record["updates"].append({"ns": ns, "update": plain(event)})
                    continue
                body = event["payload"]
                if event["type"] == "checkpoint":
                    at[ns] = cid = body["config"]["configurable"]["checkpoint_id"]
                    tasks = open_tasks.pop(ns, None)
                    if tasks is not None:
                        self.ran.setdefault(cid, list(tasks.values()))
                    self.streamed.setdefault(cid, plain(body["values"]))
                    open_tasks[ns] = {}
                    continue
                tasks = open_tasks.setdefault(ns, {})
                if body["id"] not in tasks:
                    entry = {"id": body["id"], "node": body["name"], "ns": ns}
                    tasks[body["id"]] = {**entry, "from_checkpoint": at.get(ns), "updates": None}
                    record["tasks"].append(tasks[body["id"]])
                if event["type"] == "task_result":
                    result = body["result"]
                    pairs = result.items() if isinstance(result, dict) else result
                    tasks[body["id"]].update(
                        updates=plain(list(pairs)),
                        error=plain(body["error"]),
                        interrupts=[plain(i["value"]) for i in body["interrupts"]],
                    )
        except ValueError as error:
            if not fails:
                raise
            record["raised"] = repr(error)

    def before(self, node):
        """Config of the oldest checkpoint from which `node` is planned."""
        history = list(self.graph.get_state_history(self.config))
        return [s for s in history if node in [t.name for t in s.tasks]][-1].config

    def truth(self):
        steps = []
        for saved in reversed(list(self.saver.list(self.config))):
            where = saved.config["configurable"]
            cid = where["checkpoint_id"]
            snapshot = self.graph.get_state(saved.config)
            parent = saved.parent_config and saved.parent_config["configurable"]["checkpoint_id"]
            step = {
                "ns": where["checkpoint_ns"],
                "checkpoint_id": cid,
                "parent_id": parent,
                "step": saved.metadata.get("step"),
                "source": saved.metadata.get("source"),
                "state": plain(snapshot.values),
                "next": [{"id": t.id, "node": t.name} for t in snapshot.tasks],
                "ran": self.ran.get(cid),
            }
            if self.streamed.get(cid, step["state"]) != step["state"]:
                step["streamed_state"] = self.streamed[cid]
            steps.append(step)
        return {"steps": steps, "runs": self.runs}


class State(TypedDict, total=False):
    n: int
    text: str
    log: Annotated[list, operator.add]


def note(name, **update):
    return lambda state: {"log": [name], **update}


def chain(schema, **nodes):
    builder, previous = StateGraph(schema), START
    for name, fn in nodes.items():
        builder.add_node(name, fn)
        builder.add_edge(previous, name)
        previous = name
    return builder


def double(state):
    return {"n": state["n"] * 2, "log": ["double"]}


def ask(state):
    return {"text": interrupt({"question": "Approve?"}), "log": ["ask"]}


@thread
def linear(r):
    r.compile(chain(State, load=note("load", text="hello"), double=double, idle=lambda s: None))
    r.run({"n": 1})
    r.run({"n": 5})


@thread
def loop(r):
    b = chain(State, count=lambda s: {"n": s["n"] + 1})
    b.add_node("done", note("done"))
    b.add_conditional_edges("count", lambda s: "again" if s["n"] < 3 else "stop", {"again": "count", "stop": "done"})
    r.compile(b)
    r.run({"n": 0})


@thread
def parallel_join(r):
    b = chain(State, split=note("split"), left=note("left"), left2=note("left2"))
    b.add_node("right", note("right", text="from right"))
    b.add_node("merge", note("merge"))
    b.add_edge("split", "right")
    b.add_edge(["left2", "right"], "merge")
    r.compile(b)
    r.run({"n": 0})


@thread
def send_fanout(r):
    b = chain(State, plan=note("plan"))
    b.add_node("work", lambda arg: {"log": [f"work {arg['item']}"]})
    b.add_node("audit", note("audit"))
    b.add_node("collect", lambda s: {"n": len(s["log"])})
    b.add_conditional_edges(
        "plan",
        lambda s: [Send("work", {"item": i}) for i in range(3)] + [Send("audit", {})],
        ["work", "audit"],
    )
    b.add_edge("work", "collect")
    r.compile(b)
    r.run({"n": 0})


@thread
def command_goto(r):
    b = chain(State, router=lambda s: Command(update={"n": 7}, goto="chosen"))
    b.add_node("chosen", note("chosen"))
    r.compile(b)
    r.run({"n": 0})


@thread
def subgraph(r):
    inner = chain(State, deep=lambda s: {"text": "deep"}).compile()
    child = chain(State, bump=lambda s: {"n": s["n"] + 1}, inner=inner).compile()
    r.compile(chain(State, prepare=lambda s: {"n": 10}, child=child, finish=note("finish")))
    r.run({"n": 0})


@thread
def subgraph_interrupt(r):
    r.compile(chain(State, child=chain(State, ask=ask).compile(), finish=note("finish")))
    r.run({"n": 0})
    r.run(Command(resume="yes"))


@thread
def interrupt_resume(r):
    r.compile(chain(State, draft=note("draft"), ask=ask, publish=note("publish")))
    r.run({"n": 0})
    r.run(Command(resume="yes"))


@thread
def interrupt_pending(r):
    r.compile(chain(State, draft=note("draft"), ask=ask))
    r.run({"n": 0})


@thread
def resume_with_update(r):
    r.compile(chain(State, draft=note("draft"), ask=ask))
    r.run({"n": 0})
    r.run(Command(resume="yes", update={"n": 42}))


@thread
def static_breakpoint(r):
    r.compile(chain(State, draft=note("draft"), double=double), interrupt_before=["double"])
    r.run({"n": 1})
    r.graph.update_state(r.config, {"n": 50})
    r.run(None)


def failing(times):
    left = [times]

    def node(state):
        time.sleep(0.1)  # lets a parallel sibling finish first
        left[0] -= 1
        if left[0] >= 0:
            raise ValueError("stock service said no")
        return {"log": ["flaky"]}

    return node


@thread
def failed_node(r):
    b = chain(State, prepare=note("prepare"), flaky=failing(1))
    b.add_node("steady", note("steady"))
    b.add_edge("prepare", "steady")
    r.compile(b)
    r.run({"n": 0}, fails=True)


@thread
def failed_then_resumed(r):
    r.compile(chain(State, prepare=note("prepare"), flaky=failing(1)))
    r.run({"n": 0}, fails=True)
    r.run(None)


@thread
def retried(r):
    policy = RetryPolicy(initial_interval=0.01, jitter=False, retry_on=ValueError)
    option = "retry_policy" if "retry_policy" in NODE_OPTIONS else "retry"
    b = StateGraph(State).add_node("flaky", failing(2), **{option: policy})
    r.compile(b.add_edge(START, "flaky"))
    r.run({"n": 0})


@thread
def error_handler(r):
    need("error_handler" in NODE_OPTIONS)
    b = StateGraph(State).add_node("flaky", failing(1), error_handler=note("handled"))
    r.compile(b.add_edge(START, "flaky"))
    r.run({"n": 0}, fails=True)  # 1.2.0 raises even though the handler ran


@thread
def fork_update_state(r):
    r.compile(chain(State, load=note("load"), double=double, finish=note("finish")))
    r.run({"n": 1})
    r.run(None, r.graph.update_state(r.before("double"), {"n": 100}, as_node="load"))


@thread
def fork_replay(r):
    draws = iter([11, 22])
    r.compile(chain(State, load=note("load"), draw=lambda s: {"n": next(draws)}))
    r.run({"n": 0})
    r.run(None, r.before("draw"))


def chat(r, reducer):
    def agent(state):
        if isinstance(state["messages"][-1], ToolMessage):
            return {"messages": [AIMessage("It is 21 degrees.", id="ai-2")]}
        call = {"name": "weather", "args": {"city": "Exampleville"}, "id": "call-1"}
        return {"messages": [AIMessage("", tool_calls=[call], id="ai-1")]}

    def tools(state):
        return {"messages": [ToolMessage("21", tool_call_id="call-1", name="weather", id="tool-1")]}

    def tidy(state):
        edits = [RemoveMessage(id="tool-1"), AIMessage("It is 21 C.", id="ai-2")]
        return {"messages": [*edits, ("user", "Thanks")]}

    b = chain(TypedDict("Chat", {"messages": Annotated[list, reducer]}), agent=agent)
    b.add_node("tools", tools).add_node("tidy", tidy).add_edge("tools", "agent")
    b.add_conditional_edges("agent", lambda s: "tools" if s["messages"][-1].tool_calls else "tidy", ["tools", "tidy"])
    r.compile(b)
    r.run({"messages": [HumanMessage("Weather in Exampleville?", id="human-1")]})


@thread
def messages_tools(r):
    chat(r, add_messages)


class Colour(enum.Enum):
    RED = "red"


class Line(BaseModel):
    sku: str
    quantity: int


class Order(BaseModel):
    lines: list[Line]
    colour: Colour


@dataclasses.dataclass
class Point:
    x: int
    y: float


@thread
def rich_values(r):
    values = {
        "order": Order(lines=[Line(sku="A-1", quantity=2)], colour=Colour.RED),
        "point": Point(1, 2.5),
        "colour": Colour.RED,
        "when": dt.datetime(2024, 1, 2, 3, 4, 5, tzinfo=dt.UTC),
        "tags": {"a", "b", "c"},
        "raw": b"\x00\xff\x10",
        "nothing": None,
        "misc": {
            "day": dt.date(2024, 1, 2),
            "wait": dt.timedelta(seconds=90),
            "id": uuid.UUID(int=1),
            "price": decimal.Decimal("9.99"),
            "pair": (1, 2),
            "by_number": {1: "one"},
            "unicode": "h\u00e9llo \u4e16\u754c",
        },
    }
    schema = TypedDict("Rich", {key: Any for key in [*values, "n"]})
    change = {"point": Point(1, 9.5), "tags": {"a", "z"}}
    r.compile(chain(schema, fill=lambda s: values, change=lambda s: change))
    r.run({"n": 0})


@thread
def mutated_in_place(r):
    def sneaky(state):
        time.sleep(0.1)  # lets the previous checkpoint be saved first
        state["box"]["items"].append("smuggled")
        return {"n": 1}

    schema = TypedDict("Box", {"box": dict, "n": int})
    r.compile(chain(schema, fill=lambda s: {"box": {"items": []}}, sneaky=sneaky))
    r.run({"n": 0})


@thread
def untracked_ephemeral(r):
    fields = {
        "n": int,
        "scratch": Annotated[str, channels.UntrackedValue],
        "flash": Annotated[str, channels.EphemeralValue],
    }
    first = {"scratch": "never stored", "flash": "one step"}
    r.compile(chain(TypedDict("Brief", fields), first=lambda s: first, second=lambda s: {"n": 2}))
    r.run({"n": 0})


@thread
def overwrite(r):
    wrap = need(getattr(types, "Overwrite", None))
    r.compile(chain(State, add=note("add"), reset=lambda s: {"log": wrap(["fresh"])}))
    r.run({"log": ["input"]})


@thread
def deferred(r):
    need("defer" in NODE_OPTIONS)
    b = chain(State, split=note("split"), slow1=note("slow1"), slow2=note("slow2"))
    b.add_node("last", note("last"), defer=True).add_edge("split", "last")
    r.compile(b)
    r.run({"n": 0})


@thread
def cached(r):
    need("cache_policy" in NODE_OPTIONS)
    from langgraph.cache.memory import InMemoryCache

    policy = types.CachePolicy(key_func=lambda s: "always the same")
    b = StateGraph(State).add_node("costly", note("costly"), cache_policy=policy)
    b.add_node("after", note("after")).add_edge(START, "costly").add_edge("costly", "after")
    r.compile(b, cache=InMemoryCache())
    r.run({"n": 1})
    r.run({"n": 1})


@thread
def durability_exit(r):
    r.compile(chain(State, load=note("load"), double=double))
    need("durability" in inspect.signature(r.graph.stream).parameters)
    r.run({"n": 1}, durability="exit")
    r.run({"n": 5}, durability="exit")


@thread
def functional(r):
    @task
    def square(n):
        return n * n

    @entrypoint(checkpointer=r.saver)
    def workflow(numbers):
        return sum(future.result() for future in [square(n) for n in numbers])

    r.graph = workflow
    r.run([2, 3])


def extend(state, writes):
    return [*state, *(item for write in writes for item in write)]


def delta_graph(r):
    channel = need(getattr(channels, "DeltaChannel", None))(extend, snapshot_frequency=4)
    schema = TypedDict("Delta", {"n": int, "log": Annotated[list, channel]})
    b = chain(schema, count=lambda s: {"n": s["n"] + 1, "log": [f"count {s['n'] + 1}"]})
    r.compile(b.add_conditional_edges("count", lambda s: "count" if s["n"] % 6 else END))


@thread
def delta_channel(r):
    delta_graph(r)
    r.run({"n": 0, "log": ["input"]})
    r.run(None, r.graph.update_state(r.before("count"), {"n": 4, "log": ["edit"]}, as_node="count"))


@thread
def delta_exit(r):
    delta_graph(r)
    r.run({"n": 4, "log": ["input"]}, durability="exit")


@thread
def delta_messages(r):
    channel = need(getattr(channels, "DeltaChannel", None))
    from langgraph.graph.message import _messages_delta_reducer

    chat(r, channel(_messages_delta_reducer))


def record_all(saver, saver_package):
    packages = ["langgraph", "langgraph-checkpoint", saver_package, "langchain-core"]
    truth = {"versions": {p: version(p) for p in packages}, "skipped": [], "threads": {}}
    for name, build in THREADS.items():
        recorder = Recorder(name, saver)
        try:
            build(recorder)
        except Unsupported:
            truth["skipped"].append(name)
        else:
            truth["threads"][name] = recorder.truth()
    return truth


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--postgres", metavar="DSN")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.getLogger("langgraph").setLevel(logging.ERROR)
    args.out.mkdir(parents=True, exist_ok=True)
    stem = f"langgraph-{version('langgraph')}"
    if args.postgres:
        from langgraph.checkpoint.postgres import PostgresSaver

        stem += "-postgres"
        with PostgresSaver.from_conn_string(args.postgres) as saver:
            saver.setup()
            truth = record_all(saver, "langgraph-checkpoint-postgres")
    else:
        from langgraph.checkpoint.sqlite import SqliteSaver

        for suffix in ("", "-wal", "-shm"):
            (args.out / f"{stem}.sqlite{suffix}").unlink(missing_ok=True)
        conn = sqlite3.connect(args.out / f"{stem}.sqlite", check_same_thread=False)
        truth = record_all(SqliteSaver(conn), "langgraph-checkpoint-sqlite")
        conn.executescript("PRAGMA journal_mode=DELETE; VACUUM;")  # one self-contained file
        conn.close()
    (args.out / f"{stem}.json").write_text(json.dumps(truth, separators=(",", ":")) + "\n")
    print(stem, len(truth["threads"]), "threads; skipped:", ", ".join(truth["skipped"]) or "none")


if __name__ == "__main__":
    main()
