"""What a stock run leaves behind, in each situation that stores something misleading or nothing at all."""

import time
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.channels import DeltaChannel
from langgraph.errors import GraphRecursionError, InvalidUpdateError
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES, _messages_delta_reducer
from langgraph.types import Command, Overwrite, Send, interrupt

from inspector.model.values import Opaque
from tests.store.helpers import State, chain, counter, fail, last_state, nodes, note, on


def ask(state):
    return {"log": [interrupt("sure?")]}


def forget_paths(place):
    place.sql("ALTER TABLE writes DROP COLUMN task_path")


def assert_status(place, status):
    assert place.recording().run.status == status
    assert place.database.threads(statuses=[status]) == ["t"]


def test_write_conflict_leaves_both_writes_and_no_error(place):
    builder = chain(left=lambda s: {"n": 1}).add_node("right", lambda s: {"n": 2}).add_edge(START, "right")
    with pytest.raises(InvalidUpdateError):
        place.compile(builder).invoke({}, on())
    recording = place.recording()
    assert_status(place, "unfinished")
    assert recording.run.reason.endswith("wrote n.")
    assert [(w.node, w.value) for w in recording.writes(recording.timeline.leaves[0])] == [("left", 1), ("right", 2)]


def test_recursion_limit_leaves_a_waiting_task(place):
    with pytest.raises(GraphRecursionError):
        place.compile(counter(99)).invoke({"n": 0}, on() | {"recursion_limit": 2})
    assert nodes(place.recording()) == ["count", "count", "count waiting"]
    assert (place.recording().run.steps, place.recording().run.path) == (2, ("count", "count"))
    assert_status(place, "unfinished")


def test_a_waiting_task_has_the_id_that_it_will_run_under(place):
    builder = chain(a=note("a")).add_node("b", note("b")).add_node("both", note("both"))
    graph = place.compile(builder.add_edge(START, "b").add_edge(["a", "b"], "both"), interrupt_before=["both"])
    graph.invoke({}, on())
    assert [t.id for t in place.recording().timeline.leaves[0].tasks] == [t.id for t in graph.get_state(on()).tasks]


def test_a_router_that_raises_fails_its_node(place):
    with pytest.raises(ValueError, match="no"):
        place.compile(chain(a=note("a")).add_conditional_edges("a", fail)).invoke({}, on())
    assert nodes(place.recording()) == ["a failed"]
    assert_status(place, "failed")


def test_the_second_question_of_a_node_is_the_pending_one(place):
    graph = place.compile(chain(ask=lambda s: {"log": [interrupt("one"), interrupt("two")]}))
    graph.invoke({}, on())
    graph.invoke(Command(resume="a"), on())
    assert [item.value for item in place.recording().timeline.walk()[-1].task.interrupts] == ["two"]
    assert_status(place, "interrupted")


def test_a_node_that_fails_after_its_answer_is_failed(place):
    graph = place.compile(chain(ask=lambda s: fail(interrupt("sure?"))))
    graph.invoke({}, on())
    with pytest.raises(ValueError, match="no"):
        graph.invoke(Command(resume="yes"), on())
    assert_status(place, "failed")


@pytest.mark.parametrize("as_node", ["a", "ask"])
def test_the_original_stays_interrupted_beside_an_edit(place, as_node):
    graph = place.compile(chain(a=note("a"), ask=ask, z=note("z")))
    graph.invoke({}, on())
    graph.update_state(on(), {"n": 5}, as_node=as_node)
    recording = place.recording()
    original, edited = recording.timeline.leaves
    assert nodes(recording, original) == ["a", "ask interrupted"]
    assert recording.writes(original) == ()
    assert nodes(recording, edited) == ["a", "__edit__", "ask waiting" if as_node == "a" else "z waiting"]
    assert [(w.node, w.field, w.value) for w in recording.writes(recording.timeline.parent(edited))] == [
        ("__edit__", "n", 5)
    ]


