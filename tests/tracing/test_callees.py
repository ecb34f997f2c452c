"""Every kind of callable, as the router and as its helper, and LangGraph's own routers."""

import asyncio
import functools
import heapq

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableBranch, RunnableLambda
from langgraph.graph import END
from langgraph.prebuilt import tools_condition
from langgraph.types import Command, Send

from tests.tracing.helpers import Cases, define, hold

drives = Cases()
AB = {"a": 1, "b": 0, "noise": "n"}


def by_a(s):
    print(s["noise"])
    return "x" if s["a"] else "y"


def risky(s):
    if s["b"]:
        return True
    return s["a"] > 0


def announce(s):
    if not s["noise"]:
        return
    print(s["noise"])


@drives("a", AB)
@drives("a b", a=0, b=0, noise="")
def with_predicate(s):
    announce(s)
    return "x" if risky(s) else "y"


@drives("a", AB)
def guard_then_helper(s):
    if s["b"]:
        return END
    return by_a(s)


@drives("noise", a=0, b=0, noise="n")
def helper_as_guard(s):
    if risky(s):
        return "x"
    return "y" if s["noise"] else "z"


def clamp(value, low=0, *, note=""):
    print(note)
    return max(value, low)


def read_both(s):
    return s["a"], s["b"]


def from_fields(a, limit=3, **rest):
    return "x" if a < limit else rest["noise"]


drives("a", AB)(lambda s: clamp(s["a"], note=s["noise"]))
drives("b", AB)(lambda s: read_both(s)[1])
drives("a", AB)(lambda s: clamp(*read_both(s)[:1]))
drives("a limit", AB)(lambda s: from_fields(**s))
drives("a limit noise", a=9, b=0, noise="n")(lambda s: from_fields(**s))
drives("a", AB)(lambda s: functools.partial(clamp, s["a"])(note=s["noise"]))
drives("a b", AB)(lambda s: {0: by_a, 1: risky}[s["b"]](s))
drives("a", AB)(functools.partial(lambda key, s: s[key], "a"))


def bare(function):
    def wrapper(*args, **kwargs):
        result = function(*args, **kwargs)
        if args[0]["b"] == 0:
            print(result)
        return result

    return wrapper


def capped(function):
    @functools.wraps(function)
    def wrapper(state):
        return END if state["b"] > 3 else function(state)

    return wrapper


drives("a", AB)(bare(bare(by_a)))
drives("a", AB)(capped(by_a))
drives("b", a=1, b=9)(capped(by_a))


@drives("a", AB)
@drives("a", a=0, b=0)
def with_nonlocal(s):
    route = "x"

    def escalate():
        nonlocal route
        route = "y"

    if s["a"]:
        escalate()
    return route


@drives("a", AB)
def with_closure(s):
    a, noise = s["a"], s["noise"]

    def high(limit=0):
        print(noise)
        return a > limit

    return "x" if high() else "y"


def collect(s, found):
    if not s["b"]:
        return
    found.append("x")


@drives("b", AB)
@drives("b", b=1)
def filled_by_helper(s):
    found = []
    collect(s, found)
    return found


def add(targets, target):
    targets.append(target)


def show(targets):
    print(targets)


@drives("b", AB)
def helper_not_called(s):
    targets = []
    if s["b"]:
        add(targets, "x")
    if not s["noise"]:
        show(targets)
    return targets or END


def reasons(s):
    if s["b"]:
        yield "b"
    if s["a"]:
        yield "a"
    if s["noise"]:
        yield "noise"


drives("a", AB)(lambda s: next(reasons(s), END))
drives("a b noise", a=0, b=0, noise="")(lambda s: list(reasons(s)) or END)


def depth(node):
    return 1 + depth(node["child"]) if "child" in node else 0


drives("tree.child.child", tree={"child": {}}, noise=1)(lambda s: depth(s["tree"]))


class Base:
    __field = "a"

    def route(self, s):
        return "x" if s[self.__field] else "y"

    @classmethod
    def of(cls, s):
        return cls().route(s)


class Child(Base):
    def __call__(self, s):
        return END if s["b"] else super().route(s)


class View:
    def __init__(self, s):
        self.state = s
        self.__high = s["a"] > 0
        self.noise = s["noise"]

    def route(self):
        return "x" if self.__high and not self.state["b"] else "y"


drives("a", AB)(Child())
drives("a", AB)(Base.of)
drives("a b", AB)(lambda s: View(s).route())


async def slow_a(s):
    await asyncio.sleep(0)
    return s["a"]


@drives("a", AB)
async def awaits(s):
    print(s["noise"])
    return "x" if await slow_a(s) else "y"


@drives("a", AB)
async def in_a_thread(s):
    return await asyncio.to_thread(by_a, s)


@pytest.mark.parametrize("position", [0, 1])
def test_gathered_results_are_told_apart(position):
    async def read(s, key):
        return s[key]

    async def route(s):
        return (await asyncio.gather(read(s, "a"), asyncio.create_task(read(s, "b"))))[position]

    hold(route, AB, ["ab"[position]], guarded=False)


CHAIN = RunnableLambda(lambda s: s["a"]) | RunnableLambda(lambda a: "x" if a else "y")
BRANCH = RunnableBranch((lambda s: s["b"], lambda _: "x"), (lambda s: s["a"], lambda _: "y"), lambda _: "z")
BY_A = RunnableLambda(by_a)
drives("a", AB)(lambda s: BY_A.invoke(s))
drives("a", AB)(CHAIN.invoke)
drives("a", AB)(BRANCH.invoke)


