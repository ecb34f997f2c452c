"""For every code, graphs that raise it and near misses that do not."""

import enum
import itertools
import operator
import random
import re
import threading
from typing import Annotated, Literal, TypedDict

import pytest
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import PydanticToolsParser
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables import RunnableParallel
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_core.tools import StructuredTool, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph import END, START, MessagesState
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, Overwrite, Send, interrupt
from pydantic import BaseModel, SecretStr

from inspector.analysis.findings import CODES, diagnose, diagnose_all
from tests.analysis.findings import conversation_cases, interrupt_cases, turn_cases  # noqa: F401 (they fill the lists)
from tests.analysis.findings.catalogue import MISSED, RAISED, STOCK, STOCK_MISSED, found, looping, misses, raises, until
from tests.analysis.helpers import State, build, count, nothing, routed

pytestmark = pytest.mark.filterwarnings("ignore:.*(RunnableWithMessageHistory|InMemoryChatMessageHistory)")


def parallel(**nodes):
    return build(nodes, [(START, name) for name in nodes])


def clear_after_first(state):
    return {"log": [] if state.get("n") else ["problem"], **count(state)}


def retry(state):
    if state.get("n", 0) >= 3:
        return END
    return "work" if state["status"] == "failed" else END


def while_problems(state):
    return "work" if state["log"] and state["n"] < 5 else END


def poll(state):
    return {"status": "done" if state.get("n", 0) > 20 else "pending", **count(state)}


def ask_again(state):
    return {"status": interrupt("Again?")}


is_done = until(lambda state: state["status"] == "done")
code = "stuck-loop"
raises(code, "same value", looping({"status": "busy"}, is_done), node="work", field="status", says='stayed "busy"')
raises(
    code,
    "futile write",
    looping(clear_after_first, until(lambda s: not s["log"])),
    node="work",
    field="log",
    says="no effect",
)
raises(
    code,
    "idle counter",
    looping({"status": "failed"}, retry),
    node="work",
    field="n",
    says="No node in the loop writes n",
)
raises(code, "out of tries", looping(clear_after_first, while_problems), node="work", field="log", severity="warning")
raises(
    code, "in a subgraph", build({"sub": looping({"status": "busy"}, is_done).compile()}), node="work", field="status"
)
raises(
    code, "no exit", build({"a": nothing, "b": nothing}, [(START, "a"), ("a", "b"), ("b", "a")]), node="b", stock=True
)
far = looping(lambda state: {"status": "busy", **count(state)}, until(lambda s: s["status"] == "done" or s["n"] > 999))
raises(code, "a far limit", far, node="work", field="status", says='stayed "busy"', severity="error")


def redraft(state):
    return {"text": state.get("text", "") + "more ", "score": len(state.get("text", "")) % 3}


forgetful = looping(redraft, until(lambda state: state["score"] > 5 or state["n"] >= 3))
raises(code, "a forgotten count", forgetful, {"n": 0}, node="work", field="n", says="the router after work")


def counts_itself(state):
    state["n"] += 1
    if state["n"] > 3:
        return END
    return "work" if state["text"] else END


