import asyncio
from typing import TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START
from langgraph.types import Command, Send, interrupt

from inspector.analysis.routing.decision_evidence import Decisions
from inspector.analysis.state.lineage import Lineage
from inspector.model.runs import EDIT
from inspector.worker.record.in_process.recorded_graph import record
from tests.analysis.helpers import CASES, Counting, build, count, decision_of, load, nothing, routed, visit_of


def writer(recording, node, path, count=1, **options):
    visit = visit_of(recording, node, count)
    found = Lineage(recording).writer(visit.step, visit.task, path, **options)
    return found and found.node


def test_the_writer_is_the_last_to_change_that_very_path(run):
    nodes = {"a": {"box": {"x": 1, "y": 1}}, "b": {"box": {"x": 1, "y": 2}, "text": "in"}, "c": nothing}
    recording = run.stock(build(nodes), {"text": "in"})
    found = [writer(recording, "c", path) for path in ("box.x", "box.y", "box", "text", "box.z", "n")]
    assert found == ["a", "b", "b", START, None, None]


def test_a_router_sees_its_own_write_and_not_a_siblings(run):
    nodes = {"left": {"log": ["l"]}, "right": {"log": ["r"], "n": 2}, "after": nothing}
    recording = run.stock(build(nodes, [(START, "left"), (START, "right"), ("left", "after")]), {"n": 1, "log": ["in"]})
    assert [writer(recording, "left", path) for path in ("log", "log[-1]", "log[0]", "n")] == [
        "left",
        "left",
        START,
        START,
    ]
    assert writer(recording, "right", "log[-1]") == "right"
    assert [writer(recording, "after", path) for path in ("log", "log[1]", "n")] == ["right", "left", "right"]


def test_a_goto_went_by_the_state_before_its_update(run):
    def choose(state):
        return Command(update={"n": 9}, goto="b" if state["n"] else END)

    recording = run.recorded(build({"a": count, "choose": choose, "b": nothing}, [(START, "a"), ("a", "choose")]))
    assert decision_of(recording, "choose").explanation.driven_by[0].written_by.node == "a"


def test_subgraphs_are_seen_through_in_both_directions(run):
    deepest = build({"deep": {"status": "set", "messages": [AIMessage("hi")]}}).compile()
    inner = build({"look": nothing, "deepest": deepest, "tally": {"log": ["inner"]}}).compile()
    recording = run.stock(build({"before": {"n": 1, "log": ["outer"]}, "sub": inner, "after": nothing}))
    assert (
        writer(recording, "look", "n") == writer(recording, "deep", "n") == writer(recording, "after", "n") == "before"
    )
    assert writer(recording, "after", "status") == writer(recording, "after", "messages[-1].content") == "deep"
    assert writer(recording, "after", "log[-1]") == "tally"


def test_a_node_that_calls_a_graph_wrote_the_input_that_it_made_up(run):
    inner = build({"look": nothing}).compile()
    recording = run.stock(build({"call": lambda state: inner.invoke({"n": state["n"] + 1}) and None}), {"n": 1})
    assert writer(recording, "look", "n") == "call"


def test_an_update_to_the_parent_comes_from_the_inner_node(run):
    inner = build({"leave": lambda state: Command(graph=Command.PARENT, goto="after", update={"n": 5})}).compile()
    assert writer(run.stock(build({"sub": inner, "after": nothing}, [(START, "sub")])), "after", "n") == "leave"


def test_a_sends_argument_comes_from_its_sender(run):
    edges = [(START, "a"), ("a", "split"), ("split", lambda state: [Send("work", {"n": 1})], ["work"])]
    recording = run.stock(build({"a": count, "split": nothing, "work": nothing}, edges))
    assert writer(recording, "work", "n", before_update=True) == "split"
    assert writer(recording, "work", "n") == "a"


def test_an_edit_and_the_update_of_a_resume_are_edits(run):
    graph, config = run.stock_graph(build({"a": {"n": 1}, "b": nothing})), {"configurable": {"thread_id": "t"}}
    graph.invoke({}, config)
    graph.invoke(None, graph.update_state(list(graph.get_state_history(config))[1].config, {"n": 5}))
    assert writer(run.open("t"), "b", "n") == EDIT
    asking = build({"ask": lambda state: interrupt("?") and None, "b": nothing})
    resumed = run.stock(asking, {}, Command(resume=1, update={"n": 2}))
    assert writer(resumed, "b", "n") == writer(resumed, "ask", "n", before_update=True) == EDIT


