"""What an explanation says besides its drivers, and how large it can get."""

import os
import random

import msgspec
from langchain_core.messages import AIMessage

from inspector.model.decisions import Cause, Check, Operand
from inspector.model.previews import MASK
from tests.tracing.helpers import define, drivers, explain, watch

MAX_ROUNDS = 3
LIMITS = {"gold": 9}
END = "__end__"


def after_grade(state):
    if state["review"]["score"] >= 80:
        return "publish"
    return "write" if state["rounds"] < MAX_ROUNDS else END


def outside(explanation):
    return {item.source: item.value for item in explanation.outside}


def test_a_guard_is_kept_with_its_values():
    explanation = explain(after_grade, {"review": {"score": 0.95}, "rounds": 2})
    guard, deciding = explanation.tests
    first = after_grade.__code__.co_firstlineno
    assert explanation.driven_by == (Cause(path="rounds", field="rounds", value=2),)
    assert explanation.also_read == ("review.score",)
    assert outside(explanation) == {"MAX_ROUNDS": 3}
    assert (guard.line, guard.result, guard.deciding) == (first + 1, False, False)
    assert (deciding.source, deciding.result, deciding.deciding) == ('state["rounds"] < MAX_ROUNDS', True, True)
    score = Operand(source='state["review"]["score"]', value=0.95, path="review.score", paths=("review.score",))
    limit = Operand(source="80", value=80, constant=True)
    assert guard.checks == (Check(left=score, operator=">=", right=limit, result=False),)
    assert (explanation.sources[0].name, explanation.exit_line) == ("after_grade", first + 3)


def test_end_is_not_an_outside_cause():
    assert outside(explain(after_grade, {"review": {"score": 0}, "rounds": 3})) == {"MAX_ROUNDS": 3}


def test_checks_tell_which_operand_settled_a_flag():
    def route(s):
        wanted = s["a"] > 1 or not len(s["b"]) < 2
        return "x" if wanted else "y"

    (test,) = explain(route, {"a": 0, "b": [1, 2]}).tests
    assert [(c.left.path, c.left.paths, c.left.value, c.result, c.settled) for c in test.checks] == [
        ("a", ("a",), 0, False, False),
        (None, ("b",), 2, False, True),
    ]


def test_a_helpers_comparison_shows_in_the_callers_test():
    def spent(s):
        return s["n"] >= MAX_ROUNDS

    (test,) = explain(lambda s: "x" if spent(s) else "y", {"n": 3}).tests
    assert (test.source, test.checks[0].left.path, test.checks[0].right.value) == ("spent(s)", "n", 3)


def test_a_helpers_tests_point_into_its_source():
    explanation = explain(lambda s: after_grade(s), {"review": {"score": 90}})
    assert [source.name for source in explanation.sources] == ["<lambda>", "after_grade"]
    assert [test.function for test in explanation.tests] == [1]


def test_a_returned_comparison_is_listed():
    (test,) = explain(lambda s: s["n"] > 1, {"n": 0}).tests
    assert (test.deciding, test.result, test.checks[0].operator) == (True, False, ">")


def test_absence_is_not_none():
    absent = explain(lambda s: "x" if s.get("n", 5) > 1 else "y", {})
    (cause,) = absent.driven_by
    assert (cause.path, cause.value, cause.missing, cause.default.value) == ("n", None, True, 5)
    assert (absent.tests[0].checks[0].left.value, absent.tests[0].checks[0].left.missing) == (5, True)
    assert explain(lambda s: s.get("n"), {"n": None}).driven_by == (Cause(path="n", field="n"),)


def test_outside_values():
    def route(s, config):
        floor = 2
        limit = config["configurable"].get("limit", 7)
        return "x" if floor < s["n"] < limit and s["n"] < LIMITS[s["tier"]] else "y"

    found = outside(explain(route, {"n": 3, "tier": "gold"}, {"configurable": {"limit": 8}}))
    assert list(found.values()).count(8) == 1
    assert (found["floor"], found['LIMITS[s["tier"]]']) == (2, 9)


def test_chance_has_no_drivers():
    def route(s):
        print(s["note"])
        return "x" if random.Random(1).random() < 0.5 else "y"

    explanation = explain(route, {"note": "n"})
    assert (explanation.driven_by, explanation.also_read, explanation.precision) == ((), ("note",), "exact")
    assert outside(explanation)["random.Random(1).random()"] == random.Random(1).random()


def test_a_secret_setting_is_masked(monkeypatch):
    monkeypatch.setenv("ROUTE_API_KEY", "hidden-value")
    explanation = explain(lambda s: "x" if os.getenv("ROUTE_API_KEY") else "y", {})
    assert list(outside(explanation).values()) == [MASK]
    assert b"hidden-value" not in msgspec.json.encode(explanation)


def test_values_are_captured_before_a_change():
    def route(s):
        if s["queue"]:
            s["queue"].clear()
            return "x"
        return "y"

    (cause,) = explain(route, {"queue": [1, 2]}).driven_by
    assert (cause.value, cause.size) == ([1, 2], 2)


def test_a_router_that_raises_is_explained():
    watcher, error = watch(after_grade, {"review": {}})
    explanation = watcher.explain()
    assert isinstance(error, KeyError)
    assert explanation.driven_by == (Cause(path="review.score", field="review", missing=True),)
    assert explanation.exit_line == after_grade.__code__.co_firstlineno + 1


def test_a_failed_assertion_drives():
    route = define("def route(s):\n    assert s['ok']\n    return 'x' if s['a'] else 'y'\n")["route"]
    assert drivers(explain(route, {"ok": 0, "a": 1})) == ["ok"]
    assert drivers(explain(route, {"ok": 1, "a": 1})) == ["a"]


def test_using_the_whole_state_is_not_called_exact():
    explanation = explain(lambda s: "x" if "error" in str(s) else "y", {"a": 1, "b": 2})
    assert (explanation.precision, drivers(explanation)) == ("reads", ["a", "b"])
    assert "`str(s)`" in explanation.note


def test_a_long_history_stays_small():
    def route(s):
        return "x" if sum(1 for m in s["messages"] if "needle" in m.content or m.tool_calls) > 1 else "y"

    explanation = explain(route, {"messages": [AIMessage("hay " * 500) for _ in range(1000)]})
    assert (explanation.precision, drivers(explanation)) == ("exact", ["messages"])
    assert explanation.driven_by[0].size == 1000
    assert explanation.tests_left_out > 990
    assert len(msgspec.json.encode(explanation)) < 6000


def test_a_very_long_loop_stays_small_and_says_so():
    def route(s):
        total = 0
        for turn in range(100_000):
            total += s["late"] if turn > 90_000 else s["early"]
        return "x" if total > 5 else "y"

    watcher, result = watch(route, {"early": 0, "late": 1, "noise": 1})
    explanation = watcher.explain()
    assert (result, explanation.precision, drivers(explanation)) == ("x", "reads", ["early", "late"])
    assert "too long" in explanation.note
    assert len(msgspec.json.encode(explanation)) < 6000


def test_a_long_loop_that_does_not_reach_the_route_leaves_it_exact():
    def route(s):
        total = sum(n * s["noise"] for n in range(100_000))
        print(total, sorted(range(10_000), key=lambda n: -n)[0])
        return "x" if any(s[key] for key in "ab") else "y"

    explanation = explain(route, {"a": 0, "b": 1, "noise": 1})
    assert (explanation.precision, drivers(explanation)) == ("exact", ["b"])
