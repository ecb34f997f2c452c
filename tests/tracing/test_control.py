"""Which tests count: branches, flags, loops, exceptions and patterns."""

import contextlib
import enum
import json
import logging
from dataclasses import dataclass

import pytest

from tests.tracing.helpers import Cases, define, drivers, explain, hold

drives = Cases()
log = logging.getLogger(__name__)
END = "__end__"


@drives("a", a=1, b=1)
@drives("b", a=0, b=1)
@drives("a b", a=0, b=0)
def ladder(s):
    if s["a"]:
        return "x"
    elif s["b"]:  # noqa: RET505
        return "y"
    return "z"


@drives("a b", a=1, b=0, c=0)
@drives("a b", a=1, b=1, c=0)
@drives("c", a=0, b=1, c=1)
def nested(s):
    if s["a"]:
        return "x" if s["b"] else "y"
    return "z" if s["c"] else "w"


@drives("c", a=1, b=0, c=1)
@drives("b c", a=1, b=0, c=0)
@drives("a b", a=1, b=1, c=0)
def mixed_operators(s):
    return "x" if (s["a"] and s["b"]) or s["c"] else "y"


@drives("b", a=0, b=1)
@drives("a b", a=0, b=0)
def negated(s):
    return "x" if not (s["a"] or s["b"]) else "y"


@drives("high n", low=0, n=9, high=5)
@drives("low n", low=3, n=1, high=5)
@drives("high low n", low=0, n=1, high=5)
def chained(s):
    return "in" if s["low"] <= s["n"] < s["high"] else "out"


@drives("b c", a=0, b=5, c=1)
@drives("c", a=0, b=5, c=0)
def flags_first(s):
    wanted = s["a"] > 1 or s["b"] > 1
    allowed = wanted and s["c"] == 1
    return "x" if allowed else "y"


@drives("b", a=[], b=[1])
def collection_flag(s):
    found = s["a"] or s["b"]
    return "x" if found else "y"


@drives("next", next="x")
@drives("next", other=1)
def or_default(s):
    return s.get("next") or "fallback"


@drives("first second", first="", second="y")
def or_field(s):
    return s["first"] or s["second"]


@drives("b", a=0, b=5)
@drives("a b", a=0, b=0)
def returns_truth(s):
    return s["a"] > 1 or s["b"] > 1


@drives("a", a=0, b=1)
@drives("a", a=1, b=1)
def old_ternary(s):
    return (s["a"] and "x") or "y"


@drives("a b", a=0, b=0)
@drives("a b", a=1, b=0)
@drives("b", a=1, b=1)
def overwritten(s):
    route = "go"
    if s["a"]:
        route = "x"
    if s["b"]:
        route = "y"
    return route


@drives("a", a=1, b=0)
@drives("b", a=0, b=1)
@drives("a b", a=0, b=0)
def raised_flag(s):
    urgent = False
    if s["a"]:
        urgent = True
    if s["b"]:
        urgent = True
    return "page" if urgent else "queue"


@drives("n vip", vip=False, n=4)
def chosen_limit(s):
    limit = 10 if s["vip"] else 3
    return "stop" if s["n"] > limit else "go"


@drives("a", a=1, verbose=1)
@drives("a", a=1, verbose=0)
def logs_then_returns(s):
    if s["a"]:
        if s["verbose"]:
            log.info("going")
            return "x"
        return "x"
    return "y"


@drives("a", a=0, verbose=1)
def same_choice_twice(s):
    if s["verbose"]:
        print("choosing")
        return "x" if s["a"] else "y"
    return "x" if s["a"] else "y"


@drives("a", a=0, verbose=1)
@drives("a", a=0, verbose=0)
def same_text_other_value(s):
    label = "quiet"
    if s["verbose"]:
        label = "loud"
    print(label)
    route = "x"
    if s["a"]:
        return route
    route = "y"
    return route  # noqa: RET504


@drives("a", a=1, verbose=1)
def same_in_both_branches(s):
    if s["verbose"]:
        print("loud")
        route = "x"
    else:
        route = "x"
    return route if s["a"] else END


@drives("a", a=1, verbose=0)
@drives("a", a=1, verbose=1)
def unrelated_key(s):
    plan = {"route": "x" if s["a"] else "y"}
    if s["verbose"]:
        plan["note"] = "loud"
    return plan["route"]


@drives("a", a=0)
def unmade_store(s):
    plan = {"route": "x"}
    if s["a"]:
        plan["route"] = "y"
    return plan["route"]


