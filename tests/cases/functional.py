"""Graphs whose tasks are no plain nodes: @task calls, subgraphs called at once, and an error handler."""

import asyncio
import threading
from typing import TypedDict

from langgraph.func import task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, RetryPolicy, interrupt

together = threading.Barrier(2, timeout=60)


@task
def outline(topic, api_key="none"):
    return [f"{topic} at night", f"{topic} by day"]


@task
def count_words(text):
    return len(text.split())


@task
def draft(heading):
    together.wait()
    return f"{heading}: {count_words(heading).result()} words"


@task
def illustrate(topic):
    raise LookupError(f"no picture of {topic}")


def essay(topic):
    headings = outline(topic, api_key="correct-horse-9").result()
    parts = [future.result() for future in [draft(heading) for heading in headings]]
    try:
        parts.append(illustrate(topic).result())
    except LookupError:
        parts.append("no picture")
    return " / ".join(parts)


def reviewed(topic):
    headings = outline(topic).result()
    return count_words(interrupt(headings)).result()


class State(TypedDict, total=False):
    topic: str
    found: list


def search(state):
    if state["topic"] != "alone":
        together.wait()
    return {"found": [state["topic"]]}


searcher = StateGraph(State).add_sequence([search, ("rank", lambda state: {})]).add_edge(START, "search").compile()


def research(state):
    found = [*searcher.batch([{"topic": "owls"}, {"topic": "bats"}]), searcher.invoke({"topic": "alone"})]
    return {"found": [one["found"][0] for one in found]}


research_flow = StateGraph(State).add_node(research).add_edge(START, "research")


async def fetch(state):
    await asyncio.Event().wait()


async def recover(state):
    return Command(goto="cached")


twice = RetryPolicy(max_attempts=2, initial_interval=0, jitter=False)
timeout_flow = StateGraph(State).add_node(fetch, timeout=0.05, retry_policy=twice, error_handler=recover)
timeout_flow.add_node("cached", lambda state: {"found": []}).add_edge(START, "fetch")
