"""Records as edition 1 stored them."""

import msgspec
import pytest

from inspector.model.decisions import Decision, Explanation, Outside, Test
from inspector.model.previews import Cut
from inspector.model.topology import Source
from inspector.model.trace import Attempt
from inspector.store.trace.trace_format import dump, load, load_decisions


def read_old(source=None, **explained):
    decision = Decision(step=1, task_id="t", node="a", router="r", explanation=Explanation(**explained))
    text = msgspec.json.encode([{"decision": decision, "sources": ["hash"]}])
    return load_decisions(text, {"hash": source})[0].explanation


@pytest.mark.parametrize(
    ("value", "cut"),
    [
        ("Well…", None),
        ([], None),
        ("<class int>", Cut()),
        ("x" * 30 + "…", Cut(kept=30)),
        ([1, 2, "… 98 more"], Cut(kept=2, size=100)),
        ({"a": 1, "…": "9 more"}, Cut(kept=1, size=10)),
        ({"a": "x" * 30 + "…"}, Cut(kept=1, size=1)),
    ],
)
def test_a_cut_is_recovered_from_its_mark(value, cut):
    assert read_old(outside=(Outside(source="X", value=value),)).outside[0].cut == cut


def test_tests_on_one_line_are_told_apart():
    source = Source(name="<lambda>", file="", line=7, text='lambda s: "é" if s.a else "y" if s.ab else "z"')
    tests = tuple(Test(source=text, line=7, result=False, deciding=True) for text in ("s.a", "s.ab"))
    assert [test.forgone for test in read_old(source, tests=tests).tests] == [("é",), ("y",)]


@pytest.mark.parametrize("text", ["", "def broken(", "x\0"])
def test_a_source_that_does_not_parse_costs_only_its_own_facts(text):
    test = Test(source="a", line=1, result=True, deciding=True)
    assert read_old(Source(name="", file="", line=1, text=text), tests=(test,)).tests == (test,)


def test_only_a_row_without_an_edition_is_upgraded():
    attempt = Attempt(launch="", task_id="t", node="a", step=1, started=0, dropped={"aside": "so " * 20 + "…"})
    assert load(dump(attempt), Attempt) == attempt
    assert load(msgspec.json.encode(attempt), Attempt).dropped_cut == ("aside",)
