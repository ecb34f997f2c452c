"""Values that outlive their turn, defaults that never apply, and changes that stay in a subgraph."""

import operator
from dataclasses import dataclass
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.graph import END, START, MessagesState
from langgraph.types import Command, Overwrite, Send
from pydantic import BaseModel, Field

from tests.analysis.findings.catalogue import looping, misses, raises, until
from tests.analysis.helpers import State, build, count, nothing, routed


def look_up(state):
    return {"status": "found"} if state["text"] == "known" else {}


def if_status(state):
    return "yes" if state.get("status") else "no"


class Looked(BaseModel):
    text: str = ""
    status: str = ""


def supervised(work, **first):
    route = ("boss", lambda state: END if state.get("status") else "work", ["work", END])
    return build({"boss": first or nothing, "work": work}, [(START, "boss"), route, ("work", "boss")])


def answer(state):
    return {"status": "answered", "messages": [AIMessage(state["messages"][-1].content)]}


def slots(state):
    name, _, value = state["text"].partition("=")
    return {name: value}


KNOWN, OTHER = {"text": "known"}, {"text": "other"}
code = "stale-value"
where = {"node": "decide", "field": "status"}
raises(
    code, "left on a miss", routed(if_status, look_up), KNOWN, OTHER, **where, says='is now "other"', severity="warning"
)
modelled = routed(
    lambda s: "yes" if s.status else "no", lambda s: {"status": "found"} if s.text == "known" else {}, Looked
)
raises(code, "a Pydantic state", modelled, KNOWN, OTHER, **where)
raises(code, "two turns back", routed(if_status, look_up), KNOWN, KNOWN, OTHER, **where, says="written in turn 2")
raises(code, "in a subgraph", build({"sub": routed(if_status, look_up).compile()}), KNOWN, OTHER, **where)
skipping = supervised(lambda state: {"status": state["text"].upper()})
raises(code, "the work is skipped", skipping, KNOWN, OTHER, node="boss", field="status", says="went to END")
chats = ({"messages": ["Hello"]}, {"messages": ["And now?"]})
raises(code, "a chat goes unanswered", supervised(answer), *chats, node="boss", field="status", says="without a reply")
flagging = routed(if_status, lambda state: {"status": "rude"} if "!" in state["messages"][-1].content else {})
raises(
    code, "a flag from a message", flagging, {"messages": ["Oi!"]}, {"messages": ["Sorry"]}, **where, severity="note"
)
tries = looping(count, until(lambda state: state["n"] >= 3))
raises(code, "a count of tries", tries, {}, {}, node="work", field="n", says="began with 3", severity="warning")
gathering = looping(lambda state: {"log": [state["text"]]}, until(lambda state: len(state["log"]) >= 3))
raises(code, "a list of results", gathering, KNOWN, OTHER, node="work", field="log", says="len(log) was 4")
failing = routed(
    lambda s: "yes" if s.get("status", True) else "no", lambda s: {"status": False} if s["text"] == "known" else {}
)
raises(code, "False, set only on a failure", failing, KNOWN, OTHER, **where, severity="warning")
drafting = {
    "decide": lambda s: {"box": {"draft": s["text"]}},
    "yes": nothing,
    "no": lambda s: {"status": bool(s["box"])},
}
approving = build(drafting, [(START, "decide"), ("decide", if_status, ["yes", "no"]), ("no", "yes")])
raises(code, "an approval of another draft", approving, KNOWN, OTHER, **where, says="had read box", severity="warning")
researching = {
    "boss": nothing,
    "work": lambda s: {"status": s["messages"][-1].content},
    "reply": {"messages": [AIMessage("So.")]},
}
edges = [
    (START, "boss"),
    ("boss", lambda s: "reply" if s.get("status") else "work", ["work", "reply"]),
    ("work", "boss"),
]
raises(
    code,
    "old research",
    build(researching, edges),
    *chats,
    node="boss",
    field="status",
    says="has not run",
    severity="note",
)
loading = routed(if_status, nothing).add_node("load", lambda s: {"status": f"user {s['n']}"}).add_edge("no", "load")
misses(code, "made from what has not changed", loading, KNOWN | {"n": 1}, OTHER | {"n": 1})
misses(code, "a count that is reset", tries, {"n": 0}, {"n": 0})
turns = routed(lambda state: "yes" if state["n"] >= 2 else "no", count)
misses(code, "a count of turns", turns, {}, {}, {})
misses(code, "always written", routed(if_status, lambda s: {"status": s["text"] == "known"}), KNOWN, OTHER, KNOWN)
misses(code, "reset by the input", routed(if_status, look_up), KNOWN, OTHER | {"status": None})
misses(code, "a setting of the input", routed(if_status, nothing), KNOWN | {"status": "on"}, OTHER)
copying = routed(if_status, lambda state: {"status": state["score"]})
misses(code, "a setting copied anew", copying, KNOWN | {"score": "on"}, OTHER)
misses(code, "kept on purpose", routed(if_status, lambda s: {} if s.get("status") else look_up(s)), KNOWN, OTHER)
entry = build({"yes": nothing, "no": lambda s: {"status": s["text"]}}, [(START, if_status, ["yes", "no"])])
misses(code, "where the last turn left off", entry, KNOWN, OTHER)
filling = routed(lambda s: "yes" if s.get("status") and s.get("score") else "no", slots)
misses(code, "a form filled over turns", filling, {"text": "status=a"}, {"text": "score=b"})


