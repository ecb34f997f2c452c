"""A watched function does exactly what it does unwatched. Needs only pytest, hypothesis and msgspec."""

import asyncio
import copy
import gc
import inspect
import sys
import threading
import traceback
import weakref

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.tracing import Refused, Watch
from inspector.tracing.runtime.value_sites import NameSite
from tests.tracing.helpers import define, drivers, explain, watch

PRELUDE = """\
import contextlib
LOG = []
TOTAL = 0

class Spy:
    def __init__(self, name, value):
        self.name, self.value = name, value
    def __repr__(self):
        return f"Spy({self.name})"
    def __bool__(self):
        LOG.append(("bool", self.name))
        return bool(self.value)
    def __lt__(self, other):
        LOG.append(("lt", self.name))
        return Spy(self.name + "<", self.value)
    __gt__ = __lt__
    def __getitem__(self, key):
        LOG.append(("item", self.name))
        return [self.value][key]
    @property
    def size(self):
        LOG.append(("size", self.name))
        return 6 // self.value

YES, NO = Spy("yes", 1), Spy("no", 0)

def note(value):
    LOG.append(("note", repr(value)))
    return value

def pick(first, second=0, *rest, **options):
    if first:
        return second
    return options.get("other", len(rest))
"""

LEAVES = st.sampled_from(
    [
        *("s['a']", "s['b']", "s.get('c')", "s.get('c', 2)", "s['c']", "s['items']", "s['job']['n']", "s['items'][-1]"),
        *("x", "y", "out", "0", "1", "'go'", "None", "YES", "NO", "YES.size", "NO.size", "YES[0]", "TOTAL"),
        *("'c' in s", "dict(s)['a']", "{**s}.get('b')", "s['items'][1:]", "sorted(locals())"),
    ]
)
FORMS = [
    *("({0} and {1})", "({0} or {1})", "({0} and {1} or {2})", "(not {0})", "({0} if {1} else {2})", "({0} == {1})"),
    *("({0} < {1})", "({0} < {1} < {2})", "({0} is None)", "({0} + {1})", "note({0})", "(y := {0})", "[{0}, {1}]"),
    *("[{0}, {1}][{2}]", "{{'k': {0}}}['k']", "pick({0}, {1})", "pick({0}, other={1})", "pick(*[{0}, {1}])"),
    *("any({0} for i in s['items'])", "[{0} for i in s['items'] if {1}]", "(lambda v: v or {0})({1})", "len({0})"),
    *("max(s['items'], key=lambda i: {0})", "next((i for i in s['items'] if {0}), {1})", "(note({0})\n  .size)"),
    *("(note({0})\n  .count(\n{1}))", "list(map(note, {0}))", "({0}\n or {1})", "{{i: {0} for i in s['items']}}"),
]
EXPRESSIONS = st.recursive(
    LEAVES,
    lambda inner: st.builds(lambda form, *parts: form.format(*parts), st.sampled_from(FORMS), inner, inner, inner),
    max_leaves=7,
)
SIMPLE = [
    *("x = {0}", "x, y = {0}, {1}", "x, *y = {0}", "x += {0}", "out.append({0})", "out += [{0}]", "note({0})"),
    *(
        "return {0}",
        "return {0}",
        "TOTAL = {0}",
        "s['job']['n'] = {0}",
        "s['a'] += 1",
        "s['items'].pop()",
        "del s['b']",
    ),
    *("assert {0}, {1}", "raise ValueError({0})"),
]
COMPOUND = [
    "if {0}:\n{1}",
    "if {0}:\n{1}\nelse:\n{2}",
    "for x in list(s['items']):\n{1}\n    if {0}:\n        break\nelse:\n{2}",
    "for x, y in enumerate([1, 2]):\n    if {0}:\n        continue\n{1}",
    "for x in range(30):\n    y = {0}",
    "for x in range(150):\n    if x == 140:\n        {{}}.get({0})\n        break\nelse:\n{1}",
    "x = 0\nwhile (x := x + 1) < 150:\n    y = x\nelse:\n{1}",
    "while len(LOG) < 9 and {0}:\n    note(0)\n{1}",
    "try:\n{1}\nexcept (KeyError, TypeError) as error:\n{2}",
    "try:\n{1}\nexcept Exception:\n    note(1)\nfinally:\n{2}",
    "with contextlib.suppress(LookupError):\n{1}",
    "match {0}:\n  case 0 | None:\n{1}\n  case [x, *_] if x:\n{2}\n  case {{'k': y}}:\n    pass",
    "def inner(v={0}):\n    nonlocal x\n    x = v\ninner()",
]


def indented(statements):
    return "\n".join("    " + line for statement in statements for line in statement.splitlines())


def blocks(statements):
    return st.lists(statements, min_size=1, max_size=3).map(indented)


STATEMENTS = st.recursive(
    st.builds(str.format, st.sampled_from(SIMPLE), EXPRESSIONS, EXPRESSIONS),
    lambda inner: st.builds(str.format, st.sampled_from(COMPOUND), EXPRESSIONS, blocks(inner), blocks(inner)),
    max_leaves=6,
)
STATES = st.fixed_dictionaries(
    {
        "a": st.integers(0, 2),
        "b": st.sampled_from([0, 1, None, "go"]),
        "items": st.lists(st.integers(0, 2), max_size=3),
        "job": st.fixed_dictionaries({"n": st.integers(0, 1)}),
    },
    optional={"c": st.integers(0, 1)},
)


