"""Each case is a router, the state that it saw, and the smallest change that reaches each other target."""

import bisect
import copy
import datetime
import enum
import json
import math
import operator
import random
import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated, Any, Literal, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import END, MessagesState
from langgraph.prebuilt import tools_condition
from langgraph.types import Send
from pydantic import BaseModel, Field

from inspector.model.paths import parse_path
from tests.worker.reevaluate.helpers import one_router, reproduced, run


class Level(enum.Enum):
    LOW = "low"
    HIGH = "high"


class State(TypedDict, total=False):
    n: int
    m: int
    x: float
    y: float
    on: bool
    ok: bool
    word: str
    text: str
    mode: Literal["fast", "slow", "off"]
    level: Level
    error: str | None
    tags: list[str]
    scores: list[float]
    hits: list[dict[str, Any]]
    job: dict[str, Any]
    log: Annotated[list[str], operator.add]
    anything: Any
    price: Decimal
    due: datetime.date


TABLE = {"refund": "a", "question": "b", "praise": "c"}
URGENT = ("asap", "urgent")
ORDER = re.compile(r"#\d{4}")
RANK = {"low": 0, "mid": 1, "high": 2}


def tiers(s):
    if s["x"] >= 0.8:
        return "a"
    if s["x"] > 0.5:
        return "b"
    return "c"


def guards(s):
    if s["word"] == "high":
        return "a"
    if s["n"] < 3:
        return "b"
    return "c"


def matched(s):
    match s["word"]:
        case "refund" if s["ok"]:
            return "a"
        case "bug" | "crash":
            return "b"
        case _:
            return "c"


def matched_shape(s):
    match s["job"]:
        case {"status": "done"}:
            return "a"
        case {"tries": int(tries)} if tries > 2:
            return "b"
    return "c"


def matched_pair(s):
    match (s["on"], s["n"]):
        case (True, 0):
            return "a"
        case (False, _):
            return "b"
    return "c"


def points(s):
    total = 0
    for flag in ("on", "ok"):
        if s[flag]:
            total += 1
    if s["n"] > 5:
        total += 1
    return "a" if total == 3 else "b"


def caught(s):
    try:
        return "a" if s["job"]["result"] > 10 else "b"
    except KeyError:
        return "c"


def parsed(s):
    try:
        return "a" if int(s["word"]) > 5 else "b"
    except ValueError:
        return "c"


def looped(s):
    for hit in s["hits"]:
        if hit["score"] < 0.5:
            return "a"
    return "b"


def present_then_used(s):
    return s["word"] if s.get("word") else "c"


def unpacked(s):
    used, limit = s["job"]["used"], s["job"]["limit"]
    if (left := limit - used) <= 0:
        return "a"
    return "b" if left < 3 else "c"


def counts_up(s):
    reached = 0
    while reached < s["n"]:
        reached += 2
    return "a" if reached > 6 else "b"


def by_rank(s):
    return "a" if RANK[s["word"]] >= 2 else "b"


