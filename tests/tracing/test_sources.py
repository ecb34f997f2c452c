"""Finding a function's text, and doing without it."""

import functools
import runpy

import pytest

from inspector.tracing import name_of, source_of
from tests.tracing.helpers import define, drivers, explain, watch

ROUTER = """\
import re

def route(s):
    if re.match("h", s["risk"]):
        return "stop"
    return "retry" if s.get("tries") else s["next"]
"""
STATE = {"risk": "low", "tries": 1, "next": "go", "stop": 0}


def plain(state, limit=0):
    return "x"


@functools.wraps(plain)
def wrapper(state):
    return plain(state)


class Policy:
    def __call__(self, state):
        return "x"

    def route(self, state):
        return "y"


@pytest.mark.parametrize(
    ("function", "name", "start"),
    [
        (plain, "plain", "def plain("),
        (wrapper, "plain", "def plain("),
        (functools.partial(wrapper), "plain", "def plain("),
        (Policy().route, "route", "def route("),
        (Policy(), "Policy", "def __call__("),
    ],
)
def test_source_and_name_see_through_wrappers(function, name, start):
    assert name_of(function) == name
    assert source_of(function).text.startswith(start)


def test_lambdas_on_one_line_are_told_apart():
    first, second, nested = (lambda s: s["é"]), (lambda s: s["b"]), (lambda _: lambda s: s["b"] + 1)
    texts = [source_of(function).text for function in (first, second, nested(0))]
    assert texts == ['lambda s: s["é"]', 'lambda s: s["b"]', 'lambda s: s["b"] + 1']


def test_a_builtin_has_a_name_and_no_source():
    assert (name_of(len), source_of(len)) == ("len", None)


def test_a_cell_compiled_one_statement_at_a_time():
    whole = define(ROUTER)
    apart = {"re": whole["re"]}
    exec(compile(ROUTER.replace("import re", ""), whole["route"].__code__.co_filename, "exec"), apart)
    for route in (whole["route"], apart["route"]):
        assert explain(route, STATE).precision == "exact"


@pytest.mark.parametrize("edited", [ROUTER.replace("retry", "again"), "\n" + ROUTER, "def (", ""])
def test_text_edited_since_import_is_never_run(edited, tmp_path):
    file = tmp_path / "graph.py"
    file.write_text(ROUTER)
    route = runpy.run_path(str(file))["route"]
    file.write_text(edited)
    watcher, result = watch(route, STATE)
    assert (result, watcher.watched, source_of(route)) == ("retry", False, None)
    assert "has changed" in watcher.explain().note


def test_a_file_that_is_loaded_again_is_read_again(tmp_path):
    file = tmp_path / "graph.py"
    for text, route in [(ROUTER, "retry"), (ROUTER.replace("retry", "once more"), "once more")]:
        file.write_text(text)
        watcher, result = watch(runpy.run_path(str(file))["route"], STATE)
        assert (result, watcher.watched) == (route, True)


@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_without_source_the_fields_read_are_listed(keyword):
    module = {}
    exec(ROUTER.replace("def", keyword), module)
    watcher, result = watch(module["route"], STATE)
    explanation = watcher.explain()
    assert (result, explanation.precision, drivers(explanation)) == ("retry", "reads", ["risk", "tries"])
    assert "source" in explanation.note


def test_a_helper_without_source():
    helper = eval("lambda s: 'absent' in s or any(s[key] for key in ['tries'])")
    explanation = explain(lambda s: "x" if helper(s) else "y", STATE)
    assert (explanation.precision, drivers(explanation)) == ("reads", ["absent", "tries"])
