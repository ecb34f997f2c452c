import os
import subprocess
import sys

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from inspector.locations import SAMPLES
from tests.samples.helpers import NAMES, sample

pytestmark = pytest.mark.filterwarnings("ignore:RunnableWithMessageHistory is deprecated")

THREAD = {"configurable": {"thread_id": "1"}}


def run(name, **given):
    return sample(name).graph.invoke(given)


def with_memory(name):
    return sample(name).builder.compile(checkpointer=InMemorySaver())


def first_example(name):
    return next(iter(sample(name).EXAMPLES.values()))


def test_the_first_screen_loops_once_and_answers_with_sources():
    state = run("rag_qa", **first_example("rag_qa"))
    assert (state["retry_count"], state["sources"], state["error"]) == (2, ["refunds"], None)
    assert "refund" in state["answer"]


@pytest.mark.parametrize(
    ("question", "sources"),
    [
        ("Where is lost property kept?", ["lost-property"]),
        ("单车坏了可以退钱吗？", ["zh/refunds"]),
        ("Сколько стоит поездка?", ["ru/prices"]),
        ("Who won the match?", []),
        ("", []),
    ],
)
def test_rag_qa_on_other_questions(question, sources):
    state = run("rag_qa", user_query=question)
    assert state["sources"] == sources
    assert bool(state["error"]) == (not sources)


def test_a_later_turn_gets_its_own_tries():
    graph = with_memory("rag_qa")
    assert graph.invoke({"user_query": "Do you rent kayaks?"}, THREAD)["retry_count"] == 3
    state = graph.invoke(first_example("rag_qa"), THREAD)
    assert (state["retry_count"], state["error"], len(state["messages"])) == (2, None, 4)


@pytest.mark.parametrize(
    ("answer", "approved"),
    [
        *((yes, True) for yes in (True, "yes", "Approve.", "да", "是", {"approved": True}, {"decision": "approve"})),
        *((no, False) for no in (False, "no", "do not approve", {"approved": False}, {"note": "yes"}, [])),
    ],
)
def test_a_review_takes_simple_answers(answer, approved):
    graph = with_memory("support_triage")
    assert "__interrupt__" in graph.invoke(first_example("support_triage"), THREAD)
    state = graph.invoke(Command(resume=answer), THREAD)
    assert state["approved"] is approved
    assert ("refund the charge" in state["reply"]) is approved


def test_the_agent_passes_on_what_its_tool_said():
    assert run("tool_agent", question="What is 22 usd in eur?")["answer"] == "22 USD is 20.00 EUR."
    assert run("tool_agent", question="5 EUR to XYZ")["answer"].startswith("XYZ is not supported.")


def test_the_gate_replaces_the_reply_in_the_messages_too():
    state = run("tool_agent", question="Who opens a jammed dock?")
    assert state["blocked"]
    assert "override code" not in state["answer"] + state["messages"][-1].text


def test_giving_up_leaves_no_tool_call_unanswered():
    messages = run("tool_agent", question="1 EUR in USD, GBP, JPY, CNY and RUB")["messages"]
    asked = [call["id"] for message in messages if message.type == "ai" for call in message.tool_calls]
    assert len(set(asked)) == 3
    assert asked == [message.tool_call_id for message in messages if message.type == "tool"]


def test_a_session_is_recalled_across_runs_and_by_no_other():
    run("chat_memory", turns=["My name is Lin."], session_id="a")
    assert run("chat_memory", turns=["What is my name?"], session_id="a")["replies"] == ["Your name is Lin."]
    assert run("chat_memory", turns=["What is my name?"], session_id="b")["replies"] == ["I do not know your name."]


def test_chat_examples_do_not_depend_on_earlier_runs():
    examples = sample("chat_memory").EXAMPLES.values()
    first, second = ([run("chat_memory", **example)["replies"] for example in examples] for _ in range(2))
    assert first == second


def test_the_history_store_can_be_swapped(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPH_INSPECTOR_HISTORY_URL", f"sqlite:///{tmp_path / 'other.db'}")
    run("chat_memory", turns=["Hello."])
    assert [path.name for path in tmp_path.iterdir()] == ["other.db"]


@pytest.mark.parametrize("name", ["chat_memory", "chat_checkpointer"])
def test_a_name_outlives_several_summaries(name):
    turns = ["Меня зовут Ольга.", *(f"Fact {number}." for number in range(8)), "Как меня зовут?"]
    assert run(name, turns=turns)["replies"][-1] == "Вас зовут Ольга."


def test_the_checkpointer_remembers_by_thread():
    graph = with_memory("chat_checkpointer")
    graph.invoke({"turns": ["My name is Lin."]}, THREAD)
    question = {"turns": ["What is my name?"]}
    assert graph.invoke(question, THREAD)["replies"] == ["Your name is Lin."]
    assert graph.invoke(question, {"configurable": {"thread_id": "2"}})["replies"] == ["I do not know your name."]


def test_map_reduce_answers_in_the_order_asked():
    reply = run("map_reduce", email="Is a helmet included? How do I reset my password?")["reply"]
    assert 0 < reply.index("borrow one free") < reply.index("emailed link")


def test_the_supervisor_converts_only_when_a_currency_is_named():
    assert run("supervisor", request="How much is the deposit in GBP?")["prices"] == ["30 EUR is 25.50 GBP."]
    assert run("supervisor", request="How much is the deposit?")["prices"] is None


def at_the_desk(*said, rider="ada"):
    """The last reply after each message, or after each list of decisions."""
    graph, replies = with_memory("help_desk"), []
    for one in said:
        given = {"messages": [one]} if isinstance(one, str) else Command(resume={"decisions": one})
        state = graph.invoke(given, THREAD, context={"rider": rider})
        asked = [call["args"] for it in state.get("__interrupt__", ()) for call in it.value["action_requests"]]
        replies.append(asked or f"{state['messages'][-1].name}: {state['messages'][-1].text}")
    return replies


def test_the_help_desk_hands_over_both_ways_and_refunds_once():
    twice = "I was charged twice!"
    assert at_the_desk("Hi", twice, [{"type": "approve"}], twice, "Thanks!", "Can I borrow a helmet?")[1:] == [
        [{"charge": "C-103", "euros": 4.6}],
        "billing: 4.60 euros for C-103 are on their way back to your card.",
        "billing: I have already refunded that. It can take three days to reach your card.",
        "billing: You're welcome. Enjoy the ride!",
        "front_desk: A helmet is not included, but members can borrow one free at any staffed station.",
    ]


def test_the_help_desk_reports_what_the_reviewer_decided():
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"charge": "C-101", "euros": 2}}}
    assert at_the_desk("Refund C-101 and C-102", [edit, {"type": "reject", "message": "It was ridden."}])[-1] == (
        "billing: Sorry, a refund was not approved: It was ridden. "
        "2.00 euros for C-101 are on their way back to your card."
    )


def test_the_help_desk_asks_which_of_this_riders_charges_is_meant():
    question, asked = at_the_desk("I want a refund", "The Sunday one", rider="lin")
    assert question.endswith("(C-201). Which one shall I refund?")
    assert asked == [{"charge": "C-201", "euros": 12.0}]


def test_importing_creates_nothing(tmp_path):
    code = "; ".join(f"import sample_graphs.{name}" for name in NAMES)
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": str(SAMPLES.parent)}, check=True)
    assert list(tmp_path.iterdir()) == []
