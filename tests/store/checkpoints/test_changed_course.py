"""Stock threads whose course was changed from outside: by a new input, or by update_state."""

import re
from contextlib import suppress

import pytest
from langgraph.graph import END, START
from langgraph.types import interrupt

from inspector.analysis.analysed_thread import AnalysedThread
from inspector.analysis.routing.route_statistics import survey
from inspector.export.html_report import report_html
from inspector.present.visit_view import task_view
from inspector.worker.load.graph_shape import topology_of
from inspector.workspace.open_thread import OpenThread
from tests.store.helpers import chain, fail, nodes, note, on


def opened(place):
    return OpenThread(AnalysedThread(place.database, "t"))


def ask(state):
    return {"log": [interrupt("sure?")]} if state["n"] else {}


@pytest.mark.parametrize(
    ("second", "options", "left"),
    [
        (ask, {}, ["b interrupted"]),
        (chain(ask=ask).compile(), {}, ["b interrupted", " ask interrupted"]),
        (lambda state: fail(state) if state["n"] else {}, {}, ["b failed"]),
        (note("b"), {"interrupt_before": ["b"]}, ["b waiting"]),
    ],
)
def test_a_new_input_goes_on_with_the_same_branch(place, second, options, left):
    graph = place.compile(chain(a=note("a"), b=second))
    for _ in range(2):
        with suppress(ValueError):
            graph.invoke({"n": 1}, on(), **options)
    graph.invoke({"n": 0}, on())
    recording = place.recording()
    timeline = recording.timeline
    (leaf,) = timeline.leaves
    assert nodes(recording)[: 2 * len(left) + 4] == ["a", *left, "a", *left, "a", "b"]
    assert recording.run.status == "finished"
    for step in timeline.steps:
        assert timeline.is_abandoned(step) == (step.source == "pending")
        assert timeline.leaf_of(step) is leaf


def test_only_the_newest_question_waits_for_an_answer(sqlite):
    graph = sqlite.compile(chain(ask=ask))
    graph.invoke({"n": 1}, on())
    graph.invoke({"n": 2}, on())
    shown = opened(sqlite)
    views = [task_view(shown, it.step, it.task) for it in shown.timeline.walk() if it.task.node == "ask"]
    assert [view.outcome for view in views] == [
        "was not answered: a new input came instead",
        "is waiting for an answer",
    ]
    assert len(shown.questions()) == 1


def graded(place):
    """START -> plan -> grade, and then by `n` to END, back to plan, to `low` or to `high`."""
    builder = chain(plan=note("plan"), grade=note("grade")).add_node("low", note("low")).add_node("high", note("high"))
    targets = [END, "plan", "low", "high"]
    builder.add_conditional_edges("grade", lambda state: targets[state["n"]], targets)
    return place.compile(builder)


def after(graph, node):
    return next(it.config for it in graph.get_state_history(on()) if it.values.get("log", [])[-1:] == [node])


def edits(place):
    tasks = (task for step in place.recording().timeline.steps if step.source == "update" for task in step.tasks)
    return [(task.routed_as, *(hop.target for hop in task.hops)) for task in tasks]


@pytest.mark.parametrize(
    ("at", "values", "as_node", "expected"),
    [
        ("grade", {"n": 3}, None, ("grade", "high")),
        ("grade", {"n": 1}, None, ("grade", "plan")),
        ("grade", {"n": 0}, None, ("grade",)),
        ("grade", {"box": 1}, None, ("", "low")),  # the course is as it was
        ("low", {"box": 1}, "plan", ("", "grade")),  # never `low` to `grade`
        ("low", {"log": ["again"]}, "plan", ("", "grade")),
        ("low", {"box": 1}, "high", ("high",)),
    ],
)
def test_the_edge_that_an_edit_took(place, at, values, as_node, expected):
    graph = graded(place)
    graph.invoke({"n": 2}, on())
    graph.update_state(after(graph, at), values, as_node=as_node)
    assert edits(place) == [expected]


@pytest.mark.parametrize(
    ("as_node", "expected"),
    [("plan", ("plan", "grade")), ("grade", ("grade", "high")), (START, ("", "plan"))],  # grade leads to plan too
)
def test_the_graph_tells_which_earlier_node_an_edit_was_made_as(sqlite, as_node, expected):
    graph = graded(sqlite)
    graph.invoke({"n": 2}, on())
    graph.update_state(on(), {"n": 3, "log": ["again"]}, as_node=as_node)
    edit = AnalysedThread(sqlite.database, "t", attached=topology_of(graph, "graph")).timeline.walk()[-2].task
    assert (edit.routed_as, *(hop.target for hop in edit.hops)) == expected


def test_an_edit_in_place_of_a_waiting_node(place):
    graph = graded(place)
    graph.invoke({"n": 2}, on(), interrupt_before=["grade"])
    graph.update_state(on(), {"n": 3}, as_node="grade")
    assert edits(place) == [("grade", "high")]


def test_an_edits_edge_is_counted_compared_and_drawn(sqlite):
    graph = graded(sqlite)
    graph.invoke({"n": 2}, on())
    graph.invoke(None, graph.update_state(after(graph, "grade"), {"n": 3}))
    shown = opened(sqlite)
    original, fork = shown.timeline.leaves

    (routes,) = survey([sqlite.recording()])
    assert {edge.target: len(edge.occasions) for edge in routes.edges if edge.source == "grade"} == {
        "low": 1,
        "high": 1,
    }

    parted = shown.comparison(original, shown, fork).divergence
    assert [(it.node, *it.targets) for it in (parted.left, parted.right)] == [("grade", "low"), ("grade", "high")]

    taken = re.findall(r'"taken"><title>grade → (\w+)', report_html(shown, fork))
    assert taken == ["high"]
