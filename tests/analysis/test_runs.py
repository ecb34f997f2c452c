"""Whole runs: drawn, searched, folded, compared and tallied."""

import pytest
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import END, START
from langgraph.types import Command, Send

from inspector.analysis.loop_folding import Loop, fold
from inspector.analysis.routing.decision_evidence import Decisions
from inspector.analysis.routing.route_statistics import survey
from inspector.analysis.routing.taken_edges import drawn_topology, hops_of
from inspector.analysis.run_comparison import Side, compare
from inspector.analysis.run_costs import timing
from inspector.analysis.run_query import Query, first_step_where, matches
from inspector.analysis.state.conditions import Condition
from inspector.analysis.state.field_usage import Actor, field_sizes, usage
from inspector.analysis.state.lineage import Lineage
from inspector.analysis.state.state_diff import diff_step
from inspector.model.protocol.control import Edit, Fork, Start
from inspector.model.runs import Step, Task
from inspector.model.timeline import Visit
from inspector.store import open_database
from inspector.workspace.workers.live_run import LiveRun
from tests.analysis.helpers import CASES, build, count, load, nothing, visit_of


def enough(state):
    if state["n"] < 0:
        return "fail"
    return "work" if state["n"] < state["score"] else "finish"


def loop():
    nodes = {
        "work": count,
        "check": nothing,
        "finish": {"text": "All Done", "messages": [("ai", "Bye")]},
        "fail": nothing,
    }
    edges = [(START, "work"), ("work", "check"), ("check", enough, ["work", "finish", "fail"]), ("finish", END)]
    return build(nodes, edges)


def edges_of(topology):
    return {(edge.source, edge.target, edge.kind) for edge in topology.edges}


def taken(recording):
    decisions, topology = Decisions(recording), drawn_topology(recording)
    hops = [h for v in recording.timeline.walk() for h in hops_of(v, decisions.of(v.step, v.task), topology)]
    assert all((h.source, h.target, h.kind) in edges_of(topology.inside(h.scope)) for h in hops)
    return {(hop.source, hop.target, hop.kind) for hop in hops}


def test_an_undeclared_hop_is_drawn_and_no_edge_is_made_up(run):
    case = load(CASES / "bugs" / "drawing_without_path_map.py")
    recording = run.recorded(case.builder, case.INPUT)
    (edge,) = [edge for edge in drawn_topology(recording).edges if edge.source == "read_sensor"]
    assert (edge.target, edge.kind, edge.router, edge.declared) == ("heat", "conditional", "thermostat", False)
    assert taken(recording) == {
        (START, "read_sensor", "static"),
        ("read_sensor", "heat", "conditional"),
        ("heat", END, "static"),
    }


def test_a_goto_and_a_static_edge_are_both_taken(run):
    case = load(CASES / "bugs" / "goto_plus_static_edge.py")
    assert {("screen", "cancel", "command"), ("screen", "ship", "static")} <= taken(
        run.recorded(case.builder, case.INPUT)
    )


def test_a_goto_to_the_parent_is_an_edge_of_the_parent(run):
    inner = build({"leave": lambda state: Command(graph=Command.PARENT, goto="b")}).compile()
    recording = run.recorded(build({"a": inner, "b": nothing}, [(START, "a")]))
    assert ("a", "b", "command") in taken(recording)
    (routes,) = survey([recording])
    assert [(edge.kind, len(edge.occasions)) for edge in routes.edges if edge.target == "b"] == [("command", 1)]


def test_a_stock_thread_is_drawn_from_its_hops(run):
    nodes = {"a": nothing, "sub": build({"inner": nothing}).compile(), "join": nothing, "unused": nothing}
    edges = [(START, lambda state: [Send("a", {}), "sub"]), (["a", "sub"], "join")]
    recording = run.stock(build(nodes, edges))
    topology = drawn_topology(recording)
    joins = {("a", "join", "join"), ("sub", "join", "join")}
    assert edges_of(topology) == {(START, "a", "send"), (START, "sub", "seen"), *joins, ("join", END, "seen")}
    assert edges_of(topology.node("sub").subgraph) == {(START, "inner", "seen"), ("inner", END, "seen")}
    assert topology.node("unused") is None
    assert edges_of(topology) <= taken(recording)


