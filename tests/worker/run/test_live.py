from pathlib import Path

import pytest

from inspector.errors import InputError
from inspector.model.protocol.control import Breakpoint
from tests.worker.helpers import CASES, WAIT, eventually

NESTED = """
    def count(state): return {"n": state["n"] + 1}
    loop = chain("count", count=count).add_conditional_edges("count", lambda s: "count" if s["n"] < 3 else END)
    graph = chain("a", "loop", "z", loop=loop.compile(), a=lambda _: {"n": 0}).compile()
"""
ASYNC_NESTED = NESTED.replace("def count", "async def count")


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
    thread = thread_of(NESTED, restarts=True)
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
            list(FakeListChatModel(responses=["hello"]).stream("hi"))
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


def test_an_answered_question_is_gone_from_the_callers_of_a_paused_subgraph(thread_of):
    thread = thread_of("""
        inner = chain("ask", "z", ask=lambda _: {"text": interrupt("ok?")}).compile()
        graph = chain("outer", outer=chain("inner", inner=inner).compile())
    """)
    thread.start({})
    assert (thread.resume({thread.questions["ok?"]: "yes"}, max_steps=1).status, thread.questions) == ("paused", {})
    assert [visit.task.status for visit in thread.visits()] == ["waiting", "waiting", "finished", "waiting"]
    assert (thread.resume().status, thread.state["text"]) == ("finished", "yes")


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
    thread = thread_of(
        """
        from langgraph.store.memory import InMemoryStore
        @dataclass
        class Context:
            user: str
        def note(state, config, runtime):
            return {"log": [config["configurable"]["tone"], runtime.context.user, os.getcwd(), bool(runtime.store)]}
        builder = StateGraph(State, context_schema=Context).add_sequence([("a", logs("a")), ("note", note)])
        graph = builder.add_edge(START, "a").compile(store=InMemoryStore())
    """,
        restarts=True,
    )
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
