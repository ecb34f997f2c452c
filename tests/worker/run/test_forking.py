import runpy
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from inspector.errors import InputError, LoadError
from inspector.model.protocol.control import Breakpoint, Edit, Resume
from inspector.model.protocol.evaluation import CheckReport
from inspector.model.runs import EDIT
from inspector.workspace.workers.evaluator import Evaluator
from tests.worker.helpers import CASES, WAIT, write

BUSY_STEP = """
    graph = StateGraph(State)
    for name in ("low", "high", "static", "went", "sent", "sibling", "next", "joined"):
        graph.add_node(name, logs(name))
    graph.add_node("last", logs("last"), defer=True)
    graph.add_node("a", lambda _: Command(goto=["went", Send("sent", {})], update={"n": 1}))
    graph.add_edge(START, "a").add_edge(START, "sibling").add_edge("sibling", "next").add_edge("sibling", "last")
    graph.add_edge("a", "static").add_edge(["a", "next"], "joined")
    graph.add_conditional_edges("a", lambda s: "high" if s["n"] > 5 or s["log"] else "low", ["low", "high"])
"""
AFTER = ["next", "static", "went", "sent", "joined", "last"]


def rows(db):
    with closing(sqlite3.connect(db)) as connection:
        return {row for table in ("checkpoints", "writes") for row in connection.execute(f"SELECT * FROM {table}")}


def test_only_the_routers_targets_change_also_in_a_fork_of_a_fork(thread_of):
    thread = thread_of(BUSY_STEP)
    thread.start({})
    before, step = rows(thread.db), thread.visits("a")[0].step
    assert thread.fork("a", n=9).status == "finished"
    assert thread.state == {"n": 9, "log": ["sibling", "high", *AFTER]}
    (edit,) = thread.visits(EDIT)
    assert (edit.step.source, edit.step.parent_id, edit.task.wrote) == ("update", step.id, ("n",))
    decision = thread.attempts(EDIT)[0].decisions[0]
    assert (decision.node, decision.targets, decision.task_id) == ("a", ("high",), edit.step.id)
    thread.fork(EDIT, n=2)  # the sibling's entry in the log stays hidden from the router
    assert thread.state == {"n": 2, "log": ["sibling", "low", *AFTER]}
    assert before < rows(thread.db)


def test_a_stock_thread_is_forked_given_its_graph(thread_of):
    thread = thread_of(BUSY_STEP)
    with SqliteSaver.from_conn_string(thread.db) as saver:
        runpy.run_path(thread.target)["graph"].compile(saver).invoke({}, {"configurable": {"thread_id": "t"}})
    with pytest.raises(LoadError, match="which graph"):
        thread.fork("a", n=9)
    thread.fork("a", n=9, target=thread.target)
    assert thread.state["log"] == ["sibling", "high", *AFTER]


def test_setting_a_reducer_field_sets_it_and_the_old_branch_can_go_on(thread_of):
    thread = thread_of(target=CASES / "bugs/reducer_never_clears.py")
    run = thread.live(None, hold=True, breakpoints=(Breakpoint(kind="after", subject="check"),))
    run.wait(30)
    old = thread.visits()[-1].step
    before = rows(thread.db)
    preview = thread.preview("check", problems=[])
    assert (preview.before, preview.after) == ({"problems": ["lower-case postcode"]}, {"problems": []})
    assert (preview.next_nodes, rows(thread.db)) == (("print_label",), before)
    assert thread.fork("check", problems=[]).status == "finished"
    assert thread.state == {"postcode": "ab1 2cd", "problems": [], "label": "To: ab1 2cd"}
    run.stop()
    thread.resume(leaf=old.id, max_steps=2)
    assert thread.path == ["check", "repair", "check"]


def test_a_fork_at_an_interrupt_leaves_the_question_open(thread_of):
    thread = thread_of("graph = chain('a', 'ask', ask=lambda state: {'text': interrupt(state['n'])})")
    thread.start({"n": 1})
    leaf, questions, before = thread.visits("ask")[0].step, thread.questions, rows(thread.db)
    assert thread.fork("ask", Edit(path="log", value="x", append=True), n=2).status == "interrupted"
    assert (list(thread.questions), thread.state["log"]) == ([2], ["a", "x"])
    assert before < rows(thread.db)
    thread.resume({questions[1]: "old"}, leaf=leaf.id)
    assert thread.state == {"n": 1, "log": ["a"], "text": "old"}