def test_runs_are_found_by_node_edge_text_and_condition(run):
    recording = run.stock(loop(), {"score": 3, "text": "Überholt"})
    hits = [Query(node="finish"), Query(edge=("check", "work")), Query(edge=("finish", "END")), Query(text="üBER")]
    misses = [Query(node="fail"), Query(edge=("work", END)), Query(text="score"), Query(node="work", condition="n > 3")]
    assert all(matches(recording, query) for query in (*hits, Query(text="all done", condition=Condition("n == 2"))))
    assert not any(matches(recording, query) for query in misses)
    assert first_step_where(recording, Condition("n >= 2")).number == 3
    assert first_step_where(recording, Condition("n > 3")) is None


def visits(names):
    steps = [
        Step(id=str(at), parent_id=None, number=at, tasks=(Task(id=str(at), node=name),))
        for at, name in enumerate(names)
    ]
    return [Visit(index=step.number, step=step, task=step.tasks[0], count=1) for step in steps]


@pytest.mark.parametrize(
    ("names", "folded"),
    [
        ("sababe", "s a b a b e"),
        ("sabababae", "s ab*3 a e"),
        ("s" + "abac" * 4 + "xxx", "s abac*4 x*3"),
        ("ab" * 20_000, "ab*20000"),
    ],
    ids=["two turns", "part of a turn", "two loops", "no cap"],
)
def test_loops_fold(names, folded):
    entries = fold(visits(names))
    assert " ".join(f"{''.join(e.nodes)}*{e.turns}" if isinstance(e, Loop) else e.task.node for e in entries) == folded


def test_a_loop_inside_a_subgraph_folds(run):
    walk = run.stock(build({"sub": loop().compile()}), {"score": 4}).timeline.walk()
    entries = fold(walk)
    assert [(entry.nodes, entry.turns) for entry in entries if isinstance(entry, Loop)] == [(("work", "check"), 4)]
    covered = [i for e in entries for i in (range(e.first, e.last + 1) if isinstance(e, Loop) else [e.index])]
    assert covered == list(range(len(walk)))


def side(recording, leaf=None):
    return Side(recording, leaf, Decisions(recording))


def test_runs_align_across_loops_and_lead_with_the_decision_that_differs(run):
    comparison = compare(side(run.recorded(loop(), {"score": 2})), side(run.recorded(loop(), {"score": 4})))
    assert [bool(row.left) for row in comparison.rows] == [True] * 5 + [False] * 4 + [True]
    divergence = comparison.divergence
    assert (divergence.row, divergence.left.targets, divergence.right.targets) == (4, ("finish",), ("work",))
    assert [(v.path, v.left, v.right, v.differs) for v in divergence.values] == [
        ("score", 2, 4, True),
        ("n", 2, 2, False),
    ]
    assert [change.path for change in comparison.input_changes] == ["score"]
    assert {change.path for change in comparison.final_changes} == {"score", "n"}


def test_stock_runs_differ_by_their_hops(run):
    short, same, long = (side(run.stock(loop(), {"score": score})) for score in (2, 2, 3))
    divergence = compare(short, long).divergence
    assert (divergence.left.evidence, divergence.values, [c.path for c in divergence.changes]) == (
        "edge_only",
        (),
        ["score"],
    )
    alike = compare(short, same)
    assert (alike.divergence, alike.parted_at, alike.final_changes) == (None, None, ())


def test_a_fork_shares_its_past_and_differs_at_the_edit(run):
    target = f"{CASES / 'bugs' / 'score_on_wrong_scale.py'}:builder"
    LiveRun(Start(target=target, db=str(run.path), thread="t", input={"rounds": 0})).wait()
    edits = (Edit(path="review.score", value=90),)
    LiveRun(Fork(db=str(run.path), thread="t", step_id=visit_of(run.open("t"), "grade").step.id, edits=edits)).wait()
    recording = run.open("t")
    comparison = compare(*(side(recording, leaf) for leaf in recording.timeline.leaves))
    assert [row.left.task.node for row in comparison.rows if row.shared] == [START, "write", "grade"]
    divergence = comparison.divergence
    assert (divergence.left.targets, divergence.right.targets) == (("write",), ("publish",))
    assert (divergence.values[0].path, divergence.values[0].left, divergence.values[0].right) == (
        "review.score",
        0.55,
        90,
    )
    assert divergence.right.explanation.driven_by[0].written_by.node == "__edit__"
    assert ("grade", "publish", "conditional") in taken(recording)
    assert usage(recording).unwatched == ()