raises(code, "a count in the router", looping(redraft, counts_itself), {"n": 0}, node="work", field="n")
erring = looping(count, until(lambda s: s["n"] >= 100 or s["total"] > 3))
raises(code, "a count of errors is not to blame", erring, node="work", field="n", says="total stayed 0")
misses(code, "polling that ends", looping(poll, is_done))
long = looping(count, until(lambda state: state["n"] >= 100))
raises(code, "a long count", long, node="work", field="n", says="n was 1, 2, 3, 4, …", severity="error")
raises(code, "in an earlier turn", long, {}, {"n": 99}, node="work", field="n", says="raise recursion_limit")
past = looping(lambda state: {"n": state["n"] - 3}, until(lambda state: state["n"] == 0))
raises(code, "past its exit", past, {"n": 10}, node="work", field="n", says="Test with <=")
raises(code, "past its exit in a subgraph", build({"sub": past.compile()}), {"n": 10}, node="work", field="n")
commanded = build({"work": lambda s: Command(update=count(s), goto=END if s.get("n") == -1 else "work")})
raises(code, "a Command", commanded, node="work", field="n", says="by n == -1, and n was")
ring = [f"n{number}" for number in range(24)]
edges = [*itertools.pairwise([START, *ring]), (ring[-1], lambda state: END if state["n"] < 0 else "n0", ["n0", END])]
raises(code, "a long lap", build(dict.fromkeys(ring, count), edges), node="n23", field="n", says="after 1 turn")
misses(code, "a long line", build({f"n{number}": count for number in range(45)}))
misses(code, "a count that ends", looping(count, until(lambda state: state["n"] >= 30)))
misses(code, "tries used up", looping(lambda state: {"status": "failed", **count(state)}, retry))
misses(code, "a person answers", looping(ask_again, is_done), {}, *[Command(resume="more")] * 12)


class Verdict(enum.Enum):
    PASS = "pass"


class Typed(TypedDict, total=False):
    status: Literal["ok", "failed"]
    cost: float
    sentiment: float
    duration: float


def when(test, schema=State, **update):
    return routed(lambda state: "yes" if test(state) else "no", update, schema)


ROUTES = {"refund": "yes"}
code = "out-of-reach"
for name, graph in {
    "fraction against percent": when(lambda s: s["score"] < 70, score=0.9),
    "percent against fraction": when(lambda s: s["score"] <= 0.5, score=35),
    "full marks against percent": when(lambda s: s["score"] < 70, score=1.0),
    "text against bool": when(lambda s: s["score"] is True, score="true"),
    "text against number": when(lambda s: s["score"] == 200, score="200"),
    "enum against text": when(lambda s: s["score"] == "pass", score=Verdict.PASS),
    "false as text": when(lambda s: s["score"], score="false"),
    "case": when(lambda s: s["score"] != "approved", score="Approved\n"),
    "inflection": when(lambda s: s["score"] in ("approve", "accept"), score="approved"),
    "slip": when(lambda s: s["score"] == "recieved", score="received"),
    "digits as text": when(lambda s: s["score"] >= "80", score="100"),
    "key of a table": routed(lambda s: ROUTES.get(s["score"], "no"), {"score": "Refund"}),
    "role": when(lambda s: s["score"] == "assistant", score="ai"),
    "case of a prefix": routed(lambda s: "yes" if s["score"].startswith("yes") else "no", {"score": "Yes, it is"}),
    "case within text": when(lambda s: "urgent" in s["score"], score="URGENT: call back"),
}.items():
    raises(code, name, graph, node="decide", field="score")
raises(
    code,
    "outside its Literal",
    when(lambda s: s["status"] == "success", Typed, status="ok"),
    node="decide",
    field="status",
)
mood = when(lambda s: s["sentiment"] > 70, Typed, sentiment=0.9)
raises(code, "a name with time in it", mood, node="decide", field="sentiment")
marks = looping(lambda s: {"score": 7 + s.get("n", 0), **count(s)}, until(lambda s: s["score"] > 80 or s["n"] > 2))
raises(code, "marks out of ten", marks, node="work", field="score")
misses(
    code,
    "low marks",
    looping(lambda s: {"score": s["score"] + 1}, until(lambda s: s["score"] > 80 or s["score"] > 2)),
    {"score": 0},
)
misses(code, "a name with ratio in it", when(lambda s: s["duration"] > 30, Typed, duration=0.4))
misses(
    code,
    "a running total",
    looping(lambda s: {"n": s["n"] + 0.25}, until(lambda s: s["n"] > 50 or s["n"] > 0.6)),
    {"n": 0},
)
misses(code, "a low score", when(lambda s: s["score"] >= 80, score=35))
misses(code, "a small cost", when(lambda s: s["cost"] > 50, Typed, cost=0.02))
misses(code, "a folded key", routed(lambda s: ROUTES.get(s["status"].lower(), "no"), {"status": "Refund"}))
misses(code, "a counter", when(lambda s: s["n"] >= 50, n=1))
misses(code, "an opposite", when(lambda s: s["status"] == "valid", status="invalid"))
misses(code, "a numbered name", when(lambda s: s["status"] == "stage_1", status="stage_2"))
misses(code, "either type", when(lambda s: s["status"] is True or s["status"] == "yes", status="no"))

