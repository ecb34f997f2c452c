"""What an attempt holds. These run in this process, through record()."""

import asyncio
import logging
import operator
import threading
from typing import Annotated, Any, TypedDict

import numpy as np
import pytest
from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel, FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableBranch, RunnableLambda
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, RetryPolicy, Send

from inspector.worker.record.in_process.recorded_graph import last_run, record
from tests.worker.helpers import Thread


class State(TypedDict, total=False):
    n: int
    flag: bool
    box: Any
    log: Annotated[list, operator.add]


def single(node, *routers, schema=State, **options):
    builder = StateGraph(schema).add_node("a", node, **options).add_edge(START, "a")
    for name in ("b", "c"):
        builder.add_node(name, lambda _: {})
    for router in routers:
        builder.add_conditional_edges("a", *router)
    return builder


def nothing(state):
    return {}


def drivers(decision):
    return [cause.path for cause in decision.explanation.driven_by]


def test_reads_returns_and_mutations(recorded):
    def node(state):
        state["box"]["items"].append(state["n"])
        return {"flag": True, "flga": 1}

    def router(state):
        state["log"].pop()
        return END

    (attempt,) = recorded(single(node, (router,)), {"n": 1, "box": {"items": []}, "log": [1]}).attempts("a")
    assert "n" in attempt.reads and "flag" not in attempt.reads
    assert (attempt.returned, attempt.dropped) == (("flag", "flga"), {"flga": 1})
    assert {(change.path, change.by) for change in attempt.mutations} == {("box.items", "node"), ("log", "router")}


def test_a_change_in_place_stays_out_of_the_checkpoint_before(recorded):
    builder = single(lambda _: {"box": []}).add_edge("a", "d")
    thread = recorded(builder.add_node("d", lambda state: state["box"].append(1)), {})
    step = thread.visits("a")[0].step
    assert thread.read(lambda it: (it.state(step).values["box"], it.writes(step)[0].value)) == ([], [])


def test_a_reducer_that_changes_its_input(recorded):
    def extend(old, new):
        old.extend(new)
        return old

    schema = TypedDict("Items", {"items": Annotated[list, extend]})  # noqa: UP013
    (attempt,) = recorded(single(lambda _: {"items": [1]}, schema=schema), {}).attempts("a")
    assert [(change.path, change.by) for change in attempt.mutations] == [("items", "reducer")]


def test_parallel_tasks_keep_their_own_output(recorded, capsys):
    together = threading.Barrier(2, timeout=60)

    def talker(name):
        def node(state):
            together.wait()
            print(name)
            logging.getLogger("shop").warning("from %s", name)

        return node

    thread = recorded(single(talker("a")).add_node("d", talker("d")).add_edge(START, "d"), {})
    assert [thread.attempts(name)[0].output for name in "ad"] == [f"{it}\nWARNING shop: from {it}\n" for it in "ad"]
    assert sorted(capsys.readouterr().out.replace("\n", "")) == ["a", "d"]


def test_each_retry_is_an_attempt_with_the_users_traceback(recorded):
    failures = [ConnectionError("down")]

    def flaky(state):
        if failures:
            raise failures.pop()

    policy = RetryPolicy(initial_interval=0, jitter=False)
    first, second = recorded(single(flaky, retry_policy=policy), {}).attempts("a")
    assert (first.outcome, second.outcome) == ("failed", "finished")
    assert (first.error.kind, first.error.file) == ("ConnectionError", __file__)
    assert first.error.traceback.count('File "') == 1


@pytest.mark.parametrize(
    ("router", "raises", "fault", "allowed"),
    [
        ((lambda state: state["flag"], {True: "b"}), KeyError, "raised", ("True",)),
        ((lambda state: "left", {"right": "b"}), KeyError, "unmapped", ("right",)),
        ((lambda state: "nowhere",), None, "unknown", ("a", "b", "c", END)),
        ((lambda state: None,), ValueError, "unknown", ("a", "b", "c", END)),
        ((lambda state: [Send("nowhere", {})],), None, "unknown", ("a", "b", "c", END)),
    ],
)
def test_faults_are_decisions(recorded, router, raises, fault, allowed):
    (decision,) = recorded(single(nothing, router), {}, raises=raises).decisions
    assert (decision.fault, decision.allowed, decision.targets) == (fault, allowed, ())


@pytest.mark.parametrize(
    "router",
    [
        RunnableLambda(lambda state: "b" if state["n"] > 1 else "c").with_config(tags=["x"]),
        RunnableLambda(lambda state: state["n"]) | (lambda n: "b" if n > 1 else "c"),
        RunnableLambda(lambda state: state) | (lambda state: "b" if state["n"] > 1 else "c"),
        RunnableBranch((lambda s: s["flag"], lambda _: "c"), (lambda s: s["n"] > 1, lambda _: "b"), lambda _: "c"),
    ],
)
def test_runnable_routers(recorded, router):
    (decision,) = recorded(single(nothing, (router,)), {"n": 2, "flag": False}).decisions
    assert (decision.targets, drivers(decision), decision.explanation.precision) == (("b",), ["n"], "exact")


def test_several_routers_lists_and_sends(recorded):
    def fan(state):
        return [Send("c", {"n": n}) for n in range(state["n"])]

    first, second = recorded(single(nothing, (lambda _: ["b", END],), (fan,)), {"n": 2}).decisions
    assert (first.targets, first.sends) == (("b", END), False)
    assert (second.router, second.targets, second.sends, drivers(second)) == ("fan", ("c", "c"), True, ["n"])