def test_the_matrix_holds_only_what_was_observed(run):
    recording = run.recorded(loop(), {"score": 2})
    matrix = usage(recording)
    work, router = Actor(node="work"), Actor(node="check", router="enough")
    tasks = tuple(visit_of(recording, "work", turn).task.id for turn in (1, 2))
    assert (matrix.cell("n", work).reads, matrix.cell("n", work).writes) == (tasks, tasks)
    assert len(matrix.cell("score", router).drives) == 2
    assert (matrix.cell("score", work), matrix.cell("n", Actor(node="check")), matrix.unwatched) == (None, None, ())
    stock = usage(run.stock(loop(), {"score": 2}))
    assert (stock.cell("n", work).reads, work in stock.unwatched) == ((), True)


def test_sizes_follow_a_growing_field_to_its_last_step(run):
    recording = run.stock(build({f"n{at}": {"log": ["x" * 100]} for at in range(9)}))
    sizes = [size for size in field_sizes(recording, points=3) if size.field == "log"]
    assert [(size.step.number, size.bytes // 100) for size in sizes] == [(3, 3), (6, 6), (9, 9)]


def test_routes_are_tallied_across_runs(run):
    recordings = [run.recorded(loop(), {"score": score}) for score in (1, 3)]
    graph, stock = survey([*recordings, run.stock(build({"other": nothing}))])
    edges = {(edge.source, edge.target): edge for edge in graph.edges}
    assert (len(edges["check", "work"].occasions), edges["check", "work"].threads) == (2, ["t2"])
    assert ("check", "fail") in [(edge.source, edge.target) for edge in graph.never_taken]
    guard, limit = graph.spreads
    assert (guard.subject, guard.operator, guard.threshold, limit.against) == ("n", "<", 0, "score")
    assert [(s.value, s.result, s.occasion.thread) for s in limit.samples[:2]] == [(1, False, "t1"), (1, True, "t2")]
    assert stock.threads == ("t3",)


def test_tokens_are_only_those_reported(run):
    counted = AIMessage("a", usage_metadata={"input_tokens": 7, "output_tokens": 2, "total_tokens": 9})
    model = FakeMessagesListChatModel(responses=[counted, counted, AIMessage("b")])
    nodes = {"twice": lambda state: {"messages": [model.invoke("x"), model.invoke("y")][:1]}}
    result = timing(run.recorded(build(nodes | {"once": lambda state: {"messages": [model.invoke("z")]}})))
    assert {cost.node: cost.input_tokens for cost in result.nodes} == {"twice": 14, "once": None}
    assert {cost.node: cost.count for cost in result.calls} == {"twice": 2, "once": 1}
    assert (result.input_tokens, result.output_tokens, result.bars[0].start) == (14, 4, 0)
    assert timing(run.stock(loop(), {"score": 1})).bars == ()


@pytest.mark.parametrize("path", sorted((CASES / "databases").glob("*.sqlite")), ids=lambda path: path.stem)
def test_every_stock_thread_can_be_analysed(path):
    with open_database(path) as database:
        for recording in map(database.recording, database.threads()):
            taken(recording)
            lineage = Lineage(recording)
            for step in recording.timeline.steps:
                for change in diff_step(recording, step).changes:
                    # The task that the diff credits with a plain field is the one that lineage finds.
                    if len(step.tasks) == 1 and change.nodes and change.path == "n" and not step.namespace:
                        writer = lineage.writer(step, step.tasks[0], "n")
                        assert writer.namespace or writer.node in change.nodes, recording.run.thread
            for leaf in recording.timeline.leaves:
                assert compare(side(recording, leaf), side(recording, leaf)).divergence is None
                compare(side(recording, leaf), side(recording))
                assert {cell.field for cell in usage(recording, leaf).cells} <= {
                    f.name for f in usage(recording, leaf).fields
                }
