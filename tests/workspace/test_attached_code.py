"""Code is attached once to a database, and explains each of its threads that it fits."""

import shutil
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from inspector.analysis.run_query import Query
from inspector.analysis.state.conditions import Condition
from inspector.model.protocol.control import Breakpoint, Pace
from inspector.present.result_views import check_view
from inspector.workspace.facade import RunRef, Workspace
from inspector.workspace.query_check import check_condition
from tests.store.checkpoints.kept import breakpoints
from tests.store.helpers import chain, counter, note, on, sqlite_place
from tests.worker.reevaluate.helpers import imported

CODE = Path(breakpoints.__file__)
DEFAULTS = """
from langgraph.graph import START, StateGraph
from pydantic import BaseModel

class State(BaseModel):
    rounds: int = 0
    max_rounds: int = 1
    api_key: str = "correct-horse-battery"

builder = StateGraph(State).add_node("work", lambda state: {"rounds": state.rounds + 1}).add_edge(START, "work")
builder.add_node("stop", lambda state: {})
enough = lambda state: state.rounds >= state.max_rounds
builder.add_conditional_edges("work", enough, {False: "work", True: "stop"})
"""


@pytest.fixture
def theirs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    shutil.copy(CODE, "graph.py")
    with sqlite_place(tmp_path / "theirs.sqlite") as place:
        for thread in ("one", "two"):
            place.compile(breakpoints.builder).invoke({"score": 40}, on(thread))
        place.compile(counter(2)).invoke({"n": 0}, on("other"))
        yield place


@pytest.fixture
def start(theirs):
    """Starts the server's workspace, and gives it with a maker of references."""
    with ExitStack() as opened:

        def started(db=theirs.location, **options):
            space = opened.enter_context(closing(Workspace(str(db), **options)))
            return space, lambda thread: RunRef(db=space.first_db, thread=thread)

        yield started


def attach(space, ref):
    space.attach(ref, *space.graphs("graph.py"))


def evidence(space, ref):
    return [decision.evidence for decision in space.thread(ref).decisions() if decision.node == "review"]


def test_it_explains_the_other_threads_and_the_steps_that_arrive_later(theirs, start):
    space, ref = start()
    attach(space, ref("one"))
    assert (space.explain(ref("two")), evidence(space, ref("two"))) == ("", ["reproduced"])
    drawn = {(edge.source, edge.target, edge.kind) for edge in space.thread(ref("two")).topology().edges}
    assert {("review", "draft", "conditional"), ("draft", "review", "static")} <= drawn  # the first was not taken

    graph = theirs.compile(breakpoints.builder)
    graph.invoke({"score": 0}, on("two"), interrupt_before=["review"])
    space.explain(ref("two"))
    graph.invoke(None, on("two"))
    space.explain(ref("two"))
    assert evidence(space, ref("two")) == ["reproduced"] * 3


def test_its_defaults_and_untaken_edges_reach_the_search_the_routes_and_the_history(theirs, start, monkeypatch):
    Path("rounds.py").write_text(DEFAULTS)
    theirs.compile(imported(Path("rounds.py").resolve(), monkeypatch).builder).invoke({}, on("rounds"))
    space, ref = start()
    space.offer(space.first_db, space.graphs("rounds.py"))
    source = space.source(space.first_db, with_code=True)

    def found(condition):
        return [name for name in source.threads() if source.matches(name, Query(condition=condition))]

    assert check_condition(source, Condition("rounds >= max_rounds")) == ""
    assert found("rounds >= max_rounds") == found("max_rounds") == ["rounds"]
    assert found("api_key.startswith('correct')") == []
    assert [(edge.source, edge.target) for edge in source.routes(["rounds"])[0].never_taken] == [("work", "work")]

    space.explain(ref("rounds"))
    thread = space.thread(ref("rounds"))
    leaf = thread.branch_end()
    rounds, limit, key = (thread.history(leaf, path, ()) for path in ("rounds", "max_rounds", "api_key"))
    assert [(point.value, point.is_default) for point in (*rounds, *limit)] == [(0, True), (1, False), (1, True)]
    assert "horse" not in key[0].value
    assert [field.type for field in thread.field_usage(leaf, ())[0].fields] == ["int", "int", "str"]


