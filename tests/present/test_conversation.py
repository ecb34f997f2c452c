"""The Conversation view and the search box, on real runs."""

import html
import operator
import re
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.graph import START, MessagesState

from inspector.analysis.conversation import Conversations
from inspector.model.messages import text_of
from inspector.model.paths import parse_path, value_at
from inspector.present.conversation_view import transcript
from inspector.present.html.details_html import conversation_html
from inspector.store import open_database
from inspector.ui.board.outline import Outline
from inspector.ui.board.search_box import search
from inspector.ui.session import Cursor
from inspector.workspace.run_source import RunSource
from tests.analysis.helpers import CASES, Counting, Runner, build, load, visit_of
from tests.present.chats import LINKED, record_refund_chat

SECRET = "sk-proj-9fK2mQ7xLw4Rt8Zb1NvC"


def opened(path, thread):
    return RunSource(open_database(path), show_secrets=False).thread(thread)


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    record_refund_chat(db := tmp_path_factory.mktemp("chat") / "runs.sqlite")
    return opened(db, "chat")


@pytest.fixture
def run(tmp_path):
    yield (runner := Runner(tmp_path))
    runner.close()


def at(thread, node, count=1, **options):
    return thread.conversation(thread.branch_end(), visit_of(thread.recording, node, count), **options)


def at_end(recording, **options):
    return Conversations(recording, None).at(len(recording.timeline.walk()) - 1, **options)


def told(conversation):
    """Each message's text, with the node that wrote it."""
    return [(text_of(one.message), one.written and one.written.node) for one in conversation.parts]


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def test_each_call_has_its_result_and_its_subagent(chat):
    _, calling, answer, *_ = transcript(at(chat, "model", 3)).parts
    order, policy = calling.uses
    assert ("A-10" in order.result.message["content"], order.subagents) == (True, [])
    assert order.result.written.visit == visit_of(chat.recording, "tools", 1).index
    assert policy.result.written.visit == visit_of(chat.recording, "tools", 2).index
    (inner,) = policy.subagents
    assert inner.speaker == "policy"
    assert told(inner.conversation) == [("Is a broken vase refunded?", START), ("Refund it in full.", "model")]
    assert (text_of(answer.said.message), answer.said.is_later) == ("I refunded 1080 EUR.", False)


def test_inside_a_subagent_the_rest_is_still_to_come(chat):
    _, calling, answer, *_ = transcript(at(chat, START, 1)).parts
    assert calling.said.is_later
    inside = next(visit for visit in chat.timeline.walk() if visit.depth)
    _, calling, answer, *_ = transcript(chat.conversation(chat.branch_end(), inside)).parts
    inner = calling.uses[1].subagents[0].conversation
    assert (inner.holds_visit, [one.is_later for one in inner.parts]) == (True, [False, True])
    assert (calling.said.is_later, answer.said.is_later) == (False, True)


def test_summarised_messages_stay_in_a_fold_and_every_path_holds_its_message(chat):
    conversation = at(chat, "model", -1)
    gone, summary, *kept = transcript(conversation).parts
    assert (gone.words, gone.by.node) == ("4 messages summarised", "SummarizationMiddleware.before_model")
    assert summary.said.written == gone.by
    assert [one.said.written.node for one in kept] == ["model", START, "model"]
    for one in conversation.parts:
        assert value_at(chat.state(chat.timeline.step(one.checkpoint)).values, parse_path(one.path)) == one.message


def test_stored_images_and_reasoning_show_and_nothing_is_fetched(chat):
    markup = conversation_html(at(chat, "model", 3))
    assert [source[:22] for source in re.findall(r'(?:src|href)="([^"]*)', markup)] == ["data:image/png;base64,"]
    for said in (f"image, not fetched: {LINKED}", "reasoning Damage in transit is covered.", "<b>fragile</b>"):
        assert said in words(markup)


def test_a_handoff_is_nested_once_and_answered_in_the_parent(run, monkeypatch):
    monkeypatch.syspath_prepend(CASES / "agents")
    case = load(CASES / "agents" / "handoff.py")
    question, desk, billing = transcript(at_end(run.stock(case.builder, case.INPUT))).parts
    assert question.said.written.node == START
    assert [one.conversation.caller.node for one in (desk, billing)] == ["desk", "billing"]
    assert [(text_of(use.result.message), use.result.written.node) for use in desk.parts[0].uses] == [
        ("Over to billing", "tools")
    ]
    assert [one.said.written.node for one in billing.parts] == ["model"]


