"""Long loops run unwatched where they can show nothing new, and are watched where they can."""

import gc
import weakref

import pytest

from inspector.model.decisions import SKIPPED_TURNS
from inspector.tracing import Watch
from inspector.tracing.runtime.frames import Frame
from tests.tracing.helpers import define, drivers, watch

PRELUDE = """\
KEPT = {}
WORDS = [f"word{n}" for n in range(300)]

def double(n):
    return n * 2 if n % 2 else n

def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)

def late(n, first, second):
    return first if n < 2500 else second

def kept(n):
    return KEPT["b"] if n == 2500 else 0

def depth(n, first, second):
    return first if n == 0 else depth(n - 1, first, second) + depth(n - 1, first, second)

"""
STATE = {"n": 3000, "a": 1, "b": 2, "mode": "long", "text": "word250", "items": [0] * 2500 + [1]}


def route_of(body):
    lines = ["total = 0", *body.splitlines(), "return 'high' if total > 0 else 'low'"]
    return define(PRELUDE + "def route(s):\n" + "".join(f"    {line}\n" for line in lines))["route"]


@pytest.fixture
def reports(monkeypatch):
    """One entry for each time that watched code reported to the tracer."""
    seen, see = [], Frame.see
    monkeypatch.setattr(Frame, "see", lambda frame, index, value: seen.append(index) or see(frame, index, value))
    return seen


@pytest.mark.parametrize(
    ("body", "paths"),
    [
        ("for n in range(3000): total += double(n)", ""),
        ("for n in range(s['n']): total += double(n)", "n"),
        ("for n in range(len(s['items'])): total += double(n)", "items"),
        ("total = s['a']\nfor n in range(3000): total += double(n)", "a"),
        ("for n in range(3000): total += n * s['a']", "a"),
        ("while total < s['n']: total += 1", "n"),
        ("while True:\n    total += 1\n    if total >= s['n']: break", "n"),
        ("if s['mode'] == 'long':\n    for n in range(3000): total += n", "mode"),
        ("for i in range(30):\n    for j in range(30):\n        for k in range(30): total += i + j + k", ""),
        ("total = sum(double(n) for n in range(s['n']))", "n"),
        ("out = []\nfor n in range(3000): out.append(n)\ntotal = out[-1] + s['b']", "b"),
        ("for n in range(3000): pass\nelse: total = s['b'] + n", "b"),
        ("total = fib(18)", ""),
        ("total = fib(s['a'] + 17)", "a"),
    ],
)
def test_turns_that_can_show_nothing_new_are_skipped(body, paths, reports):
    watcher, result = watch(route_of(body), STATE)
    explanation = watcher.explain()
    assert (result, explanation.precision, drivers(explanation)) == ("high", "exact", paths.split())
    assert len(reports) < 2500
    assert watcher.reads_complete


@pytest.mark.parametrize(
    ("body", "path"),
    [
        ("for n in range(3000):\n    if n == 2500: total = s['b']", "b"),
        ("b = s['b']\nfor n in range(3000):\n    if n == 2500: total = b", "b"),
        ("a, b = s['a'] - 1, s['b']\nfor n in range(2400, 2600): total += late(n, a, b)", "b"),
        ("KEPT['b'] = s['b']\nfor n in range(2000, 3000): total += kept(n)", "b"),
        ("for n in range(len(s['items'])):\n    if s['items'][n]: total = 1", "items"),
        ("for item in s['items']:\n    if item: return 'high'", "items[2500]"),
        ("for word in WORDS:\n    if word == s['text']: total = 1", "text"),
        ("a = s['a']\nfor n in range(3000):\n    if n * a > 2500: total = 1", "a"),
        ("total = depth(8, s['a'], s['b'])", "a"),
    ],
)
def test_a_late_turn_that_meets_state_is_watched(body, path):
    watcher, result = watch(route_of(body), STATE)
    explanation = watcher.explain()
    assert (result, explanation.precision, explanation.note) == ("high", "exact", "")
    assert any(driver.startswith(path) for driver in drivers(explanation))


def test_skipped_turns_are_owned_up_to_and_no_early_value_stands_for_the_last():
    def node(state):
        for n in range(3000):
            last = double(n)
        return {"last": last + state["a"], "other": state["b"]}

    double = define(PRELUDE)["double"]
    watcher, result = watch(node, STATE)
    last, other = watcher.derive(result, {}, []).writes
    assert ([one.path for one in last.ingredients], last.gap, other.gap) == (["a"], "turns", None)
    assert (watcher.explain().note, watcher.explain().outside) == (SKIPPED_TURNS, ())


def test_a_loop_that_calls_models_is_watched_to_its_end():
    def node(state):
        for n in range(300):
            heard.append(n)
        return {"n": n}

    heard = []
    watcher = Watch(heard=heard)
    assert watcher.derive(watcher.call(node, {}), {}, []).writes[0].gap is None


def test_a_hopeless_scan_of_state_is_given_up_early_and_says_so(reports):
    watcher, _ = watch(route_of("for item in s['items']: total += item"), {"items": [1] * 50_000})
    assert (watcher.explain().precision, drivers(watcher.explain())) == ("reads", ["items"])
    assert len(reports) < 2500


@pytest.mark.parametrize("stop", [5, 500, None])
def test_an_iterator_is_used_and_dropped_as_it_would_be_unwatched(stop):
    class Countdown:
        def __iter__(self):
            log.append("iter")
            self.left = 1000
            weakref.finalize(self, log.append, "freed")
            return self

        def __next__(self):
            self.left -= 1
            log.append(self.left)
            if self.left < 0:
                raise StopIteration
            return self.left

    def node(state):
        for left in Countdown():
            if 1000 - left == stop:
                break
        else:
            log.append("else")
        log.append("after")

    gc.disable()
    try:
        log = expected = []
        node({})
        log = []
        Watch().call(node, {})
    finally:
        gc.enable()
    assert log == expected
