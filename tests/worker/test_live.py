import os
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from inspector.errors import InputError
from inspector.model.control import STOPPED, Breakpoint
from tests.worker.helpers import CASES, WAIT, eventually

NESTED = """
    def count(state): return {"n": state["n"] + 1}
    loop = chain("count", count=count).add_conditional_edges("count", lambda s: "count" if s["n"] < 3 else END)
    graph = chain("a", "loop", "z", loop=loop.compile(), a=lambda _: {"n": 0}).compile()
"""
ASYNC_NESTED = NESTED.replace("def count", "async def count")

HANGS = """
    import subprocess
    def hang(state):
        if not os.path.exists("child"):
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
            with open("pid", "w") as file: file.write(str(child.pid))
            os.rename("pid", "child")
            time.sleep(600)
    graph = chain("a", "hang", "z", hang=hang).compile()
"""


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("source", [NESTED, ASYNC_NESTED], ids=["sync", "async"])
def test_stepping_goes_into_subgraphs_with_everything_stored(thread_of, source):
    thread = thread_of(source)
    run = thread.live({}, paused=True, hold=True)
    run.started(WAIT)
    seen = []
    while (progress := run.wait(WAIT)).alive:
        seen.append((*progress.nodes, len(thread.decisions), thread.status))
        run.step()
    assert seen == [(node, n, "paused") for node, n in [("a", 0), ("loop", 0), ("count", 1), ("count", 2), ("z", 3)]]
    assert (progress.status, thread.state) == ("finished", {"n": 3, "log": ["z"]})
    assert len(thread.attempts("loop")) == 1


def test_max_steps_is_exact_and_resumable_inside_a_subgraph(thread_of):
    thread = thread_of(NESTED)
    progress = thread.start({}, max_steps=2)
    assert (progress.status, progress.alive, progress.nodes) == ("paused", False, ("count",))
    assert (thread.path, thread.status) == (["a", "count"], "paused")
    thread.resume(max_steps=1)
    assert thread.path == ["a", "count", "count"]
    assert thread.resume().status == "finished"
    assert thread.state == {"n": 3, "log": ["z"]}
    with pytest.raises(InputError, match="nothing to resume"):
        thread.resume()


def test_each_kind_of_breakpoint(thread_of):
    thread = thread_of(target=CASES / "bugs/score_on_wrong_scale.py")
    stops = [
        (Breakpoint(kind="before", subject="grade"), 1),
        (Breakpoint(kind="after", subject="grade"), 2),
        (Breakpoint(kind="change", subject="review.score"), 4),
        (Breakpoint(kind="condition", subject="rounds > 2"), 5),
        (Breakpoint(kind="edge", subject="grade", target="escalate"), 6),
    ]
    run = thread.live(None, paused=True, hold=True)
    for point, steps in stops:
        run.wait(WAIT)
        run.set_breakpoints([point])
        run.proceed()
        assert point.subject in run.wait(WAIT).reason
        assert len(thread.path) == steps
    with pytest.raises(InputError):
        run.set_breakpoints([Breakpoint(kind="condition", subject="rounds >")])
    with pytest.raises(InputError, match="still being run"):
        thread.resume()
    run.proceed()
    assert run.wait(WAIT).status == "finished"


def test_pause_and_streamed_output(thread_of):
    thread = thread_of("""
        from langchain_core.language_models import FakeListChatModel
        def talk(state):
            FakeListChatModel(responses=["hello"]).invoke("hi")
            while not os.path.exists("go"): time.sleep(0.01)
        graph = chain("talk", "z", talk=talk)
    """)
    run = thread.live({}, hold=True)
    eventually(lambda: (run.progress.streamed, run.progress.nodes) == ("hello", ("talk",)))
    run.pause()
    Path("go").touch()
    assert (run.wait(WAIT).nodes, thread.path) == (("z",), ["talk"])


def test_a_static_interrupt_is_a_pause(thread_of):
    thread = thread_of("graph = chain('a', 'b', 'c', 'd').compile(interrupt_before=['b', 'd'])")
    run = thread.live({}, hold=True)
    assert run.wait(WAIT).nodes == ("b",)
    run.step()
    assert run.wait(WAIT).nodes == ("c",)
    run.stop()
    assert (thread.resume().status, thread.path) == ("paused", ["a", "b", "c"])


def test_stop_ends_a_hanging_node_and_its_children(thread_of):
    thread = thread_of(HANGS)
    run = thread.live({})
    eventually(Path("child").exists)
    run.stop()
    assert (run.progress.status, run.progress.reason, thread.status) == ("paused", STOPPED, "paused")
    assert thread.attempts("hang")[0].outcome == "stopped"
    eventually(lambda: is_gone(int(Path("child").read_text())))
    assert (thread.resume().status, thread.state["log"]) == ("finished", ["a", "z"])


def test_the_worker_ends_with_its_parent(thread_of):
    thread = thread_of(HANGS)
    program = "import sys; from tests.worker.helpers import Thread; Thread(sys.argv[1], 't', sys.argv[2]).start({})"
    environment = os.environ | {"PYTHONPATH": str(CASES.parent.parent)}
    with subprocess.Popen([sys.executable, "-c", program, thread.db, thread.target], env=environment) as parent:
        eventually(Path("child").exists)
        parent.kill()
    worker = thread.read(lambda it: it.launches[0].pid)
    eventually(lambda: is_gone(worker) and is_gone(int(Path("child").read_text())))
    assert (thread.status, thread.path) == ("paused", ["a"])