EXACT = {
    "at least": (lambda s: "a" if s["n"] >= 80 else "b", {"n": 3}, {"a": {"n": 80}}),
    "next integer": (lambda s: "a" if s["n"] > 80 else "b", {"n": 3}, {"a": {"n": 81}}),
    "reversed": (lambda s: "a" if 3 > s["n"] else "b", {"n": 9}, {"a": {"n": 2}}),  # noqa: SIM300
    "tiers from below": (tiers, {"x": 0.1}, {"a": {"x": 0.8}, "b": {"x": 0.51}}),
    "tiers from above": (tiers, {"x": 0.95}, {"b": {"x": 0.79}, "c": {"x": 0.5}}),
    "small threshold": (lambda s: "a" if s["x"] < 0.001 else "b", {"x": 0.5}, {"a": {"x": 0.0009}}),
    "integer under a fraction": (lambda s: "a" if s["n"] > 2.5 else "b", {"n": 0}, {"a": {"n": 3}}),
    "window": (lambda s: "a" if 10 < s["n"] < 12 else "b", {"n": 50}, {"a": {"n": 11}}),
    "not zero": (lambda s: "a" if s["n"] == 0 else "b", {"n": 0}, {"b": {"n": 1}}),
    "two guards": (guards, {"word": "high", "n": 0}, {"b": {"word": "other"}, "c": {"word": "other", "n": 3}}),
    "three blockers": (
        lambda s: "a" if s["on"] and s["n"] > 1 and s["word"] == "go" else "b",
        {"on": False, "n": 0, "word": "no"},
        {"a": {"on": True, "n": 2, "word": "go"}},
    ),
    "both sides of or": (
        lambda s: "a" if s["on"] or s["n"] > 1 else "b",
        {"on": True, "n": 5},
        {"b": {"on": False, "n": 1}},
    ),
    "all of a list": (
        lambda s: "a" if all([s["on"], s["ok"]]) else "b",
        {"on": False, "ok": False},
        {"a": {"on": True, "ok": True}},
    ),
    "points": (points, {"on": False, "ok": False, "n": 0}, {"a": {"on": True, "ok": True, "n": 6}}),
    "negated": (lambda s: "a" if not s["on"] else "b", {"on": False}, {"b": {"on": True}}),
    "identity": (lambda s: "a" if s.get("ok") is False else "b", {"n": 1}, {"a": {"ok": False}}),
    "unset": (lambda s: "a" if s.get("on") else "b", {"n": 1}, {"a": {"on": True}}),
    "unset with a default": (lambda s: "a" if s.get("n", 0) >= 3 else "b", {"m": 1}, {"a": {"n": 3}}),
    "unset inside unset": (
        lambda s: "a" if s.get("job", {}).get("tries", 0) > 2 else "b",
        {"n": 1},
        {"a": {"job": {"tries": 3}}},
    ),
    "optional": (lambda s: "a" if s["error"] else "b", {"error": "boom"}, {"b": {"error": None}}),
    "none": (lambda s: "a" if s["error"] is None else "b", {"error": None}, {"b": {"error": "x"}}),
    "key of the state": (lambda s: "a" if "on" in s else "b", {"n": 1}, {"a": {"on": True}}),
    "emptied": (lambda s: "a" if s["tags"] else "b", {"tags": ["p"]}, {"b": {"tags": []}}),
    "literal": (lambda s: "a" if s["mode"] == "fast" else "b", {"mode": "fast"}, {"b": {"mode": "slow"}}),
    "member": (lambda s: "a" if s["word"] in URGENT else "b", {"word": "later"}, {"a": {"word": "asap"}}),
    "not a member": (lambda s: "a" if s["word"] not in {"p"} else "b", {"word": "p"}, {"a": {"word": "other"}}),
    "range": (lambda s: "a" if s["n"] in range(5, 9) else "b", {"n": 0}, {"a": {"n": 5}}),
    "contains": (lambda s: "a" if "vip" in s["tags"] else "b", {"tags": ["p"]}, {"a": {"tags": ["p", "vip"]}}),
    "lacks": (lambda s: "a" if "vip" in s["tags"] else "b", {"tags": ["p", "vip"]}, {"b": {"tags": ["p"]}}),
    "table": (lambda s: TABLE[s["word"]], {"word": "refund"}, {"b": {"word": "question"}, "c": {"word": "praise"}}),
    "rank table": (by_rank, {"word": "low"}, {"a": {"word": "high"}}),
    "field as route": (lambda s: s["word"], {"word": "a"}, {"b": {"word": "b"}, "c": {"word": "c"}}),
    "present, then used": (present_then_used, {"word": "a"}, {"b": {"word": "b"}, "c": {"word": ""}}),
    "match": (matched, {"word": "hi", "ok": False}, {"a": {"word": "refund", "ok": True}, "b": {"word": "bug"}}),
    "lowered": (lambda s: "a" if s["word"].strip().lower() == "yes" else "b", {"word": "no"}, {"a": {"word": "yes"}}),
    "substring": (
        lambda s: "a" if "refund" in s["text"].lower() else "b",
        {"text": "Hello there"},
        {"a": {"text": "Hello there refund"}},
    ),
    "substring removed": (
        lambda s: "a" if "refund" in s["text"].lower() else "b",
        {"text": "A REFUND please"},
        {"b": {"text": "A please"}},
    ),
    "length": (lambda s: "a" if len(s["log"]) >= 3 else "b", {"log": ["p"]}, {"a": {"log": ["p", "p2", "p3"]}}),
    "shorter": (lambda s: "a" if len(s["tags"]) > 1 else "b", {"tags": ["p", "q", "r"]}, {"b": {"tags": ["r"]}}),
    "a count before its limit": (lambda s: "a" if s["n"] < s["m"] else "b", {"n": 8, "m": 9}, {"b": {"n": 9}}),
    "arithmetic": (lambda s: "a" if s["n"] * 3 + 1 > 1000 else "b", {"n": 1}, {"a": {"n": 334}}),
    "equation": (lambda s: "a" if s["n"] * 2 == 250 else "b", {"n": 1}, {"a": {"n": 125}}),
    "parity": (lambda s: "a" if s["n"] % 2 else "b", {"n": 4}, {"a": {"n": 5}}),
    "root": (lambda s: "a" if math.sqrt(s["x"]) >= 3 else "b", {"x": 2.0}, {"a": {"x": 9.0}}),
    "index": (lambda s: "abc"[bisect.bisect([10, 20], s["n"])], {"n": 0}, {"b": {"n": 10}, "c": {"n": 20}}),
    "an item": (looped, {"hits": [{"score": 0.9}, {"score": 0.1}]}, {"b": {"hits[1].score": 0.5}}),
    "nested": (lambda s: "a" if s["job"]["q"][0] > 1 else "b", {"job": {"q": [0]}}, {"a": {"job.q[0]": 2}}),
}
REACHED = {
    "field against field": (lambda s: "a" if s["n"] >= s["m"] else "b", {"n": 1, "m": 5}, "a"),
    "ratio": (lambda s: "a" if s["n"] / s["m"] > 0.9 else "b", {"n": 1, "m": 50}, "a"),
    "near": (lambda s: "a" if abs(s["x"] - s["y"]) < 0.01 else "b", {"x": 1.0, "y": 730.5}, "a"),
    "difference": (unpacked, {"job": {"used": 1, "limit": 10}}, "ab"),
    "match on a shape": (matched_shape, {"job": {"status": "new"}}, "ab"),
    "match on a pair": (matched_pair, {"on": True, "n": 4}, "ab"),
    "caught": (caught, {"job": {}}, "ab"),
    "parsed": (parsed, {"word": "3"}, "ac"),
    "prefix": (lambda s: "a" if s["text"].startswith("/") else "b", {"text": "two words"}, "a"),
    "no prefix": (lambda s: "a" if s["text"].startswith(URGENT) else "b", {"text": "urgent: two"}, "b"),
    "prefixes": (lambda s: "a" if s["text"].startswith(URGENT) else "b", {"text": "two words"}, "a"),
    "suffix": (lambda s: "a" if s["text"].endswith("?") else "b", {"text": "two words"}, "a"),
    "keywords": (lambda s: "a" if any(w in s["text"] for w in URGENT) else "b", {"text": "hi"}, "a"),
    "no keywords": (lambda s: "a" if any(w in s["text"] for w in URGENT) else "b", {"text": "asap urgent"}, "b"),
    "pattern": (lambda s: "a" if ORDER.search(s["text"]) else "b", {"text": "my order"}, "a"),
    "inline pattern": (lambda s: "a" if re.match(r"(yes|ok)\b", s["text"]) else "b", {"text": "no"}, "a"),
    "word count": (lambda s: "a" if len(s["text"].split()) > 12 else "b", {"text": "hi"}, "a"),
    "text length": (lambda s: "a" if len(s["text"]) > 200 else "b", {"text": "hi"}, "a"),
    "blank": (lambda s: "a" if s["text"].strip() else "b", {"text": "hi"}, "b"),
    "digits": (lambda s: "a" if s["text"].isdigit() else "b", {"text": "hi"}, "a"),
    "first word": (lambda s: TABLE.get(s["text"].split()[0], "c"), {"text": "hi there"}, "ab"),
    "any of none": (lambda s: "a" if any(h["score"] > 0.7 for h in s["hits"]) else "b", {"hits": []}, "a"),
    "filtered": (
        lambda s: "a" if len([h for h in s["hits"] if h["ok"]]) >= 2 else "b",
        {"hits": [{"ok": False}, {"ok": False}]},
        "a",
    ),
    "mean": (lambda s: "a" if sum(s["scores"]) / len(s["scores"]) > 0.7 else "b", {"scores": [0.1, 0.2]}, "a"),
    "maximum": (lambda s: "a" if max(s["scores"]) < 0.5 else "b", {"scores": [0.9, 0.8, 0.7]}, "a"),
    "argmax": (lambda s: max(s["job"], key=s["job"].get), {"job": {"a": 0.7, "b": 0.2, "c": 0.1}}, "bc"),
    "count": (lambda s: "a" if s["tags"].count("yes") >= 3 else "b", {"tags": ["no"]}, "a"),
    "overlap": (lambda s: "a" if set(s["tags"]) & set(URGENT) else "b", {"tags": ["p"]}, "a"),
    "subset": (lambda s: "a" if {"p", "q"} <= set(s["tags"]) else "b", {"tags": []}, "a"),
    "last item": (lambda s: "a" if s["log"][-1] == "done" else "b", {"log": ["p"]}, "a"),
    "last of none": (lambda s: "a" if s["tags"] and s["tags"][-1] == "done" else "b", {"tags": []}, "a"),
    "key of a dict": (lambda s: "a" if "error" in s["job"] else "b", {"job": {"k": 1}}, "a"),
    "no key of a dict": (lambda s: "a" if "error" in s["job"] else "b", {"job": {"error": 1}}, "b"),
    "all values": (lambda s: "a" if all(s["job"].values()) else "b", {"job": {"p": False, "q": False}}, "a"),
    "type": (lambda s: "a" if isinstance(s["anything"], list) else "b", {"anything": "p"}, "a"),
    "fallback": (lambda s: s.get("word") or "c", {"n": 1}, "ab"),
    "built name": (lambda s: f"{s['word']}".lower(), {"word": "A"}, "bc"),
    "pair table": (lambda s: {(True, True): "a"}.get((s["on"], s["ok"]), "b"), {"on": False, "ok": False}, "a"),
    "bool as index": (lambda s: ("a", "b")[s["n"] > 4], {"n": 0}, "b"),
    "repeats": (lambda s: "a" if len(set(s["tags"])) < len(s["tags"]) else "b", {"tags": ["p", "q"]}, "a"),
    "json": (lambda s: "a" if json.loads(s["text"]).get("done") else "b", {"text": "{}"}, "a"),
    "a loop as long as the value": (counts_up, {"n": 1}, "a"),
    "the lesser": (lambda s: "a" if min(s["x"], s["y"]) > 0.5 else "b", {"x": 0.1, "y": 0.2}, "a"),
    "a tuple": (lambda s: "a" if (s["word"], s["on"]) == ("go", True) else "b", {"word": "p", "on": False}, "a"),
    "occurrences": (lambda s: "a" if s["text"].count("!") >= 3 else "b", {"text": "hi"}, "a"),
    "bits": (lambda s: "a" if s["n"] & 4 else "b", {"n": 1}, "a"),
    "or default": (lambda s: "a" if (s.get("n") or 0) > 4 else "b", {"m": 0}, "a"),
    "unset list": (lambda s: "a" if len(s.get("tags", [])) > 2 else "b", {"m": 0}, "a"),
    "table of word pairs": (
        lambda s: {("bug", "fast"): "a"}.get((s["word"], s["mode"]), "b"),
        {"word": "hi", "mode": "off"},
        "a",
    ),
    "route from state behind a guard": (lambda s: "a" if s["n"] > 3 else s["word"], {"n": 5, "word": "b"}, "bc"),
}