mapped = [(START, "a"), ("a", lambda state: state["status"], {"go": "b"})]
raises("unmapped-route", "no such key", build({"a": {"status": "Go"}, "b": nothing}, mapped), node="a", field="status")
misses("unmapped-route", "a key", build({"a": {"status": "go"}, "b": nothing}, mapped))

unmapped = [(START, "a"), ("a", lambda state: state["status"])]
raises("unknown-target", "router", build({"a": {"status": "bb"}, "b": nothing}, unmapped), node="a", field="status")
raises("unknown-target", "goto", build({"a": lambda state: Command(goto="c")}), node="a", severity="error")
astray = build({"work": nothing}, [(START, lambda state: [Send("work", {}), Send("works", {})], ["work"])])
raises("unknown-target", "one Send of two", astray, node=START, says='a Send to "works"')
misses("unknown-target", "END", build({"a": {"status": END}}, unmapped))


def goto_b(state) -> Command[Literal["b"]]:
    return Command(goto="b")


raises("undeclared-targets", "router", build({"a": {"status": END}}, unmapped), node="a", severity="note")
misses("undeclared-targets", "annotated", build({"a": goto_b, "b": nothing}, [(START, "a")]))

code = "goto-and-edge"
raises(code, "another node", build({"a": goto_b, "b": nothing, "c": nothing}, [(START, "a"), ("a", "c")]), node="a")
raises(code, "END", build({"a": lambda state: Command(goto=END), "b": nothing}), node="a")
to_parent = build({"leave": lambda state: Command(graph=Command.PARENT, goto="b")}).compile()
raises(
    code, "from a subgraph", build({"a": to_parent, "b": nothing, "c": nothing}, [(START, "a"), ("a", "c")]), node="a"
)
misses(code, "the same node", build({"a": goto_b, "b": nothing}))
misses(code, "an update only", build({"a": lambda state: Command(update={"n": 1}), "b": nothing}))


class Private(TypedDict, total=False):
    n: int
    scratch: str


code = "dropped-key"
raises(code, "misspelt", build({"a": {"stauts": "ok"}}), node="a", field="stauts", says="Did you mean status")
raises(code, "in a Command", build({"a": lambda state: Command(update={"extra": 1})}), node="a", field="extra")
misses(code, "a subgraph's own field", build({"sub": build({"a": {"scratch": "x"}}, schema=Private).compile()}))
misses(code, "a Send's argument", build({"a": lambda job: job}, [(START, lambda state: Send("a", {"job": 1}), ["a"])]))

raises("unset-field", "never written", when(lambda s: s.get("status"), n=1), node="decide", field="status")
raises(
    "unset-field", "not declared", when(lambda s: s.get("stauts", "new") == "ok", n=1), node="decide", field="stauts"
)
misses("unset-field", "a default", when(lambda s: s.get("status", "new") == "ok", n=1))
misses("unset-field", "a default limit", when(lambda s: s["n"] < s.get("score", 3), n=1))
misses("unset-field", "a false default", when(lambda s: s.get("status", False), n=1))
misses("unset-field", "written later", looping(count, until(lambda state: state.get("n", 0) > 1)))


def narrow(state: Private):
    return "yes" if state.get("status") else "no"


code = "hidden-field"
raises(code, "the router's schema", routed(narrow, {"status": "ok"}), node="decide", field="status")
inner = when(lambda state: state.get("status"), Private, n=1).compile()
raises(code, "a subgraph's schema", build({"a": {"status": "ok"}, "sub": inner}), node="decide", field="status")
misses(code, "nothing to hide", routed(narrow, {"n": 1}))


def append(state):
    state["items"].append(3)