def behaviour(text, state, run):
    module, state = define(text), copy.deepcopy(state)
    try:
        outcome = repr(run(module["route"], state))
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
        outcome = repr(error), [(frame.name, frame.lineno) for frame in frames]
    return outcome, module["LOG"], repr(module["TOTAL"]), repr(state), sorted(module)


@settings(max_examples=250)
@given(blocks(STATEMENTS), EXPRESSIONS, STATES, st.sampled_from([0, 4000]))
@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_generated_routers_behave_the_same(body, last, state, turns):
    text = f"{PRELUDE}\ndef route(s):\n    global TOTAL\n    x, y, out = 0, 1, []\n{body}\n    return {last}\n"
    watcher = Watch(turns=turns)
    assert behaviour(text, state, watcher.call) == behaviour(text, state, lambda route, state: route(state))
    assert watcher.watched
    assert "tracer failed" not in watcher.explain().note


@settings(max_examples=150)
@given(blocks(STATEMENTS), EXPRESSIONS, STATES)
@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_generated_routers_have_no_effects_when_guarded(body, last, state):
    text = f"{PRELUDE}\ndef route(s):\n    global TOTAL\n    x, y, out = 0, 1, []\n{body}\n    return {last}\n"

    def guarded(route, state):
        try:
            return Watch(guarded=True).call(route, state)
        except Refused:
            return Refused

    found = behaviour(text, state, guarded)
    assert found[1:3] == ([], "0")
    assert found[0] == repr(Refused) or found == behaviour(text, state, lambda route, state: route(state))


def test_the_router_is_given_the_real_objects():
    state = {"items": []}
    assert Watch().call(lambda s: (s, s["items"], type(s)), state) == (state, [], dict)
    assert Watch().call(lambda s: s["items"], state) is state["items"]


def test_a_temporary_object_is_released_at_once():
    class Resource:
        def use(self):
            return weakref.ref(self)

    def node(state):
        reference = Resource().use()
        return reference() is None

    gc.disable()
    try:
        assert Watch().call(node, {})
    finally:
        gc.enable()


def test_a_file_written_without_closing_is_flushed(tmp_path):
    def node(state):
        open(state["path"], "a").write("sent")  # noqa: PTH123, SIM115
        return state["path"].read_text()

    assert Watch().call(node, {"path": tmp_path / "outbox"}) == "sent"


def test_callees_see_their_real_caller():
    def caller_name():
        return sys._getframe(1).f_code.co_name

    def route(state):
        return caller_name(), inspect.currentframe().f_lineno

    assert Watch().call(route, {}) == route({})


@pytest.mark.parametrize("call", ["pick()", "pick(1, first=2)", "s['a']()", "pick(*s['a'])", "pick(**s['a'])"])
def test_a_bad_call_gives_the_same_message(call):
    text = f"{PRELUDE}\ndef route(s):\n    return {call}\n"
    assert behaviour(text, {"a": 1}, Watch().call) == behaviour(text, {"a": 1}, lambda route, state: route(state))


def test_a_generator_node_keeps_working():
    def node(state):
        received = yield state["a"]
        yield from [received, state["b"]]

    steps = Watch().call(node, {"a": 1, "b": 2})
    assert [next(steps), steps.send("sent"), *steps] == [1, "sent", 2]


def test_a_fault_of_the_tracer_leaves_the_run_alone(monkeypatch):
    def broken(self, frame, value):
        raise RuntimeError("broken")

    def route(s):
        found = [n for n in s["items"] if 0 < n < 5]
        for n in found:
            s["seen"].append(n)
        return "x" if found else "y"

    monkeypatch.setattr(NameSite, "observe", broken)
    state = {"items": [1, 9], "seen": []}
    watcher, result = watch(route, state)
    assert (result, state["seen"]) == ("x", [1])
    assert watcher.explain().precision == "reads"
    assert "RuntimeError: broken" in watcher.explain().note
    assert not watcher.reads_complete


def test_threads_do_not_mix():
    barrier, found = threading.Barrier(4), {}

    def route(s):
        value = s[s["key"]]
        barrier.wait()
        return value

    def work(key):
        found[key] = drivers(explain(route, {"key": key, key: 1}))

    threads = [threading.Thread(target=work, args=(key,)) for key in "abcd"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == {key: [key, "key"] for key in "abcd"}


def test_tasks_do_not_mix():
    async def route(s):
        return s[s["key"]] + await asyncio.sleep(0, 1)

    async def work(key):
        watcher = Watch()
        await watcher.acall(route, {"key": key, key: 1})
        return drivers(watcher.explain())

    async def both():
        return await asyncio.gather(work("a"), work("b"))

    assert asyncio.run(both()) == [["a", "key"], ["b", "key"]]


def test_a_fault_of_the_tracer_is_logged_once_and_only_on_request(monkeypatch, capfd):
    router = define("def router(state):\n    return state['a'] + state['a']")["router"]
    monkeypatch.setattr(NameSite, "observe", None)
    for debug, entries in (("0", 0), ("1", 1)):
        monkeypatch.setenv("GRAPH_INSPECTOR_DEBUG", debug)
        assert watch(router, {"a": 1})[1] == 2
        assert capfd.readouterr().err.count("caught while tracing a call") == entries
        with pytest.raises(Refused, match=r"could not be watched \(TypeError"):
            watch(router, {"a": 1}, guarded=True)
        assert capfd.readouterr().err.count("caught while tracing a call") == entries
