"""Findings that need more than a series of inputs: old checkpoints, async nodes and pauses."""

import asyncio

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.prebuilt import create_react_agent
from langgraph.types import Command, interrupt

from inspector.analysis.findings import Silence, diagnose
from inspector.worker.record.in_process.recorded_graph import record
from tests.analysis.findings.catalogue import RAISED, found, looping, until
from tests.analysis.findings.conversation_cases import HELLO, Scripted, calling, tide
from tests.analysis.findings.interrupt_cases import asking, nested
from tests.analysis.helpers import build, count, nothing
from tests.store.helpers import counter, on

CONFIG = {"configurable": {"thread_id": "t"}, "recursion_limit": 40}
AWAITED = ("abandoned-interrupt", "default-ignored", "history-replaced", "lost-in-subgraph", "stale-value")


def recorded(run, builder, **options):
    return record(builder.compile(InMemorySaver(), **options), run.path)


def answer_twice(graph, second):
    (question,) = graph.invoke({}, CONFIG)["__interrupt__"]
    asked_at = graph.get_state(CONFIG).config
    graph.invoke(Command(resume="yes"), CONFIG)
    return graph.invoke(Command(resume=second(question.id)), asked_at)


@pytest.mark.parametrize("second", [lambda _: "no", lambda key: {key: "no"}], ids=["plain", "by id"])
@pytest.mark.parametrize("builder", [asking, nested], ids=["a node", "a subgraph"])
def test_a_second_answer_at_an_old_checkpoint_is_ignored(run, builder, second):
    assert answer_twice(recorded(run, builder), second)["status"] == "yes"
    (finding,) = found(run.open("t"), "answer-ignored")
    assert (finding.node, finding.severity) == ("ask", "warning")
    assert 'was answered "no"' in finding.message and 'had been answered "yes"' in finding.message


@pytest.mark.parametrize("builder", [asking, nested], ids=["a node", "a subgraph"])
def test_checkpoints_alone_show_that_a_question_was_resumed_twice(run, builder):
    answer_twice(run.stock_graph(builder), lambda _: "no")
    assert [(one.node, one.severity) for one in found(run.open("t"), "answer-ignored")] == [("ask", "note")]


@pytest.mark.parametrize("is_stock", [False, True])
def test_a_fork_before_the_question_takes_another_answer(run, is_stock):
    graph = run.stock_graph(asking) if is_stock else recorded(run, asking)
    graph.invoke({}, CONFIG)
    asked_at = graph.get_state(CONFIG).config
    graph.invoke(Command(resume="yes"), CONFIG)
    graph.invoke(None, graph.update_state(asked_at, {"n": 5}))
    assert graph.invoke(Command(resume="no"), CONFIG)["status"] == "no"
    assert {"answer-ignored", "abandoned-interrupt"}.isdisjoint(one.code for one in diagnose(run.open("t")))


@pytest.mark.parametrize(("second", "nodes"), [({}, ["b"]), (None, [])], ids=["an input", "going on"])
def test_an_input_abandons_a_static_interrupt(run, second, nodes):
    graph = recorded(run, build({"a": count, "b": count}), interrupt_before=["b"])
    graph.invoke({}, CONFIG)
    graph.invoke(second, CONFIG)
    assert [finding.node for finding in found(run.open("t"), "abandoned-interrupt")] == nodes


def test_an_async_node_that_catches_an_interrupt_is_located(run):
    async def question():
        return interrupt("May I?")

    async def gathering(state):
        try:
            await asyncio.gather(question())
        except Exception:
            return {}

    asyncio.run(recorded(run, build({"a": gathering})).ainvoke({}, CONFIG))
    (finding,) = found(run.open("t"), "swallowed-interrupt")
    assert finding.location == f"{__file__}:{gathering.__code__.co_firstlineno + 2}"


@pytest.mark.parametrize("code", [*AWAITED, "invalid-tool-call", "unpaired-tool-call"])
def test_an_async_run_has_the_same_finding(run, code):
    _, builder, inputs, place, *_ = next(case.values for case in RAISED if case.values[0] == code)

    async def turns():
        graph = recorded(run, builder)
        for given in inputs or [{}]:
            await asyncio.gather(graph.ainvoke(given, CONFIG), return_exceptions=True)

    asyncio.run(turns())
    assert [(finding.node, finding.field) for finding in found(run.open("t"), code)] == [place]


@pytest.mark.filterwarnings("ignore:create_react_agent")
@pytest.mark.parametrize("is_stock", [False, True])
def test_an_agent_that_apologises_at_the_limit_is_stuck(run, is_stock):
    model = Scripted(first=calling)
    agent = create_react_agent(model, [tide], prompt=lambda state: state["messages"][:1]).builder
    recording = (run.stock if is_stock else run.recorded)(agent, HELLO, limit=8)
    assert recording.run.status == "finished"
    assert [(one.node, one.severity) for one in found(recording, "stuck-loop")] == [("agent", "error")]


def test_a_stock_subgraph_at_the_limit_is_stuck(run):
    inner = looping(count, until(lambda state: state["n"] < 0)).compile()
    (finding,) = found(run.stock(build({"sub": inner}), raises=GraphRecursionError), "stuck-loop")
    assert "through work was still going at the step limit" in finding.message


def test_a_failure_leads_and_comes_back_when_its_cause_is_silenced(run):
    failed = run.recorded(build({"a": {"extra": 1}, "b": lambda state: 1 / 0}), raises=ZeroDivisionError)
    assert [finding.code for finding in diagnose(failed)][:2] == ["run-failed", "dropped-key"]
    stuck = run.recorded(looping(nothing, until(lambda state: False)), raises=GraphRecursionError)
    assert "run-failed" not in [finding.code for finding in diagnose(stuck)]
    assert diagnose(stuck, silenced=[Silence("stuck-loop")])[0].code == "run-failed"


def test_a_stock_run_that_stops_in_a_loop_gets_no_all_clear(run):
    graph = run.stock_graph(counter(100))
    for thread, limit in (("t", 8), ("early", 3)):
        with pytest.raises(GraphRecursionError):
            graph.invoke({"n": 0}, on(thread) | {"recursion_limit": limit})
    graph.invoke({"n": 90}, on("finished") | {"recursion_limit": 40})
    (finding,) = found(run.open("t"), "stuck-loop")
    assert finding.severity == "note"
    assert "after 8 turns. Its last turn brought n to 8. Its checkpoints do not say whether" in finding.message
    assert [found(run.open(thread), "stuck-loop") for thread in ("early", "finished")] == [[], []]
