"""Stock threads, explained from today's code."""

import enum
import operator
import shutil
import sqlite3
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Annotated, NamedTuple, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels import DeltaChannel, EphemeralValue, UntrackedValue
from langgraph.errors import GraphRecursionError
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.managed import RemainingSteps
from langgraph.runtime import Runtime
from langgraph.types import Command, Overwrite, Send, interrupt
from pydantic import BaseModel, field_validator

from inspector.model.runs import EDIT
from inspector.store import open_database
from inspector.worker.reevaluate.thread_pass import AT_EACH_END, ORDINARY_RUN, reproduce_thread
from tests.worker.reevaluate.helpers import (
    CASES,
    THREAD,
    State,
    by_n,
    causes,
    idle,
    imported,
    one_router,
    opened,
    outline,
    reproduced,
    run,
    run_async,
    stock,
)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "runs.db"


def only(builder, db, input, **options):
    run(builder, db, input, **options)
    (decision,) = reproduced(builder, db)
    return decision


@pytest.mark.parametrize("name", ["control", "shapes", "views"])
def test_the_route_cases(name, db, monkeypatch):
    case = imported(CASES / "routes" / f"{name}.py", monkeypatch)
    run_async(case.builder, db, case.INPUT)
    found = reproduced(case.builder, db, search=True)
    for want in case.EXPECT:
        got = next(it for it in found if (it.node, list(it.targets)) == (want["node"], want["targets"]))
        found.remove(got)
        assert got.evidence == ("edge_only" if want.get("live_only") else "reproduced"), got
        if want.get("live_only"):
            assert got.reason
            assert not causes(got)
        else:
            assert {cause.field for cause in got.explanation.driven_by} >= set(want["drives"])
            assert causes(got).items() >= want.get("values", {}).items()
            assert got.alternatives or not want.get("flips")
    assert found == []


# What the router saw


def test_a_task_with_only_static_edges_decides_nothing(db):
    builder = one_router(State, by_n)
    run(builder, db, {"n": 2})
    with opened(builder, db) as history:
        found = reproduce_thread(history, None, False)
        assert {history.find(task)[1].node: len(it) for task, it in found.items()} == {START: 0, "n": 1, "a": 0}


def test_a_task_that_a_send_started_sees_only_its_own_write(db):
    builder = StateGraph(State)
    builder.add_node("n", lambda word: {"log": [word]})
    builder.add_node("a", idle)
    builder.add_conditional_edges(START, lambda _: [Send("n", "p"), Send("n", "q")])
    builder.add_conditional_edges("n", lambda s: "a" if s["log"] == ["0", "q"] else END)
    run(builder, db, {"log": ["0"]})
    assert [(causes(it), it.targets) for it in reproduced(builder, db)[1:]] == [
        ({"log": ["0", "p"]}, (END,)),
        ({"log": ["0", "q"]}, ("a",)),
    ]


def test_a_router_sees_only_its_own_schema(db):
    class Narrow(TypedDict):
        word: str

    def route(state: Narrow):
        return "a" if state.get("n") else "b"

    decision = only(one_router(State, route), db, {"n": 5, "word": "w"})
    assert (decision.targets, decision.explanation.driven_by[0].missing) == (("b",), True)


def test_an_entry_router_sees_input_that_is_not_in_the_schema(db):
    builder = StateGraph(State)
    builder.add_node("a", idle)
    builder.add_conditional_edges(START, lambda s: "a" if s.get("extra") else END)
    assert causes(only(builder, db, {"n": 1, "extra": True})) == {"extra": True}


def test_a_dropped_key_is_not_taken_for_an_absent_one(db):
    builder = one_router(State, lambda s: "a" if s.get("extra") else "b", node=lambda _: {"extra": False})
    assert "not in the schema" in only(builder, db, {"n": 1}).reason


def test_overwrite_and_a_field_that_lasts_one_step(db):
    class Brief(State):
        hint: Annotated[str, EphemeralValue]

    def route(s):
        return "a" if "hint" not in s and s["log"] == ["new"] else "b"

    builder = one_router(Brief, route, node=lambda _: {"log": Overwrite(["new"])})
    assert outline([only(builder, db, {"log": ["old"], "hint": "h"})]) == [("n", "reproduced", "a")]


def test_a_state_that_is_not_a_mapping(db):
    builder = StateGraph(Annotated[list, operator.add]).add_node("n", lambda _: [2]).add_node("a", lambda _: [])
    builder.add_edge(START, "n").add_conditional_edges("n", lambda s: "a" if s[-1] > 1 else END)
    run(builder, db, [1])
    (decision,) = reproduced(builder, db, search=True)
    assert (decision.evidence, decision.alternatives[0].change) == ("reproduced", {"[-1]": 1})