@pytest.fixture
def search(tmp_path):
    def search(router, state, schema=State, labels=("a", "b", "c")):
        builder = one_router(schema, router, labels)
        run(builder, tmp_path / "db", copy.deepcopy(state), fails=KeyError)
        (decision,) = reproduced(builder, tmp_path / "db", search=True)
        return decision

    return search


def changes(decision):
    return {"+".join(other.targets): other.change for other in decision.alternatives}


def after(state, change):
    state = copy.deepcopy(state)
    for path, value in change.items():
        *parents, last = parse_path(path)
        holder = state
        for key in parents:
            holder = holder[key]
        holder[last] = value
    return state


@pytest.mark.parametrize(("router", "state", "expected"), EXACT.values(), ids=EXACT)
def test_the_smallest_change_is_found(search, router, state, expected):
    decision = search(router, state)
    assert changes(decision) == expected
    assert decision.no_alternative == ""


@pytest.mark.parametrize(("router", "state", "targets"), REACHED.values(), ids=REACHED)
def test_every_other_target_is_reached(search, router, state, targets):
    found = changes(search(router, state))
    assert sorted(found) == list(targets)
    assert all(router(after(state, change)) == target for target, change in found.items())


def test_generated_conditions_are_turned_whenever_they_can_be(tmp_path):
    chance, source = random.Random(7), []
    for index in range(25):
        first, second, third = (
            f"s['{name}'] {chance.choice(['<', '<=', '>', '>=', '==', '!='])} {chance.randint(0, 9)}"
            for name in chance.choices("nm", k=3)
        )
        joins = chance.choices(["and", "or", "and not"], k=2)
        source.append(f"def r{index}(s):\n    return 'a' if {first} {joins[0]} {second} {joins[1]} {third} else 'b'\n")
    file, routers = tmp_path / "routers.py", {}
    file.write_text("".join(source))
    exec(compile(file.read_text(), str(file), "exec"), routers)
    for index in range(25):
        router, state = routers[f"r{index}"], {"n": chance.randint(0, 9), "m": chance.randint(0, 9)}
        builder = one_router(State, router, ("a", "b"))
        run(builder, tmp_path / str(index), state)
        (decision,) = reproduced(builder, tmp_path / str(index), search=True)
        grid = [{"n": n, "m": m} for n in range(-1, 11) for m in range(-1, 11)]
        sizes = [sum(other[k] != state[k] for k in "nm") for other in grid if router(other) != router(state)]
        assert [len(other.change) for other in decision.alternatives] == sorted(sizes)[:1], source[index]


