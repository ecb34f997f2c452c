"""A subgraph that takes one of its parent's two fields, and an input with a key that neither has."""

from typing import TypedDict

from langgraph.graph import START, StateGraph


class Inner(TypedDict):
    n: int


class Outer(Inner):
    who: str


def build():
    inner = StateGraph(Inner).add_node("count", lambda state: {"n": 1, "stray": 2}).add_edge(START, "count")
    return StateGraph(Outer).add_node("inside", inner.compile()).add_edge(START, "inside")


INPUT = {"n": 0, "who": "Ada", "typo": 1}
