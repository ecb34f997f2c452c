"""Python's ways to choose, on a TypedDict state."""

import contextlib
import functools
import json
import logging
import operator
import random
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any, TypedDict

from langchain_core.runnables import RunnableBranch, RunnableLambda

sys.path.insert(0, str(Path(__file__).with_name("support")))
import route_rules
from route_chain import Chain
from route_rules import band, complain, field_of

log = logging.getLogger(__name__)


class State(TypedDict, total=False):
    question: str
    answer: str
    error: str | None
    intent: str
    attempts: int
    limit: int
    tokens: int
    cursor: int
    score: float
    verbose: bool
    grounded: bool
    useful: bool
    plan: list[str]
    docs: list[dict[str, Any]]
    grades: dict[str, Any]
    verdict: str
    feedback: str
    override: str


chain = Chain(State)
builder, EXPECT, case = chain.builder, chain.expect, chain.case
INPUT = {"question": "How do refunds work?", "limit": 3}
GO, STOP = "go", "stop"
DEFAULTS = {"ceiling": 2}
DOCS = [{"id": "a", "relevant": False, "rank": 0.2}, {"id": "b", "relevant": True, "rank": 0.9}]

# Operands


@case({"error": None, "attempts": 3}, "stop", "attempts limit", "error", writers={"limit": "__start__"}, flips=True)
def negated_and(state):
    if not (state["error"] is None and state["attempts"] < state["limit"]):
        return "stop"
    return "go"


@case({"grounded": True, "useful": False, "score": 0.95}, "go", "score", "grounded useful", flips=True)
def and_within_or(state):
    return "go" if (state["grounded"] and state["useful"]) or state["score"] > 0.9 else "retry"


@case({"grounded": True, "useful": False, "score": 0.5}, "retry", "useful score", "grounded", flips=True)
def and_within_false_or(state):
    return "go" if (state["grounded"] and state["useful"]) or state["score"] > 0.9 else "retry"


@case({"cursor": 1, "attempts": 5}, "stop", "attempts limit", "cursor")
def chained_comparison(state):
    return "retry" if state["cursor"] <= state["attempts"] < state["limit"] else "stop"


@case({"grounded": True, "score": 0.3}, "retry", "score", "grounded", flips=True)
def bitwise_and(state):
    return "go" if state["grounded"] & (state["score"] > 0.5) else "retry"


@case({"attempts": 0, "tokens": 900}, "stop", "tokens", "attempts", flips=True)
def bitwise_or(state):
    return "stop" if (state["attempts"] > 2) | (state["tokens"] > 500) else "go"


@case({"grounded": True, "useful": False, "score": 0.9}, "retry", "useful", "grounded score")
def accumulated_flag(state):
    fine = True
    fine &= state["grounded"]
    fine &= state["useful"]
    fine &= state["score"] > 0.5
    return "go" if fine else "retry"


@case({"grounded": True, "useful": False, "score": 0.9}, "retry", "useful", "grounded score", flips=True)
def all_of_a_list(state):
    return "go" if all([state["grounded"], state["useful"], state["score"] > 0.5]) else "retry"


@case({"attempts": 0, "tokens": 900, "error": None}, "stop", "tokens", "attempts error")
def any_of_named_checks(state):
    checks = {"tired": state["attempts"] > 2, "costly": state["tokens"] > 500, "broken": bool(state["error"])}
    return "stop" if any(checks.values()) else "go"


@case({"verdict": "retry"}, "retry", "verdict override", "question")
def or_as_default(state):
    return state.get("override") or state["verdict"]


@case({"verdict": "go", "intent": "stop"}, "go", "verdict", "intent")
def unused_default(state):
    return state.get("verdict", state["intent"])


# Tests that cannot change the route


@case({"verbose": True, "score": 0.9}, "go", "score", "verbose", flips=True)
def same_route_two_spellings(state):
    if state["score"] > 0.5:
        if state["verbose"]:
            log.info("passing")
            return GO
        return "go"
    return STOP


@case({"attempts": 3, "tokens": 10}, "stop", "attempts", "tokens")
def both_arms_stop(state):
    if state["attempts"] >= 3:
        if state["tokens"] > 100:
            print("gave up, expensively")
            return "stop"
        else:  # noqa: RET505
            print("gave up")
            return "stop"
    return "retry"