def test_rerun_changes_the_route_of_a_command_node(thread_of):
    thread = thread_of(target=CASES / "routes/control.py")
    thread.start(None)
    assert thread.fork("screen", Edit(path="customer.tier", value="tin"), rerun=True).status == "finished"
    assert thread.path == ["price", EDIT, "screen", "hold"]


@pytest.mark.parametrize("checkpointer", [None, True])
def test_a_fork_inside_a_subgraph_goes_on_from_there(thread_of, checkpointer):
    thread = thread_of(f"""
        inner = chain("x", "y", y=lambda _: {{"n": 1}}).add_node("big", logs("big"))
        inner.add_conditional_edges("y", lambda state: "big" if state["n"] > 5 else END)
        graph = chain("sub", "z", sub=inner.compile(checkpointer={checkpointer}))
    """)
    thread.start({})
    before = rows(thread.db)
    assert thread.fork("y", n=9).status == "finished"
    assert thread.state == {"n": 9, "log": ["x", "big", "z"]}
    assert thread.path == [EDIT, "sub", EDIT, "big", "z"]
    assert before < rows(thread.db)
    thread.fork("__start__", text="again")
    assert thread.state == {"n": 1, "log": ["x", "z"], "text": "again"}


def test_a_preview_runs_no_effect_and_a_failing_router_refuses_the_fork(thread_of):
    thread = thread_of("""
        def route(state):
            os.mkdir(f"made {10 // state['n']}")
            return "z"
        def z(state):
            with open("mail", "w") as file: file.write("sent")
        graph = chain("a").add_node(z).add_conditional_edges("a", route)
    """)
    thread.start({"n": 1})
    preview = thread.preview("a", n=2)
    assert not Path("made 5").exists()
    assert (preview.decisions, preview.next_nodes, preview.run_again) == ((), ("z",), ("z",))
    assert "does not run the router route" in preview.warnings[0] and "z had an effect" in preview.warnings[1]
    before = rows(thread.db)
    with pytest.raises(InputError, match="ZeroDivisionError"):
        thread.fork("a", n=0)
    assert rows(thread.db) == before


def test_the_worker_of_a_what_if_serves_previews_sees_an_edit_and_writes_nothing(thread_of, tmp_path, monkeypatch):
    source = """
        print(os.getpid(), file=open({log!r}, "a"), flush=True)
        def graph(runtime):
            runtime.store.put(("built",), str(time.time()), {{}})
            builder = chain("a").add_node("z", logs("z"))
            return builder.add_conditional_edges("a", lambda state: "z" if state["n"] > {limit} else END)
    """
    log = tmp_path / "imports.txt"
    thread = thread_of(target=write(tmp_path / "flow.py", source.format(log=str(log), limit=5)) + ":graph")
    thread.start({"n": 1})
    order, task = thread.fork_order("a", n=9), thread.visits("a")[0].task.id
    with closing(sqlite3.connect(thread.db)) as connection:
        before = list(connection.iterdump())
    log.write_text("")
    monkeypatch.chdir(tmp_path.parent)  # a preview enters the run's folder, and this target is relative
    with Evaluator(f"{tmp_path.name}/flow.py:graph", thread.db) as evaluator:
        assert evaluator.what_if("t", task, order.edits)[0].targets == ("z",)
        assert [evaluator.preview(order).next_nodes for _ in range(2)] == [("z",), ("z",)]
        write(tmp_path / "flow.py", source.format(log=str(log), limit=50))
        assert evaluator.preview(order).next_nodes == ()
        assert evaluator.what_if("t", task, order.edits)[0].targets == ("__end__",)
    assert len(set(log.read_text().split())) == 1
    with closing(sqlite3.connect(thread.db)) as connection:
        assert list(connection.iterdump()) == before


def test_a_delta_field_does_not_replay_the_other_branch(thread_of):
    thread = thread_of("""
        from langgraph.channels import DeltaChannel
        class Delta(TypedDict):
            n: int
            log: Annotated[list, DeltaChannel(lambda old, updates: old + sum(updates, []))]
        graph = chain("a", "b", "z", schema=Delta, z=lambda state: {"n": len(state["log"])})
    """)
    thread.start({})
    thread.carry_out(thread.fork_order("a", n=0), max_steps=1)
    thread.resume()
    assert thread.state["n"] == 2


