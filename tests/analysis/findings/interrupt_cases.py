"""Questions that are dropped, caught, or answered in vain; and runs that fail."""

from contextlib import suppress
from contextvars import Context

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphBubbleUp
from langgraph.func import task
from langgraph.graph import START
from langgraph.types import Command, interrupt

from tests.analysis.findings.catalogue import misses, raises
from tests.analysis.findings.conversation_cases import AGAIN, HELLO, Scripted, calling, tide
from tests.analysis.helpers import build, count, nothing


def ask(state):
    return {"status": interrupt("May I?")}


asking = build({"a": count, "ask": ask, "b": count})
nested = build({"sub": asking.compile()})

code = "abandoned-interrupt"
raises(code, "once", asking, {}, {"text": "yes"}, node="ask", says='"May I?"', severity="warning", stock=True)
raises(code, "again and again", asking, {}, {}, {}, Command(resume="yes"), node="ask", says="2 times", stock=True)
raises(code, "in a subgraph", nested, {}, {}, node="ask", stock=True)
raises(code, "beside another node", build({"ask": ask, "b": count}, [(START, "ask"), (START, "b")]), {}, {}, node="ask")
review = create_agent(Scripted(first=calling), [tide], middleware=[HumanInTheLoopMiddleware({"tide": True})]).builder
raises(code, "a review", review, HELLO, AGAIN, node="HumanInTheLoopMiddleware.after_model", stock=True)
misses(code, "answered first", asking, {}, Command(resume="yes"), {}, stock=True)
misses(code, "answered in a subgraph", nested, {}, Command(resume="yes"), {}, stock=True)
misses(code, "a turn after a failure", build({"a": lambda state: 1 / 0}), {}, {}, stock=True)


def careless(inner):
    def node(state):
        try:
            return inner(state)
        except Exception as error:
            return {"text": f"Failed: {error}"}

    return node


def silent(inner):
    def node(state):
        with suppress(Exception):
            inner(state)

    return node


def wrapping(state):
    try:
        return ask(state)
    except Exception as error:
        raise RuntimeError("No answer") from error


def careful(state):
    try:
        return ask(state)
    except GraphBubbleUp:
        raise
    except Exception:
        return {}


@tool("tide")
def asking_tide(bay: str) -> str:
    """Tell the tide, if allowed."""
    return interrupt("May I?")


@wrap_tool_call
def guard(request, handler):
    try:
        return handler(request)
    except Exception as error:
        return ToolMessage(str(error), tool_call_id=request.tool_call["id"])


def on_its_own_thread(state):
    graph, config = asking.compile(InMemorySaver()), {"configurable": {"thread_id": "own"}}
    return {"text": Context().run(graph.invoke, {}, config)["__interrupt__"][0].value}


code = "swallowed-interrupt"
raises(code, "in a node", build({"a": careless(ask)}), node="a", says="node caught", severity="error", stock=True)
raises(code, "leaving no text", build({"a": silent(ask)}), node="a", says='asked "May I?"')
raises(code, "raised as another error", build({"a": wrapping}), node="a", says="the node failed")
guarded = create_agent(Scripted(first=calling), [asking_tide], middleware=[guard]).builder
raises(code, "a middleware", guarded, HELLO, node="tools", says="guard caught", stock=True)
raises(code, "inside a subgraph", build({"sub": build({"a": silent(ask)}).compile()}), node="a")
raises(code, "around a subgraph", build({"a": silent(asking.compile().invoke)}), node="a", says="ask asked", stock=True)
misses(code, "a task pauses all the same", build({"a": silent(lambda state: task(ask)(state).result())}))
misses(code, "raised again", build({"a": careful}), {}, Command(resume="yes"), stock=True)
misses(code, "a subgraph that asks", nested, {}, Command(resume="yes"), stock=True)
misses(code, "a task that asks", build({"a": lambda state: task(ask)(state).result()}), {}, Command(resume="yes"))
misses(code, "another error caught", build({"a": careless(lambda state: 1 / 0)}), stock=True)
misses(code, "a graph on its own thread", build({"a": on_its_own_thread}))

counting = build({"ask": lambda state: {"n": int(interrupt("How many?"))}})
code = "answer-ignored"
raises(
    code, "after a failure", counting, {}, Command(resume="two"), Command(resume="2"), node="ask", says='answered "2"'
)
misses(code, "the same answer again", counting, {}, Command(resume="two"), Command(resume="two"))
twice = build({"ask": lambda state: {"items": [interrupt("First?"), interrupt("Second?")]}})
misses(code, "two questions", twice, {}, Command(resume="a"), Command(resume="b"), stock=True)
misses(
    code,
    "two questions in a subgraph",
    build({"sub": twice.compile()}),
    {},
    Command(resume="a"),
    Command(resume="b"),
    stock=True,
)
misses(code, "a later turn", asking, {}, Command(resume="a"), {}, Command(resume="b"), stock=True)

code = "run-failed"
dividing = build({"a": nothing, "b": lambda state: 1 / 0})
raises(code, "a node's error", dividing, node="b", says="failed in b: ZeroDivisionError", severity="error", stock=True)
raises(code, "in a subgraph", build({"sub": dividing.compile()}), node="b", stock=True)
raises(code, "the limit, with no loop", build({f"n{at}": count for at in range(45)}), says="GraphRecursionError")
misses(code, "its cause is named", build({"a": {"n": 1}, "b": {"n": 2}}, [(START, "a"), (START, "b")]))
misses(code, "a later turn went well", build({"a": lambda state: {"score": 1 / state["n"]}}), {"n": 0}, {"n": 1})