@case({"verbose": True, "useful": True}, "go", "useful", "verbose question")
def builds_a_log_line(state):
    parts = ["routing"]
    if state["verbose"]:
        parts.append(state["question"])
    log.debug(" ".join(parts))
    return "go" if state["useful"] else "retry"


@case({"docs": DOCS, "useful": False}, "retry", "useful", "docs")
def logs_in_a_loop(state):
    for doc in state["docs"]:
        if not doc["relevant"]:
            continue
        print("kept", doc["id"])
    return "go" if state["useful"] else "retry"


@case({"verbose": False, "useful": True}, "go", "useful", "verbose question")
def logs_by_short_circuit(state):
    state["verbose"] and print(state["question"])
    return "go" if state["useful"] else "retry"


@case({"verbose": True, "tokens": 1}, "go", "", "verbose")
def always_the_same(state):
    if state["verbose"]:
        print("spent", state["tokens"])
    return "go"


# Guards and nesting


@case({"error": None, "grounded": True, "useful": False}, "retry", "grounded useful", "error", flips=True)
def nested_grades(state):
    if state["error"]:
        return "stop"
    if state["grounded"]:
        if state["useful"]:
            return "go"
        return "retry"
    return "stop"


@case({"error": None, "intent": "chat", "score": 0.1}, "retry", "score", "error intent", flips=True)
def assigned_by_elif(state):
    if state["error"]:
        route = "stop"
    elif state["intent"] == "buy":
        route = "go"
    elif state["score"] < 0.5:
        route = "retry"
    else:
        route = "go"
    return route


@case({"score": 0.1, "attempts": 9}, "stop", "attempts", "score")
def later_assignment_wins(state):
    route = "go"
    if state["score"] < 0.5:
        route = "retry"
    if state["attempts"] > 3:
        route = "stop"
    return route


@case({"score": 0.9, "attempts": 0}, "go", "score attempts", flips=True)
def default_survives(state):
    route = "go"
    if state["score"] < 0.5:
        route = "retry"
    if state["attempts"] > 3:
        route = "stop"
    return route


@case({"intent": "medical", "score": 0.8}, "retry", "intent score")
def threshold_by_intent(state):
    floor = 0.9 if state["intent"] == "medical" else 0.5
    return "go" if state["score"] >= floor else "retry"


@case({"answer": "ok", "score": 0.9}, "go", "answer score", "verbose")
def no_problems_found(state):
    problems = []
    if not state["answer"]:
        problems.append("empty")
    if state["score"] < 0.5:
        problems += ["weak"]
    return "retry" if problems else "go"


@case({"answer": "", "useful": True}, "retry", "answer", "useful", flips=True)
def problem_noted_by_helper(state):
    problems = []
    if not state["answer"]:
        complain(problems, "empty")
    return "retry" if problems else "go"


@case({"answer": "ok"}, "go", "answer", flips=True)
def problem_not_noted_by_helper(state):
    problems = []
    if not state["answer"]:
        complain(problems, "empty")
    return "retry" if problems else "go"


class Ballot:
    def __init__(self):
        self.vetoed = False

    def veto(self):
        self.vetoed = True


@case({"score": 0.9}, "go", "score", flips=True)
def method_not_called(state):
    ballot = Ballot()
    if state["score"] < 0.5:
        ballot.veto()
    return "stop" if ballot.vetoed else "go"


@case({"tokens": 10}, "go", "tokens")
def inner_function_not_called(state):
    route = "go"

    def halt():
        nonlocal route
        route = "stop"

    if state["tokens"] > 500:
        halt()
    return route


# Lookups, unpacking and absence


@case({"grounded": False, "useful": True}, "go", "useful", "grounded")
def zipped_table(state):
    flags = dict(zip(("grounded", "useful"), (state["grounded"], state["useful"]), strict=True))
    return "go" if flags["useful"] else "retry"


@case({"grounded": True, "useful": False}, "retry", "grounded useful")
def table_of_pairs(state):
    return {(True, True): "go", (True, False): "retry"}.get((state["grounded"], state["useful"]), "stop")


@case({"score": 0.7}, "go", "score", flips=True)
def bool_as_index(state):
    return ("retry", "go")[state["score"] > 0.5]


@case({"plan": ["retry", "go"], "cursor": 1}, "go", "plan cursor", values={"cursor": 1})
def plan_at_cursor(state):
    return state["plan"][state["cursor"]]


