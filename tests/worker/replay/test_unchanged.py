"""With unchanged code, a replay ends in the same state and makes no real call."""

import importlib.util
import runpy
import sys
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from inspector import last_run, record
from inspector.model.protocol.control import Edit
from tests.openai_stand_in import OpenAIStandIn, Reply
from tests.worker.replay.helpers import HELLO, Replayed, opened, source, spent

WAYS = {
    "invoked twice alike": "lambda s: {'log': [MODEL.invoke('a').content, MODEL.invoke('a').content]}",
    "streamed": "lambda s: {'log': [chunk.content for chunk in MODEL.stream('a')]}",
    "batched": "lambda s: {'log': [it.content for it in MODEL.batch(list('abcdefgh'))]}",
    "events": "lambda s: {'text': ''.join(MODEL.stream_events('a', version='v3').text)}",
    "async": "all_async",
    "text model": "lambda s: {'log': [Text().invoke('a'), *Text().batch(['b', 'c'])]}",
    "retriever": "lambda s: {'log': [it.page_content + it.metadata['by'] for it in Shelf().invoke('q')]}",
    "typed result": "lambda s: {'text': price.invoke({'of': 'tea'}).label(), 'log': [type(pair.invoke({})).__name__]}",
    "deep arguments": "lambda s: {'text': deep.invoke({'given': DEEP})}",
    "large": "lambda s: {'text': MODEL.invoke(large.invoke({})).content + large.invoke({})[-8:]}",
    "caught error": "catches",
    "fallback": "lambda s: {'text': Model(reply=fail).with_fallbacks([MODEL]).invoke('a').content}",
    "timed out": "gives_up",
    "a tool's own write": "lambda s: {'text': pushes.invoke({})}",
    "thread id": "lambda s, config: {'text': MODEL.invoke(config['configurable']['thread_id']).content}",
    "subgraphs at once": "lambda s: {'log': [it['log'][-1] for it in inner.batch([{'text': it} for it in 'abcd'])]}",
}
NODES = """
    class Text(LLM):
        _llm_type = property(lambda self: "text")
        def _call(self, prompt, stop=None, run_manager=None, **options):
            return prompt + spend("model")

    class Shelf(BaseRetriever):
        def _get_relevant_documents(self, query):
            return [Document(spend("retriever"), metadata={"by": "Ada"})]

    class Price(BaseModel):
        mark: str
        def label(self):
            return self.mark.upper()

    @tool
    def price(of: str):
        "The price."
        return Price(mark=spend("tool"))

    @tool
    def pair():
        "Two."
        return 1, spend("tool")

    @tool
    def deep(given: dict):
        "Takes anything."
        return spend("tool")

    @tool
    def large():
        "A long text."
        return "x" * 300_000 + spend("tool")

    DEEP = {}
    for _ in range(20):
        DEEP = {"and": [DEEP]}

    class Refused(ValueError):
        def __init__(self, *, code):
            super().__init__(f"refused with {code}")
            self.code = code

    def fail(messages):
        raise Refused(code=secrets.token_hex(2))

    def catches(state):
        try:
            Model(reply=fail).invoke("a")
        except Refused as error:
            return {"log": [error.code, str(error)]}

    @tool
    async def slow():
        "Takes too long."
        spend("tool")
        await asyncio.sleep(600)

    async def gives_up(state):
        try:
            await asyncio.wait_for(slow.ainvoke({}), 2)
        except TimeoutError:
            return {"text": "gave up"}

    @tool
    def pushes():
        "Writes to the state by itself."
        from langgraph.graph.ui import push_ui_message
        push_ui_message("card", {"mark": spend("tool")}, state_key="box")
        return "pushed"

    async def all_async(state):
        replies = await asyncio.gather(MODEL.ainvoke("a"), MODEL.ainvoke("b"))
        chunks = [chunk.content async for chunk in MODEL.astream("c")]
        found = [await look.ainvoke({"what": "d"}), (await Shelf().ainvoke("e"))[0].page_content]
        return {"log": [*(it.content for it in [*replies, *await MODEL.abatch(["f", "g"])]), *chunks, *found]}

    inner = chain("i", i=lambda s: {"log": [MODEL.invoke(s["text"]).content]}).compile()
"""


@pytest.mark.parametrize("way", WAYS)
def test_each_way_of_calling_is_served(thread_of, way):
    thread = thread_of(source(NODES) + f"graph = chain('a', a={WAYS[way]})")
    assert thread.start({"n": 1}).status == "finished"
    made = len(spent())

    assert Replayed(thread).assert_same().tally.reused == made > 0