def test_plain_lists_in_any_field_of_a_stock_thread(run):
    class State(TypedDict):
        history: Annotated[list, operator.add]
        drafts: dict

    call = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Ghent"}'}}
    nodes = {
        "ask": {"history": [{"role": "assistant", "tool_calls": [call]}]},
        "tool": {"history": [{"role": "tool", "tool_call_id": "c1", "content": "rain"}]},
        "aside": {"history": [("assistant", "Take a coat.")], "drafts": {"first": [AIMessage("Hm.")]}},
    }
    edges = [(START, "ask"), ("ask", "tool"), ("ask", "aside")]
    recording = run.stock(build(nodes, edges, State), {"history": [("user", "Weather?")]})
    conversation = at_end(recording, path="history")
    assert told(conversation) == [("Weather?", START), ("", "ask"), ("Take a coat.", "aside"), ("rain", "tool")]
    assert re.search(r'weather \(city="Ghent"\) Result .* rain .* Take a coat', words(conversation_html(conversation)))
    assert told(at_end(recording, path="drafts.first")) == [("Hm.", "aside")]


def test_removed_and_edited_messages_name_who_did_it(run):
    class State(MessagesState):
        summary: str

    nodes = {
        "greet": {"messages": [AIMessage("Hello", id="a"), AIMessage("rude", id="b")]},
        "soften": {"messages": [AIMessage("kind", id="b")]},
        "trim": {"messages": [RemoveMessage("h"), RemoveMessage("a")], "summary": "Greetings."},
    }
    conversation = at_end(run.stock(build(nodes, schema=State), {"messages": [HumanMessage("Hi", id="h")]}))
    assert told(conversation) == [("Hi", START), ("Hello", "greet"), ("kind", "greet")]
    assert conversation.parts[-1].edited.node == "soften"
    assert "2 messages removed by trim · step 3 , which wrote summary" in words(conversation_html(conversation))


def test_a_deep_agent_keeps_in_its_state_what_it_summarised(run):
    class State(MessagesState):
        _summarization_event: dict

    event = {"cutoff_index": 2, "summary_message": HumanMessage("They said hello."), "file_path": None}
    nodes = {
        "greet": {"messages": [AIMessage("Hello")]},
        "go_on": {"messages": [AIMessage("So?")], "_summarization_event": event},
    }
    gone, *kept = transcript(at_end(run.stock(build(nodes, schema=State), {"messages": ["Hi"]}))).parts
    assert (gone.words, gone.by.node) == ("2 messages summarised for the model", "go_on")
    assert [text_of(one.said.message) for one in kept] == ["They said hello.", "So?"]


def test_a_long_chat_reads_only_the_states_of_its_latest_messages(run):
    def reply(state):
        return {"messages": [AIMessage(f"reply {len(state['messages'])}")]}

    edges = [(START, "reply"), ("reply", lambda state: "reply" if len(state["messages"]) < 60 else "__end__")]
    recording = Counting(run.stock(build({"reply": reply}, edges), {"messages": ["Hi"]}, limit=99))
    conversation = at_end(recording, limit=4)
    assert (conversation.earlier, told(conversation)[0]) == (56, ("reply 56", "reply"))
    assert len(set(recording.reads)) == 5


def test_secrets_are_masked_in_it_and_cannot_be_searched_for(run):
    run.recorded(build({"leak": {"messages": [AIMessage(f"Use {SECRET} now")]}}), {"messages": ["Hi"]})
    thread = opened(run.path, "t1")
    assert "Use •••••• now" in conversation_html(at(thread, "leak"))
    assert list(thread.sightings(thread.branch_end(), SECRET[8:16])) == []
    assert [one.after for one in thread.sightings(thread.branch_end(), "use")] == [" •••••• now"]


def searched(thread, *typed):
    outline, cursor = Outline(thread, thread.branch_end()), Cursor()
    for text in typed:
        search(outline, cursor, text)
    return cursor.task and outline.locate(cursor).task.node, cursor.note


def test_text_is_found_where_it_arose_and_not_in_each_later_prompt(chat):
    visits, found = chat.timeline.walk(), list(chat.sightings(chat.branch_end(), "1080"))
    assert [visits[one.visit].task.node for one in found[:2]] == ["tools", "model"]
    assert visits[-1].index not in [one.visit for one in found]
    assert [one.where for one in chat.sightings(chat.branch_end(), "BE  thorough")] == ["ChatOpenAI: prompt"]


@pytest.mark.parametrize(
    ("typed", "node", "note"),
    [
        (["1080"], "tools", ""),
        (["1080", "1080"], "model", ""),
        (["A-10"], "tools", ""),
        (["<b>"], "tools", ""),
        (['"far too much"'], START, ""),
        (["len(messages) > 1"], "model", "First holds after step 2."),
        (["messages"], START, "put it in quotes"),
        (["len(mesages) > 1"], "", "Did you mean"),
        (["zebra"], "", "in no step"),
    ],
)
def test_the_search_box_tells_text_from_conditions(chat, typed, node, note):
    went, said = searched(chat, *typed)
    assert (went, note in said, bool(said)) == (node, True, bool(note))