def test_a_command_on_an_old_checkpoint_is_an_edit_on_a_new_branch(place):
    graph = place.compile(chain(a=note("a"), b=note("b")))
    graph.invoke({"n": 1}, on())
    graph.invoke(Command(update={"n": 9}), list(graph.get_state_history(on()))[1].config)
    recording = place.recording()
    original, fork = recording.timeline.leaves
    assert [write.field for write in recording.writes(original)] == ["log"]
    assert nodes(recording, fork) == ["a", "__edit__", "b"]
    assert [(w.field, w.value) for w in recording.writes(recording.timeline.parent(fork))] == [("n", 9)]


def test_a_subgraph_with_its_own_memory_is_split_by_call(place):
    inner = chain(inner=lambda s: {"n": s["n"] + 1}).compile(checkpointer=True)
    builder = chain(child=inner).add_conditional_edges("child", lambda s: "child" if s["n"] < 2 else "__end__")
    place.compile(builder).invoke({"n": 0}, on())
    assert nodes(place.recording()) == ["child", " inner", "child", " inner"]


def test_several_subgraph_calls_in_one_node(place):
    first, second = chain(one=note("one")).compile(), chain(two=note("two")).compile()
    place.compile(chain(both=lambda s: second.invoke(first.invoke(s)))).invoke({}, on())
    assert nodes(place.recording()) == ["both", " one", " two"]


def test_a_jump_to_the_parent_graph_is_not_left_waiting(place):
    inner = chain(jump=lambda s: Command(graph=Command.PARENT, goto="there")).compile()
    place.compile(chain(child=inner).add_node("there", note("there"))).invoke({}, on())
    assert nodes(place.recording()) == ["child", " jump", "there"]


def test_an_interrupt_inside_a_subgraph(place):
    place.compile(chain(child=chain(ask=ask).compile())).invoke({}, on())
    assert nodes(place.recording()) == ["child interrupted", " ask interrupted"]


def test_a_shared_error_handler_keeps_its_name(place):
    place.compile(chain(bad=fail).set_node_defaults(error_handler=note("handled"))).invoke({}, on())
    assert nodes(place.recording()) == ["bad failed", "__default_error_handler__"]
    assert_status(place, "finished")


def test_exit_durability_names_no_steps_that_it_did_not_store(place):
    graph = place.compile(chain(a=note("a"), ask=ask, z=note("z")))
    graph.invoke({}, on(), durability="exit")
    assert nodes(place.recording()) == ["__unknown__", "ask interrupted"]
    graph.invoke(Command(resume="yes"), on(), durability="exit")
    assert nodes(place.recording()) == ["__unknown__", "ask", "__unknown__"]
    assert last_state(place.recording()).values == {"log": ["a", "yes", "z"]}


def test_tasks_of_the_functional_api_nested_too(place):
    @task
    def leaf(n):
        return n

    @task
    def branch(n):
        return leaf(n).result()

    entrypoint(checkpointer=place.saver)(lambda n: branch(n).result()).invoke(4, on())
    assert nodes(place.recording()) == ["<lambda>", " branch", "  leaf"]
    assert last_state(place.recording()).values["__end__"] == 4


def test_an_interrupted_entrypoint_has_no_start_task(sqlite):
    entrypoint(checkpointer=sqlite.saver)(lambda n: interrupt(n)).invoke(4, on())
    assert [task.node for task in sqlite.recording().timeline.leaves[0].tasks] == ["<lambda>"]
    forget_paths(sqlite)
    assert nodes(sqlite.recording()) == ["__unknown__ interrupted"]


def test_a_state_without_fields(place):
    place.compile(chain(int, double=lambda n: n * 2)).invoke(2, on())
    assert last_state(place.recording()).values == {"__root__": 4}


def test_an_overwrite_is_unwrapped_and_marked(place):
    place.compile(chain(reset=lambda s: {"log": Overwrite(["new"])})).invoke({"log": ["old"]}, on())
    recording = place.recording()
    assert [(w.value, w.overwrite) for w in recording.writes(recording.timeline.leaves[0])] == [(["new"], True)]


@pytest.mark.parametrize("name", ["a, b", "~__pregel_pull, x", "節 '\"%_\\\n+", "12"])
def test_any_text_as_thread_and_node(place, name):
    place.compile(chain(**{name: note("x")})).invoke({}, on(name))
    place.compile(chain(other=note("x"))).invoke({}, on("other"))
    assert [(run.thread, run.path) for run in place.database.runs()] == [("other", ("other",)), (name, (name,))]