def test_a_change_in_place_is_credited_only_when_it_was_seen(run):
    def sneak(state):
        state["items"].append(2)

    graph = build({"a": {"items": [1]}, "sneak": sneak, "b": nothing, "c": nothing})
    assert writer(run.stock(graph), "c", "items") is None
    assert writer(run.recorded(graph), "c", "items") == "sneak"


def chat(turns):
    def say(state):
        return {"messages": [AIMessage("again")], **count(state)}

    def more(state):
        return "say" if state["n"] < state["score"] and state["messages"][3 * (state["n"] > 3)].content else END

    return build({"say": say}, [(START, "say"), ("say", more, ["say", END])]), {"score": turns}


@pytest.mark.parametrize(
    ("path", "step", "most"), [("messages[-1].content", 190, 2), ("score", 0, 4), ("messages[20]", 21, 16)]
)
def test_one_lookup_reads_few_states(run, path, step, most):
    recording = Counting(run.stock(*chat(200), limit=300))
    visit = visit_of(recording, "say", 190)
    assert Lineage(recording).writer(visit.step, visit.task, path).step == step
    assert len(set(recording.reads)) <= most


def test_explaining_a_whole_run_is_linear(run):
    reads = []
    for turns in (50, 200):
        recording = Counting(run.recorded(*chat(turns), limit=300))
        assert len(Decisions(recording).on_branch()) == turns
        reads.append(len(recording.reads))
    assert reads[1] < 4.5 * reads[0]


def test_a_history_marks_writes_that_changed_nothing_and_changes_that_nobody_wrote(run):
    nodes = {"a": {"items": [1]}, "b": nothing, "c": {"items": [1]}, "d": lambda state: state["items"].append(2)}
    points = Lineage(run.stock(build(nodes))).history(None, "items")
    assert [(p.step.number, p.value, p.nodes, p.changed) for p in points] == [
        (1, [1], ("a",), True),
        (3, [1], ("c",), False),
        (4, [1, 2], (), True),
    ]


@pytest.mark.parametrize("path", sorted((CASES / "routes").glob("*.py")), ids=lambda path: path.stem)
def test_the_writers_of_the_routing_cases(run, path):
    case = load(path)
    asyncio.run(
        record(case.builder.compile(InMemorySaver()), run.path).ainvoke(
            case.INPUT, {"configurable": {"thread_id": "t"}}
        )
    )
    decisions = Decisions(run.open("t")).on_branch()
    assert [(d.node, list(d.targets)) for d in decisions] == [(want["node"], want["targets"]) for want in case.EXPECT]
    for decision, want in zip(decisions, case.EXPECT, strict=True):
        found = {cause.field: cause.written_by and cause.written_by.node for cause in decision.explanation.driven_by}
        assert want.get("writers", {}).items() <= found.items()


def loop():
    edges = [(START, "work"), ("work", "check"), ("check", lambda s: "work" if s["n"] < 3 else END, ["work", END])]
    return build({"work": count, "check": nothing}, edges)


def test_a_stock_thread_has_edges_and_marks_only_the_nodes_seen_to_choose(run):
    recording = run.stock(loop())
    decisions = Decisions(recording)
    made = decisions.on_branch()
    assert [(d.node, *d.targets) for d in made[-3:]] == [("check", "work"), ("work", "check"), ("check", END)]
    assert all(d.evidence == "edge_only" and d.reason and not d.explanation.driven_by for d in made)
    assert {v.task.node for v in recording.timeline.walk() if decisions.decides(v.step, v.task)} == {"check"}
    work = visit_of(recording, "work")
    assert Decisions(recording, {work.task.id: ()}).of(work.step, work.task) == ()


def test_a_recorded_static_edge_is_no_decision(run):
    assert [decision.node for decision in Decisions(run.recorded(loop())).on_branch()] == ["check"] * 3


def test_a_subgraph_decides_before_the_node_that_called_it(run):
    recording = run.recorded(routed(lambda state: "yes", loop().compile()))
    assert [decision.node for decision in Decisions(recording).on_branch()] == ["check"] * 3 + ["decide"]


def test_what_changed_since_the_router_last_ran(run):
    decisions = Decisions(run.recorded(loop()))
    first, second, _ = decisions.on_branch()
    assert decisions.since_last_time(first) is None
    repeat = decisions.since_last_time(second)
    assert (repeat.previous, [(c.path, c.before, c.after) for c in repeat.changes]) == (first, [("n", 1, 2)])


def test_a_field_hidden_from_the_router_has_no_writer(run):
    class Narrow(TypedDict):
        text: str

    def narrow(state: Narrow):
        return "yes" if state.get("n") else "no"

    (cause,) = decision_of(run.recorded(routed(narrow, {"n": 1}))).explanation.driven_by
    assert (cause.missing, cause.written_by) == (True, None)
