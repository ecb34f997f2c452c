"""A run that the page holds is the same run: it makes the same requests, and has the same time for its work."""

import asyncio
import runpy
from pathlib import Path

import pytest

from inspector.model.protocol.control import Breakpoint
from tests.openai_stand_in import OpenAIStandIn, Reply
from tests.worker.helpers import WAIT, eventually

MODELS = """
    from langchain_openai import ChatOpenAI
    model = ChatOpenAI(**{settings})
    def weather(city: str):
        "Today's weather."
    def told(reply):
        return {{"log": [[reply.content, [call["args"] for call in reply.tool_calls], reply.usage_metadata]]}}
    def invoked(state): return told(model.bind_tools([weather]).invoke("one"))
    async def awaited(state): return told(await model.ainvoke("two"))
    def refused(state):
        try: model.invoke("three")
        except Exception as error: return {{"log": [error.status_code]}}
    def streamed(state):
        first, *rest = model.stream("four", stream_usage=True)
        return told(first + rest)
    def waits(state):
        text = "".join(chunk.content for chunk in model.stream("five"))
        while not os.path.exists("go"): time.sleep(0.01)
        return {{"log": [text]}}
    nodes = dict(invoked=invoked, awaited=awaited, refused=refused, streamed=streamed, waits=waits)
    graph = chain(*nodes, **nodes).compile()
"""


def test_models_get_the_same_requests_and_only_streamed_ones_show_tokens(thread_of):
    replies = [Reply(tool_calls=[("weather", {"city": "Ghent"})]), "Rain.", Reply(status=429), "A coat.", "Good bye."]
    with OpenAIStandIn(*replies, *replies) as server:
        thread = thread_of(MODELS.format(settings=server.settings))
        run = thread.live({}, hold=True)
        eventually(lambda: run.progress.nodes == ("waits",) and run.progress.streamed == "Good bye.")
        Path("go").touch()
        assert run.wait(WAIT).status == "finished"
        plain = asyncio.run(runpy.run_path(thread.target)["graph"].ainvoke({}))
    assert server.requests[:5] == server.requests[5:]
    assert [request["stream"] for request in server.requests[:5]] == [False, False, False, True, True]
    assert thread.state == plain
    assert plain["log"][0][2]["total_tokens"] == 18


# The branch `slow` ends only by its own timeout, when the others have been held for longer than theirs.
TIMED = """
    from langgraph.types import TimeoutPolicy
    LIMIT = 5
    async def work(state): return {"log": ["work"]}
    def handler(state): return {"log": ["handled"]}
    def limited(node, **options):
        builder = StateGraph(State).add_node("work", node, error_handler=handler, **options)
        return builder.add_edge(START, "work").compile()
    def stepwise(node):
        graph = chain("work", work=node).add_node("quick", lambda state: None).add_edge(START, "quick").compile()
        graph.step_timeout = LIMIT
        return graph
    inner = chain("work", work=work).compile()
    async def calls(state): return await inner.ainvoke({})
    async def waits_for(state): return await asyncio.wait_for(inner.ainvoke({}), LIMIT)
    plain_steps = stepwise(logs("work"))
    branches = {
        "run": limited(work, timeout=LIMIT),
        "idle": limited(work, timeout=TimeoutPolicy(idle_timeout=LIMIT)),
        "run_above": limited(calls, timeout=LIMIT),
        "idle_above": limited(calls, timeout=TimeoutPolicy(idle_timeout=LIMIT)),
        "step": stepwise(work),
        "step_above": stepwise(calls),
        "plain_step": lambda state: plain_steps.invoke({}),
        "own": waits_for,
    }
    async def hangs(state):
        try: await asyncio.Event().wait()
        finally: os.mkdir("outlasted")
    def too_slow(state): return {"log": ["too slow"]}
    builder = StateGraph(State)
    for name, node in branches.items():
        builder.add_node(name, node).add_edge(START, name)
    slow = StateGraph(State).add_node("hangs", hangs, timeout=LIMIT + 3, error_handler=too_slow)
    graph = builder.add_node("slow", slow.add_edge(START, "hangs").compile()).add_edge(START, "slow")
"""


@pytest.mark.filterwarnings("ignore:Using `step_timeout`")
def test_time_at_a_breakpoint_counts_against_no_timeout_but_a_branch_that_runs_on_keeps_its_own(thread_of):
    thread = thread_of(TIMED)
    scopes = [(name,) for name in ("run", "idle", "step", "plain_step", "own")]
    scopes += [(name, "work") for name in ("run_above", "idle_above", "step_above")]
    points = tuple(Breakpoint(kind="before", subject="work", scope=scope) for scope in scopes)
    run = thread.live({}, hold=True, breakpoints=points)
    eventually(Path("outlasted").exists)
    progress = run.wait(WAIT)
    assert (progress.held, progress.nodes.count("work")) == (True, 8)
    run.proceed()
    assert run.wait(WAIT).status == "finished"
    assert sorted(thread.state["log"]) == ["too slow", *["work"] * 8]


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_the_outermost_step_timeout_spares_a_held_step_and_still_ends_a_slow_one(thread_of, kind):
    thread = thread_of(f"""
        import threading
        LIMIT = 2
        def first(state):
            threading.Timer(LIMIT + 1, os.mkdir, ["outlasted"]).start()
        {kind} slow(state):
            {"await asyncio" if kind == "async def" else "time"}.sleep(LIMIT + 1)
        graph = chain("first", "held", "slow", first=first, slow=slow).compile()
        graph.step_timeout = LIMIT
    """)
    run = thread.live({}, hold=True, breakpoints=(Breakpoint(kind="before", subject="held"),))
    assert run.wait(WAIT).nodes == ("held",)
    eventually(Path("outlasted").exists)
    run.proceed()
    assert run.wait(WAIT).error.kind == "TimeoutError"
    assert thread.path[:2] == ["first", "held"]
