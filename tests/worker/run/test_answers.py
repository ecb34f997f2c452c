"""Answering again after a node has failed on its answer, and LangChain's own requests."""

import runpy

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from inspector.analysis.approvals import review_of
from inspector.errors import InputError

ASKS_TWICE = """
    def ask(state):
        return {"text": interrupt("name?"), "n": int(interrupt("age?"))}
    inner = chain("before", "ask", ask=ask).compile()
"""

ROUTES_ON_ANSWER = """
    graph = chain("ask", ask=lambda state: {"text": interrupt("way?")}).add_node("left", logs("left"))
    graph.add_conditional_edges("ask", lambda state: state["text"], {"l": "left"})
"""

PER_CALL = """
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langchain_core.messages import AIMessage
    from sample_graphs.parts.model import chat_model

    def pay(euros: int):
        "Pay."
        return f"paid {euros}"

    def reply(messages, tools, must_call):
        call = {"name": "pay", "args": {"euros": 5}, "id": "1"}
        return AIMessage("done") if messages[-1].type == "tool" else AIMessage("", tool_calls=[call])

    review = HumanInTheLoopMiddleware({"pay": {"allowed_decisions": ["approve", "edit"]}}, interrupt_mode="per_call")
    graph = create_agent(chat_model(reply), [pay], middleware=[review])
"""


def open_to_correction(thread):
    failed = thread.read(lambda it: it.timeline.failed_questions(it.timeline.leaves[-1]))
    return {asked.value: asked.id for _, asked in failed}


@pytest.mark.parametrize("graph", ["inner", 'chain("outer", outer=inner)'], ids=["a node", "in a subgraph"])
def test_only_the_last_answer_is_replaced(thread_of, graph):
    thread = thread_of(f"{ASKS_TWICE}    graph = {graph}\n")
    thread.target += ":graph"
    thread.start({})
    thread.resume({thread.questions["name?"]: "Ada"})
    age = thread.questions["age?"]
    for wrong in ("old", "older"):
        assert repr(wrong) in thread.resume({age: wrong}).error.message
        assert open_to_correction(thread) == {"age?": age}
    assert thread.resume({age: 36}).status == "finished"
    assert thread.state == {"text": "Ada", "n": 36, "log": ["before"]}


def test_a_thread_that_failed_without_the_recorder_can_be_answered_again(thread_of):
    thread = thread_of('graph = chain("ask", ask=lambda state: {"n": int(interrupt("n?"))})')
    with SqliteSaver.from_conn_string(thread.db) as saver:
        graph, config = runpy.run_path(thread.target)["graph"].compile(saver), {"configurable": {"thread_id": "t"}}
        graph.invoke({"n": 0}, config)
        with pytest.raises(ValueError, match="yes"):
            graph.invoke(Command(resume="yes"), config)
    assert thread.resume({open_to_correction(thread)["n?"]: "3"}, target=thread.target).status == "finished"
    assert thread.state["n"] == 3


@pytest.mark.parametrize("on_postgres", [False, True], ids=["SQLite", "Postgres"])
def test_an_answer_that_failed_the_router_is_not_kept_in_the_nodes_writes(thread_of, request, on_postgres):
    thread = thread_of(ROUTES_ON_ANSWER, **({"db": request.getfixturevalue("postgres_url")} if on_postgres else {}))
    thread.start({})
    way = thread.questions["way?"]
    assert thread.resume({way: "yes"}).status == "failed"
    assert thread.resume({way: "l"}).status == "finished"
    assert thread.path == ["ask", "left"]
    assert [write.value for write in thread.read(lambda it: it.writes(thread.visits("ask")[0].step))] == ["l"]


def test_a_question_is_closed_once_its_own_node_has_finished(thread_of):
    thread = thread_of("""
        inner = chain("ask", "crash", ask=lambda state: {"n": interrupt("n?")}, crash=lambda state: 1 / 0).compile()
        graph = chain("outer", outer=inner)
    """)
    thread.start({})
    assert thread.resume({thread.questions["n?"]: 1}).status == "failed"
    assert open_to_correction(thread) == {}


def test_a_request_for_one_call_allows_what_its_schema_does(thread_of):
    thread = thread_of(PER_CALL)
    thread.start({"messages": ["Pay."]})
    [asked] = thread.visits()[-1].task.interrupts
    assert review_of(asked).calls[0].allowed == ("approve", "edit")
    with pytest.raises(InputError, match="pay does not allow reject"):
        thread.resume({asked.id: "reject"})
    assert thread.resume({asked.id: 'edit: {"euros": "many"}'}).status == "failed"
    assert thread.resume({asked.id: 'edit: {"euros": 2}'}).status == "finished"
    assert thread.state["messages"][-2]["content"].endswith("paid 2")