def test_breakpoints_and_earlier_inputs_belong_to_the_code_and_not_to_its_name(start):
    space, ref = start()
    assert space.target_of(ref("one")) == ""
    attach(space, ref("one"))
    space.toggle_breakpoint(space.target_of(ref("one")), Breakpoint(kind="before", subject="review"))
    Path("twin").mkdir()
    (own,), (twin,) = space.graphs("graph.py"), space.graphs(shutil.copy("graph.py", "twin"))
    for graph, score, status in ((own, 41, "paused"), (twin, 42, "finished")):
        space.steer(run := space.start(graph, {"score": score}, Pace()), "wait")
        assert (space.thread(run).run.status, space.target_of(run)) == (status, graph.target)
    assert [list(space.inputs(graph).values()) for graph in (own, twin)] == [[{"score": 41}], [{"score": 42}]]


def test_it_is_not_used_on_a_thread_of_another_graph(theirs, start):
    similar = chain(breakpoints.State, draft=breakpoints.draft, review=breakpoints.review, archive=note("archive"))
    theirs.compile(similar).invoke({"score": 40}, on("similar"))
    space, ref = start()
    attach(space, ref("one"))
    assert space.explain(ref("other")) == (
        f"The graph graph of {Path.cwd().name}/graph.py does not fit this run. "
        "The run has the node count and the field n, which this graph lacks."
    )
    assert space.code_for(ref("other")) == ""
    assert "may not be the code of this run. The run has the node archive" in space.explain(ref("similar"))


def test_it_outlasts_a_restart_until_it_is_detached(start):
    space, ref = start()
    attach(space, ref("one"))
    shared, _ = start(read_only=True)
    assert (shared.explain(ref("two")), evidence(shared, ref("two"))) == ("", ["edge_only"])

    space, _ = start()
    space.explain(ref("two"))
    assert evidence(space, ref("two")) == ["reproduced"]
    space.detach(ref("two"))
    for later in (space, start()[0]):
        later.explain(ref("two"))
        assert (later.code_for(ref("two")), evidence(later, ref("two"))) == ("", ["edge_only"])


def test_code_that_no_longer_loads_is_reported(start):
    space, ref = start()
    attach(space, ref("one"))
    Path("graph.py").write_text("def (")
    assert "could not explain this run" in space.explain(ref("two"))
    assert "no longer loads" in start()[0].explain(ref("two"))


def test_an_old_thread_that_it_shows_to_be_paused_can_go_on(start, tmp_path):
    space, ref = start(shutil.copy(CODE.with_name("breakpoints-0.2.76.sqlite"), tmp_path))
    paused = ref("before a plain edge")
    attach(space, paused)
    own = space.go_on(paused, space.thread(paused).branch_end().id)
    space.steer(own, "wait")
    assert (space.thread(own).run.status, space.thread(own).state().values) == ("finished", {"score": 100})


def test_a_default_that_only_one_router_read_is_no_difference(theirs, start, monkeypatch):
    Path("rounds.py").write_text(
        DEFAULTS.replace("lambda state: state.rounds >=", "lambda state: state.rounds < 0 or state.rounds >=").replace(
            "= 1", "= 2"
        )
    )
    graph = theirs.compile(imported(Path("rounds.py").resolve(), monkeypatch).builder)
    graph.invoke({}, on("usual"))
    graph.invoke({"rounds": -5}, on("negative"))
    space, ref = start()
    space.offer(space.first_db, space.graphs("rounds.py"))
    for name in ("usual", "negative"):
        space.explain(ref(name))
    values = space.thread(ref("usual")).comparison(None, space.thread(ref("negative")), None).divergence.values
    assert [(it.path, it.right, it.differs) for it in values] == [("rounds", -4, True), ("max_rounds", 2, False)]


def test_check_says_that_a_changed_stock_thread_was_only_taken_for_the_graphs(theirs, start, monkeypatch):
    Path("rounds.py").write_text(DEFAULTS)
    Path("longer.py").write_text(DEFAULTS.replace("= 1", "= 2"))
    theirs.compile(imported(Path("rounds.py").resolve(), monkeypatch).builder).invoke({}, on("rounds"))
    space, _ = start()
    same, changed = (check_view(space.check(space.first_db, *space.graphs(it))) for it in ("rounds.py", "longer.py"))
    assert [any("names no graph" in note for note in view.notes) for view in (same, changed)] == [False, True]
