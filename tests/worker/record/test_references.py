"""Under record(), a node's objects end when they would without it."""

import gc
from typing import Any, TypedDict

import numpy as np
from langgraph.graph import START, StateGraph


class State(TypedDict, total=False):
    held: Any
    n: int


def test_arrays_resize_and_objects_are_freed_at_the_same_step(recorded):
    log = []

    class Held:
        def __init__(self, name):
            self.name = name

        def __del__(self):
            log.append(f"{self.name} freed")

    def grow(state):
        array = np.zeros(2)
        array.resize(state["n"])
        log.append((array.size, Held("temporary").name))
        return {"held": Held("field")}

    def drop(state):
        log.append(state["held"].name)
        return {"held": None}

    graph = StateGraph(State).add_sequence([grow, drop, ("end", lambda state: log.append("end"))])
    graph = graph.add_edge(START, "grow").compile()
    gc.disable()
    try:
        graph.invoke({"n": 5})
        plain, log[:] = list(log), []
        recorded(graph, {"n": 5})
    finally:
        gc.enable()
    assert log == plain == ["temporary freed", (5, "temporary"), "field", "field freed", "end"]
