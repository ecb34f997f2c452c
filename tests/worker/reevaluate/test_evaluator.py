"""Through a real worker: stored alternatives, forks, what-if and check."""

import shutil

import pytest

from inspector.errors import InputError, LoadError, NotFoundError
from inspector.model.protocol.control import Edit, Fork, Start
from inspector.store import copy_thread, open_database
from inspector.workspace.workers.evaluator import Evaluator
from inspector.workspace.workers.live_run import LiveRun
from tests.worker.reevaluate.helpers import CASES, State, by_n, causes, imported, one_router, run

SOURCE = CASES / "bugs" / "score_on_wrong_scale.py"


def launch(order):
    assert LiveRun(order).wait(120).status == "finished"


def recorded(db, thread="t"):
    with open_database(db) as database:
        recording = database.recording(thread)
        steps = recording.timeline.steps
        return [(step, it) for step in steps for task in step.tasks for it in recording.decisions(task.id)]


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    """A recorded and a stock run of the graph, and a run of another."""
    db = str(tmp_path_factory.mktemp("runs") / "runs.db")
    launch(Start(target=f"{SOURCE}:builder", db=db, thread="t", input={"rounds": 0}))
    with pytest.MonkeyPatch.context() as patch:
        run(imported(SOURCE, patch).builder, db, {"rounds": 0}, {"configurable": {"thread_id": "stock"}})
    run(one_router(State, by_n), db, {"n": 1}, {"configurable": {"thread_id": "other"}})
    return db


@pytest.fixture(scope="module")
def copied(db, tmp_path_factory):
    file = tmp_path_factory.mktemp("elsewhere") / "renamed.py"
    shutil.copyfile(SOURCE, file)
    with Evaluator(f"{file}:builder", db) as evaluator:
        yield file, evaluator


@pytest.fixture
def edited(copied):
    """The evaluator of a copy of the source, with some text replaced."""
    file, evaluator = copied

    def edited(*replacements):
        text = SOURCE.read_text()
        for old, new in replacements:
            text = text.replace(old, new)
        file.write_text(text)
        return evaluator

    return edited


def test_a_run_stores_its_alternatives(db, edited):
    _, first = recorded(db)[0]
    assert {other.targets: other.change for other in first.alternatives} == {
        ("publish",): {"review.score": 80},
        ("escalate",): {"rounds": 3},
    }
    assert edited().alternatives("t", first.task_id) == (first,)


def test_a_fork_with_an_alternative_takes_its_route(db, tmp_path):
    copy = str(tmp_path / "copy.db")
    with open_database(db) as database:
        copy_thread(database, "t", copy)
    step, first = recorded(copy)[0]
    other = first.alternatives[0]
    edits = tuple(Edit(path=path, value=value) for path, value in other.change.items())
    launch(Fork(db=copy, thread="t", step_id=step.id, edits=edits))
    step, forked = recorded(copy)[-1]
    assert (step.source, forked.targets) == ("update", other.targets)
    assert ("write",) in [back.targets for back in forked.alternatives]


def test_what_if(db, edited):
    evaluator, (_, first) = edited(), recorded(db)[0]
    (unchanged,) = evaluator.what_if("t", first.task_id, [])
    (changed,) = evaluator.what_if("t", first.task_id, [Edit(path="review.score", value=99)])
    (broken,) = evaluator.what_if("t", first.task_id, [Edit(path="review", value={})])
    assert (unchanged.targets, changed.targets, causes(changed)) == (("write",), ("publish",), {"review.score": 99})
    assert broken.fault == "raised"
    with pytest.raises(InputError, match="Did you mean 'rounds'"):
        evaluator.what_if("t", first.task_id, [Edit(path="round", value=1)])
    with pytest.raises(NotFoundError):
        evaluator.what_if("t", "no such task", [])


def test_unchanged_code_changes_nothing(edited):
    report = edited().check()
    assert (report.same, report.changed, report.unjudged, report.skipped_threads) == (6, (), (), ("other",))


@pytest.mark.parametrize("thread", ["t", "stock"])
@pytest.mark.parametrize("name", ["after_grade", "renamed"])
def test_check_lists_exactly_what_changes(edited, thread, name):
    report = edited((">= 80", ">= 0.8"), ("after_grade", name)).check([thread])
    assert [(it.was.targets, it.now.targets, causes(it.now)) for it in report.changed] == [
        (("write",), ("publish",), {"review.score": 0.91}),
        (("escalate",), ("publish",), {"review.score": 0.95}),
    ]
    assert (report.same, report.unjudged) == (1, ())
    assert report.changed[0].now.explanation.driven_by[0].written_by.node == "grade"


def test_a_router_with_effects_is_counted_as_not_judged(db, edited):
    evaluator = edited(('    if state["review"]', '    open(__file__).close()\n    if state["review"]'))
    report, (_, first) = evaluator.check(), recorded(db)[0]
    assert (report.same, report.changed, len(report.unjudged)) == (0, (), 6)
    (refused,) = evaluator.what_if("t", first.task_id, [])
    assert (refused.evidence, refused.targets) == ("edge_only", ())
    assert "was not run again" in refused.reason


def test_alternatives_are_not_searched_for_a_route_that_is_no_longer_given(db, edited):
    _, last = recorded(db)[-1]
    (decision,) = edited((">= 80", ">= 0.8")).alternatives("t", last.task_id)
    assert (decision.targets, decision.alternatives) == (("escalate",), ())
    assert "does not give this route" in decision.no_alternative


FACTORY = """
from dataclasses import dataclass
from typing import TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.managed import RemainingSteps


class State(TypedDict):
    n: int
    remaining_steps: RemainingSteps


@dataclass
class Context:
    bonus: int


def make_graph(config):
    limit = config["configurable"]["limit"]

    def route(state, runtime):
        if state["remaining_steps"] < 3 or state["extra"]:
            return END
        return "count" if state["n"] + runtime.context.bonus < limit else END

    builder = StateGraph(State, context_schema=Context)
    builder.add_node("count", lambda state: {"n": state["n"] + 1, "extra": False})
    return builder.add_edge(START, "count").add_conditional_edges("count", lambda s, runtime: route(s, runtime))
"""


def test_a_recorded_launch_supplies_its_config_context_and_dropped_keys(tmp_path):
    (file := tmp_path / "made.py").write_text(FACTORY)
    target, db = f"{file}:make_graph", str(tmp_path / "runs.db")
    config = {"limit": 50, "recursion_limit": 5}
    launch(Start(target=target, db=db, thread="t", input={"n": 0}, config=config, context={"bonus": 10}))
    decisions = [decision for _, decision in recorded(db)]
    assert decisions[0].alternatives[0].change == {"n": 40}
    assert causes(decisions[-1]) == {"remaining_steps": 2}
    with Evaluator(target, db) as evaluator:
        report = evaluator.check()
    assert (report.same, report.changed, report.unjudged) == (3, (), ())


def test_broken_source_is_reported_and_can_be_mended(edited):
    with pytest.raises(LoadError):
        edited(("builder = ", "builder = = ")).reproduce("stock")
    found = [decision for decisions in edited().reproduce("stock").values() for decision in decisions]
    assert [(it.evidence, len(it.alternatives)) for it in found] == [("reproduced", 2)] * 3