def extend(old, new):
    old.extend(new)
    return old


def assign_and_return(state):
    state["n"] = 1
    return state


class Extended(TypedDict):
    log: Annotated[list, extend]


code = "in-place-change"
raises(code, "node", build({"a": append}), {"items": [1]}, node="a", field="items", severity="warning", stock=True)
raises(code, "router", when(lambda s: s["items"].pop(), n=1), {"items": [1, 2]}, node="decide", field="items")
two_writers = build({"a": {"log": [1]}, "b": {"log": [2]}}, schema=Extended)
raises(code, "reducer", two_writers, {"log": [0]}, node="a", field="log", says="extend")
for name, other, severity in (("reads it", lambda s: {"n": len(s["items"])}, "warning"), ("does not", count, "note")):
    beside = parallel(a=lambda state: append(state) or {"items": state["items"]}, b=other)
    raises(code, f"a sibling {name}", beside, {"items": [1]}, node="a", field="items", severity=severity)
shuffle = build({"a": lambda state: random.Random(1).shuffle(state["items"])})
raises(code, "library", shuffle, {"items": list(range(9))}, node="a", field="items")
appended = build({"a": lambda state: append(state) or {"items": state["items"]}})
raises(code, "returned as well", appended, {"items": [1]}, node="a", field="items", severity="note", says="shared")
unreturned = build({"a": lambda state: assign_and_return(state) and None}, schema=Private)
raises(code, "set and not returned", unreturned, node="a", field="n", severity="warning", says="its own copy")
misses(code, "a number set and returned", build({"a": assign_and_return}, schema=Private), {"n": 0})
misses(code, "a list set and returned", build({"a": lambda s: s.update(items=[*s["items"], 2]) or s}), {"items": [1]})
misses(code, "a copy", build({"a": lambda state: list(state["items"]).append(3)}), {"items": [1]})

code = "write-conflict"
both = parallel(a={"n": 1, "log": [1]}, b={"n": 2, "log": [2]})
raises(code, "two nodes", both, node="b", field="n", says="a wrote 1 and b wrote 2", stock=True)
sends = build({"a": {"n": 1}}, [(START, lambda state: [Send("a", {}), Send("a", {})], ["a"])])
raises(code, "two Sends", sends, node="a", field="n")
raises(code, "in a subgraph", build({"sub": both.compile()}), node="b", field="n", severity="error")
misses(code, "a reducer", parallel(a={"log": [1]}, b={"log": [2]}))
misses(code, "another failure", parallel(a={"log": [1]}, b={"log": [2]}, c=lambda state: 1 / 0))


class Summed(TypedDict):
    n: Annotated[int, operator.add]
    text: Annotated[str, operator.add]


