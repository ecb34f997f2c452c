"""Graphs that print, fail, hang and ask, with names and values that a terminal or a page could act on."""

import operator
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import interrupt

NODE = '[red]<b>"节点"\x1b[2J'


class State(TypedDict, total=False):
    text: str
    seen: Any
    log: Annotated[list[Any], operator.add]


@dataclass
class Context:
    user: str = ""


def chain(*nodes):
    builder = StateGraph(State, context_schema=Context)
    builder.add_sequence(nodes)
    builder.add_edge(START, nodes[0].__name__)
    return builder


def shout(state):
    print('{"not": "ours"}', state["text"])
    os.write(1, b"past sys.stdout\n")
    return {"seen": state["text"]}


def refuse(state):
    raise ValueError(f"refused {state['text']}")


def look_around(state, config: RunnableConfig, runtime: Runtime[Context]):
    return {"seen": [state["text"], config["configurable"]["model"], runtime.context.user]}


def first(state):
    return {"log": ["first"]}


def hang(state):
    print("waiting")
    while not Path("release").exists():
        time.sleep(0.02)
    return {"log": ["released"]}


hostile = StateGraph(State)
hostile.add_node(NODE, shout)
hostile.add_node(refuse)
hostile.add_edge(START, NODE)
hostile.add_conditional_edges(NODE, lambda state: "refuse" if state["seen"] != "" else END, ["refuse", END])

configured = chain(look_around)
hanging = chain(first, hang)

asking = StateGraph(State)
asking.add_node("left", lambda _: {"log": [["left", interrupt("Left?")]]})
asking.add_node("right", lambda _: {"log": [["right", interrupt({"ask": "Right?"})]]})
asking.add_edge(START, "left")
asking.add_edge(START, "right")
