"""Conversations that are replaced, or whose tool calls are malformed or lose their results."""

from typing import Annotated, Any, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, add_messages
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from tests.analysis.findings.catalogue import misses, raises
from tests.analysis.helpers import build, nothing

HELLO = {"messages": [{"role": "user", "content": "Hello"}]}
AGAIN = {"messages": [{"role": "user", "content": "And now?"}]}


class Scripted(BaseChatModel):
    """Gives `first` until a prompt holds a tool's result."""

    first: Any
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        reply = AIMessage("Done.") if any(one.type == "tool" for one in messages) else self.first()
        return ChatResult(generations=[ChatGeneration(message=reply)])


@tool
def tide(bay: str) -> str:
    """Tell the tide."""
    return "low"


def calling(*ids):
    return AIMessage("", tool_calls=[{"name": "tide", "args": {"bay": one}, "id": one} for one in ids or ["c1"]])


def garbled():
    return AIMessage("", invalid_tool_calls=[{"name": "tide", "args": '{"bay": ', "id": "c0", "error": "Cut short"}])


def result(call_id="c1"):
    return ToolMessage("low", tool_call_id=call_id, name="tide")


def says(*messages):
    return {"messages": list(messages)}


def chat(nodes, edges=(), schema=MessagesState):
    return build(nodes, edges, schema)


def agent(model, tools=None, route=tools_condition):
    edges = [(START, "model"), ("model", route, ["tools", END]), ("tools", "model")]
    return chat({"model": model, "tools": tools or ToolNode([tide])}, edges)


def prompted(select, first=calling):
    return lambda state: says(Scripted(first=first).invoke(select(state["messages"])))


class Modelled(BaseModel):
    messages: Annotated[list[AnyMessage], add_messages] = []


code = "invalid-tool-call"
where = {"node": "model", "field": "messages"}
stock_agent = create_agent(Scripted(first=garbled), [tide])
raises(code, "create_agent", stock_agent.builder, HELLO, **where, severity="error", says="Cut short", stock=True)
raises(code, "in a subgraph", chat({"sub": stock_agent}), HELLO, **where, stock=True)
raises(code, "a Pydantic state", chat({"model": says(garbled())}, schema=Modelled), HELLO, **where, says='{\\"bay\\": ')
raises(
    code,
    "in an earlier turn",
    agent(lambda s: says(AIMessage("Hi") if s["messages"][1:] else garbled())),
    HELLO,
    AGAIN,
    **where,
)
beside = agent(
    prompted(list, lambda: calling().model_copy(update={"invalid_tool_calls": garbled().invalid_tool_calls}))
)
raises(code, "beside a valid call", beside, HELLO, **where, severity="warning", stock=True)
text_only = build({"model": lambda state: {"text": Scripted(first=garbled).invoke("Hello").content}})
raises(code, "only its text is kept", text_only, node="model", severity="warning")
misses(code, "answered", chat({"model": says(garbled()), "mend": says(result("c0"))}), HELLO, stock=True)
misses(code, "asked again", chat({"model": says(garbled()), "again": says(calling(), result())}), HELLO, stock=True)
noticed = agent(says(garbled()), route=lambda state: END if state["messages"][-1].invalid_tool_calls else "tools")
misses(code, "a router saw it", noticed, HELLO)
removing = {"model": says(garbled()), "drop": lambda state: says(RemoveMessage(id=state["messages"][-1].id))}
misses(code, "taken out", chat(removing), HELLO, stock=True)
misses(code, "part of the input", chat({"model": says(AIMessage("Hi"))}), says(garbled()), stock=True)


@wrap_model_call
def last_only(request, handler):
    return handler(request.override(messages=request.messages[-1:]))


def reviewed(state):
    interrupt("May I?")
    return says(result())


def handing_over(pick):
    inner = {"model": says(calling()), "leave": lambda s: Command(graph=Command.PARENT, goto="next", update=pick(s))}
    return chat({"first": chat(inner).compile(), "next": says(AIMessage("Here."))}, [(START, "first")])


def removal(*indexes):
    exchange = {"model": says(calling()), "tools": says(result()), "answer": says(AIMessage("Low."))}
    return chat(exchange | {"trim": lambda s: says(*(RemoveMessage(id=s["messages"][at].id) for at in indexes))})