def test_values_take_the_declared_type(search):
    def route(s):
        if s["level"] is Level.HIGH:
            return "a"
        return "b" if s["price"] > 100 and s["due"] < datetime.date(2030, 1, 1) else "c"

    state = {"level": Level.LOW, "price": Decimal("9.5"), "due": datetime.date(2031, 5, 5)}
    assert changes(search(route, state)) == {"a": {"level": "high"}, "b": {"price": 101.0, "due": "2029-12-31"}}


def test_an_empty_list_is_given_the_item_that_was_looked_for(search):
    def route(s):
        try:
            return s["tags"][0]
        except IndexError:
            return "c"

    assert changes(search(route, {"tags": []})) == {"a": {"tags": ["a"]}, "b": {"tags": ["b"]}}


def test_a_value_that_the_schema_refuses_is_not_offered(search):
    class Bounded(BaseModel):
        score: float = Field(0.5, le=1)
        tries: int = 0

    def route(state):
        return "a" if state.score >= 80 else "b" if state.tries < 3 else "c"

    assert changes(search(route, {"score": 0.9}, Bounded)) == {"c": {"tries": 3}}


@dataclass
class Limits:
    used: int = 0

    @property
    def spent(self):
        return self.used >= 5


@dataclass
class Job:
    limits: Limits = field(default_factory=Limits)