def test_a_graph_built_inside_a_node_is_explained_and_drawn(recorded):
    def node(state):
        inner = single(nothing, (lambda state: "b" if state["flag"] else "c",)).compile(checkpointer=False)
        return inner.invoke({"flag": True})

    thread = recorded(single(node), {})
    (decision,) = thread.decisions
    assert decision.namespace.startswith("a:") and drivers(decision) == ["flag"]
    assert thread.read(lambda it: it.topology().inside(("a",)).node("b"))
    assert thread.attempts("a")[0].calls == ()


def test_a_command_to_the_parent_and_the_parents_router(recorded):
    def leave(state):
        return Command(goto="b" if state["flag"] else "c", graph=Command.PARENT, update={"n": 5})

    thread = recorded(single(single(leave).compile(), (lambda state: "c" if state["n"] else END,)), {"flag": True})
    outer, inner = thread.decisions
    assert (inner.kind, inner.to_parent, inner.targets, drivers(inner)) == ("command", True, ("b",), ["flag"])
    assert (outer.kind, outer.targets) == ("router", ("c",))


def test_unserialisable_values_become_placeholders(recorded):
    cycle = []
    cycle.append(cycle)
    box = {"lock": threading.Lock(), "cycle": cycle, "huge": 2**80, "array": np.float32(1), "fine": 1}
    thread = recorded(single(lambda _: {"box": box}), {})
    assert thread.attempts("a")[0].unserialisable == {
        "box.lock": "lock",
        "box.cycle[0]": "circular list",
        "box.huge": "int",
        "box.array": "float32",
    }
    assert (thread.state["box"]["lock"], thread.state["box"]["fine"]) == ("<lock, which could not be stored>", 1)


def test_a_fault_of_the_recorder_is_noted_and_the_run_goes_on(recorded, monkeypatch):
    monkeypatch.setattr("inspector.tracing.Watch.explain", lambda _: 1 / 0)
    thread = recorded(single(nothing, (lambda _: "b",)), {})
    assert thread.path == ["a", "b"] and thread.decisions[0].targets == ("b",)
    assert "ZeroDivisionError" in thread.attempts("a")[0].missing[0]


class Shelf(BaseRetriever):
    def _get_relevant_documents(self, query):
        return [Document(f"about {query}")]


@tool
def convert(amount: int, currency: str) -> int:
    """Convert money.

    Args:
        amount: how much
    """
    return amount * 2


@pytest.mark.parametrize("is_async", [False, True])
def test_calls(tmp_path, is_async):
    usage = {"input_tokens": 3, "output_tokens": 1, "total_tokens": 4}
    counted = FakeMessagesListChatModel(responses=[AIMessage("yes", usage_metadata=usage)])
    steps = [
        (RunnableLambda(str.upper) | counted, "hi"),
        (FakeListChatModel(responses=["no"]), "x"),
        (convert, {"amount": 2, "currency": "EUR"}),
        (Shelf(), "bikes"),
    ]

    def node(state):
        for step, input in steps:
            step.invoke(input, {"callbacks": []})

    async def anode(state):
        for step, input in steps:
            await step.ainvoke(input)

    graph = record(single(anode if is_async else node, (lambda _: END,)).compile(), tmp_path / "db")
    asyncio.run(graph.ainvoke({})) if is_async else graph.invoke({})
    chain, _, model, uncounted, used, found = Thread(tmp_path / "db", last_run(graph).thread).attempts("a")[0].calls
    assert (model.parent, model.input[0]["content"], model.output["content"]) == (chain.id, "HI", "yes")
    assert (model.input_tokens, model.output_tokens, uncounted.input_tokens) == (3, 1, None)
    assert (used.input, used.output) == ({"amount": 2, "currency": "EUR"}, 4)
    assert used.details["undescribed"] == ["currency"]
    assert (found.kind, found.output[0]["page_content"]) == ("retriever", "about bikes")


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(("uses_history", "output_key"), [(True, "reply"), (False, "reply"), (True, "answer")])
def test_message_history(tmp_path, is_async, uses_history, output_key):
    from langchain_core.chat_history import InMemoryChatMessageHistory
    from langchain_core.runnables.history import RunnableWithMessageHistory

    history = InMemoryChatMessageHistory(messages=[AIMessage("earlier")])
    prompt = RunnableLambda(lambda given: [*(given["past"] if uses_history else ()), given["text"]])
    chain = RunnableWithMessageHistory(
        prompt | FakeListChatModel(responses=["ok"]) | (lambda reply: {"reply": reply}),
        lambda session_id: history,
        input_messages_key="text",
        history_messages_key="past",
        output_messages_key=output_key,
    )
    arguments = {"text": "hi"}, {"configurable": {"session_id": "s1"}}

    async def anode(state):
        await chain.ainvoke(*arguments)

    graph = record(single(anode if is_async else lambda _: chain.invoke(*arguments)).compile(), tmp_path / "db")
    asyncio.run(graph.ainvoke({})) if is_async else graph.invoke({})
    calls = Thread(tmp_path / "db", last_run(graph).thread).attempts("a")[0].calls
    assert [call.details for call in calls if "session_id" in call.details] == [
        {
            "session_id": "s1",
            "input_messages_key": "text",
            "history_messages_key": "past",
            "output_messages_key": output_key,
            "input_keys": ["text"],
            "output_keys": ["reply"],
            "history_loaded": 1,
            "history_in_prompt": uses_history,
        }
        | ({"listener_error": "KeyError('answer')"} if output_key == "answer" else {})
    ]


def test_the_tasks_of_an_entrypoint(recorded):
    @task
    def double(n):
        print("doubling")
        return n * 2

    @entrypoint()
    def flow(n: int):
        return double(n).result()

    thread = recorded(flow, 2)
    attempts = thread.read(lambda it: {a.node: a for tried in it.all_attempts().values() for a in tried})
    assert (attempts["double"].output, attempts["flow"].output) == ("doubling\n", "")
    assert attempts["double"].namespace == ""