def test_parallel_tasks_with_one_prompt_each_get_their_own_reply(thread_of):
    thread = thread_of(
        source("""
        import random
        def study(job):
            time.sleep(random.random() / 20)
            return {"log": [(job["n"], MODEL.invoke("the same").content)]}
        builder = StateGraph(State).add_node(study).add_node("sub", chain("x", x=asks("the same")).compile())
        sends = [Send(node, {"n": n}) for node in ("study", "sub") for n in range(4)]
        graph = builder.add_conditional_edges(START, lambda s: sends)
        """)
    )
    thread.start({"n": 0})

    assert Replayed(thread).assert_same().tally.reused == 8


def test_turns_keep_their_config_and_answers_and_the_original_is_untouched(thread_of):
    thread = thread_of(
        source("""
        def ask(state, config):
            draft = MODEL.invoke(config["configurable"]["tone"]).content
            return {"log": [draft, interrupt("first?"), interrupt("second?")]}
        graph = chain("a", "sub", a=ask, sub=chain("deep", deep=lambda s: {"text": interrupt("deep?")}).compile())
        """)
    )
    thread.start({"n": 1}, config={"tone": "warm"})
    for question in ("first?", "second?", "deep?"):
        thread.resume({thread.questions[question]: question.upper()})
    thread.start({"n": 2}, config={"tone": "cold"})
    before = thread.state

    assert Replayed(thread).assert_same().status == "interrupted"
    assert thread.state == before


def test_a_module_starts_afresh_wherever_the_original_went_on_in_a_new_process(thread_of):
    thread = thread_of(
        source("seen = []\ngraph = chain('a', a=lambda s: seen.append(1) or {'n': len(seen)})"), restarts=True
    )
    thread.start({"n": 0})
    thread.start({"n": 0})

    Replayed(thread).assert_same()


def test_a_forked_branch_is_replayed_with_its_edits(thread_of):
    thread = thread_of(source("graph = chain('a', 'b', 'c', a=asks('a'), c=lambda s: asks(s['text'])(s))"))
    thread.start({"text": "old"})
    thread.fork("a", Edit(path="log", value=["typed"]), text="new")
    thread.fork("c", rerun=True)

    assert Replayed(thread).assert_same().tally.reused == 2


def test_it_stops_where_the_original_did(thread_of):
    thread = thread_of(source("graph = chain('a', 'b', 'c', c=asks('c')).compile(interrupt_before=['b'])"))
    thread.start({"n": 1})
    Replayed(thread, "at the pause").assert_same()
    thread.resume(max_steps=1)
    assert Replayed(thread, "at the limit").assert_same().status == "paused"
    thread.start({"n": 2})
    thread.resume()
    assert Replayed(thread).assert_same().status == "finished"


def test_a_failure_and_the_retries_before_a_success_happen_again(thread_of):
    thread = thread_of(
        source("""
        def flaky(messages):
            if open("spent").read().count("model") != 3:
                raise ConnectionError("down")
        def a(state, runtime):
            return {"text": Model(reply=flaky).invoke("a").content, "n": runtime.execution_info.node_attempt}
        builder = StateGraph(State).add_node(a, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
        graph = builder.add_node("b", lambda s: Model(reply=flaky).invoke("b")).add_edge(START, "a").add_edge("a", "b")
        """)
    )
    assert thread.start({"n": 0}).status == "failed"

    assert Replayed(thread).assert_same().status == "failed"
    assert thread.state["n"] == 3


def test_the_functional_api(thread_of):
    thread = thread_of(
        source("""
        @task
        def say(n):
            return MODEL.invoke("the same").content
        @entrypoint()
        def graph(given):
            said = [it.result() for it in [say(n) for n in range(3)]]
            return [*said, interrupt("go on?"), say(9).result()]
        """)
    )
    thread.start({"n": 1})
    thread.resume({thread.questions["go on?"]: "yes"})

    assert Replayed(thread).assert_same().tally.reused == 4


def test_tools_with_artifacts_errors_questions_and_subagents(thread_of):
    thread = thread_of(
        source("""
        class Page(BaseModel):
            number: str
        @tool(response_format="content_and_artifact")
        def fetch():
            "Fetches."
            return "text", Page(number=spend("tool"))
        @tool
        def confirm():
            "Asks."
            return interrupt("sure?") + spend("tool")
        helper = create_agent(once("look", what="x"), [look])
        @tool
        def delegate():
            "Has a subagent do it."
            return helper.invoke({"messages": ["Do it"]})["messages"][-1].content
        steps = [("fetch", {}), ("look", {"wrong": 1}), ("delegate", {}), ("confirm", {})]
        def reply(messages):
            done = sum(it.type == "tool" for it in messages)
            return calls(steps[done][0], **steps[done][1]) if done < len(steps) else None
        graph = create_agent(Model(reply=reply), [fetch, look, confirm, delegate])
        """)
    )
    assert thread.start(HELLO).status == "interrupted"
    Replayed(thread, "waiting").assert_same()
    thread.resume({thread.questions["sure?"]: "yes"})

    assert Replayed(thread).assert_same().unentered == ("delegate",)