def test_a_fork_keeps_a_numpy_scalar_and_warns_of_what_was_not_stored(thread_of):
    thread = thread_of("""
        import numpy, threading
        def a(state): return {"box": {"score": numpy.float32(0.5), "lock": threading.Lock(), frozenset([1]): 1}}
        graph = chain("a", "z", a=a, z=lambda state: {"n": state["box"]["score"] * 4})
    """)
    thread.start({})
    assert thread.preview("a").warnings == (
        "The run goes on with a placeholder for what could not be stored: box.lock.",
    )
    assert thread.preview("a", box={}).warnings == ()
    assert (thread.fork("a").status, thread.state["n"], thread.state["box"]["frozenset({1})"]) == ("finished", 2, 1)


def launch_numbers(thread):
    """For each step with tasks, oldest first: its node, and which of the thread's launches made it."""

    def numbers(recording):
        ids = [launch.id for launch in recording.launches]
        made = ((step, recording.launch_of(step)) for step in recording.timeline.steps if step.source != "input")
        return [(step.tasks[0].node, launch and ids.index(launch.id)) for step, launch in made]

    return thread.read(numbers)


def test_each_step_knows_its_launch_though_two_overlap_and_some_ran_without_us(thread_of):
    thread = thread_of("graph = chain('a', 'b', 'z')")
    with SqliteSaver.from_conn_string(thread.db) as saver:
        stock = runpy.run_path(thread.target)["graph"].compile(saver, interrupt_before=["a"])
        stock.invoke({}, {"configurable": {"thread_id": "t"}})
    order = Resume(db=thread.db, thread="t", target=thread.target)
    held = thread.launch(order, hold=True, breakpoints=(Breakpoint(kind="before", subject="b"),))
    held.wait(WAIT)
    assert launch_numbers(thread) == [("__start__", None), ("a", 0), ("b", 0)]
    waiting = thread.launch(thread.fork_order("a", n=1), hold=True, paused=True)
    waiting.wait(WAIT)
    held.proceed()  # the older launch goes on while the newer is still open
    assert held.wait(WAIT).status == "finished"
    assert launch_numbers(thread) == [("__start__", None), ("a", 0), (EDIT, 1), ("b", 1), ("b", 0), ("z", 0)]


SEEN_BY_A_ROUTER = """
    from langgraph.managed import RemainingSteps
    class Seen(State):
        remaining_steps: RemainingSteps
    def route(state):
        seen = state["log"][-1], state.get("undeclared"), state["remaining_steps"]
        return "z" if seen == ("a", 1, 10) and state["n"] > 5 else END
    graph = StateGraph(Seen).add_node("a", lambda _: {"log": ["a"], "undeclared": 1}).add_node("z", logs("z"))
    graph.add_node("b", logs("b")).add_edge(START, "a").add_edge(START, "b").add_conditional_edges("a", route)
"""


def test_a_run_a_what_if_a_preview_a_fork_and_a_check_show_a_router_the_same_input(thread_of):
    """It holds no sibling's write, a key that LangGraph discards, and the steps left in this turn."""
    thread = thread_of(SEEN_BY_A_ROUTER)
    for n in (9, 1):
        thread.start({"n": n}, config={"recursion_limit": 11})
    assert [decision.targets for decision in thread.decisions] == [("z",), ("__end__",)]
    order = thread.fork_order("a", visit=1, n=9)
    with Evaluator(thread.target, thread.db) as evaluator:
        assert evaluator.what_if("t", thread.visits("a")[1].task.id, order.edits)[0].targets == ("z",)
        assert evaluator.preview(order).next_nodes == ("z",)
        thread.carry_out(order)
        assert thread.path[-2:] == [EDIT, "z"]
        assert evaluator.check() == CheckReport(same=3)


def test_a_preview_does_not_follow_a_router_into_the_runnable_that_it_returns(thread_of):
    thread = thread_of("""
        from langchain_core.runnables import RunnableLambda
        onward = RunnableLambda(lambda state: os.mkdir(f"made {state['n']}") or END)
        graph = chain("a").add_conditional_edges("a", lambda state: onward)
    """)
    thread.start({"n": 1})
    assert "hands over to another Runnable" in thread.preview("a", n=2).warnings[0]
    assert Path("made 1").exists() and not Path("made 2").exists()
