"""The samples under plain LangGraph: their conventions, and that their examples reach every edge."""

import json
import re
from collections import defaultdict
from itertools import pairwise, product

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START
from langgraph.pregel import Pregel
from langgraph.types import Command

from inspector.locations import SAMPLES
from tests.samples.helpers import HAND_BUILT, NAMES, sample

pytestmark = pytest.mark.filterwarnings("ignore:RunnableWithMessageHistory is deprecated")


def declared_edges(builder, scope=""):
    edges = set(builder.edges)
    edges |= {(source, target) for sources, target in builder.waiting_edges for source in sources}
    for source, branches in builder.branches.items():
        edges |= {(source, target) for branch in branches.values() for target in branch.ends.values()}
    inner = set()
    for name, node in builder.nodes.items():
        edges |= {(name, target) for target in node.ends or ()}
        if isinstance(node.runnable, Pregel):
            inner |= declared_edges(node.runnable.builder, name)
    return {(scope, *edge) for edge in edges} | inner


def edges_taken(builder, example, answer):
    """Each node of one step to each node of the next, which is exact while a fan-out joins at once."""
    graph = builder.compile(checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    steps = defaultdict(lambda: defaultdict(set))
    for given in (example, Command(resume=answer)):
        for namespace, event in graph.stream(given, config, stream_mode="debug", subgraphs=True):
            if event["type"] == "task":
                steps[namespace][event["step"]].add(event["payload"]["name"])
        if not graph.get_state(config).interrupts:
            break
    return {
        (namespace[0].partition(":")[0] if namespace else "", *edge)
        for namespace, nodes in steps.items()
        for before, after in pairwise([{START}, *nodes.values(), {END}])
        for edge in product(before, after)
    }


@pytest.mark.parametrize("name", HAND_BUILT)
def test_the_examples_reach_every_edge(name):
    module = sample(name)
    answers = (True, False) if "human_review" in module.builder.nodes else (None,)
    runs = product(module.EXAMPLES.values(), answers)
    taken = set().union(*(edges_taken(module.builder, example, answer) for example, answer in runs))
    assert taken == declared_edges(module.builder)


@pytest.mark.parametrize("name", NAMES)
def test_conventions(name):
    module = sample(name)
    assert module.__doc__.splitlines()[0].endswith(".")
    assert module.graph.name == name
    assert module.graph.checkpointer is None
    assert json.loads(json.dumps(module.EXAMPLES)) == module.EXAMPLES


def test_nothing_imports_the_inspector():
    importing = re.compile(r"^\s*(from|import) inspector", re.M)
    assert [path for path in SAMPLES.rglob("*.py") if importing.search(path.read_text("utf-8"))] == []
