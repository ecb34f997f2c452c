"""A guarded call runs pure code, and stops before anything else."""

import os

import pytest

from inspector.tracing import Refused, Watch
from tests.tracing.helpers import define

MODULE = """\
import asyncio, collections, contextlib, dataclasses, datetime, functools, heapq, io, itertools, json, logging, math
import operator, os, pathlib, random, re, statistics, sys, time, warnings
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langgraph.prebuilt.tool_node import ToolCallWithContext
from langgraph.types import interrupt
from pydantic import BaseModel, field_validator

SEEN, COUNT, TICKETS, NESTED = [], 0, iter([1, 2]), {"lists": [[]]}
TABLE = collections.defaultdict(list)
MODEL = FakeListChatModel(responses=["a", "b"])
log = logging.getLogger("routes")

def note(value=None):
    SEEN.append(value)
    return value

class Noisy:
    shared = []
    def __bool__(self): return bool(note(1))
    def __getitem__(self, key): return note(key)
    def __format__(self, spec): return note("")
    def __iter__(self): yield note(1)
    def __enter__(self): note(1)
    def __exit__(self, *error): return True
    @property
    def size(self): return note(1)

class Quiet:
    def __init__(self, n): self.n = n
    def __len__(self): return sum(1 for _ in range(self.n))
    def __eq__(self, other): return self.n == other

@dataclasses.dataclass
class Doubled:
    n: int
    def __post_init__(self): self.n *= 2

class Checked(BaseModel):
    n: int
    @field_validator("n")
    @classmethod
    def noted(cls, n): return note(n)

@functools.lru_cache
def cached(n): return n + 1

def counter():
    n = 0
    def step():
        nonlocal n
        n += 1
    return step

def defaults(): return ["x"]
def remembers(seen=SEEN): seen.append(1)
NOISY, STEP = Noisy(), counter()
"""

REFUSED = [
    *("note()", "SEEN.append(1)", "SEEN[:] = [1]", "x = SEEN; x += [1]", "[SEEN][0].append(1)", "list.append(SEEN, 1)"),
    *("list(NESTED.values())[0][0].append(1)", "d = {'k': SEEN}; d['k'] += [1]", "del NESTED['lists']", "remembers()"),
    *("global COUNT; COUNT += 1", "global COUNT; (COUNT := 1)", "globals()['COUNT'] = 1", "STEP()", "NOISY.flag = 1"),
    *("setattr(NOISY, 'flag', 1)", "vars(NOISY)['flag'] = 1", "Noisy.flag = 1", "Noisy().shared.append(1)"),
    *("type(NOISY).shared.append(1)", "NOISY.__class__.shared.append(1)", "Noisy.__dict__['shared'].append(1)"),
    *(
        "operator.setitem(NESTED, 'k', 1)",
        "heapq.heappush(SEEN, 1)",
        "operator.call(note)",
        "os.environ['ROUTE'] = '1'",
    ),
    *("next(TICKETS)", "list(TICKETS)", "1 in TICKETS", "for _ in TICKETS: pass", "a, b = TICKETS"),
    *("random.random()", "time.time()", "datetime.datetime.now()", "MODEL.invoke('hi')", "interrupt('ok?')"),
    *("open(s['path'], 'w')", "pathlib.Path(s['path']).unlink()", "io.FileIO(s['path'], 'w')", "os.remove(s['path'])"),
    *("list(map(os.remove, [s['path']]))", "sorted([s['path']], key=os.remove)", "max([1], key=note)"),
    *("list(map(SEEN.append, [1]))", "re.sub('a', note, 'a')", "re.sub('a', SEEN.append, 'a')"),
    *("functools.partial(os.remove, s['path'])()", "json.dumps({1}, default=note)", "RunnableLambda(note).invoke(s)"),
    *("collections.defaultdict(note)[1]", "bool(NOISY)", "not NOISY", "NOISY[1]", "f'{NOISY}'", "[*NOISY]"),
    *("NOISY.size", "getattr(NOISY, 'size')", "Checked(n=1)", "with NOISY: pass", "import this", "exec('note()')"),
    *("while True: pass", "sum(itertools.count())", "sum(range(10**12))", "log.setLevel(1)"),
    "try: time.time()\n    except BaseException: note()",
    "try: time.time()\n    except: return 'swallowed'",
    "try: time.time()\n    finally: note()",
    "try: bool(NOISY)\n    finally: return not NOISY",
    "with contextlib.suppress(BaseException): time.time()",
]