def test_a_property_is_changed_through_its_fields(search):
    decision = search(lambda s: "a" if s.limits.spent else "b", {"limits": Limits(1)}, Job)
    assert changes(decision) == {"a": {"limits.used": 5}}


def test_tool_calls_are_removed_or_added(search, tmp_path):
    call = AIMessage("", tool_calls=[{"name": "rate", "args": {}, "id": "1"}])
    labels = {"tools": "a", END: END}
    decision = search(tools_condition, {"messages": [HumanMessage("hi"), call]}, MessagesState, labels)
    assert changes(decision) == {END: {"messages[-1].tool_calls": []}}
    (tmp_path / "db").unlink()
    decision = search(tools_condition, {"messages": [AIMessage("done")]}, MessagesState, labels)
    assert list(changes(decision)["a"]) == ["messages[-1].tool_calls"]


def test_a_conversation_is_shortened(search):
    talk = [HumanMessage(str(turn)) for turn in range(4)]
    decision = search(lambda s: "a" if len(s["messages"]) > 3 else "b", {"messages": talk}, MessagesState)
    assert [message["content"] for message in changes(decision)["b"]["messages"]] == ["1", "2", "3"]


def test_a_change_too_large_to_store_is_not_made(search):
    decision = search(lambda s: "a" if len(s["tags"]) > 9 else "b", {"tags": ["x" * 2000] * 5})
    assert decision.alternatives == ()
    assert "too large" in decision.no_alternative


