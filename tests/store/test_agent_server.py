"""Threads of a real `langgraph dev`."""

import json
import pickle
import socket
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

import inspector
from inspector.analysis.routing.taken_edges import drawn_topology
from inspector.errors import DatabaseError, NotFoundError
from inspector.model.runs import UNKNOWN
from inspector.model.values import Opaque
from inspector.store import open_database
from inspector.store.agent_server.address import server_address
from tests.cases.served import served_graphs
from tests.cli.helpers import ask, call, refusal
from tests.served_threads import CALLS

KEY = "a-key-for-this-test"


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for prefix in ("LANGGRAPH", "LANGSMITH", "LANGCHAIN"):
        monkeypatch.delenv(f"{prefix}_API_KEY", raising=False)


@pytest.fixture
def database(served):
    with open_database(served.url) as opened:
        yield opened


@contextmanager
def front(answer):
    """A server on loopback that notes each request. `answer` gives its status and body."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def reply(self):
            self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
            requests.append(self)
            status, body = answer(self)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = reply

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


@contextmanager
def guarded(served):
    """The real server, behind a check of the key."""

    def answer(request):
        if (key := request.headers.get("x-api-key")) != KEY:
            return 403 if key else 401, f"{key} is wrong".encode()
        reply = client.request(request.command, request.path, content=request.body)
        return reply.status_code, reply.content

    with httpx.Client(base_url=served.url, trust_env=False) as client, front(answer) as started:
        yield started


def why(served, name):
    graph = f"langgraph.json:{CALLS[name][0]}"
    return ask(served.project, "why", served.threads[name], "--db", served.url, "--graph", graph)["decisions"]


def outline(recording):
    return [
        (
            visit.step.scope,
            visit.step.number,
            visit.task.node,
            visit.task.status,
            visit.task.wrote,
            visit.task.error,
            sorted(visit.task.hops, key=repr),
            [asked.value for asked in visit.task.interrupts],
        )
        for visit in recording.timeline.walk()
    ]


@pytest.mark.parametrize("name", ["agent", "fan", "tree", "typed", "failed", "asking"])
def test_a_thread_reads_as_its_checkpoints_would(served, database, tmp_path, name):
    graph, given = CALLS[name]
    with closing(sqlite3.connect(tmp_path / "own.sqlite", check_same_thread=False)) as connection:
        own = getattr(served_graphs, graph).builder.compile(SqliteSaver(connection))
        try:
            own.invoke(given, {"configurable": {"thread_id": "t"}}, durability="sync")
        except ValueError:
            assert name == "failed"
    with open_database(tmp_path / "own.sqlite") as stock:
        expected, found = stock.recording("t"), database.recording(served.threads[name])
        assert outline(found) == outline(expected)
        for part in ("status", "reason", "steps", "path"):
            assert getattr(found.run, part) == getattr(expected.run, part)


def test_the_list_tells_how_each_thread_stands(served, database):
    runs = {run.thread: run for run in database.runs()}
    statuses = {name: runs[thread].status for name, thread in served.threads.items()}
    stuck = {"failed": "failed", "runaway": "failed", "asking": "interrupted"}
    assert statuses == dict.fromkeys(CALLS, "finished") | stuck
    assert statuses == {name: database.recording(thread).run.status for name, thread in served.threads.items()}
    first = database.runs(limit=3, attention_first=True)
    assert {run.thread for run in first} == {served.threads[name] for name in stuck}
    names = database.threads(attention_first=True)
    assert database.runs_of([*names[:3], "no such thread"]) == first
    assert (database.stamps().keys(), database.pulse()) == (set(names), database.pulse())
    (asking,) = database.runs(statuses=["interrupted"])
    assert (asking.graph, asking.input, asking.steps) == ("nested", {"amount": 500}, None)
    assert "GraphRecursionError" in database.recording(served.threads["runaway"]).run.reason


def test_more_threads_and_checkpoints_than_a_page_holds(served, database):
    client = served.client
    with ThreadPoolExecutor(4) as pool:
        made = list(pool.map(lambda _: client.threads.create()["thread_id"], range(1010)))
        try:
            client.runs.wait(made[0], "counter", input={"until": 1010})
            listed = database.threads()
            assert len(listed) == database.count() == len(made) + len(CALLS)
            assert [run.thread for run in database.runs(995, 10)] == listed[995:1005]
            recording = database.recording(made[0])
            assert recording.run.steps == 1010
            assert recording.state(recording.timeline.leaves[-1]).values == {"n": 1010, "until": 1010}
            assert "not searched" in recording.run.served.losses[-1]
        finally:
            list(pool.map(client.threads.delete, made))


def test_a_thread_is_read_again_once_it_has_changed(served, database):
    thread = served.client.threads.create()["thread_id"]
    try:
        assert database.recording(thread).timeline.steps == []
        for until in (1, 3):
            served.client.runs.wait(thread, "counter", input={"until": until})
            assert database.recording(thread).run.steps == until
    finally:
        served.client.threads.delete(thread)
    for missing in (thread, "../assistants/search"):
        with pytest.raises(NotFoundError, match="has no thread"):
            database.recording(missing)


def test_branches_and_hidden_subgraphs(served, database):
    forked = database.recording(served.threads["forked"])
    assert [forked.state(leaf).values["n"] for leaf in forked.timeline.leaves] == [2, 3]
    paid = database.recording(served.threads["paid"])
    hidden = [visit for visit in paid.timeline.walk() if visit.step.scope == ("pay",)][1:]
    outcomes = [(visit.task.node, paid.state(visit.step).values["outcome"]) for visit in hidden]
    assert outcomes == [(UNKNOWN, "noted"), (UNKNOWN, "sent")]
    assert any("cannot see" in loss for loss in paid.run.served.losses)


def test_the_drawing_has_the_edges_not_taken_and_a_send_has_no_argument(served, database):
    fan = database.recording(served.threads["fan"])
    edges = {(edge.source, edge.target): edge.kind for edge in drawn_topology(fan).edges}
    assert (edges["left", "small"], edges["right", "both"]) == ("conditional", "join")
    last = fan.timeline.walk()[-1]
    assert isinstance(fan.sent(last.step, last.task), Opaque)
    joined = fan.timeline.walk()[-3]
    assert [(write.node, write.value) for write in fan.writes(joined.step)] == [("big", ["big"]), ("both", ["both"])]
    inner = drawn_topology(database.recording(served.threads["tree"])).inside(("middle", "inner"))
    assert ("count", "count") in {(edge.source, edge.target) for edge in inner.edges}


def test_code_explains_routers_that_expect_messages_and_declared_types(served):
    asked = [(one["targets"], one["evidence"]) for one in why(served, "agent")]
    assert asked == [(["tools"], "reproduced"), (["__end__"], "reproduced")]
    declared, undeclared = why(served, "typed")
    assert (declared["targets"], declared["evidence"]) == (["file"], "reproduced")
    assert (undeclared["targets"], undeclared["evidence"]) == (["close"], "edge_only")
    assert "type of anything" in undeclared["reason"]


def test_an_agent_is_told_from_its_messages(served):
    decisions = ask(served.project, "why", served.threads["limited"], "--db", served.url)["decisions"]
    assert [(one["sentence"], one["evidence"]) for one in decisions if not one["idle"]] == [
        ('The model called weather(city="Oslo").', "edge_only"),
        ("weather returned, so the model goes on.", "edge_only"),
        ('ModelCallLimitMiddleware ended the run ("Model call limits exceeded: run limit (1/1)").', "edge_only"),
    ]


def test_an_edge_that_either_parallel_node_could_take_is_not_guessed(served):
    without = ask(served.project, "why", served.threads["rivals"], "--db", served.url)["decisions"]
    assert [one["targets"] for one in without if one["node"] == "right"] == [[UNKNOWN]]
    explained = {one["node"]: (one["targets"], one["evidence"]) for one in why(served, "rivals")}
    assert explained == {"left": (["big"], "reproduced"), "right": (["small"], "reproduced")}


def test_check_reports_only_what_the_code_changed(served, tmp_path):
    for graph, threads in (("fan", [served.threads["fan"]]), ("nested", []), ("typed", [])):
        assert ask(served.project, "check", f"langgraph.json:{graph}", *threads, "--db", served.url)["changed"] == []
    source = (served.project / "served_graphs.py").read_text()
    (tmp_path / "edited.py").write_text(source.replace("and last.tool_calls", "and not last.tool_calls"))
    assert len(ask(tmp_path, "check", "edited.py:agent", "--db", served.url, status=1)["changed"]) == 2


def test_every_reading_command_labels_the_losses_and_only_reads(served, tmp_path, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_API_KEY", KEY)
    failed = served.threads["failed"]
    with guarded(served) as (url, requests):
        assert "hunter2" not in call(tmp_path, "runs", "--db", url).out
        assert not any(request.path.endswith("/history") for request in requests)
        commands = [("runs", "--node", "square"), ("show", failed), ("why", failed), ("lint",), ("routes",)]
        commands += [("compare", served.threads["forked"])]
        commands += [("export", failed, "-o", f"run.{suffix}") for suffix in ("html", "json", "sqlite")]
        for words in commands:
            done = call(tmp_path, *words, "--db", url)
            assert done.status == (words == ("lint",)), done.out + done.err
            assert done.err.count("loses detail") == 1
            assert KEY not in done.out + done.err
    posted = {request.path.rpartition("/")[2] for request in requests if request.command != "GET"}
    assert {request.command for request in requests} == {"GET", "POST"}
    assert posted <= {"search", "count", "history"}
    for export in tmp_path.glob("run.*"):
        content = export.read_bytes()
        assert KEY.encode() not in content and b"hunter2" not in content
    assert "loses detail" in (tmp_path / "run.html").read_text()
    assert json.loads((tmp_path / "run.json").read_text())["losses"]
    assert ask(tmp_path, "show", failed, "--db", "run.sqlite")["losses"]
    assert "cannot be resumed" in refusal(tmp_path, "resume", failed, "--db", "run.sqlite")


def test_the_python_api_reads_it_and_leaves_no_copy(served):
    with inspector.open(served.url) as runs:
        assert set(runs.runs()["thread"]) == set(served.threads.values())
        assert runs.run(served.threads["paid"]).state["outcome"] == "sent"
        copy = Path(runs._source._database.location)
        assert copy.exists()
    assert not copy.parent.exists()


def test_writing_is_refused(served, tmp_path):
    thread, db = served.threads["asking"], ("--db", served.url)
    assert "record -- langgraph dev" in refusal(tmp_path, "run", "rag_qa", *db)
    assert "through the server" in refusal(tmp_path, "resume", thread, *db)
    assert "through the server" in refusal(tmp_path, "fork", thread, "--step", 0, *db)
    with pytest.warns(match="only read"):
        inspector.record(served_graphs.counter, db=served.url).invoke({"until": 1})


def test_a_missing_or_wrong_key_is_explained_and_a_langsmith_key_stays_home(served, tmp_path, monkeypatch):
    with guarded(served) as (url, requests):
        monkeypatch.setenv("LANGSMITH_API_KEY", KEY)
        assert "asks for an API key (401)" in refusal(tmp_path, "runs", "--db", url)
        assert [request.headers.get("x-api-key") for request in requests] == [None]
        for key, words in (("mistyped", "refused the key in LANGGRAPH_API_KEY"), ("mistyped\nkey", "characters")):
            monkeypatch.setenv("LANGGRAPH_API_KEY", key)
            message = refusal(tmp_path, "runs", "--db", url)
            assert words in message and "mistyped" not in message


@pytest.mark.parametrize(
    ("url", "own", "account"),
    [
        ("https://demo.us.langgraph.app", True, True),
        ("https://langgraph.app.example.com", True, False),
        ("http://localhost:2024", True, False),
        ("http://demo.us.langgraph.app", False, False),
    ],
)
def test_which_hosts_may_have_a_key(monkeypatch, url, own, account):
    """Only the address is parsed. Nothing is sent."""
    monkeypatch.setenv("LANGSMITH_API_KEY", "account")
    assert server_address(url).key() == ("account" if account else "")
    monkeypatch.setenv("LANGGRAPH_API_KEY", "own")
    assert server_address(url).key() == ("own" if own else "")


@pytest.mark.parametrize("reply", [(404, b"no"), (302, b""), (200, b"<html>"), (200, b'{"a": 1}'), (200, b"[1]")])
def test_another_kind_of_server_is_named_as_such(reply):
    with front(lambda _: reply) as (url, _), pytest.raises(DatabaseError, match="an Agent Server"):
        open_database(url)


def test_no_server_and_bad_urls(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}"
        assert "No server answers" in refusal(tmp_path, "runs", "--db", f"http://{place}")
        assert f"write http://{place}" in refusal(tmp_path, "runs", "--db", place)
        for url in (f"http://me:hunter2@{place}", f"http://{place}?key=hunter2", "http://", "http://me:hunter2"):
            assert "hunter2" not in refusal(tmp_path, "runs", "--db", url)


def test_the_servers_folder_explains_the_way_in(tmp_path):
    (tmp_path / ".langgraph_api").mkdir()
    (tmp_path / ".langgraph_api" / ".langgraph_ops.pckl").write_bytes(pickle.dumps({}))
    for path in (".langgraph_api", ".langgraph_api/.langgraph_ops.pckl", "."):
        assert "--db http://127.0.0.1:2024" in refusal(tmp_path, "runs", "--db", path)