ALLOWED = {
    "return ToolCallWithContext(tool_call=1)": {"tool_call": 1},
    "print(s, file=sys.stderr); log.error('x'); logging.warning('x'); warnings.warn('x'); return 1": 1,
    "sys.stdout.write('x'); logging.getLogger(__name__).error('x'); return 1": 1,
    "return os.environ.get('NO_SUCH_SETTING', 'x') + os.getenv('NO_SUCH_SETTING', 'y')": "xy",
    "found = defaults(); found.append('y'); found.sort(reverse=True); return found": ["y", "x"],
    "found = json.loads('{\"k\": []}'); found['k'].append(1); return found": {"k": [1]},
    "found = list(SEEN); found += [1]; return found": [1],
    "s['items'].append(3); s['n'] = 1; return len(s['items'])": 3,
    "return TABLE['new']": [],
    "return math.floor(statistics.mean(s['items'])), re.compile('a+').match('aa').end()": (1, 2),
    "return sorted(map(str, s['items']), key=len), re.sub('a', lambda m: 'b', 'a')": (["1", "2"], "b"),
    "return len(Quiet(2)), Quiet(1) == 1, Doubled(2).n, cached(1)": (2, True, 4, 2),
    "return AIMessage([{'type': 'text', 'text': 'hi'}]).text.upper()": "HI",
    "return datetime.date.fromisoformat('2024-01-02').day, pathlib.Path('a.txt').suffix": (2, ".txt"),
    "import json; from os import path; return path.basename('a/b')": "b",
    "return collections.Counter('aab').most_common(1), next(iter(s['items']))": ([("a", 2)], 1),
    "with contextlib.suppress(KeyError): return s['absent']": None,
}


@pytest.fixture
def state(tmp_path):
    (tmp_path / "kept").write_text("kept")
    return {"path": str(tmp_path / "kept"), "items": [1, 2]}


def assert_untouched(module, state):
    assert (module["SEEN"], module["COUNT"], module["NESTED"], module["TABLE"]) == ([], 0, {"lists": [[]]}, {})
    assert (list(module["TICKETS"]), vars(module["NOISY"]), module["Noisy"].shared) == ([1, 2], {}, [])
    assert (module["MODEL"].i, os.environ.get("ROUTE")) == (0, None)
    assert module["pathlib"].Path(state["path"]).read_text() == "kept"


@pytest.mark.parametrize("body", REFUSED)
def test_refused_before_the_effect(body, state):
    module = define(f"{MODULE}\ndef route(s):\n    {body}\n")
    with pytest.raises(Refused) as refusal:
        Watch(guarded=True).call(module["route"], state)
    assert "could not be watched" not in refusal.value.reason
    assert_untouched(module, state)


@pytest.mark.parametrize(("body", "result"), ALLOWED.items())
def test_pure_code_runs_silently(body, result, state, capsys, caplog, recwarn):
    module = define(f"{MODULE}\ndef route(s):\n    {body}\n")
    recwarn.clear()
    assert Watch(guarded=True).call(module["route"], state) == result
    assert (*capsys.readouterr(), caplog.text, len(recwarn)) == ("", "", "", 0)
    assert_untouched(module, state)


def test_the_reason_names_the_call():
    with pytest.raises(Refused, match=r"`os\.getpid\(\)` is not known to be free of effects"):
        Watch(guarded=True).call(lambda s: os.getpid(), {})


def test_a_router_without_source_is_refused():
    with pytest.raises(Refused, match="source"):
        Watch(guarded=True).call(eval("lambda s: s['a']"), {"a": 1})


def test_config_cannot_be_changed():
    config = {"configurable": {}}
    with pytest.raises(Refused):
        Watch(guarded=True).call(lambda s, config: config["configurable"].update(seen=1), {}, config=config)
    assert config == {"configurable": {}}


def test_the_routers_own_error_comes_through():
    with pytest.raises(KeyError):
        Watch(guarded=True).call(lambda s: s["absent"], {})
