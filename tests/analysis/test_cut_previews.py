"""A cut is a recorded fact, so text that merely looks cut is taken as it is."""

import threading

import pytest
from langchain_core.tools import tool

from inspector.analysis.findings import diagnose
from inspector.analysis.routing.sentences import headline, plain
from inspector.model.previews import Cut, Preview, Previewed
from tests.analysis.helpers import build, decision_of, routed, visit_of

KNOWN = list(range(1000))


@pytest.mark.parametrize(
    ("value", "cut"),
    [
        ("Let me think…", None),
        (["a", "… 5 more"], None),
        ({"…": "5 more"}, None),
        ("<done>", None),
        ([threading.Lock()], None),
        (threading.Lock(), Cut()),
        ("x" * 5000, Cut(kept=96, size=5000)),
        (KNOWN, Cut(kept=24, size=1000)),
        ({f"{n:04}": n for n in KNOWN}, Cut(kept=8, size=1000)),
        (["x" * 5000], Cut(kept=1, size=1)),
    ],
    ids=range(10),
)
def test_a_preview_says_what_it_lacks_also_when_it_is_narrowed(value, cut):
    direct, narrowed = Preview(value, 100), Preview(value).narrowed(100)
    assert direct.cut == narrowed.cut == cut
    assert direct.value == narrowed.value


def test_a_narrowed_preview_counts_the_whole_of_an_inner_list():
    assert Preview({"ids": KNOWN}).narrowed(20).value == {"ids": [0, 1, "… 998 more"]}


@pytest.mark.parametrize(
    ("value", "intact"), [("x" * 50, "x" * 24), (KNOWN, [0, 1, 2]), (dict.fromkeys(KNOWN), {"0": None, "1": None})]
)
def test_the_intact_part_has_no_mark(value, intact):
    shown = Preview(value, 20)
    assert Previewed(value=shown.value, cut=shown.cut).intact == intact


@pytest.mark.parametrize(
    ("router", "update", "sentence"),
    [
        (
            lambda state: "yes" if state["items"] else "no",
            {"items": ["Well…", "… 5 more"]},
            'items was ["Well…", "… 5 more"], which is not empty.',
        ),
        (lambda state: "yes" if state["text"] else "no", {"text": "<done>"}, 'text was "<done>", which is not empty.'),
        (
            lambda state: "yes" if state["n"] in KNOWN else "no",
            {"n": 7},
            "n was 7 and was in KNOWN (a list of 1000 items).",
        ),
    ],
)
def test_a_sentence_counts_only_what_was_cut(run, router, update, sentence):
    assert plain(headline(decision_of(run.recorded(routed(router, update))))) == sentence


def test_tests_of_a_computed_value_name_it_once(run):
    def router(state):
        size = len(state["text"])
        return "yes" if size > 1 and size < 9 else "no"

    sentence = plain(headline(decision_of(run.recorded(routed(router, {"text": "four"})))))
    assert sentence == "size (from text) was 4 and passed > 1 and < 9."


@tool
def search(query: str) -> str:
    """Look it up."""
    return "nothing"


@pytest.mark.parametrize(
    ("queries", "is_repeat"),
    [(["What I would like to know about this is…"] * 2, True), (["long " * 9000 + end for end in "ab"], False)],
    ids=["an ellipsis", "a cut"],
)
def test_calls_are_compared_unless_their_arguments_were_cut(run, queries, is_repeat):
    def ask(state):
        for query in queries:
            search.invoke({"query": query})

    findings = diagnose(run.recorded(build({"ask": ask})))
    assert ("repeated-call" in [finding.code for finding in findings]) == is_repeat


def test_only_a_long_dropped_value_is_cut(run):
    recording = run.recorded(build({"write": {"aside": "I was going to say something else…", "essay": "x" * 900}}))
    assert recording.attempts(visit_of(recording, "write").task.id)[0].dropped_cut == ("essay",)
