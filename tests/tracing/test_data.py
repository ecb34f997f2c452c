"""Which paths a value comes from: copies, tables, comprehensions, built-in functions and objects."""

import copy
import dataclasses
import enum
import functools
import operator
import re
from collections import ChainMap, Counter, defaultdict
from types import SimpleNamespace
from typing import NamedTuple, cast

import pytest
from pydantic import BaseModel, field_validator

from tests.tracing.helpers import Cases, hold

drives = Cases()
AB = {"a": 1, "b": 0, "noise": "n"}
HITS = {"hits": [{"score": 1, "kind": "x"}, {"score": 9, "kind": "y"}], "noise": "n"}
REQUIRED = ("name", "mail", "phone")
DEFAULTS = {"a": 0, "limit": 3}
RULES = [(lambda s: s["b"], "x"), (lambda s: s["a"] > 0, "y"), (lambda s: s["noise"], "z")]

drives("a", AB)(lambda s: "x" if dict(s)["a"] else "y")
drives("a", AB)(lambda s: "x" if s.copy().get("a") else "y")
drives("a", AB)(lambda s: "x" if {**s, "c": s["b"]}["a"] else "y")
drives("b", AB)(lambda s: "x" if {**s, "a": s["b"]}["a"] else "y")
drives("a limit", AB)(lambda s: "x" if (merged := DEFAULTS | s)["a"] < merged["limit"] else "y")
drives("a", AB)(lambda s: "x" if copy.deepcopy(s)["a"] else "y")
drives("a", AB)(lambda s: "x" if SimpleNamespace(**s).a else "y")
drives("a", AB)(lambda s: "x" if dict(s.items())["a"] else "y")
drives("a", AB)(lambda s: "x" if {k: v for k, v in s.items() if k != "noise"}["a"] else "y")
drives("a", AB)(lambda s: "x" if {k: v for k, v in s.items() if v is not None}.get("a") else "y")
drives("c", AB)(lambda s: "x" if {k: v for k, v in s.items() if v is not None}.get("c") else "y")
drives("a", AB)(lambda s: "x" if any(k == "a" and v for k, v in s.items()) else "y")
drives("b", AB)(lambda s: "x" if any(k == "b" and v for k, v in s.items()) else "y")
drives("noise", AB)(lambda s: "x" if any(key.startswith("no") for key in s) else "y")
drives("a", AB)(lambda s: next(v for k, v in sorted(s.items()) if k == "a"))
drives("a", AB)(lambda s: ChainMap(s, DEFAULTS)["a"] + defaultdict(int, s)["a"])
drives("c", AB)(lambda s: "x" if "c" in s else "y")
drives("a", AB)(lambda s: "x" if "a" not in s.keys() else "y")  # noqa: SIM118
drives("c", AB)(lambda s: "x" if "c" in list(s) else "y")
drives("a c", AB)(lambda s: "x" if {"a", "c"} <= s.keys() else "y")
drives("a c", AB)(lambda s: "x" if {"a", "c"} - set(s) else "y")
drives("a c", AB)(lambda s: "x" if {"a", "c"}.issubset(s) else "y")
drives("a", AB)(lambda s: "x" if cast(dict, s)["a"] else "y")
drives("a", AB)(lambda s: "to_{a}".format(**s))
drives("a", AB)(lambda s: f"to_{s['a']:>{2}}")
drives("a", AB)(operator.itemgetter("a"))
drives("b", AB)(lambda s: operator.itemgetter("a", "b")(s)[1])
drives("a", AB)(lambda s: s.get("a", s["b"]))
drives("b c", AB)(lambda s: s.get("c", s["b"]))
drives("job.kind", AB)(lambda s: s.get("job", {}).get("kind", "x"))
drives("job", AB)(lambda s: (s.get("job") or {}).get("kind", "x"))
drives("job.kind", job={"n": 1})(lambda s: "x" if "kind" in s["job"] else "y")
drives("at plan[1]", plan=["x", "y"], at=1)(lambda s: s["plan"][s["at"]])
drives("a which", a="x", b="y", which="a")(lambda s: s[s["which"]])
drives("a", AB)(lambda s: ["x", "y"][s["a"] > 0])
drives("a b", AB)(lambda s: {(1, 0): "x"}.get((s["a"], s["b"]), "y"))
drives("a kind", kind="p", a="x", b="y")(lambda s: {"p": s["a"], "q": s["b"]}[s["kind"]])
drives("a", AB)(lambda s: next(route for test, route in RULES if test(s)))
drives("b c", AB)(lambda s: next((key for key in ("b", "c") if s.get(key)), "none"))
drives("a", AB)(lambda s: "x" if any([s["b"], s["a"], s["noise"]]) else "y")
drives("b", AB)(lambda s: "x" if all((s["a"], s["b"], s["noise"])) else "y")
drives("b", AB)(lambda s: "x" if all(s[key] for key in ("a", "b", "noise")) else "y")
drives("b", AB)(lambda s: "x" if all([s[key] > 0 for key in ("a", "b")]) else "y")  # noqa: C419
drives("b", AB)(lambda s: "x" if all(map(s.get, ["a", "b", "noise"])) else "y")
drives("a", AB)(lambda s: "x" if any({"p": s["b"], "q": s["a"]}.values()) else "y")
drives("a b", AB)(lambda s: max(["a", "b"], key=s.get))
drives("a b", AB)(lambda s: max(["a", "b"], key=lambda key: s[key]))
drives("a b", AB)(lambda s: "x" if sum(s[key] for key in "ab") > 1 else "y")
drives("a b", AB)(lambda s: functools.reduce(lambda total, key: total + s[key], "ab", 0))
drives("mail", name="n", phone="p")(lambda s: "ask" if [key for key in REQUIRED if not s.get(key)] else "go")
drives("hits[1].score", HITS)(lambda s: "x" if any(hit["score"] > 5 for hit in s["hits"]) else "y")
drives("hits[0].score hits[1].score", HITS)(lambda s: "x" if all(hit["score"] for hit in s["hits"]) else "y")
drives("hits[0].score hits[1].kind hits[1].score", HITS)(lambda s: max(s["hits"], key=lambda h: h["score"])["kind"])
drives("hits[0].kind hits[0].score hits[1].score", HITS)(
    lambda s: sorted(s["hits"], key=operator.itemgetter("score"))[0]["kind"]
)
drives("hits[1].kind hits[1].score", HITS)(lambda s: [h for h in s["hits"] if h["score"] > 5][-1]["kind"])
drives("hits[1].score", HITS)(lambda s: "x" if list(filter(lambda h: h["score"] > 5, s["hits"])) else "y")
drives("hits[-1].kind", HITS)(lambda s: next(reversed(s["hits"]))["kind"])
drives("hits[-1].kind", HITS)(lambda s: s["hits"][-1:][0]["kind"])
drives("hits[0].kind", HITS)(lambda s: next(iter(s["hits"]))["kind"])
drives("hits[1].score", HITS)(lambda s: next(at for at, hit in enumerate(s["hits"]) if hit["score"] > 5))
drives("hits[1].score", HITS)(lambda s: next(n for n, hit in zip("pq", s["hits"], strict=True) if hit["score"] > 5))
drives("hits hits[0].kind", HITS)(lambda s: s["hits"][0]["kind"] if len(s["hits"]) > 1 else "y")
drives("hits[0].kind", HITS)(lambda s: s["hits"][0]["kind"] if s["hits"] else "y")
drives("hits[0].kind hits[1].kind", HITS)(lambda s: Counter(h["kind"] for h in s["hits"]).most_common(1)[0][0])
drives("hits", hits=[{"score": 0}] * 50)(lambda s: any(hit["score"] for hit in s["hits"]))
drives("text", text="Help me", n=1)(lambda s: "x" if re.search("help", s["text"].lower().strip()) else "y")
drives("text", text="a b", n=1)(lambda s: "x" if any(word in s["text"].split() for word in ("b", "c")) else "y")
drives("scores.q", scores={"p": 1, "q": 9})(lambda s: next(k for k, v in s["scores"].items() if v > 5))
drives("scores.p scores.q", scores={"p": 1, "q": 9})(lambda s: max(s["scores"], key=s["scores"].get))