class Tier(enum.StrEnum):
    GOLD = "gold"


class Point(NamedTuple):
    x: int


@dataclass
class Parcel:
    grams: int

    def __post_init__(self):
        self.grams += 20


class Owner(BaseModel):
    name: str

    @field_validator("name")
    @classmethod
    def titled(cls, name):
        return f"Dr {name}"


class Objects(TypedDict):
    tier: Tier
    at: Point
    size: tuple[int, int]
    parcel: Parcel
    owner: Owner
    seen: set[str]


OBJECTS = {
    "tier": Tier.GOLD,
    "at": Point(1),
    "size": (2, 3),
    "parcel": Parcel(5),
    "owner": Owner(name="Ada"),
    "seen": {"p"},
}


def by_objects(s):
    is_same = s["tier"] is Tier.GOLD and s["at"].x == 1 and s["size"] == (2, 3) and s["seen"] == {"p"}
    return "a" if is_same and s["parcel"].grams == 25 and s["owner"].name == "Dr Ada" else "b"


def test_objects_come_back_as_they_were(db):
    assert outline([only(one_router(Objects, by_objects), db, OBJECTS)]) == [("n", "reproduced", "a")]


def test_postgres(postgres_url):
    from langgraph.checkpoint.postgres import PostgresSaver

    objects, counting = one_router(Objects, by_objects), _counting(Deltas, _by_length)
    with PostgresSaver.from_conn_string(postgres_url) as saver:
        saver.setup()
        objects.compile(saver).invoke(OBJECTS, THREAD)
        counting.compile(saver).invoke({"n": 0}, {"configurable": {"thread_id": "loop"}})
    assert outline(reproduced(objects, postgres_url)) == [("n", "reproduced", "a")]
    assert [len(causes(it)["log"]) for it in reproduced(counting, postgres_url, thread="loop")] == [*range(1, 9)]


def extend(items, updates):
    for update in updates:
        items = [*items, *update]
    return items


class Deltas(TypedDict):
    n: int
    log: Annotated[list[str], DeltaChannel(extend, snapshot_frequency=3)]


def _by_length(s):
    return "n" if len(s["log"]) < 8 else END


def _counting(schema, router):
    builder = StateGraph(schema)
    builder.add_node("n", lambda s: {"n": s["n"] + 1, "log": [str(s["n"])]})
    builder.add_edge(START, "n")
    builder.add_conditional_edges("n", router, ["n", END])
    return builder


def test_a_delta_channel_is_replayed_through_its_reducer(db):
    builder = _counting(Deltas, _by_length)
    run(builder, db, {"n": 0})
    assert [causes(it)["log"] for it in reproduced(builder, db)] == [[*map(str, range(n))] for n in range(1, 9)]
    with opened(builder, db) as history:
        _, task = history.tasks()[-1]
        assert reproduce_thread(history, [task.id], False)[task.id][0].targets == (END,)


def test_the_update_that_came_with_an_answer(db):
    builder = one_router(State, by_n, node=lambda _: {"word": interrupt("?")})
    with stock(builder, db) as graph:
        graph.invoke({"n": 0}, THREAD)
        assert reproduced(builder, db) == []
        graph.invoke(Command(resume="yes", update={"n": 7}), THREAD)
    assert causes(*reproduced(builder, db)) == {"n": 7}


def test_config_comes_from_the_checkpoints_metadata(db):
    def route(s, config: RunnableConfig):
        return "a" if s["n"] > config["configurable"]["limit"] else "b"

    decision = only(one_router(State, route), db, {"n": 5}, config={"configurable": {"thread_id": "t", "limit": 4}})
    assert 4 in [item.value for item in decision.explanation.outside]


def test_a_context_is_not_stored_and_that_is_said(db):
    @dataclass
    class Context:
        limit: int

    def route(s, runtime: Runtime[Context]):
        return "a" if s["n"] > runtime.context.limit else "b"

    builder = one_router(State, route)
    builder.context_schema = Context
    assert "runtime context" in only(builder, db, {"n": 5}, context=Context(1)).reason


class Counted(State):
    remaining_steps: RemainingSteps


def test_remaining_steps_are_counted_from_each_call(db):
    seen = []

    def spy(s):
        seen.append(s["remaining_steps"])
        return "a"

    for _ in range(2):
        run(one_router(Counted, spy), db, {"n": 0})
    found = reproduced(one_router(Counted, lambda s: "a" if s["remaining_steps"] > 2 else "b"), db)
    assert [causes(decision)["remaining_steps"] for decision in found] == seen
    assert "assumed" in found[0].explanation.outside[-1].source


