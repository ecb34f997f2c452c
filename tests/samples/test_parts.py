import json
import runpy
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from inspector.locations import SAMPLES
from sample_graphs.parts.currency import convert_currency
from sample_graphs.parts.model import MODEL_VARIABLE, RuleBasedChatModel, chat_model
from sample_graphs.parts.retriever import help_centre


def test_keyword_matches_come_first_and_similarity_tops_up():
    found = help_centre().invoke("helmet")
    assert [document.metadata["match"] for document in found] == ["keyword", "similarity", "similarity"]
    assert found[0].id == "helmets"
    assert len({document.id for document in found}) == 3


def test_similarity_finds_a_misspelt_word():
    [found] = help_centre(k=1).invoke("pasword")
    assert (found.id, found.metadata["match"]) == ("password", "similarity")


def test_the_model_knows_only_its_prompt():
    model = RuleBasedChatModel()
    assert model.invoke([("human", "My name is Lin."), ("human", "What is my name?")]).text == "Your name is Lin."
    assert model.invoke("What is my name?").text == "I do not know your name."


def test_the_model_streams_words_and_reports_no_tokens():
    chunks = list(RuleBasedChatModel().stream("My name is Lin."))
    assert [chunk.text for chunk in chunks if chunk.text] == ["Nice ", "to ", "meet ", "you, ", "Lin."]
    assert {chunk.usage_metadata for chunk in chunks} == {None}


def test_the_model_streams_the_tool_call_that_it_would_return():
    model = RuleBasedChatModel().bind_tools([convert_currency])
    [chunk] = model.stream("3 EUR in USD")
    assert chunk.tool_calls == model.invoke("3 EUR in USD").tool_calls
    assert chunk.tool_calls[0]["args"] == {"amount": 3, "source": "EUR", "target": "USD"}


def test_a_missing_package_says_what_to_install(monkeypatch):
    monkeypatch.setenv(MODEL_VARIABLE, "openai:stand-in")
    monkeypatch.setitem(sys.modules, "langchain_openai", None)
    with pytest.raises(ImportError, match=r"GRAPH_INSPECTOR_MODEL=openai:stand-in(?s:.*)Install the provider's"):
        chat_model()


class StandIn(BaseHTTPRequestHandler):
    """Answers each chat completion with the next of the server's messages."""

    def do_POST(self):
        self.server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **self.server.replies.pop(0)}}
        body = json.dumps({"id": "1", "object": "chat.completion", "model": "stand-in", "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def provider(monkeypatch):
    pytest.importorskip("langchain_openai")
    with HTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.requests, server.replies = [], []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        for variable in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
            monkeypatch.setenv(variable, f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        monkeypatch.setenv(MODEL_VARIABLE, "openai:stand-in")
        yield server
        server.shutdown()


def fresh_graph(name):
    return runpy.run_path(str(SAMPLES / f"{name}.py"))["graph"]


def test_a_named_model_drives_the_agent(provider):
    function = {"name": "convert_currency", "arguments": '{"amount": 10, "source": "EUR", "target": "GBP"}'}
    provider.replies += [
        {"content": None, "tool_calls": [{"id": "a", "type": "function", "function": function}]},
        {"content": "About eight pounds fifty."},
    ]
    assert fresh_graph("tool_agent").invoke({"question": "Ten euros in pounds?"})["answer"].startswith("About eight")
    first, second = provider.requests
    assert first["model"] == "stand-in"
    assert [tool["function"]["name"] for tool in first["tools"]] == ["convert_currency", "search_help"]
    assert second["messages"][-1]["content"] == "10 EUR is 8.50 GBP."


def test_a_named_model_fills_in_the_triage(provider):
    provider.replies.append({"content": '{"task_type": "repair", "risk_level": "high"}'})
    state = fresh_graph("support_triage").invoke({"ticket": "Hello"})
    assert "take the bike out of service" in state["__interrupt__"][0].value["question"]