code = "unpaired-tool-call"
field = {"field": "messages"}
raises(code, "a slice", agent(prompted(lambda held: held[-1:])), HELLO, **where, says="messages holds both")
trimming = create_agent(Scripted(first=calling), [tide], middleware=[last_only]).builder
raises(code, "a middleware", trimming, HELLO, **where, says="a result of tide without its call")
filtering = {
    "a": says(calling(), result()),
    "model": prompted(lambda held: [m for m in held if m.type != "tool"], lambda: AIMessage("Hi")),
}
raises(code, "a filter", chat(filtering), HELLO, **where, says="a call of tide without its result")
early = {"a": says(calling()), "model": lambda s: prompted(list)(s) and None}
raises(code, "a model before the tool", chat(early), HELLO, **where, says="before the tool had run")
raises(code, "the call removed", removal(0, 1), HELLO, node="trim", **field, says="took the call of tide", stock=True)
raises(code, "the result removed", removal(2), HELLO, node="trim", **field, says="took the result of", stock=True)
interrupted = agent(lambda s: says(AIMessage("Hi") if s["messages"][1:] else calling()), reviewed)
raises(code, "an input at a review", interrupted, HELLO, AGAIN, node=START, **field, says="A new input", stock=True)
skipped = chat({"model": says(calling()), "decline": says(AIMessage("No."))}, schema=Modelled)
raises(code, "the tools skipped", skipped, HELLO, node="decline", **field, says="never got a result", stock=True)
halved = chat({"model": says(calling("c1", "c2")), "tools": says(result()), "answer": says(AIMessage("Low."))})
raises(code, "one of two answered", halved, HELLO, node="tools", **field, says="but not its call of tide", stock=True)
wrong_id = chat({"model": says(calling()), "tools": says(result("tide"))})
raises(code, "a wrong id", wrong_id, HELLO, node="tools", **field, says="has the id 'c1'", stock=True)
raises(
    code,
    "a handoff",
    handing_over(lambda s: says(result())),
    HELLO,
    node="first",
    **field,
    says="inside the subgraph",
    stock=True,
)
raises(code, "in a subgraph", chat({"sub": skipped.compile()}), HELLO, node="decline", **field, stock=True)
raw = {
    "role": "assistant",
    "content": None,
    "tool_calls": [{"id": "c1", "function": {"name": "tide", "arguments": "{}"}}],
}
openai_style = build({"model": {"log": [raw]}, "decline": {"log": [{"role": "assistant", "content": "No."}]}})
raises(code, "plain dicts", openai_style, {"log": HELLO["messages"]}, node="decline", field="log", stock=True)
misses(code, "a sound agent", agent(prompted(list)), HELLO, AGAIN, stock=True)
misses(code, "trimmed at a turn", agent(prompted(lambda held: held[-3:])), HELLO)
misses(code, "removed together", removal(1, 2), HELLO, stock=True)
misses(code, "waiting for a review", interrupted, HELLO, stock=True)
misses(code, "a whole handoff", handing_over(lambda s: says(*s["messages"], result())), HELLO, stock=True)
misses(code, "a call as the answer", chat({"model": says(calling())}), HELLO, stock=True)
misses(code, "a log of results", build({"a": {"log": [result()]}, "b": {"log": [result("c2")]}}), stock=True)
mended = chat({"mend": lambda s: says(RemoveMessage(id=s["messages"][0].id))})
misses(code, "mended first", mended, says(calling(), HumanMessage("Never mind")), stock=True)


class Plain(TypedDict, total=False):
    messages: list
    history: Annotated[list, add_messages]


class PlainModel(BaseModel):
    messages: list[AnyMessage] = []


def by_hand(state):
    return says(*state["messages"], AIMessage("Hi"))


code = "history-replaced"
replying = {"model": says(AIMessage("Hi"))}
raises(
    code,
    "two turns",
    chat(replying, schema=Plain),
    HELLO,
    AGAIN,
    **where,
    says="the input in step",
    severity="warning",
    stock=True,
)
raises(code, "a last reply", chat(replying, schema=Plain), HELLO, **where, severity="note")
looped = chat({"model": says(calling()), "tools": says(result())}, schema=PlainModel)
raises(
    code,
    "a Pydantic state",
    looped,
    says(HumanMessage("Hi")),
    **where,
    says="tools in step 2",
    severity="warning",
    stock=True,
)
raises(code, "short forms", chat({"model": says(("ai", "Hi"))}, schema=Plain), says(("user", "Hello")), **where)
raises(
    code, "by the input alone", chat({"model": by_hand}, schema=Plain), HELLO, AGAIN, node=START, **field, stock=True
)
raises(code, "in a subgraph", chat({"sub": looped.compile()}), HELLO, **where)
pairs = chat({"model": says(HumanMessage("Hi"), AIMessage("Hello"))}, schema=Plain)
other_pair = says(HumanMessage("Who?"), AIMessage("Me"))
raises(code, "a question with its reply", pairs, other_pair, **where, stock=True)
briefed = (says(SystemMessage(f"Today is {day}"), HumanMessage(day)) for day in ("Monday", "Friday"))
raises(code, "an input with instructions", chat({"model": by_hand}, schema=Plain), *briefed, node=START, **field)
misses(code, "a reducer", chat(replying), HELLO, AGAIN, stock=True)
misses(code, "added by hand", chat({"model": by_hand}, schema=Plain), HELLO, stock=True)
misses(
    code,
    "sent whole",
    chat({"model": by_hand}, schema=Plain),
    HELLO,
    says(*HELLO["messages"], ("ai", "Hi"), ("user", "More")),
)
summarised = {
    "model": by_hand,
    "ask": lambda s: says(*s["messages"], HumanMessage("Sum up")),
    "sum": says(AIMessage("In short")),
}
misses(code, "a summary", chat(summarised, schema=Plain), HELLO, stock=True)
prompts = {name: says(SystemMessage(name), HumanMessage(f"Do {name}")) for name in "ab"}
misses(code, "a prompt built afresh", chat(prompts, schema=Plain), stock=True)
latest = {"a": says(calling()) | {"history": [calling()]}, "b": says(result()) | {"history": [result()]}, "c": nothing}
misses(code, "kept in another field", chat(latest, schema=Plain), stock=True)