@drives("b", AB)
def written_then_read(s):
    s["a"] = s["b"] + 1
    return "x" if s["a"] else "y"


@drives("a", AB)
def copy_then_edit(s):
    view = dict(s)
    view.pop("noise")
    view.update(c=s["b"])
    return "x" if view["a"] else "y"


@drives("queue[0]", queue=["x", "y"])
def pops(s):
    return s["queue"].pop(0)


@drives("tries", noise=1)
def sets_default(s):
    return "x" if s.setdefault("tries", 0) > 2 else "y"


@drives("votes[0] votes[1]", votes=["x", "x"], noise=1)
def tally(s):
    counts = defaultdict(int)
    for vote in s["votes"]:
        counts[vote] += 1
    return "x" if counts["x"] > 1 else "y"


@drives("a", AB)
def through_an_alias(s):
    targets = []
    same = targets
    if s["a"]:
        same.append("x")
    return targets


class Risk(enum.StrEnum):
    LOW = "low"
    HIGH = "high"


class Review(BaseModel):
    score: int = 0
    risk: Risk = Risk.LOW
    note: str = ""

    @field_validator("note")
    @classmethod
    def stripped(cls, note):
        return note.strip()

    @property
    def good(self):
        return self.score > 5

    @functools.cached_property
    def risky(self):
        return self.risk is Risk.HIGH

    def route(self):
        return "x" if self.good or self.risky else "y"