def test_many_sends_without_paths(sqlite):
    builder = StateGraph(State).add_node("work", lambda n: {"log": [n]})
    sqlite.compile(builder.add_conditional_edges(START, lambda s: [Send("work", n) for n in range(30)])).invoke(
        {}, on()
    )
    forget_paths(sqlite)
    recording = sqlite.recording()
    assert [write.value for write in recording.writes(recording.timeline.leaves[0])] == [[n] for n in range(30)]


def test_a_node_whose_join_was_never_written_is_named_by_elimination(sqlite):
    builder = chain(a=note("a"), z=note("z")).add_node("x", fail).add_node("y", fail).add_edge(["x", "y"], "z")
    sqlite.compile(builder).invoke({}, on())
    forget_paths(sqlite)
    assert nodes(sqlite.recording()) == ["a", "z"]


def test_pruned_parents(place):
    place.compile(counter(3)).invoke({"n": 0}, on())
    for step in place.recording().timeline.steps[:3]:
        place.sql("DELETE FROM checkpoints WHERE checkpoint_id = ?", step.id)
    recording = place.recording()
    assert nodes(recording) == ["__unknown__", "count"]
    assert "gone" in recording.state_before(recording.timeline.steps[0]).unreadable
    assert last_state(recording).values == {"n": 3}


def test_writes_whose_checkpoint_is_not_there_yet(place):
    place.compile(counter(2)).invoke({"n": 0}, on())
    for step in place.recording().timeline.steps[-2:]:
        place.sql("DELETE FROM checkpoints WHERE checkpoint_id = ?", step.id)
    assert [step.source for step in place.recording().timeline.steps] == ["input", "loop", "pending"]


def test_steps_take_their_time_from_their_ids(place):
    before = time.time()
    place.compile(counter(1)).invoke({"n": 0}, on())
    run = place.recording().run
    assert before <= run.started <= run.updated <= time.time()
    assert place.database.runs(since=before, until=run.updated) == [run]
    assert place.database.runs(since=run.updated + 1) == place.database.runs(until=before) == []


def delta_graph(place, reducer, updates, frequency=100):
    schema = TypedDict("Delta", {"log": Annotated[list, DeltaChannel(reducer, snapshot_frequency=frequency)]})  # noqa: UP013
    steps = {f"step{n}": (lambda s, update=update: {"log": update}) for n, update in enumerate(updates)}
    return place.compile(chain(schema, **steps))


def test_delta_messages_are_rebuilt_as_their_reducer_would(place):
    updates = [
        [AIMessage("a", id="1"), AIMessage("b", id="2")],
        AIMessage("A", id="1"),
        [RemoveMessage("2"), ("user", "c")],
        [RemoveMessage(REMOVE_ALL_MESSAGES), AIMessage("d", id="4")],
        Overwrite([AIMessage("e", id="5")]),
        [AIMessage("f", id="6")],
    ]
    graph = delta_graph(place, _messages_delta_reducer, updates)
    graph.invoke({}, on())
    recording = place.recording()
    for snapshot in graph.get_state_history(on()):
        state = recording.state(recording.timeline.step(snapshot.config["configurable"]["checkpoint_id"]))
        assert [m["content"] for m in state.values.get("log", ())] == [m.content for m in snapshot.values["log"]]


def test_a_guessed_reducer_that_a_snapshot_contradicts_is_not_shown(place):
    def newest_first(state, writes):
        return [*(item for write in reversed(writes) for item in write), *state]

    delta_graph(place, newest_first, [[1], [2], [3], [4]], frequency=3).invoke({}, on())
    state = last_state(place.recording())
    assert (type(state.values["log"]), state.inferred) == (Opaque, ("log",))


def test_a_question_answered_in_a_subgraph_under_exit_durability_is_not_left_open(place):
    inner = chain(ask=lambda _: {"n": interrupt("ok?")}).compile()
    graph = place.compile(chain(outer=chain(inner=inner).compile()))
    graph.invoke({}, on(), durability="exit")
    graph.invoke(Command(resume=1), on(), durability="exit")
    assert {visit.task.status for visit in place.recording().timeline.walk()} == {"finished"}