@case({"plan": ["stop", "go"], "tokens": 3}, "stop", "plan", "tokens", paths=["plan[0]"])
def starred_unpacking(state):
    (head, *_), spent = state["plan"], state["tokens"]
    print(spent)
    return head


@case({"score": 0.2, "attempts": 1}, "retry", "score", "attempts", flips=True)
def item_getter(state):
    score, attempts = operator.itemgetter("score", "attempts")(state)
    print(attempts)
    return "go" if score > 0.5 else "retry"


@case({"score": 0.2, "attempts": 1}, "retry", "score", "attempts")
def unpacked_generator(state):
    score, attempts = (state[key] for key in ("score", "attempts"))
    print(attempts)
    return "go" if score > 0.5 else "retry"


@case({"grades": {"style": {"score": 4}}}, "retry", "grades", paths=["grades.facts"])
def chained_gets(state):
    return "go" if state.get("grades", {}).get("facts", {}).get("score", 0) >= 3 else "retry"


@case({}, "retry", "feedback", "question", writers={"feedback": None}, flips=True)
def key_not_in_state(state):
    return "retry" if "feedback" not in state else "go"


@case({"score": 0.9}, "stop", "feedback", "score")
def caught_key_error(state):
    try:
        feedback = state["feedback"]
    except KeyError:
        return "stop"
    return "go" if feedback and state["score"] else "retry"


@case({"plan": []}, "stop", "plan")
def suppressed_index_error(state):
    with contextlib.suppress(IndexError):
        return state["plan"][0]
    return "stop"


@case({"answer": "not json"}, "retry", "answer", "question")
def unparsable_answer(state):
    try:
        json.loads(state["answer"])
    except json.JSONDecodeError:
        return "retry"
    else:
        return "go"
    finally:
        print(state["question"])


@case({"answer": '{"next": "stop"}'}, "stop", "answer")
def parsed_answer(state):
    return json.loads(state["answer"]).get("next", "retry")


@case({"attempts": 1}, "retry", "attempts", "question limit score", outside=[2])
def merged_with_defaults(state):
    merged = {**DEFAULTS, **state}
    return "retry" if merged["attempts"] < merged["ceiling"] else "stop"


@case({"useful": True}, "go", "useful", "question limit score")
def filtered_copy(state):
    present = {key: value for key, value in state.items() if value is not None}
    return "go" if present.get("useful") else "retry"


def _judge(score, attempts=0, **_):
    return "go" if score > 0.5 else "retry"


@case({"score": 0.9, "attempts": 2}, "go", "score", "attempts question")
def state_as_keywords(state):
    return _judge(**state)


@case({"grounded": True, "useful": False}, "retry", "useful", "grounded question")
def required_fields(state):
    for key in ("grounded", "useful"):
        if not state.get(key):
            return "retry"
    return "go"


# Matching, text and loops


@case({"intent": "refund", "attempts": 0}, "stop", "intent", "attempts question error")
def mapping_pattern(state):
    match state:
        case {"intent": "refund" | "cancel"}:
            return "stop"
        case _:
            return "go"


@case({"grounded": False, "useful": True}, "stop", "grounded", "useful")
def tuple_pattern(state):
    match state["grounded"], state["useful"]:
        case False, _:
            return "stop"
        case True, False:
            return "retry"
    return "go"


@case({"answer": "Action: RETRY"}, "retry", "answer", "question")
def walrus_on_regex(state):
    if found := re.search(r"Action:\s*(\w+)", state["answer"]):
        return found[1].lower()
    return "stop"


@case({}, "stop", "question", writers={"question": "__start__"})
def keywords_in_text(state):
    text = state["question"].strip().casefold()
    return "stop" if any(word in text for word in ("lawyer", "refund")) else "go"


@case({"docs": DOCS}, "go", "docs", paths=["docs[1].relevant"])
def for_else(state):
    for doc in state["docs"]:
        if doc["relevant"]:
            break
    else:
        return "retry"
    return "go"


@case({"docs": []}, "retry", "docs")
def loop_over_nothing(state):
    for doc in state["docs"]:
        if doc["relevant"]:
            return "go"
    return "retry"


@case({"docs": DOCS}, "retry", "docs limit")
def counted_in_a_loop(state):
    kept = 0
    for doc in state["docs"]:
        if doc["relevant"]:
            kept += 1
    return "go" if kept >= state["limit"] else "retry"