@drives("mail sms", mail=1, sms=0)
@drives("mail sms", mail=0, sms=0)
@drives("sms", mail=0, sms=1)
def appended(s):
    targets = []
    if s["mail"]:
        targets.append("mail")
    if s["sms"]:
        targets += ["sms"]
    return targets or END


@drives("age", name="n", age=-1, mail="m")
@drives("age mail name", name="n", age=1, mail="m")
def problems(s):
    found = []
    if not s["name"]:
        found.append("name")
    if s["age"] < 0:
        found.append(f"age of {s['name']}")
    if not s["mail"]:
        found.append("mail")
    return "fix" if len(found) > 0 else "go"


@drives("a b", a=1, b=0)
def points(s):
    total = 0
    if s["a"]:
        total += 2
    if s["b"]:
        total += 1
    return "x" if total >= 3 else "y"


@drives("hits[1].score", hits=[{"score": 0}, {"score": 9}], done=0)
@drives("done", hits=[{"score": 0}], done=1)
@drives("done hits[0].score", hits=[{"score": 0}], done=0)
@drives("done hits", hits=[], done=0)
def search(s):
    for hit in s["hits"]:
        if hit["score"] > 5:
            return "found"
    return END if s["done"] else "again"


@drives("steps[1].done", steps=[{"done": 1}, {"done": 0}])
@drives("steps", steps=[])
def loop_else(s):
    for step in s["steps"]:
        if not step["done"]:
            route = "work"
            break
    else:
        route = END
    return route


@drives("items[0] items[1]", items=[-1, 1], verbose=1)
def skips(s):
    total = 0
    for item in s["items"]:
        if item < 0:
            continue
        total += 1
        if s["verbose"]:
            print(item)
    return "x" if total else "y"


@drives("n", n=3, other=1)
@drives("n", n=0, other=1)
def counts_down(s):
    n, turns = s["n"], 0
    while n > 0:
        n -= 1
        turns += 1
    return "many" if turns > 2 else "few"


@drives("n", n=2)
def counted_loop(s):
    count = 0
    for _ in range(s["n"]):
        count += 1
    return ("a", "b", "c")[count]


@drives("b", a=0, b=1, c=1)
def over_values(s):
    for value, route in [(s["a"], "x"), (s["b"], "y"), (s["c"], "z")]:
        if value:
            return route
    return END


@drives("plan.next", plan={}, note="n")
@drives("plan.next", plan={"next": "x"}, note="n")
@drives("plan", note="n")
def caught_lookup(s):
    print(s["note"])
    try:
        return s["plan"]["next"]
    except KeyError:
        return "fallback"


@drives("queue[0]", queue=[])
@drives("queue[0]", queue=[1])
def caught_index(s):
    try:
        s["queue"][0]
    except IndexError:
        return END
    return "work"


@drives("raw", raw="{", other=1)
@drives("raw", raw="{}", other=1)
def caught_parse(s):
    try:
        json.loads(s["raw"])
        route = "go"
    except ValueError:
        route = "repair"
    return route


@drives("a", a=1)
def harmless_try(s):
    try:
        print(s["note"])
    except KeyError:
        print("no note")
    finally:
        print("done")
    return "x" if s["a"] else "y"


@drives("a", a=0, note="n")
def logs_inside_try(s):
    try:
        log.info(json.dumps(s["note"]))
        return "x" if s["a"] else "y"
    except Exception:
        return END


@drives("a", a=0)
@drives("a", a=1)
def appended_by_and(s):
    targets = []
    s["a"] and targets.append("x")
    return targets or END


@drives("override", other=1)
def suppressed(s):
    with contextlib.suppress(KeyError):
        return s["override"]
    return "default"


def validate(s):
    if s["a"] < 0:
        raise ValueError(s["note"])
    if s["b"] < 0:
        raise ValueError(s["note"])


@drives("b", a=1, b=-1, note="n")
@drives("a b", a=1, b=1, note="n")
def validated(s):
    try:
        validate(s)
    except ValueError:
        return "reject"
    return "accept"


@drives("b", a=1, b=-1, note="n")
def raises_in_helper(s):
    validate(s)
    return "accept"


@drives("a b", a=0)
def raises_on_absent(s):
    if s["a"]:
        return "x"
    return s["b"]


@drives("score", score=3, note="n")
def walrus(s):
    if (score := s.get("score", 0)) > 5:
        return "high"
    return "mid" if score > 2 else "low"


@drives("pair[1]", pair=[1, 2], other=3)
def unpacked(s):
    (_, second), _other = s["pair"], s["other"]
    return "x" if second else "y"


@drives("path[-1]", path=["a", "b", "c"])
def starred(s):
    *_, last = s["path"]
    return last


