"""What a list says of a run's graph and input."""

import pytest

from inspector.model.runs import RunSummary, graph_labels
from inspector.present.labels import run_input_label
from tests.store.helpers import chain, note, on


@pytest.mark.parametrize(
    ("graphs", "labels"),
    [
        ([("graph", "/a/graph.py"), ("graph", "/a/graph.py"), ("", "")], ["graph", ""]),
        ([("graph", "/x/a/graph.py"), ("graph", "/x/b/graph.py")], ["a/graph.py", "b/graph.py"]),
        ([("graph", r"C:\a\src\graph.py"), ("graph", "/b/src/graph.py")], ["a/src/graph.py", "b/src/graph.py"]),
        ([("bot", "/a/one.py"), ("bot", "/a/two.py"), ("bot", "")], ["bot (one.py)", "bot (two.py)", "bot"]),
    ],
)
def test_graphs_of_one_name_are_told_apart(graphs, labels):
    runs = [RunSummary(thread="t", status="finished", steps=1, graph=name, graph_file=file) for name, file in graphs]
    assert list(graph_labels(runs).values()) == labels


@pytest.mark.parametrize(
    ("given", "label"),
    [
        ({"messages": ["… and then\nwhat?"]}, "… and then what?"),
        ({"messages": [("system", "Be brief. " * 50), ("user", "Hello")]}, "Hello"),
        ({"messages": [("system", "Be brief. " * 50)] * 2}, '{"messages": [["sys…'),
    ],
)
def test_the_first_message_is_taken_from_the_whole_input(sqlite, given, label):
    sqlite.compile(chain(a=note("a"))).invoke(given, on())
    assert run_input_label(sqlite.recording().run, 20) == label
