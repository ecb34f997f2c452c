"""What one tab asks for after another has moved on, and what outlasts the server."""

from contextlib import closing

import pytest

from inspector.errors import InputError
from inspector.model.protocol.control import Breakpoint, Pace
from inspector.workspace.facade import RunRef, Workspace
from tests.cli.helpers import call
from tests.worker.helpers import write

ASKING = """
    ask = lambda state: {"n": interrupt("How many?")}
    graph = chain("ask", "use", ask=ask, use=lambda state: {"n": 1 // state["n"]})
    INPUT = {"n": 0}
"""


def test_an_answer_that_comes_second_is_refused_and_compare_says_how_each_side_stands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    target = write(tmp_path / "asking.py", ASKING)
    for thread in "tu":
        call(tmp_path, "run", target, "--thread", thread)
    with closing(Workspace()) as space:
        space.graphs(target)
        thread = space.thread(run := RunRef(thread="t"))
        leaf, [(_, asked)] = thread.branch_end().id, thread.questions()
        space.steer(space.go_on(run, leaf, answers={asked.id: 0}), "wait")
        with pytest.raises(InputError, match="has moved on"):
            space.go_on(run, leaf, answers={asked.id: 1})
        with pytest.raises(InputError, match="has moved on"):
            space.fork(run, leaf, [], rerun=True, pace=Pace())

    endings = call(tmp_path, "compare", "t", "u", "--json").json["endings"]
    assert [side["status"] for side in endings.values()] == ["failed", "interrupted"]
    assert "ZeroDivisionError" in endings["left"]["reason"]
    assert "Right  interrupted  Waiting for an answer" in call(tmp_path, "compare", "t", "u").out


def test_breakpoints_are_kept_for_each_graph_and_a_damaged_file_holds_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inner, test = Breakpoint(kind="before", subject="a", scope=("sub",)), Breakpoint(kind="condition", subject="n > 1")
    first, second = Workspace(), Workspace()
    for point in (inner, test, test):
        first.toggle_breakpoint("one", point)
    second.toggle_breakpoint("other", test)
    assert [Workspace().breakpoints(graph) for graph in ("one", "other")] == [(inner,), (test,)]
    (tmp_path / ".graph-inspector" / "breakpoints.json").write_text('{"one": [{"kind": 3}]}')
    assert Workspace().breakpoints("one") == ()