@drives("b", a=0, b=1)
def unpacked_generator(s):
    _, b = (s[key] for key in ["a", "b"])
    return "x" if b else "y"


@drives("kind", kind="b", other=1)
@drives("kind", kind="q", other=1)
def match_values(s):
    match s["kind"]:
        case "a" | "b":
            return "x"
        case None:
            return "y"
    return "z"


@drives("n status", status="ok", n=9, error=None)
@drives("error", status="bad", n=1, error="e")
@drives("error status", status="bad", n=1)
def match_mapping(s):
    match s:
        case {"status": "ok", "n": n} if n > 5:
            return "x"
        case {"error": str()}:
            return "y"
        case _:
            return "z"


@drives("b", a=1, b=1, c=0)
@drives("a b", a=0, b=0, c=0)
def match_tuple(s):
    match s["a"], s["b"], s["c"]:
        case 1, 0, _:
            return "x"
        case _, 1, _:
            return "y"
    return "z"


@dataclass
class Verdict:
    label: str
    score: int


class Level(enum.Enum):
    LOW = "low"
    HIGH = "high"


@drives("verdict.score", verdict=Verdict("ok", 0))
@drives("verdict.label", verdict=Verdict("bad", 0))
def match_class(s):
    match s["verdict"]:
        case Verdict("bad"):
            return "x"
        case Verdict(score=0):
            return "y"


@drives("level", level=Level.HIGH, n=1)
@drives("level n", level=Level.LOW, n=1)
def match_enum(s):
    match s:
        case {"level": Level.HIGH}:
            return "x"
        case {"level": Level.LOW, "n": 0}:
            return "y"
    return "z"


@drives("queue[0]", queue=["x", "y"])
@drives("queue", queue=[])
def match_sequence(s):
    match s["queue"]:
        case []:
            return END
        case [first, *_]:
            return first


@drives("a", a=1, verbose=1)
def match_that_logs(s):
    match s["verbose"]:
        case 1:
            print("loud")
    return "x" if s["a"] else "y"


@drives("a", a=False, b=1)
@drives("b", a=True, b=0)
@drives("a b", a=True, b=1)
def bitwise_and(s):
    return "x" if s["a"] & (s["b"] > 0) else "y"


@drives("b", a=False, b=True)
@drives("a b", a=False, b=False)
@drives("a b", a=1, b=2)
def bitwise_or(s):
    return "x" if s["a"] | s["b"] else "y"


@drives("b", a=0, b=1, c=0)
@drives("a b c", a=0, b=0, c=0)
def flag_gathered(s):
    flags = {"alarm": False}
    for name in "abc":
        flags["alarm"] |= s[name] > 0
    return "x" if flags["alarm"] else "y"


class Way(enum.StrEnum):
    OUT = "__end__"


@drives("", a=1, b=0, c=0)
@drives("", a=0, b=0, c=0)
def one_route_spelled_four_ways(s):
    if s["a"]:
        return END
    if s["b"]:
        return Way.OUT
    return Way.OUT.value if s["c"] else "__end__"


@drives("a", a=1, verbose=1)
def statement_and_expression(s):
    if s["verbose"]:
        return "x" if s["a"] else END
    if s["a"]:
        return "x"
    return "__end__"


@drives("a", a=0, verbose=1)
@drives("a", a=1, verbose=0)
def named_in_order_to_log_it(s):
    if s["verbose"]:
        route = "x" if s["a"] else "y"
        log.info(route)
        return route
    return "x" if s["a"] else "y"


@drives("a", a=1, b=0)
@drives("a b", a=0, b=0)
def named_or_returned(s):
    if s["a"]:
        route = "x"
    elif s["b"]:
        return "z"
    else:
        route = "y"
    return route


def test_a_constant_that_was_rebound_is_another_route():
    cell = define("def route(s):\n    if s['a']:\n        return NEXT\n    return 'x'\n", NEXT="x")
    assert drivers(explain(cell["route"], {"a": 1})) == []
    cell["NEXT"] = "y"
    assert drivers(explain(cell["route"], {"a": 1})) == ["a"]


def test_a_state_without_fields_is_shown_as_it_is():
    (test,) = explain(lambda score: "x" if score > 0.5 else "y", 0.1).tests
    assert test.checks[0].left.value == 0.1


@pytest.mark.parametrize("guarded", [False, True], ids=["live", "guarded"])
@pytest.mark.parametrize(("router", "state", "paths"), drives.all, ids=drives.names())
def test_drivers(router, state, paths, guarded):
    hold(router, state, paths, guarded)