def test_a_recursion_limit_given_with_the_call_is_not_known(db):
    builder = one_router(Counted, lambda s: "a" if s["remaining_steps"] > 9 else "b")
    assert "recursion limit" in only(builder, db, {"n": 0}, config={**THREAD, "recursion_limit": 5}).reason


def test_an_untracked_field_stops_only_the_router_that_reads_it(db):
    class Partly(State):
        client: Annotated[str, UntrackedValue]

    builder = one_router(Partly, by_n)
    builder.add_conditional_edges("n", lambda s: "c" if s.get("client") else END, ["c", END])
    run(builder, db, {"n": 5, "client": ""})
    found = reproduced(builder, db)
    assert outline(found) == [("n", "reproduced", "a"), ("n", "edge_only", END)]
    assert "untracked" in found[1].reason


def test_a_field_that_the_node_changed_in_place_is_not_guessed_at(db):
    def node(s):
        s["log"].append("late")

    decision = only(one_router(State, lambda s: "a" if s["log"] else "b", node=node), db, {"log": ["early"]})
    assert (decision.evidence, decision.targets, causes(decision)) == ("edge_only", ("a",), {})


def test_messages_that_a_router_changes_do_not_spoil_later_steps(db):
    def route(s):
        s["messages"][0].content += "!"
        return "n" if len(s["messages"]) < 4 and len(s["messages"][0].content) < 99 else END

    def graph(router):
        builder = StateGraph(MessagesState)
        builder.add_node("n", lambda _: {"messages": [AIMessage("x")]})
        builder.add_edge(START, "n")
        return builder.add_conditional_edges("n", router)

    run(graph(lambda s: "n" if len(s["messages"]) < 4 else END), db, {"messages": ["hi"]})
    assert [causes(it).get("messages[0].content") for it in reproduced(graph(route), db)[:2]] == ["hi", "hi"]


# Against the stored route


@pytest.mark.parametrize(
    ("today", "said"),
    [
        (lambda s: "b", "goes to b"),
        (lambda s: END, "goes to END"),
        (lambda s: ["a", "b"], "goes to a, b"),
        (lambda s: Send("a", s), "goes to a"),
        (lambda s: s["gone"], "fails with KeyError"),
    ],
)
def test_a_different_result_today_is_not_an_explanation(db, today, said):
    run(one_router(State, by_n), db, {"n": 2})
    (decision,) = reproduced(one_router(State, today, None), db)
    assert (decision.evidence, decision.targets, causes(decision)) == ("edge_only", ("a",), {})
    assert said in decision.reason


def test_the_number_of_sends_must_agree(db):
    run(one_router(State, lambda s: [Send("a", s)] * 3), db, {"n": 2})
    today = one_router(State, lambda s: [Send("a", s)] * s["n"])
    assert outline(reproduced(today, db)) == [("n", "edge_only", "a", "a", "a")]


def test_a_static_edge_and_two_routers_on_one_node(db):
    def build(second):
        builder = one_router(State, by_n, ("a", "b"))
        builder.add_node("always", idle).add_edge("n", "always")
        return builder.add_conditional_edges("n", second, ["c", END])

    run(build(lambda s: "c"), db, {"n": 2})
    assert outline(reproduced(build(lambda s: "c"), db)) == [("n", "reproduced", "a"), ("n", "reproduced", "c")]
    assert outline(reproduced(build(lambda s: END), db)) == [("n", "reproduced", "a"), ("n", "edge_only", "c")]


def test_a_goto_beside_a_router(db):
    builder = one_router(State, by_n, ("a", "b"), node=lambda _: Command(goto="c", update={"n": 2}))
    run(builder, db, {"n": 0})
    found = reproduced(builder, db)
    assert outline(found) == [("n", "edge_only", "c"), ("n", "reproduced", "a")]
    assert found[0].kind == "command"


def test_a_node_that_is_gone(db):
    run(one_router(State, by_n), db, {"n": 2})
    today = StateGraph(State).add_node("other", idle).add_edge(START, "other")
    assert "not in today's graph" in reproduced(today, db)[-1].reason


@pytest.mark.parametrize(
    ("router", "labels", "fault"),
    [
        (lambda s: s["word"], ("a", "b"), "unmapped"),
        (lambda s: s["word"], None, "unknown"),
        (lambda s: 1 / s["n"], ("a", "b"), "raised"),
    ],
)
@pytest.mark.parametrize("node", [idle, lambda _: {"log": ["ran"]}])
def test_a_fault_is_reproduced(db, router, labels, fault, node):
    builder = one_router(State, router, labels, node)
    decision = only(builder, db, {"n": 0, "word": "typo"}, fails=(KeyError, ZeroDivisionError))
    assert (decision.evidence, decision.fault, decision.targets) == ("reproduced", fault, ())
    assert causes(decision)