@dataclasses.dataclass(slots=True)
class Budget:
    used: int
    limit: int
    owner: str = ""

    @property
    def left(self):
        return self.limit - self.used


class Pair(NamedTuple):
    first: int
    second: int


REVIEW = Review(score=9)
drives("score", REVIEW)(lambda s: "x" if s.good else "y")
drives("score", REVIEW)(lambda s: "x" if getattr(s, "good", None) else "y")
drives("risk score", Review())(Review.route)
drives("risk", REVIEW)(lambda s: s.risk.value)
drives("score", REVIEW)(lambda s: s.model_dump()["score"])
drives("score", REVIEW)(lambda s: dict(s)["score"])
drives("score", REVIEW)(lambda s: vars(s)["score"] + s.__dict__["score"])
drives("score", REVIEW)(lambda s: s.model_copy(update={"note": s.risk}).score)
drives("score", REVIEW)(lambda s: next(value for name, value in s if name == "score"))
drives("absent", REVIEW)(lambda s: getattr(s, "absent", "x"))
drives("absent", REVIEW)(lambda s: "x" if hasattr(s, "absent") else "y")
drives("score", REVIEW)(lambda s: s["score"] if isinstance(s, dict) else s.score)
drives("review.score", review=REVIEW)(lambda s: s["review"].route())
drives("review.score", review=REVIEW)(lambda s: operator.attrgetter("score")(s["review"]))
drives("score", score=9, note=" n ")(lambda s: Review(**s).route())
drives("score", score=9, note=" n ")(lambda s: Review.model_validate(s).route())
drives("limit used", Budget(1, 3))(lambda s: "x" if s.left > 0 else "y")
drives("used", Budget(1, 3))(lambda s: dataclasses.asdict(s)["used"])
drives("a b", AB)(lambda s: Budget(s["a"], s["b"], owner=s["noise"]).left)
drives("b", AB)(lambda s: Pair(s["a"], s["b"]).second)
drives("risk", risk="high", n=1)(lambda s: "x" if Risk(s["risk"]) == Risk.HIGH else "y")


drives("b", AB)(lambda s: dict(zip("ab", (s["a"], s["b"]), strict=True))["b"])
drives("b", AB)(lambda s: dict([("x", s["a"]), ("y", s["b"])])["y"])  # noqa: C406
drives("b", AB)(lambda s: dict((name, s[name]) for name in ("a", "b"))["b"])  # noqa: C402
drives("a b", AB)(lambda s: dict(zip("xx", (s["a"], s["b"]), strict=True))["x"])
drives("names[1] votes[1]", names=["p", "q"], votes=[1, 2])(
    lambda s: dict(zip(s["names"], s["votes"], strict=True))["q"]
)
drives("", AB)(lambda s: Budget(s["a"], s["b"]).owner)


@pytest.mark.parametrize("guarded", [False, True], ids=["live", "guarded"])
@pytest.mark.parametrize(("router", "state", "paths"), drives.all, ids=drives.names())
def test_drivers(router, state, paths, guarded):
    hold(router, state, paths, guarded)
