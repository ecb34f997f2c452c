"""What the page and `show` say of calls that the real ChatOpenAI makes to a stand-in."""

import contextlib
import sqlite3

import openai
import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from inspector import record
from inspector.ui.board.outline import Outline
from inspector.ui.board.panels import Panels
from tests.analysis.helpers import build, visit_of
from tests.cli.helpers import ask, call
from tests.openai_stand_in import OpenAIStandIn, Reply
from tests.present.chats import find_order, image, picture, record_refund_chat
from tests.present.test_conversation import opened, words

CONFIG = {"configurable": {"thread_id": "t"}}


def calls_tab(db, thread, node, count=1):
    shown = opened(db, thread)
    panels = Panels(Outline(shown, shown.branch_end()), visit_of(shown.recording, node, count), can_run=False)
    return panels.packed("calls", "", in_lesson=False)["detail"]


def both_tell(db, thread, node, count=1):
    """The words of the Calls tab, and those of `show`."""
    step = visit_of(opened(db, thread).recording, node, count).step
    printed = call(db.parent, "show", thread, "--db", db, "--checkpoint", step.id).out
    return words(calls_tab(db, thread, node, count)), " ".join(printed.split())


@pytest.mark.parametrize("how", ["invoke", "streaming", "stream"])
def test_usage_stops_and_errors_are_told_truly(tmp_path, how):
    replies = {
        "counted": Reply("Take a coat.", usage=(21, 4)),
        "uncounted": Reply("No idea."),
        "cut": Reply("It was a dark and", finish="length"),
        "handled": Reply("Slow down.", status=429),
        "broken": Reply("Half a rep", breaks_with="The server fell over."),
        "refused": Reply("Wrong key.", status=401),
    }
    with OpenAIStandIn(*replies.values()) as server:

        def asking(name):
            streams = how != "invoke" or name in ("uncounted", "broken")
            model = ChatOpenAI(
                **server.settings, stream_usage=name != "uncounted", **{"streaming": True} if streams else {}
            )

            def node(state):
                with contextlib.suppress(() if name == "refused" else openai.APIError):
                    list(model.stream("Hi")) if how == "stream" else model.invoke("Hi")

            return node

        graph = record(build({name: asking(name) for name in replies}).compile(InMemorySaver()), db := tmp_path / "db")
        with pytest.raises(openai.AuthenticationError):
            graph.invoke({"n": 0}, CONFIG)
    assert server.requests[0].get("stream", False) == (how != "invoke")
    expected = {
        "counted": ["openai · stand-in · 21 tokens in · 4 out", "Take a coat."],
        "uncounted": ["no tokens reported", "No idea."],
        "cut": ["cut off at the token limit"],
        "handled": ["RateLimitError", "Slow down."],
        "broken": ["The server fell over.", "reply until then", "Half a rep"],
        "refused": ["AuthenticationError", "Wrong key."],
    }
    for node, phrases in expected.items():
        for text in both_tell(db, "t", node):
            assert [phrase for phrase in phrases if phrase not in text] == [], text
            assert "Chunk" not in text
            assert ("tokens in" in text) == (node in ("counted", "cut"))


def test_calls_shows_the_tools_offered_and_what_changed_in_the_prompt(tmp_path):
    record_refund_chat(db := tmp_path / "db")
    assert "Since" not in words(calls_tab(db, "chat", "model"))
    page, terminal = both_tell(db, "chat", "model", 3)
    assert "Find the customer's latest order. customer string, required The name on the account." in page
    assert "limit integer, optional, default 1" in page
    assert "offered find_order, ask_policy" in terminal
    for text in (page, terminal):
        assert "Since its call at step 2: 1 message changed, 3 messages added" in text
    assert '"You handle refunds. Be thorough." → "You handle refunds. Be brief."' in page
    assert "Since its call at step 5: 4 messages removed, 3 messages added" in words(calls_tab(db, "chat", "model", -1))
    assert "was called" not in page
    assert 'src="data:image/png;base64,' in calls_tab(db, "chat", "model", 3)


def test_an_image_pushes_nothing_out_and_like_a_tool_schema_is_stored_once(tmp_path):
    large = picture((700, 700))
    prompt = [HumanMessage("First"), HumanMessage("Second"), HumanMessage([image(large), "What is this?"])]
    reply = AIMessage([image(large), "Noise."], tool_calls=[{"name": "find_order", "args": {}, "id": "c"}])
    model = GenericFakeChatModel(messages=iter([reply] * 3)).bind(tools=[find_order])

    def look(state):
        model.invoke(prompt)

    record(build(dict.fromkeys("abc", look)).compile(InMemorySaver()), db := tmp_path / "db").invoke({"n": 0}, CONFIG)
    ask(tmp_path, "export", "t", "--db", db, "-o", "copy.sqlite")
    for file in (db, tmp_path / "copy.sqlite"):
        markup = calls_tab(file, "t", "c")
        assert markup.count(large) == 2
        assert all(said in words(markup) for said in ("Second", "What is this?", "Noise.", "calls find_order"))
        with contextlib.closing(sqlite3.connect(file)) as connection:
            rows = connection.execute("SELECT data FROM inspector_attempts UNION ALL SELECT data FROM inspector_texts")
            stored = "".join(data for (data,) in rows)
        assert (stored.count(large), stored.count("The name on the account.")) == (1, 1)