@case({"docs": DOCS, "score": 0.5}, "go", "docs score")
def best_by_key(state):
    best = max(state["docs"], key=lambda doc: doc["rank"])
    return "go" if best["rank"] > state["score"] else "retry"


@case({"docs": DOCS, "score": 0.95}, "retry", "docs score")
def filtered_by_lambda(state):
    return "go" if list(filter(lambda doc: doc["rank"] > state["score"], state["docs"])) else "retry"


@case({"plan": ["go", "stop", "go"]}, "go", "plan")
def majority(state):
    return Counter(state["plan"]).most_common(1)[0][0]


@case({"plan": ["done", "done", "retry"]}, "retry", "plan")
def while_loop(state):
    position = 0
    while state["plan"][position] == "done":
        position += 1
    return state["plan"][position]


RULES = [(lambda s: s["error"], "stop"), (lambda s: s["score"] < 0.5, "retry"), (lambda s: s["useful"], "go")]


@case({"error": None, "score": 0.1, "useful": True}, "retry", "score", "error useful", flips=True)
def first_rule_that_fires(state):
    return next((route for applies, route in RULES if applies(state)), "go")


# Helpers and wrappers


@case({"tokens": 900}, "stop", "tokens", "question", outside=[500], flips=True)
def helper_in_a_module(state):
    return "stop" if route_rules.over_budget(state) else "go"


@case({"attempts": 4}, "stop", "attempts", "question score", flips=True)
def generic_accessor(state):
    return "stop" if field_of(state, "attempts", 0) > 3 else "retry"


@case({"score": 0.5}, "retry", "score", flips=True)
def helper_given_a_value(state):
    return {"high": "go", "middle": "retry", "low": "stop"}[band(state["score"])]


def _objections(state):
    if not state["grounded"]:
        yield "stop"
    if not state["useful"]:
        yield "retry"


@case({"grounded": True, "useful": False}, "retry", "useful", "question")
def generator_helper(state):
    return next(_objections(state), "go")


@functools.cache
def _classify(intent):
    return "stop" if intent == "abuse" else "go"


@case({"intent": "abuse"}, "stop", "intent", recorded_only=True)
def cached_helper(state):
    return _classify(state["intent"])


async def _is_weak(state):
    return state["score"] < 0.5


@case({"score": 0.1, "useful": True}, "retry", "score", "useful")
async def awaited_helper(state):
    return "retry" if state["useful"] is None or await _is_weak(state) else "go"


def _or_stop(router):
    def guarded(*args, **kwargs):
        try:
            return router(*args, **kwargs)
        except Exception:
            return "stop"

    return guarded


case({"score": 0.9}, "go", "score", "question", name="bare_decorator")(_or_stop(lambda s: _judge(s["score"])))
case({}, "stop", "feedback", "question", name="decorator_catches")(_or_stop(lambda s: s["feedback"]))
case({"verdict": "go"}, "go", "verdict", "question", name="no_source", recorded_only=True)(
    eval("lambda s: s['verdict']")
)
case({"verdict": "go"}, "go", "verdict", "question", name="configured_runnable")(
    RunnableLambda(lambda s: operator.itemgetter("verdict")(s)).with_config(run_name="verdict")
)
case({"score": 0.1}, "retry", "score", "question", name="piped_runnables", recorded_only=True)(
    RunnableLambda(lambda s: s["score"]) | RunnableLambda(lambda score: "go" if score > 0.5 else "retry")
)
case({"score": 0.1}, "retry", "score", "question", name="runnable_branch", recorded_only=True)(
    RunnableBranch((lambda s: s["score"] > 0.5, lambda _: "go"), lambda _: "retry")
)

# Chance and effects

COIN = random.Random(1)
SEEN = []


@case({}, "go", "", live_only=True)
def coin_toss(state):
    print(state["question"])
    return "go" if COIN.random() < 0.5 else "stop"


@case({}, "go", "", live_only=True)
def decided_by_a_file(state):
    return "go" if Path(__file__).read_text(encoding="utf-8") else "stop"


@case({"useful": True}, "go", "useful", "question", live_only=True)
def counts_its_calls(state):
    """A second call would change the route."""
    SEEN.append(state["question"])
    return "go" if state["useful"] and len(SEEN) == 1 else "stop"
