"""The syntax of each Python runs the same watched, and syntax that the rewriter does not know runs unwatched."""

import ast
import sys
import textwrap

import pytest

from inspector.tracing import Refused, Watch
from inspector.tracing.static import known_syntax
from tests.tracing.helpers import define, drivers, watch

STATE = {"name": "Ada", "width": 6, "n": 2, "other": 0}
PRELUDE = """\
def render(template):
    return [(p.value, p.expression, p.conversion, p.format_spec) if not isinstance(p, str) else p for p in template]
"""

# The first Python that has it, a module, and the fields that drive its `route`.
CASES = [
    (11, """def route(s): return f"{s['name']!r:>{s['width']}} {s['n']=}" """, "n name width"),
    (11, "def route(s):\n try: raise ExceptionGroup('', [KeyError()])\n except* KeyError: x = s['n']\n return x", "n"),
    (11, "def route(s):\n x: Missing = s['n']\n return x", "n"),
    (12, """def route(s): return f"{s["name"] + f"{s["n"]}"}" """, "n name"),
    (12, "def route[T: Missing](s: T) -> T: return T.__name__, s['n']", "n"),
    (12, "def route(s):\n def pick[T](x: T, y=s['n']) -> T: return T.__name__, y\n return pick(0)", "n"),
    (12, "def route(s):\n type Alias[T] = list[Missing]\n return Alias.__name__, s['n']", "n"),
    (
        12,
        "class Router[T]:\n def __call__(self, s): return T.__name__, super().__eq__(0), s['n']\nroute = Router()",
        "n",
    ),
    (12, "def route(s):\n class Box[T]: size = 1\n return Box.__type_params__[0].__name__, s['n']", "n"),
    (12, "def route(s):\n x = 1\n y = [x for x in range(s['n'])]\n return x, y", "n"),
    (13, "def route[T = int](s): return T.__default__, s['n']", "n"),
    (14, """def route(s): return render(t"Hello {s['name']}!")""", "name"),
    (14, """def route(s): return render(t"{s['name']!r:>{s['width']}} {s['n']=}" t"{f"{1}"}")""", "n name width"),
    (14, """def route(s): return t"a{s['n']}b{t"{s['name']}"}".strings""", "n name"),
    (14, """def route(s): return "x" if t"{s['n']}".values[0] > 1 else "y" """, "n"),
    (14, "def route(s):\n try: return s['absent']\n except KeyError, IndexError: return 'none'", "absent"),
    (14, "def route(s: Missing) -> Missing: return s['n']", "n"),
    (14, "def route(s):\n def inner(x: Missing) -> Missing: return x\n return inner(s['n'])", "n"),
    (14, "def route(s):\n def inner(x: kind): ...\n kind = int\n return inner.__annotations__, s['n']", "n"),
    (14, "def route(s):\n class Box:\n  size: Missing = 1\n return Box.size + s['n']", "n"),
    (14, "class Router:\n size: Missing\n def go(self, s: Missing): return s['n']\nroute = Router().go", "n"),
    (14, "def route(s): return s['name'][1:], all(x for x in [s['n']])", "n name"),
]


@pytest.mark.parametrize(("text", "paths"), [case[1:] for case in CASES if sys.version_info >= (3, case[0])])
def test_the_syntax_of_this_python(text, paths):
    route = define(PRELUDE + textwrap.dedent(text))["route"]
    watcher, result = watch(route, dict(STATE))
    assert result == route(dict(STATE))
    explanation = watcher.explain()
    assert (explanation.precision, explanation.note, drivers(explanation)) == ("exact", "", paths.split())


def test_all_of_this_pythons_grammar_is_known():
    groups = (ast.stmt, ast.expr, ast.pattern, ast.operator, ast.cmpop, ast.unaryop, ast.boolop)
    kinds = [kind for group in groups for kind in group.__subclasses__() if kind.__module__ in ("ast", "_ast")]
    assert {kind.__name__ for kind in kinds} <= known_syntax.KNOWN_KINDS
    assert {field for kind in kinds for field in kind._fields} <= known_syntax.KNOWN_FIELDS


@pytest.mark.parametrize(
    ("table", "name", "named"),
    [("KNOWN_KINDS", "JoinedStr", "JoinedStr"), ("KNOWN_FIELDS", "values", "JoinedStr.values")],
)
def test_unknown_syntax_runs_unwatched(monkeypatch, table, name, named):
    monkeypatch.setattr(known_syntax, table, getattr(known_syntax, table) - {name})
    route = define("""def route(s): return f"Hello {s['name']}!" """)["route"]
    watcher, result = watch(route, STATE)
    explanation = watcher.explain()
    assert (result, watcher.watched) == ("Hello Ada!", False)
    assert (explanation.precision, drivers(explanation)) == ("reads", ["name"])
    assert f"does not know ({named})" in explanation.note
    with pytest.raises(Refused, match="does not know"):
        Watch(guarded=True).call(route, STATE)