class Declared(TypedDict, total=False):
    text: str
    n: int = 0
    limit: int = 3
    mode: Annotated[str, Field(default="fast")]


class Child(MessagesState):
    n: int = Field(default=1)


class Summing(BaseModel):
    text: str = ""
    total: Annotated[int, operator.add] = 10
    log: Annotated[list, operator.add] = Field(default_factory=list)


@dataclass
class Seeded:
    text: str = ""
    total: Annotated[int, operator.add] = 10


def declared(node):
    return build({"a": node}, schema=Declared)


code = "default-ignored"
raises(code, "a KeyError", declared(lambda s: {"n": s["n"] + 1}), node="a", field="n", severity="error")
raises(code, "a Field", build({"a": lambda s: {"n": s["n"]}}, schema=Child), node="a", field="n", says="default 1")
raises(code, "None instead", declared(lambda s: {"text": s.get("mode")}), node="a", field="mode", severity="warning")
by_limit = routed(lambda s: "yes" if s["n"] < s["limit"] else "no", {"n": 1}, Declared)
raises(code, "in a router", by_limit, node="decide", field="limit", severity="error")
other_default = routed(lambda s: "yes" if s["n"] < s.get("limit", 0) else "no", {"n": 1}, Declared)
raises(code, "another default", other_default, node="decide", field="limit", says="got 0")
raises(code, "in a subgraph", build({"sub": declared(lambda s: {"n": s["limit"]}).compile()}), node="a", field="limit")
for schema in (Summing, Seeded):
    adding = build({"a": {"total": 1}}, schema=schema)
    raises(code, f"a reducer in {schema.__name__}", adding, {"text": "x"}, node="a", field="total", says="started as 0")
misses(code, "given by the input", declared(lambda s: {"n": s["n"] + 1}), {"n": 0})
misses(code, "written first", build({"a": {"n": 1}, "b": lambda s: {"n": s["n"]}}, schema=Declared))
misses(code, "read with a default", declared(lambda s: {"n": s.get("limit", 3) + s.get("n", 0)}))
misses(code, "the same default", routed(lambda s: "yes" if s.get("limit", 3) > 1 else "no", {"n": 1}, Declared))
misses(code, "an empty start", build({"a": {"log": [1]}}, schema=Summing), {"text": "x"})
misses(code, "a Pydantic default", build({"a": lambda s: {"status": s.text}}, schema=Looked), {"status": "x"})


class Output(TypedDict):
    n: int


class Private(State):
    verdict: str


def forget(state):
    return {"messages": [RemoveMessage(id=state["messages"][0].id)]}


def leaving(**update):
    inner = {
        "work": {"status": "paid"},
        "leave": lambda state: Command(graph=Command.PARENT, goto="next", update=update),
    }
    return build({"sub": build(inner).compile(), "next": nothing}, [(START, "sub")])


def then_reading(sub, field="status"):
    return build({"sub": sub, "next": lambda state: {"text": str(state.get(field))}})


TWO = {"messages": ["One", "Two"]}
PAYING = {"work": {"status": "paid", "n": 1}}
trimmer, payer = build({"forget": forget}).compile(), build(PAYING).compile()
narrow = build(PAYING, output_schema=Output).compile()
code = "lost-in-subgraph"
where = {"node": "sub", "field": "status"}
raises(code, "a removal", build({"sub": trimmer}), TWO, node="sub", field="messages", says='"human: One"', stock=True)
called = build({"sub": lambda state: trimmer.invoke(state)})
raises(code, "a removal, called from a node", called, TWO, node="sub", field="messages", stock=True)
emptied = build({"sub": build({"clear": lambda state: {"table": Overwrite({})}}).compile()})
raises(code, "a key taken out", emptied, {"table": {"a": 1}}, node="sub", field="table")
raises(code, "Command.PARENT", leaving(n=1), {"status": "due"}, **where, says='status is "due"', stock=True)
raises(code, "an output schema", then_reading(narrow), **where, says="output_schema leaves it out")
raises(
    code, "a wrapper", then_reading(lambda state: {"n": payer.invoke(state)["n"]}), **where, says="did not return it"
)
private = build({"work": {"verdict": "ok"}}, schema=Private).compile()
unknown = routed(lambda state: "yes" if state.get("verdict") else "no", private)
raises(code, "not in the parent", unknown, node="decide", field="verdict", says="no such field")
misses(code, "a removal in the parent", build({"sub": payer, "forget": forget}), TWO, stock=True)
misses(code, "in the Command", leaving(status="paid"), {"status": "due"}, stock=True)
sending = {"work": {"status": "paid"}, "leave": lambda state: Command(graph=Command.PARENT, goto=[Send("next", state)])}
misses(code, "in a Send", build({"sub": build(sending).compile(), "next": nothing}, [(START, "sub")]), stock=True)
misses(code, "a shared field", then_reading(payer), stock=True)
misses(code, "a private field", build({"sub": private, "next": count}), stock=True)
misses(code, "left out and not wanted", then_reading(narrow, "n"))
misses(code, "the same name", then_reading(lambda state: {"n": payer.invoke({})["n"]}), {"status": "the parent's"})