def test_a_nodes_own_failure_is_not_laid_on_its_router(db):
    builder = one_router(State, by_n, node=lambda s: {"word": str(s["n"])})
    run(builder, db, {"word": "w"}, fails=KeyError)
    assert reproduced(builder, db) == []


def test_subgraphs_wherever_they_are_called(db):
    inner = one_router(State, by_n).compile()
    jumping = StateGraph(State).add_node("out", lambda _: Command(goto="last", graph=Command.PARENT))
    builder = StateGraph(State)
    builder.add_node("direct", inner)
    builder.add_node("called", lambda s: inner.invoke({"n": 0}))
    builder.add_node("jump", jumping.add_edge(START, "out").compile())
    builder.add_node("last", idle)
    builder.add_edge(START, "direct").add_edge("direct", "called").add_edge("called", "jump")
    run(builder, db, {"n": 2})
    found = {(it.namespace.partition(":")[0], *line) for it in reproduced(builder, db) for line in outline([it])}
    assert found == {
        ("direct", "n", "reproduced", "a"),
        ("called", "n", "reproduced", "b"),
        ("jump", "out", "edge_only", "last"),
        ("", "jump", "edge_only", "last"),
    }


def test_an_edit_is_routed_by_the_step_that_it_changes(db):
    builder = one_router(State, by_n)
    with stock(builder, db) as graph:
        graph.invoke({"n": 0}, THREAD)
        routed = next(it for it in graph.get_state_history(THREAD) if it.next == ("b",))
        graph.invoke(None, graph.update_state(routed.config, {"n": 9}))
    with opened(builder, db) as history:
        found = reproduce_thread(history, None, False)
        (edit,) = next(found[task.id] for _, task in history.tasks() if task.node == EDIT)
    assert (outline([edit]), causes(edit)) == ([("n", "reproduced", "a")], {"n": 9})


def _builder_of(scenario):
    """The graph that a scenario of the fixtures would run."""

    def compile(builder, **_):
        raise StopIteration(builder)

    with pytest.raises(StopIteration) as built:
        scenario(SimpleNamespace(compile=compile))
    return built.value.value


@pytest.mark.parametrize("version", ["0.2.76", "0.6.11", "1.3.6"])
def test_databases_of_other_versions_are_read_and_left_as_they_were(version, tmp_path, monkeypatch):
    fixtures = imported(CASES / "databases" / "make_fixtures.py", monkeypatch)
    original = CASES / "databases" / f"langgraph-{version}.sqlite"
    db = shutil.copyfile(original, tmp_path / "old.sqlite")
    with open_database(db) as database:
        threads = [thread for thread in database.threads() if thread != "functional"]
    found = {it: reproduced(_builder_of(fixtures.THREADS[it]), db, thread=it) for it in threads}
    evidence = {thread: [it.evidence for it in decisions] for thread, decisions in found.items() if decisions}
    assert evidence.pop("command_goto") == ["edge_only"]
    assert evidence.keys() >= {"loop", "send_fanout", "messages_tools"}
    assert {thread: kinds for thread, kinds in evidence.items() if set(kinds) != {"reproduced"}} == {}
    assert db.read_bytes() == original.read_bytes()


def test_a_run_that_stored_only_its_end_has_no_decisions(db):
    builder = one_router(State, by_n, node=lambda _: {"word": interrupt("?")})
    with stock(builder, db) as graph:
        graph.invoke({"n": 2}, THREAD, durability="exit")
        graph.invoke(Command(resume="yes"), THREAD, durability="exit")
    assert reproduced(builder, db) == []


def test_an_unreadable_checkpoint(db):
    builder = one_router(State, by_n)
    run(builder, db, {"n": 2})
    with sqlite3.connect(db) as connection:
        connection.execute("UPDATE checkpoints SET type = 'pickle'")
    connection.close()
    (decision,) = reproduced(builder, db)
    assert (decision.evidence, decision.targets) == ("edge_only", ("a",))
    assert "pickle" in decision.reason


def test_a_long_loop_is_searched_only_at_its_ends(db):
    builder = _counting(State, lambda s: "n" if s["n"] < 9000 else END)
    run(builder, db, {"n": 0}, {**THREAD, "recursion_limit": ORDINARY_RUN + 10}, fails=GraphRecursionError)
    found = reproduced(builder, db, search=True)
    assert {decision.evidence for decision in found} == {"reproduced"}
    searched = [index for index, decision in enumerate(found) if decision.alternatives]
    assert searched[:AT_EACH_END] == [*range(AT_EACH_END)]
    assert len(searched) == 2 * AT_EACH_END
    assert searched[-1] == len(found) - 1