def test_undeclared_targets_are_discovered(search):
    decision = search(lambda s: END if s["n"] > 3 else "a" if s["on"] else "b", {"n": 0, "on": True}, labels=None)
    assert changes(decision) == {"b": {"on": False}, END: {"n": 4}}


def test_labels_that_are_not_text(search):
    assert changes(search(lambda s: s["n"], {"n": 200}, labels={200: "a", 404: "b"})) == {"b": {"n": 404}}


def test_more_sends_are_not_another_route(search):
    decision = search(lambda s: [Send("a", {}) for _ in s["tags"]] or "b", {"tags": ["p", "q"]})
    assert changes(decision) == {"b": {"tags": []}}


def test_one_of_several_targets_is_dropped(search):
    assert changes(search(lambda s: ["a", "b"] if s["on"] else ["a"], {"on": True})) == {"a": {"on": False}}


def test_a_route_that_only_crashes_is_not_offered(search):
    decision = search(lambda s: "a" if s["n"] < 5 else "nowhere" if s["n"] < 9 else 1 / 0, {"n": 0})
    assert (decision.alternatives, decision.no_alternative) == ((), "")


def test_a_failed_router_is_shown_the_way_out(search):
    decision = search(lambda s: s["word"], {"word": "typo"}, labels=("a", "b"))
    assert decision.fault == "unmapped"
    assert changes(decision) == {"a": {"word": "a"}, "b": {"word": "b"}}


def test_an_effect_behind_another_edge_is_not_run(search, tmp_path):
    def route(s):
        if s["on"]:
            (tmp_path / "alarm").write_text("!")
            return "a"
        return "b"

    decision = search(route, {"on": False})
    assert decision.alternatives == ()
    assert "could not be tried" in decision.no_alternative
    assert not (tmp_path / "alarm").exists()


def test_a_router_that_changes_its_input_starts_afresh_each_time(search):
    def route(s):
        s["job"]["n"] += 1
        return "a" if s["job"]["n"] > 10 and s["on"] else "b"

    found = changes(search(route, {"job": {"n": 0}, "on": False}))
    assert found == {"a": {"job.n": 10, "on": True}}


def test_a_search_that_cannot_finish_says_so(search, monkeypatch):
    monkeypatch.setattr("inspector.worker.reevaluate.alternatives.search.MAX_TRIES", 40)

    def route(s):
        return "a" if sum(1 for key in s["job"] if s["job"][key]) == 40 else "b"

    decision = search(route, {"job": dict.fromkeys("pqrstuvwxyz", False)})
    assert decision.alternatives == ()
    assert "given up" in decision.no_alternative