@drives("a", AB)
async def awaits_runnable(s):
    return await BY_A.ainvoke(s)


@drives("a", AB)
def command(s):
    update = {"noise": s["noise"]}
    if s["b"]:
        update["b"] = 0
    return Command(update=update, goto="x" if s["a"] else "y")


@drives("", AB)
def same_goto(s):
    if s["a"]:
        return Command(goto="x", update={"a": 0})
    return Command(goto="x", update={"b": s["b"]})


drives("a", AB)(lambda s: [Command(goto=by_a(s), update={"b": s["b"]}, graph=Command.PARENT), {"c": s["noise"]}])
drives("items[0] items[1]", items=[1, 2], noise=1)(lambda s: [Send("x", {**s, "item": i}) for i in s["items"]])
drives("items", items=[], noise=1)(lambda s: Command(goto=[Send("x", s) for _ in s["items"]], update={"n": s["noise"]}))

ASKS = AIMessage("", tool_calls=[{"name": "rate", "args": {}, "id": "1"}])
drives("messages[-1].tool_calls", messages=[HumanMessage("hi"), ASKS])(tools_condition)
drives("messages[-1].tool_calls", messages=[HumanMessage("hi")])(lambda s: tools_condition(s))
drives("messages[-1].content", messages=[AIMessage("FINAL")])(lambda s: "FINAL" in s["messages"][-1].text)


@drives("messages[-2].content", messages=[HumanMessage("bye"), ASKS])
def last_from_human(s):
    for message in reversed(s["messages"]):
        if isinstance(message, HumanMessage):
            return END if "bye" in message.content else "chat"
    return "chat"


def rate() -> int:
    """Today's rate."""
    return 1


def agent_router(node):
    (branch,) = create_agent(GenericFakeChatModel(messages=iter(())), [rate]).builder.branches[node].values()
    return branch.path.func


ANSWERED = [ASKS, ToolMessage("1", tool_call_id="1", name="rate")]
drives("messages[1].tool_calls", messages=[HumanMessage("hi"), AIMessage("done")])(agent_router("model"))
drives("messages[0].tool_calls[0].id messages[0].tool_calls[0].name", messages=[ASKS])(agent_router("model"))
drives("messages[0].tool_calls[0].id messages[1].name", messages=ANSWERED)(agent_router("tools"))


def add_twice(report, target):
    add(report["targets"], target)
    add(targets=report["targets"], target=target)


class Plan:
    def __init__(self):
        self.targets, self.shown = [], False

    def widen(self):
        self._add("x")

    def _add(self, target):
        add(self.targets, target)

    def show(self):
        self.shown = True

    def fill(self, targets):
        targets.append("x")


PLAN = Plan()


@drives("b", AB)
def helper_of_a_helper_not_called(s):
    report = {"targets": [], "notes": []}
    if s["b"]:
        add_twice(report, "x")
    if not s["noise"]:
        add(report["notes"], "quiet")
    return report["targets"] or END


@drives("b", AB)
def method_not_called(s):
    plan = Plan()
    if s["b"]:
        plan.widen()
    if not s["noise"]:
        plan.show()
    return plan.targets or END


@drives("b", AB)
def not_handed_to_a_method(s):
    targets = []
    s["b"] and PLAN.fill(targets)
    return targets or END


@drives("items", items=[])
@drives("items[0]", items=[0])
def helper_skipped_in_a_loop(s):
    targets = []
    for item in s["items"]:
        if not item:
            continue
        add(targets, "x")
    return targets or END


def route_after(statement):
    """A router that would run `statement` if `b` were true."""
    text = f"""def route(s):
    def put(items, item): items.append(item)
    note = lambda item: box["targets"].append(item)
    plan = Plan()
    box = {{"targets": [], "other": []}}
    holder = Plan()
    holder.inner = plan
    if s["b"]:
        {statement}
    return box["targets"] or plan.targets or "x"
"""
    return define(text, heapq=heapq, Plan=Plan, add=add)["route"]


@pytest.mark.parametrize(
    ("statement", "paths"),
    [
        ("heapq.heappush(box['targets'], 1)", ["b"]),
        ("setattr(plan, 'targets', [1])", ["b"]),
        ("box.get('targets').append(1)", ["b"]),
        ("part = box['targets']; part.append(1)", ["b"]),
        ("part = box['targets']; add(part, 1)", ["b"]),
        ("part = plan; part.widen()", ["b"]),
        ("put(box['targets'], 1)", ["b"]),
        ("note(1)", ["b"]),
        ("holder.inner.widen()", ["b"]),
        ("holder.widen()", []),
        ("part = box['targets']; part = list(part); part.append(1)", []),
        ("part = box['other']; part.append(1)", []),
        ("put(box['other'], box['targets'])", []),
        ("print(box, len(plan.targets))", []),
    ],
)
def test_a_change_that_was_not_made(statement, paths):
    hold(route_after(statement), AB, paths, guarded=False)


@pytest.mark.parametrize("guarded", [False, True], ids=["live", "guarded"])
@pytest.mark.parametrize(("router", "state", "paths"), drives.all, ids=drives.names())
def test_drivers(router, state, paths, guarded):
    hold(router, state, paths, guarded)