code = "duplicated-items"
whole = build({"a": lambda state: {"log": [*state["log"], "new"]}})
raises(code, "the whole list", whole, {"log": ["old"]}, node="a", field="log", stock=True)
raises(code, "the whole state", build({"a": lambda state: state}), {"log": ["old"]}, node="a", field="log")
raises(
    code, "a filtered list", build({"a": lambda s: {"log": s["log"][1:]}}), {"log": [1, 2, 3]}, node="a", field="log"
)
raises(
    code, "a subgraph", build({"a": build({"b": nothing}).compile()}), {"log": [1]}, node="a", field="log", stock=True
)
raises(
    code,
    "text",
    build({"a": lambda s: {"text": s["text"] + "b"}}, schema=Summed),
    {"text": "a"},
    node="a",
    field="text",
)
raises(code, "a sum", looping(count, until(lambda state: state["n"] > 9), Summed), node="work", field="n")
raises(code, "a sum, once", build({"a": lambda s: {"n": s["n"] + 5}}, schema=Summed), {"n": 9}, node="a", field="n")
misses(code, "interest", build({"a": lambda s: {"n": s["n"] // 2}}, schema=Summed), {"n": 9})
history = ({"messages": ["Hi", ("ai", "Hello")]}, {"messages": ["Hi", ("ai", "Hello"), "Bye"]})
raises(
    code, "a conversation sent again", build({"a": nothing}), *history, node=START, field="messages", says="Send only"
)
misses(code, "a greeting sent again", build({"a": nothing}), {"messages": ["Hi"]}, {"messages": ["Hi"]})
ticks = looping(
    lambda state: {"log": ["tick"], "n": len(state["log"]), "total": 1}, until(lambda state: state["n"] > 3)
)
misses(code, "a line logged on each visit", ticks)
raises(code, "all but one", build({"a": lambda s: {"log": s["log"][1:]}}), {"log": [1, 2]}, node="a", field="log")
misses(code, "the last item again", build({"a": lambda state: {"log": [state["log"][-1]]}}), {"log": ["go"]})


def extended(state):
    lines = list(state["log"])
    lines.append("new")
    return {"log": lines[:-1]}


def extends_only_when_told(state):
    return {"log": state["log"] + ["new"]} if state.get("n") else {"log": ["go"] if state["log"] else []}


raises(code, "by way of a variable", build({"a": extended}), {"log": ["old"]}, node="a", field="log")
misses(code, "a branch that did not run", build({"a": extends_only_when_told}), {"log": ["go"]})
misses(code, "two nodes agree", build({"a": {"log": ["yes"]}, "b": {"log": ["yes"]}}))
misses(code, "messages by id", build({"a": lambda state: state}), {"messages": ["hi"]})
misses(code, "Overwrite", build({"a": lambda state: {"log": Overwrite([*state["log"], 2])}}), {"log": [1]})

NODES = dict.fromkeys(["short", "long", "longer", "join", "after"], nothing)
FAN = [(START, "short"), (START, "long"), ("long", "longer"), ("join", "after")]
code = "join-repeats"
raises(code, "uneven branches", build(NODES, [*FAN, ("short", "join"), ("longer", "join")]), node="join", stock=True)
misses(code, "a real join", build(NODES, [*FAN, (["short", "longer"], "join")]))
misses(code, "even branches", build(NODES, [*FAN, ("short", "join"), ("long", "join")]))
again = ("join", lambda state: ["short", "long"] if state["n"] < 3 else END, ["short", "long", END])
misses(code, "a loop", build(NODES | {"join": count}, [(START, "join"), again, ("short", "join"), ("long", "join")]))


def chosen(*branches):
    return build(NODES, [(START, lambda state: list(branches), ["short", "long"]), (["short", "long"], "join")])


raises("join-never-fires", "a skipped branch", chosen("short"), node="join", says="waits for long", stock=True)


def laps(*branches):
    each = ("join", lambda state: branches[state["n"] - 1], ["short", "long", END])
    return build(NODES | {"join": count}, [(START, "join"), each, (["short", "long"], "join")])


raises("join-never-fires", "on a later lap", laps(["short", "long"], "short"), node="join", says="running again")
misses("join-never-fires", "every lap", laps(["short", "long"], ["short", "long"], END))
misses("join-never-fires", "both branches", chosen("short", "long"))

OUTBOX = []


@tool
def weather(city: Annotated[str, "Where"]) -> str:
    """Tell the weather."""
    return {"Ghent": "rain", "Rome": "sun"}[city]


def mail_then_ask(state):
    OUTBOX.append("mail")
    return ask_again(state)


def ask_then_mail(state):
    print("asking")
    notes = []
    notes.append(interrupt("Again?"))
    OUTBOX.append("mail")


def call_then_ask(state):
    weather.invoke({"city": "Rome"})
    return ask_again(state)


code = "repeats-on-resume"
raises(code, "an effect", build({"a": mail_then_ask}), {}, Command(resume=1), node="a", severity="warning")
raises(code, "a tool", build({"a": call_then_ask}), {}, Command(resume=1), node="a", says="weather")
raises(code, "not yet resumed", build({"a": call_then_ask}), node="a", severity="warning", says="will do")
misses(code, "after the question", build({"a": ask_then_mail}), {}, Command(resume=1))
earlier = build({"tool": lambda state: {"text": weather.invoke({"city": "Rome"})}, "ask": ask_again})
misses(code, "an earlier node of a subgraph", build({"a": earlier.compile()}), {}, Command(resume=1))

raises(
    "unserialisable",
    "a lock",
    build({"a": lambda s: {"box": {"lock": threading.Lock()}}}),
    node="a",
    field="box",
    says="box.lock",
)
misses("unserialisable", "a set", build({"a": {"box": {"seen": {1, 2}}}}))

code = "lost-write"
raises(
    code,
    "an error",
    build({"a": {"status": "timeout"}, "b": {"status": None}}),
    node="b",
    field="status",
    says="timeout",
)
misses(code, "read first", build({"a": {"n": 1}, "b": count}))
misses(code, "a blank start", build({"a": {"status": ""}, "b": {"status": "ok"}}))


class Out(TypedDict):
    n: int


def scratch_then(last):
    return build({"a": {"scratch": "x"}, "b": last}, schema=Private, output_schema=Out)


raises("unused-field", "written only", scratch_then({"n": 1}), node="a", field="scratch")
raises("unused-field", "declared only", build({"a": {"n": 1}}, schema=Private), field="scratch")
misses(
    "unused-field",
    "shown to a person",
    scratch_then(lambda state: interrupt(state["scratch"])),
    {},
    Command(resume={"n": 1}),
)
misses("unused-field", "read", scratch_then(lambda state: {"n": len(state["scratch"])}))

raises(
    "large-field", "a document", build({"a": {"text": "word " * 9000}, "b": count}), node="a", field="text", stock=True
)
misses("large-field", "all of a small state", build({"a": {"text": "word " * 90}}))

code = "sensitive-value"
raises(code, "a key", build({"a": {"box": {"api_key": "abcd-1234-efgh"}}}), node="a", field="box", stock=True)
raises(code, "a SecretStr", build({"a": {"score": SecretStr("x")}}), node="a", field="score", severity="warning")
raises(code, "a card", build({"a": nothing}), {"messages": ["It is 4111 1111 1111 1111"]}, node=START, field="messages")
raises(code, "an address", build({"a": {"text": "ada@example.com"}}), node="a", field="text", severity="note")
misses(code, "counts and ids", build({"a": {"box": {"max_tokens": 9, "token": "ETH", "order": "4111111111111112"}}}))

code = "routes-on-text"
raises(code, "a word", when(lambda s: "late" in s["text"].lower(), text="It is not late"), node="decide", field="text")
raises(
    code, "a pattern", when(lambda s: re.search("late", s["text"]), text="It is not late"), node="decide", field="text"
)
misses(code, "a label", when(lambda s: s["text"] == "late", text="late"))
misses(code, "any text at all", when(lambda s: s["text"] and len(s["text"]) > 3, text="It is not late"))


def call_of(name, **arguments):
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": f"call{next(CALL_IDS)}"}])


CALL_IDS = itertools.count()


def agent(used, *cities, **options):
    def model(state):
        asked = sum(message.type == "tool" for message in state["messages"])
        return {"messages": [call_of(used.name, city=cities[asked]) if asked < len(cities) else AIMessage("Done.")]}

    edges = [(START, "model"), ("model", tools_condition), ("tools", "model")]
    return build({"model": model, "tools": ToolNode([used], **options)}, edges, MessagesState)


HELLO = {"messages": ["Hello"]}
packed = when(lambda s: "STAGE=2" in s["messages"][-1].content, MessagesState, messages=[AIMessage("STAGE=2")])
raises("only-messages", "a stage", packed, HELLO, node="decide", field="messages")
parses = {"a": {"messages": [AIMessage("It is order 7")]}}
parses["b"] = lambda s: {"messages": re.findall("7", s["messages"][-1].content)}
raises("only-messages", "parsed", build(parses), HELLO, node="b", field="messages", says="parses")
raises("stuck-loop", "one call", agent(weather, *["Rome"] * 30), HELLO, node="model", field="messages")
wandering = agent(weather, *["Rome", "Ghent"] * 15)
raises("stuck-loop", "new calls", wandering, HELLO, node="model", field="messages", says='weather {"city": "Ghent"}')
misses("stuck-loop", "new calls that end", agent(weather, *["Rome", "Ghent"] * 7), HELLO)
misses("only-messages", "an agent", agent(weather, "Rome"), HELLO)

code = "repeated-call"
raises(code, "same city", agent(weather, "Rome", "Ghent", "Rome"), HELLO, node="tools", severity="warning", stock=True)
clock = StructuredTool.from_function(lambda city: next(CALL_IDS), name="clock", description="Tell the time.")
raises(code, "polling", agent(clock, "Rome", "Rome"), HELLO, node="tools", severity="note")
book = StructuredTool.from_function(lambda city: f"Booking #{next(CALL_IDS)}", name="book", description="Book.")
raises(code, "booked twice", agent(book, "Rome", "Rome"), HELLO, node="tools", severity="warning", says="an id")
failing = agent(weather, *["Oslo"] * 3, handle_tool_errors=True)
raises(code, "an error each time", failing, HELLO, node="tools", says="Mend what the error names", stock=True)
down = StructuredTool.from_function(lambda city: "Error: the service is down", name="down", description="Look up.")
raises(code, "an error as text", agent(down, "Rome", "Rome"), HELLO, node="tools", says="Mend what the error names")
misses(code, "another city", agent(weather, "Rome", "Ghent"), HELLO)
misses(code, "a later turn", build({"a": lambda state: {"text": weather.invoke({"city": "Rome"})}}), {}, {})


class City(BaseModel):
    city: str


code = "tool-description"
bare = StructuredTool(name="bare", description="", func=lambda city: city, args_schema=City)
raises(code, "the tool", agent(bare, "Rome"), HELLO, node="tools", severity="warning")
misses(code, "an argument that was given rightly", agent(clock, "Rome"), HELLO)
strict = StructuredTool(name="strict", description="Look up.", func=lambda city: city, args_schema=City)
raises(code, "a refused argument", agent(strict, 7), HELLO, node="tools", severity="warning", says="refused")
misses(code, "described", agent(weather, "Rome"), HELLO)


def offering(*tools, **options):
    model = FakeListChatModel(responses=["No."]).bind(tools=list(tools), **options)
    return build({"model": lambda state: {"text": model.invoke("Hello").content}})


for name, offered in {
    "a tool": bare,
    "OpenAI's form": convert_to_openai_tool(bare),
    "Anthropic's form": {"name": "bare", "input_schema": City.model_json_schema()},
}.items():
    raises(code, f"offered as {name}", offering(weather, offered), node="model", severity="warning", says="bare")
misses(code, "an offered argument", offering(strict))
misses(code, "a provider's own", offering(weather, {"type": "web_search_20250305", "name": "web_search"}))
misses(code, "a form for the answer", offering(City, tool_choice="any"))
filling = FakeListChatModel(responses=["No."]).bind(tools=[City]) | PydanticToolsParser(tools=[City])
misses(code, "a parsed form", build({"model": lambda state: {"items": filling.invoke("Hello")}}))


def act(state):
    def forecast(city):
        return {"Rome": "sun"}[city]

    return {"text": forecast(**state["messages"][-1].tool_calls[0]["args"]), "n": 1 / 0}


for_oslo, for_rome = ({"messages": [call_of("forecast", city=city)]} for city in ("Oslo", "Rome"))
raises("tool-raised", "a plain function", build({"act": act}), for_oslo, node="act", says="forecast")
misses("tool-raised", "the node's own error", build({"act": act}), for_rome)
raises("tool-raised", "unhandled", agent(weather, "Oslo"), HELLO, node="tools", severity="error", says="KeyError")
misses("tool-raised", "handled", agent(weather, "Oslo", handle_tool_errors=True), HELLO)


def chat(*, placeholder="history", wrap=False, session="ada", **keys):
    def node(state):
        history, model = InMemoryChatMessageHistory(), FakeListChatModel(responses=["Hello"])
        prompt = ChatPromptTemplate([*([MessagesPlaceholder(placeholder)] if placeholder else []), ("human", "{text}")])
        chain = RunnableWithMessageHistory(
            prompt | (RunnableParallel(reply=model) if wrap else model),
            lambda _: history,
            **{"input_messages_key": "text", "history_messages_key": "history"} | keys,
        )
        for text in ("I am Ada.", "Who am I?"):
            chain.invoke({"text": text}, {"configurable": {"session_id": session}})

    return build({"chat": node})


raises("history-key", "output", chat(wrap=True, output_messages_key="answer"), node="chat", says="'reply'")
raises("history-key", "input", chat(input_messages_key="question"), node="chat", says="'text'")
raises("history-key", "placeholder", chat(placeholder="past"), node="chat", severity="error", says="past")
misses("history-key", "matching", chat(wrap=True, output_messages_key="reply"))
raises("history-unused", "no placeholder", chat(placeholder=""), node="chat")
misses("history-unused", "a placeholder", chat())


def replying(prompt):
    model = FakeListChatModel(responses=["Hello"])
    return build({"chat": lambda state: {"messages": [model.invoke(prompt(state))]}})


last_only = replying(lambda state: state["messages"][-1].content)
raises("history-unused", "the last message only", last_only, HELLO, HELLO, node="chat", field="messages")
misses("history-unused", "a first turn", last_only, HELLO)
misses("history-unused", "all of it", replying(lambda state: state["messages"]), HELLO, HELLO)
summarised = replying(lambda state: state["text"] + state["messages"][-1].content)
misses("history-unused", "a summary", summarised, HELLO | {"text": "Ada is here."}, HELLO)


@pytest.mark.parametrize(("code", "builder", "inputs", "place", "says", "severity"), RAISED)
def test_the_fault_is_reported_once(run, code, builder, inputs, place, says, severity):
    findings = found(run.recorded(builder, *inputs, raises=Exception), code)
    (finding,) = [finding for finding in findings if (finding.node, finding.field) == place]
    assert len(findings) == 1 or code == "stuck-loop"
    assert says in f"{finding.message} {finding.fix}"
    assert finding.severity == (severity or finding.severity)
    assert finding.fix and finding.task_id and finding.step is not None


@pytest.mark.parametrize(("code", "builder", "inputs"), MISSED)
def test_a_near_miss_is_not(run, code, builder, inputs):
    assert found(run.recorded(builder, *inputs, raises=Exception), code) == []


@pytest.mark.parametrize(("code", "builder", "inputs", "field"), STOCK)
def test_checkpoints_alone_show_some_faults(run, code, builder, inputs, field):
    assert [finding.field for finding in found(run.stock(builder, *inputs, raises=Exception), code)] == [field]


@pytest.mark.parametrize(("code", "builder", "inputs"), STOCK_MISSED)
def test_a_near_miss_is_quiet_from_checkpoints_alone(run, code, builder, inputs):
    assert found(run.stock(builder, *inputs, raises=Exception), code) == []


def test_a_session_is_shared_only_across_threads(run):
    ada, again, ben = (run.recorded(chat(session=name)) for name in ("ada", "ada", "ben"))
    assert [f.thread for f in diagnose_all([ada, again, ben]) if f.code == "shared-session"] == ["t1", "t2"]
    assert "'t2'" in next(f.message for f in diagnose(ada, others=[ada, again]) if f.code == "shared-session")
    assert "shared-session" not in [finding.code for finding in diagnose(ada, others=[ada, ben])]


def test_a_location_is_in_the_users_code(run):
    findings = diagnose(run.recorded(agent(strict, 7, "Rome", "Rome"), HELLO))
    places = {finding.code: finding.location for finding in findings}
    assert places["tool-description"].startswith(__file__) and places["repeated-call"] is None


def test_every_code_is_raised_and_nearly_missed():
    for cases in (RAISED, MISSED):
        assert {case.values[0] for case in cases} | {"shared-session"} == set(CODES)