@pytest.mark.parametrize(
    ("death", "said"),
    [
        ("sys.exit(4)", "sys.exit(4)"),
        ("os._exit(5)", "code 5"),
        (f"os.kill(os.getpid(), {signal.SIGKILL})", "signal 9"),
    ],
)
def test_a_node_that_ends_the_process_fails_the_run(thread_of, death, said):
    thread = thread_of(f"graph = chain('a', 'die', die=lambda _: {death})")
    progress = thread.start({})
    assert (progress.status, thread.status) == ("failed", "failed")
    assert said in progress.error.message
    assert len(thread.attempts("a")) == 1


def test_several_questions_in_subgraphs_take_falsy_answers(thread_of):
    thread = thread_of("""
        def asks(name): return lambda state: {"log": [(name, interrupt(name))]}
        graph = chain("one", one=asks("one"))
        sub = chain("two", "three", two=asks("two"), three=asks("three")).compile()
        graph.add_node("sub", sub).add_edge(START, "sub")
    """)
    assert thread.start({}).status == "interrupted"
    with pytest.raises(InputError, match=r"waiting for an answer.*one.*two"):
        thread.resume()
    questions = thread.questions
    assert thread.resume({questions["one"]: None, questions["two"]: False}).status == "interrupted"
    assert thread.resume({thread.questions["three"]: ""}).status == "finished"
    assert thread.state["log"] == [["one", None], ["two", False], ["three", ""]]
    assert [attempt.answers for attempt in thread.attempts("one")] == [(), (None,)]


def test_a_mended_router_is_evaluated_again_without_its_node(thread_of):
    source = """
        def once(state):
            os.mkdir("ran")
            return {"n": 1, "log": ["once"]}
        graph = chain("once", once=once).add_node("z", logs("z")).add_node("s", logs("s"))
        graph.add_conditional_edges("once", lambda state: [Send("s", {})])
        def route(state): return "z" if state["m"] else END
        graph.add_conditional_edges("once", route)
    """
    thread = thread_of(source)
    assert thread.start({}).error.kind == "KeyError"
    assert thread.resume().status == "failed"
    thread_of(source.replace('state["m"]', 'state["n"]'))
    assert thread.resume().status == "finished"
    assert thread.state["log"] == ["once", "z", "s"]
    assert [decision.targets for decision in thread.decisions] == [("s",), ("z",)]
    first, _, last = thread.read(lambda it: it.launches)
    assert first.files.keys() == last.files.keys() and first.files != last.files


def test_a_later_turn_and_a_resume_keep_config_context_and_folder(thread_of, tmp_path, monkeypatch):
    thread = thread_of("""
        from langgraph.store.memory import InMemoryStore
        @dataclass
        class Context:
            user: str
        def note(state, config, runtime):
            return {"log": [config["configurable"]["tone"], runtime.context.user, os.getcwd(), bool(runtime.store)]}
        builder = StateGraph(State, context_schema=Context).add_sequence([("a", logs("a")), ("note", note)])
        graph = builder.add_edge(START, "a").compile(store=InMemoryStore())
    """)
    thread.start({}, config={"tone": "dry"}, context={"user": "ada"}, max_steps=1)
    monkeypatch.chdir(tmp_path.parent)
    thread.resume()
    thread.start({"log": ["again"]}, max_steps=1)
    assert thread.state["log"] == ["a", "dry", "ada", str(tmp_path), True, "again", "a"]


def test_an_agent_with_an_async_tool(thread_of):
    thread = thread_of("""
        from langchain.agents import create_agent
        from langchain_core.language_models import GenericFakeChatModel
        from langchain_core.messages import AIMessage
        class Model(GenericFakeChatModel):
            def bind_tools(self, tools, **options): return self
        async def weather(city: str) -> str:
            "Today's weather."
            return "rain"
        call = AIMessage("", tool_calls=[{"name": "weather", "args": {"city": "Ghent"}, "id": "1"}])
        agent = create_agent(Model(messages=iter([call, "Take a coat."])), [weather])
    """)
    assert thread.start({"messages": [{"role": "user", "content": "Hi"}]}, hold=True).status == "finished"
    assert [decision.targets for decision in thread.decisions] == [("tools",), ("model",), ("__end__",)]
    assert [(call.kind, call.output) for call in thread.attempts("tools")[0].calls] == [("tool", "rain")]


def test_a_full_disk_fails_clearly_and_the_run_resumes(thread_of):
    thread = thread_of("""
        import resource, signal
        def fill(state):
            if not os.path.exists("filled"):
                os.mkdir("filled")
                signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
                resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
            return {"log": ["fill"]}
        graph = chain("a", "fill", "z", fill=fill)
    """)
    progress = thread.start({})
    assert (progress.status, progress.error.kind) == ("failed", "DatabaseError")
    assert (thread.resume().status, thread.state["log"]) == ("finished", ["a", "fill", "z"])
    with sqlite3.connect(thread.db) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_dropped_postgres_connection_fails_clearly_and_the_run_resumes(thread_of, postgres_url):
    import psycopg

    thread = thread_of("graph = chain('a', 'b', 'c')", db=postgres_url)
    run = thread.live({}, hold=True, breakpoints=(Breakpoint(kind="before", subject="b"),))
    run.wait(WAIT)
    with psycopg.connect(postgres_url.replace("+psycopg", ""), autocommit=True) as connection:
        connection.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid != pg_backend_pid()"
        )
    run.proceed()
    assert (run.wait(WAIT).error.kind, thread.status) == ("DatabaseError", "failed")
    assert (thread.resume().status, thread.state["log"]) == ("finished", ["a", "b", "c"])
    assert (thread.fork("a", log=["x"]).status, thread.state["log"]) == ("finished", ["x", "b", "c"])
