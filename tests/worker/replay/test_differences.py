"""With changed code, a replay leads with the first difference, and makes a real call only when asked to."""

import socket

import pytest

from inspector.errors import InputError
from inspector.model.protocol.control import Resume
from inspector.present.replay_view import replay_view
from inspector.workspace.run_source import open_source
from tests.worker.replay.helpers import HELLO, Replayed, edit, opened, source, spent

FLOW = """
    def score(state):
        return {"n": 41}
    def send(state):
        look.invoke({"what": "address"})
        return {"text": "sent"}
    builder = chain("draft", "score", draft=asks("Write briefly"), score=score).add_node(send)
    builder.add_node("close", asks("Close")).add_edge("send", "close")
    graph = builder.add_conditional_edges("score", lambda s: "send" if s["n"] > 40 else END)
"""
CHANGES = {
    '{"n": 41}': ('{"n": 42}', "state", "At step 2, score wrote something else to n."),
    "> 40": ("> 50", "route", "At step 2, score now goes to END, where it went to send."),
    'return {"text": "sent"}': ("1 / 0", "error", "At step 3, send now raises ZeroDivisionError: division by zero."),
    "briefly": ("warmly", "call", "At step 1, draft sent the model another request."),
    "MODEL = Model()": ("MODEL = Model(temperature=1)", "call", "At step 1, draft sent the model another request."),
    '"address"': ('"phone"', "call", "At step 3, send sent the tool look another request."),
    'look.invoke({"what": "address"})': ("pass", "call", "At step 3, send no longer calls the tool look."),
    "def score(state):": (
        "def score(state):\n    MODEL.invoke('Score')",
        "call",
        "At step 2, score made a call of the model that the original did not make.",
    ),
    "def send(state):": (
        "def send(state):\n    interrupt('sure?')",
        "route",
        "At step 3, send now waits for an answer, which the original was never asked for.",
    ),
    "operator.add": (
        "lambda old, new: new + old",
        "state",
        "At step 4, close wrote the same, but the state came out with something else in log.",
    ),
}


@pytest.mark.parametrize("old", CHANGES)
def test_each_kind_of_change_is_named(thread_of, old):
    new, kind, heading = CHANGES[old]
    thread = thread_of(source(FLOW))
    thread.start({"n": 0})
    edit(old, new)

    again = Replayed(thread)

    assert (again.report.difference.kind, again.heading, spent()) == (kind, heading, [])


def test_a_changed_request_is_a_diff_and_the_replay_waits_there_until_real_calls_are_allowed(thread_of):
    thread = thread_of(source(FLOW))
    thread.start({"n": 0})
    thread.start({"n": 1})
    edit('"Close"', '"Close now"')

    again = Replayed(thread)
    (change,) = again.report.difference.changes
    assert (change.path, change.before, change.after) == ("prompt[0].content", "Close", "Close now")
    assert (again.status, again.path[-1], again.report.can_go_live) == ("paused", "send", True)
    assert (again.go_on().status, spent()) == ("paused", [])

    again.go_on(live=True)
    assert (again.status, spent()) == ("finished", ["model", "model"])
    assert (again.report.tally.reused, again.report.tally.live, again.report.difference.node) == (4, 2, "close")
    assert again.state["log"][::2] == thread.state["log"][::2]


def test_a_prompt_with_the_time_in_it_can_have_the_recorded_reply_anyway(thread_of):
    thread = thread_of(source("graph = chain('a', a=lambda s: asks(f'It is {time.time()}')(s))"))
    thread.start({"n": 0})

    again = Replayed(thread)
    assert replay_view(again.report).can_accept
    assert again.go_on(accepts=True).heading == "The same as the original, but for 1 accepted request."
    assert (again.state, again.report.accepted, spent()) == (thread.state, (("model", "Model", 1),), [])
    with pytest.raises(InputError, match="no replay"):
        thread.carry_out(Resume(db=thread.db, thread=thread.name, live=True))


def test_a_changed_question_does_not_get_the_old_answer(thread_of):
    thread = thread_of(
        source("graph = chain('a', a=lambda s: {'text': interrupt('Pay 5 to ' + MODEL.invoke('?').text)})")
    )
    thread.start({"n": 0})
    thread.resume(dict.fromkeys(thread.questions.values(), "yes"))
    Replayed(thread, "same").assert_same()
    edit("Pay 5 ", "Pay 5000 ")

    again = Replayed(thread, live=True)

    assert again.heading == "At step 1, a asks another question, so the recorded answer was not given."
    assert (again.status, again.report.difference.changes[0].after[:8]) == ("interrupted", "Pay 5000")