def test_ids_that_the_framework_makes_up_do_not_count_even_inside_a_prompt(thread_of):
    thread = thread_of(
        source("""
        def say(state):
            return {"messages": [HumanMessage("Noted"), MODEL.invoke(str(state["messages"]))]}
        graph = chain("a", "b", schema=MessagesState, a=say, b=say)
        """)
    )
    thread.start(HELLO)

    assert Replayed(thread).assert_same().tally.reused == 2


def test_a_program_under_record_with_typed_input_an_edit_and_an_update(thread_of):
    thread = thread_of(
        source("""
        class Verdict(BaseModel):
            ok: bool
        def review(state):
            return {"messages": [MODEL.invoke([*state["messages"], str(interrupt("ok?").ok)])]}
        graph = chain("a", "review", schema=MessagesState, a=lambda s: {}, review=review)
        """)
    )
    names = runpy.run_path("flow.py", run_name="flow")
    graph, config = record(names["graph"].compile(InMemorySaver()), thread.db), {"configurable": {"thread_id": "t"}}
    graph.invoke({"messages": [names["HumanMessage"]("Hi")]}, config)
    graph.invoke({"messages": [("user", "Never mind")]}, config)
    graph.invoke(Command(resume=names["Verdict"](ok=True), update={"messages": [("user", "Also")]}), config)
    graph.update_state(config, {"messages": [AIMessage("Typed")]}, as_node="a")
    graph.invoke(None, config)
    graph.invoke(Command(resume=names["Verdict"](ok=False)), config)

    assert Replayed(thread, target=thread.target).assert_same().tally.reused == 2


def test_a_recorded_agent_is_found_in_its_module_and_a_models_unset_fields_stay_unset(thread_of, monkeypatch):
    thread = thread_of(
        source("""
        class Given(BaseModel):
            text: str
            note: str | None = None
        graph = chain("a", schema=Given, a=lambda s: {"text": MODEL.invoke(s.text).text}).compile(name="typed")
        agent = create_agent(MODEL)
        """)
    )
    spec = importlib.util.spec_from_file_location("recorded_flow", Path("flow.py").resolve())
    monkeypatch.setitem(sys.modules, spec.name, module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)

    for name, given in (("graph", module.Given(text="Hi")), ("agent", HELLO)):
        (graph := record(getattr(module, name), thread.db)).invoke(given)
        thread.name = last_run(graph).thread
        Replayed(thread, name).assert_same()


@pytest.mark.parametrize("how", ["stream", "astream"])
def test_a_streaming_openai_agent_with_structured_output_makes_no_request(thread_of, how):
    replies = Reply(tool_calls=[("look", {"what": "tea"})], usage=(20, 5)), Reply('{"price": 4}', usage=(30, 6))
    with OpenAIStandIn(*replies, Reply('{"price": 5}')) as server:
        thread = thread_of(
            source(f"""
            from langchain.agents.structured_output import ProviderStrategy
            from langchain_openai import ChatOpenAI
            class Quote(BaseModel):
                price: int
            model = ChatOpenAI(**{server.settings}, streaming=True, stream_usage=True)
            class Quoted(MessagesState):
                structured_response: Quote
                second: Quote
            def stream(state):
                return {{"second": list(model.with_structured_output(Quote).stream("Again"))[-1]}}
            async def astream(state):
                return {{"second": [it async for it in model.with_structured_output(Quote).astream("Again")][-1]}}
            agent = create_agent(model, [look], response_format=ProviderStrategy(Quote))
            graph = chain("agent", "again", schema=Quoted, agent=agent, again={how})
            """)
        )
        assert thread.start(HELLO).status == "finished"
        assert [request["stream"] for request in server.requests] == [True] * 3
        server.requests.clear()

        report = Replayed(thread).assert_same()

        assert server.requests == []
    assert (thread.state["structured_response"], thread.state["second"]) == ({"price": 4}, {"price": 5})
    assert (report.tally.reused, report.tally.tokens_saved) == (4, 20 + 5 + 30 + 6 + 11 + 7)
    assert opened(thread).replay_report() is None
