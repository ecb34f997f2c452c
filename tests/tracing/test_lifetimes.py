"""Watching keeps no object alive, and adds no reference that the program can count."""

import gc
import textwrap
import weakref

import pytest

from inspector.tracing import Watch
from tests.tracing.helpers import define, drivers, explain

PRELUDE = """\
import asyncio, contextlib, functools, sys, weakref
import numpy as np
LOG = []

class Held:
    def __init__(self, n=1): self.n = n
    def __del__(self): LOG.append("freed")
    def __lt__(self, other): return False
    __gt__ = __lt__
    def __enter__(self): return self
    def __exit__(self, *_): return True
    def method(self): return self.n
    def resize(self, n): LOG.append(n)
    @property
    def size(self): return self.n
    @property
    def broken(self): raise KeyError

class Box:
    def __init__(self, item): self.item = item

def numbers(held=None):
    try:
        yield from range(3)
    finally:
        LOG.append("closed")

def use(value): return 1
def same(value): return value
def fail(value): raise KeyError
async def later(value): return 1
def finish(coroutine):
    with contextlib.suppress(StopIteration): coroutine.send(None)

GLOBAL, TABLE, BOX, ITEMS = Held(), {"a": Held()}, Box(Held()), [Held()]
ARRAY, ARRAYS, BYTES = np.zeros(2), Box(np.zeros(2)), bytearray(2)
VIEW = memoryview(BYTES)
"""

BODIES = [
    *("Held()", "use(Held())", "Held().method()", "Held().size", "x = Held(); del x", "x = same(Held()); x = None"),
    *("x = [Held()]; x.clear()", "x = {'a': Held()}; del x['a']", "x = Box(Held()); x.item = None", "f'{Held().n}'"),
    *("x, y = Held(), 1; del x", "Held() and 1", "0 < Held() < 2", "1 if Held() else 2", "(x := Held()); del x"),
    *("[use(x) for x in [Held()]]", "any(x.n for x in [Held()])", "sorted([Held()], key=lambda x: x.n)"),
    *("list(map(use, [Held()]))", "max([Held()], key=use)", "functools.partial(use, Held())()", "use(*[Held()])"),
    *("use(**{'value': Held()})", "getattr(Held(), 'size')", "finish(later(Held()))", "Held().resize(s['n'])"),
    *("for x in numbers(): break", "next(numbers())", "any(numbers())", "x = numbers(); next(x); del x"),
    *("x = numbers(Held()); del x", "next(x for x in numbers())", "next(filter(use, numbers()))"),
    *("for x in enumerate(numbers()): break", "x = map(use, numbers()); next(x); del x", "x, y = zip(numbers(), 'ab')"),
    *("with Held(): pass", "with Held(): fail(Held())", "try: fail(Held())\nexcept KeyError: pass"),
    *("try: Held().broken\nexcept KeyError: pass", "try: raise KeyError(Held())\nexcept KeyError as error: pass"),
    *("match Held():\n  case Held(n=1): pass", "match Held():\n  case Held(n=2): pass"),
    *("x = lambda y=Held(): y.n; x(); del x", "def f(y=Held()): yield y\nx = f(); next(x); del x, f"),
    *("GLOBAL.n; GLOBAL = None", "GLOBAL = Held(); GLOBAL = None", "TABLE['a'].n; del TABLE['a']"),
    *("BOX.item.method(); BOX.item = None", "ITEMS[0].n; ITEMS.pop()", "for x in ITEMS: x.n\ndel x; ITEMS.clear()"),
    *("s['x'] = Held(); s['x'].n; del s['x']", "x = Held(); y = weakref.ref(x); del x; LOG.append(y())"),
    *("x = np.zeros(2)\nx.resize(s['n']); LOG.append(x.size)", "x = np.zeros(2); x[0] = x.sum()\nx.resize((2, 2))"),
    *(
        "ARRAY.size; ARRAY.resize(5)",
        "ARRAYS.item.resize(5)",
        "np.zeros(2).resize(5)",
        "x = np.zeros(2)\nx.resize(*[5])",
    ),
    *("x = np.zeros(2); y = x; x.resize(5)", "x = Held(); x.n; LOG.append(sys.getrefcount(x))"),
    *(
        "x = bytearray(2); memoryview(x)[0]; x.extend(b'a')",
        "x = bytearray(2); y = memoryview(x); y[0]; del y; x += b'a'",
    ),
    *("VIEW[0]; VIEW = None; BYTES.extend(b'a')", "GLOBAL.n; LOG.append(weakref.getweakrefcount(GLOBAL))"),
]


@pytest.fixture(autouse=True)
def only_reference_counts():
    gc.disable()
    yield
    gc.enable()


def events(text, run):
    module = define(text)
    try:
        run(module["node"], {"n": 4})
    except (ValueError, BufferError) as error:
        return type(error)
    return list(module["LOG"])


@pytest.mark.parametrize("body", BODIES)
def test_objects_end_when_they_would(body):
    lines = textwrap.indent(f"global GLOBAL, VIEW\n{body}\nLOG.append('next')", "    ")
    text, watcher = f"{PRELUDE}\ndef node(s):\n{lines}\n", Watch()
    assert events(text, watcher.call) == events(text, lambda node, state: node(state))
    assert watcher.watched
    assert "tracer failed" not in watcher.explain().note


def test_an_array_is_resized_in_a_function_without_source():
    module = define("import numpy as np")
    exec("def node(s):\n    x = np.zeros(s['n'])\n    x.resize(s['n'] + 1)\n    return x.size", module)
    assert Watch().call(module["node"], {"n": 4}) == 5


def test_a_resized_array_depends_on_its_new_size():
    module = define(f"{PRELUDE}\ndef route(s):\n    x = np.zeros(2)\n    x.resize(s['n'])\n    return x.size > 3")
    assert drivers(explain(module["route"], {"n": 4, "other": 1})) == ["n"]


def test_the_state_goes_with_the_watch():
    class Page:
        number = 1

    state, watcher = {"pages": [Page() for _ in range(40)]}, Watch()
    references = [weakref.ref(page) for page in state["pages"]]
    assert watcher.call(lambda s: sum(page.number for page in s["pages"]), state) == 40
    del state, watcher
    assert not any(reference() for reference in references)