@pytest.mark.parametrize(
    "connecting",
    [
        "socket.create_connection(ADDRESS)",
        "ThreadPoolExecutor().submit(socket.create_connection, ADDRESS).result()",
        "asyncio.run(asyncio.open_connection(*ADDRESS))",
        "urllib.request.urlopen('http://%s:%d' % ADDRESS, timeout=0.01)",
    ],
)
def test_a_connection_of_the_nodes_own_is_stopped_even_behind_a_bare_except(thread_of, connecting):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        thread = thread_of(
            source(f"""
            import socket, urllib.request
            from concurrent.futures import ThreadPoolExecutor
            ADDRESS = {address}
            def fetch(state):
                try:
                    {connecting}
                except:
                    pass
                return {{"text": "fetched"}}
            graph = chain("a", "sub", sub=chain("fetch", fetch=fetch).compile())
            """)
        )
        thread.start({"n": 0})
        server.accept()[0].close()
        server.setblocking(False)

        again = Replayed(thread)

        with pytest.raises(BlockingIOError):
            server.accept()
        assert f"fetch was stopped before a connection to 127.0.0.1:{address[1]}" in again.heading
        assert (again.status, again.state.get("text")) == ("paused", None)
        assert again.go_on(live=True).state["text"] == "fetched"
        server.accept()[0].close()


def test_a_model_called_from_a_thread_that_no_task_knows_is_not_sent(thread_of):
    thread = thread_of(
        source("""
        from concurrent.futures import ThreadPoolExecutor
        graph = chain("a", a=lambda s: {"text": ThreadPoolExecutor().submit(MODEL.invoke, "a").result().content})
        """)
    )
    thread.start({"n": 0})

    assert "stopped before a call of Model that no task records" in Replayed(thread).heading
    assert spent() == []


def test_the_store_is_read_from_the_recording_and_left_as_it_is(thread_of):
    thread = thread_of(
        source("""
        import uuid
        def remember(state):
            store = get_store()
            seen, last = store.search(("notes",)), store.get(("count",), "n")
            store.put(("notes",), str(uuid.uuid4()), {"n": state["n"]})
            store.put(("count",), "n", {"n": len(seen)})
            return {"log": [len(seen), last and [last.value, last.created_at.isoformat()], store.list_namespaces()]}
        graph = chain("remember", remember=remember)
        """)
    )
    thread.start({"n": 1})
    thread.start({"n": 2})
    stored = opened(thread).store_items(("notes",))

    assert Replayed(thread).assert_same().effects == ()
    edit('{"n": len(seen)}', '{"n": -1}')
    assert Replayed(thread, "changed").heading == "At step 1, remember sent the store's put another request."

    assert opened(thread).store_items(("notes",)) == stored
    assert [item.value for item in opened(thread).store_items(("count",))] == [{"n": 1}]


def test_a_tool_that_is_handed_the_state_is_not_served_once_the_state_differs(thread_of):
    thread = thread_of(
        source("""
        from langgraph.prebuilt import ToolNode
        class Chat(MessagesState):
            tier: str
        @tool
        def offer(runtime: ToolRuntime):
            "The offer."
            return runtime.state["tier"] + spend("tool")
        call = lambda s: {"messages": [once("offer").invoke(s["messages"])], "tier": "gold"}
        graph = chain("call", "tools", schema=Chat, call=call, tools=ToolNode([offer]))
        """)
    )
    thread.start(HELLO)
    Replayed(thread, "same").assert_same()
    edit('"gold"', '"tin"')

    again = Replayed(thread, live=True)

    assert (again.state["messages"][-1]["content"][:3], spent()) == ("tin", ["tool"])


def test_effects_are_named_and_secrets_in_a_difference_are_masked(thread_of):
    thread = thread_of(
        source("""
        def note(state):
            open("notes.txt", "a").write("x")
            return asks("Use " + state["box"]["api_key"])(state)
        graph = chain("note", note=note)
        """)
    )
    thread.start({"box": {"api_key": "plain-key-8841-x"}})
    edit('"Use "', '"Take "')

    again = Replayed(thread)

    assert "notes.txt" in replay_view(again.report).notes[-1]
    assert "8841" not in repr(again.report)
    assert "8841" in repr(open_source(again.db, show_secrets=True).thread(again.name).replay_report())
