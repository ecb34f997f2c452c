"""Sentences that would be easy to get wrong: guards, defaults, the payloads of Sends, and caught exceptions."""

import asyncio
import contextlib
import json

import pytest
from langgraph.types import Command, Send

from inspector.analysis.routing.sentences import edge_label, headline, plain
from inspector.model.decisions import Decision
from inspector.present.decision_view import evaluated
from inspector.privacy.masking import Masker
from tests.tracing.helpers import define, drivers, watch

STATE = {"user": "ada", "n": 2, "items": [1, 2], "text": "refund", "topic": "owls", "style": "dry", "tone": "warm"}
HELPERS = """
def require(s):
    if not s["user"]:
        raise ValueError("no user")
    return "next"

async def arequire(s):
    await asyncio.sleep(0)
    return require(s)

def verdict_of(s):
    return s.get("verdict", "OK").strip().lower()

def flaky():
    raise TimeoutError("The model is slow.")

def shout():
    raise Loud("why")

class Loud(Exception):
    def __str__(self):
        raise AssertionError("the tracer ran the user's code")

"""


def decided(body, **fields):
    """`body` is a router's, with " / " for a line break."""
    lines = "".join(f"    {line}\n" for line in body.split(" / "))
    names = {"Command": Command, "Send": Send, "asyncio": asyncio, "json": json, "suppress": contextlib.suppress}
    router = define(f"{HELPERS}{'async ' * ('await' in body)}def route(s):\n{lines}", **names)["route"]
    watcher, result = watch(router, STATE | fields)
    sends = isinstance(result, list) and isinstance(result[0], Send)
    targets = tuple(send.node for send in result) if sends else ("next",)
    returned = result if isinstance(result, str) else None
    facts = {"targets": targets, "sends": sends, "returned": returned, "explanation": watcher.explain()}
    return Decision(step=1, task_id="t", node="decide", router="route", **facts)


@pytest.mark.parametrize(
    "guard",
    [
        'if not s["user"]: raise ValueError',
        'assert s["user"], "no user"',
        'if s["user"]: pass / else: raise ValueError',
        'if s["n"]: /   if not s["user"]: raise ValueError',
        'if not s["user"]: /   print("no user") /   raise ValueError / elif s["n"] > 9: raise ValueError',
        'for item in s["items"]: /   if item < 0: raise ValueError',
        'for item in s["items"]: /   if item == 2: break / else: raise ValueError',
        'match s["user"]: /   case "": raise ValueError',
        'try: int(s["n"]) / except ValueError as error: raise TypeError from error',
        'try: /   if not s["user"]: raise ValueError / except ValueError: /   print("no user") /   raise',
        'if s["n"] == 1: size = "one" / elif s["n"] == 2: size = "two" / else: raise ValueError',
        "require(s)",
    ],
)
@pytest.mark.parametrize("route", ['return Command(goto="next")', 'to = [] / to.append("next") / return to'])
def test_a_guard_that_only_raises_is_no_cause(guard, route):
    decision = decided(f"{guard} / {route}")
    assert plain(headline(decision)) == "State did not decide this: no field had a part in going to next."
    assert decision.explanation.also_read
    assert not any(test.deciding for test in decision.explanation.tests)


@pytest.mark.parametrize(
    ("body", "fields", "paths"),
    [
        ("return Command(goto=require(s))", {}, []),
        ("return await arequire(s)", {}, []),
        ('if s["user"]: return "next" / raise ValueError', {}, []),
        ('assert s["user"] / return "a" if s["n"] > 5 else "b"', {}, ["n"]),
        ('if s["n"] > 5: return "a" / if s["user"]: return "b" / raise ValueError', {}, ["user"]),
        ('if s["n"] > 5: return "a" / if not s["user"]: raise ValueError / return "b"', {}, ["n"]),
        ('assert s["user"] / return "next"', {"user": ""}, ["user"]),
        ("return await arequire(s)", {"user": ""}, ["user"]),
        ('try: return await arequire(s) / except ValueError: return "b"', {}, ["user"]),
        ('try: /   assert s["user"] /   return "a" / except AssertionError: return "b"', {}, ["user"]),
        ('with suppress(ValueError): return require(s) / return "b"', {}, ["user"]),
    ],
)
def test_a_guard_counts_where_it_raised_or_chose_between_routes(body, fields, paths):
    assert drivers(decided(body, **fields).explanation) == paths


USED = 'verdict was not set, so its default "OK" was used'


@pytest.mark.parametrize(
    ("value", "sentence"),
    [
        ('s.get("verdict", "OK").lower()', f'{USED} and verdict.lower() gave "ok".'),
        ("verdict_of(s)", f'{USED} and verdict_of(s) gave "ok".'),
        ('(s.get("verdict") or "OK").lower()', f'{USED} and (verdict or "OK").lower() gave "ok".'),
        ('dict(s).pop("verdict", "OK").lower()', USED),
        ('(lambda verdict="OK", **rest: verdict.lower())(**s)', USED),
        ('s.setdefault("verdict", "OK").lower()', USED),
        ('s.get("review", {}).get("verdict", "OK").lower()', f"review.{USED}"),
        ('(s["verdict"] if "verdict" in s else "OK").lower()', "verdict was not set"),
        ('{"verdict": "OK", **s}["verdict"].lower()', "verdict was not set, so "),
        ('len(s.get("verdict", []))', "verdict was not set, so its default [] was used and len(verdict) gave 0 and"),
    ],
)
def test_a_value_made_from_a_default_says_so(value, sentence):
    decision = decided(f'return "a" if {value} == "ok" else "b"')
    assert plain(headline(decision)).startswith(sentence)
    assert "verdict not set" in edge_label(decision)
    test = decision.explanation.tests[-1]
    assert "verdict not set)" in evaluated(test.checks[-1], test)


@pytest.mark.parametrize(
    ("body", "sentence"),
    [
        ('return s.get("verdict", "OK")', f"{USED}."),
        ("return verdict_of(s)", f'{USED}, which gave "ok".'),
        ('said = verdict_of(s) / return "a" if said == "ok" else "b"', f'{USED} and said was "ok".'),
        (
            'return "a" if s["n"] < int(s.get("limit", 3)) else "b"',
            "n was 2 and passed < int(limit) (limit not set, so 3).",
        ),
    ],
)
def test_a_default_is_named_wherever_it_was_used(body, sentence):
    assert plain(headline(decided(body))) == sentence


@pytest.mark.parametrize("read", ['s.get("password", "hunter" + "22")', 's.get("given", s["db_password"])'])
def test_a_default_is_masked_like_the_value_that_it_is(read):
    decision = decided(f'return "a" if {read}.upper() == "x" else "b"', db_password="hunter22")
    assert "hunter22" in repr(decision)
    assert "hunter22" not in repr(Masker().record(decision))


PAYLOAD = '{"topic": s["topic"] if s["topic"] else "any", "style": s["style"], "tone": s["tone"], "job": job}'


@pytest.mark.parametrize(
    ("body", "sentence"),
    [
        (
            f'if s["n"] >= 3: return "end" / return [Send("work", {PAYLOAD}) for job in s["items"]]',
            "n was 2 and failed >= 3; items[*] was [1, 2], so it sent 2 tasks to work, built from topic, style, tone.",
        ),
        (
            f'out = [] / for job in s["jobs"]: /   if job["open"]: out.append(Send("work", {PAYLOAD})) / '
            'return out if s["n"] < 3 else "end"',
            "jobs[1].open was True; n was 2 and passed < 3; jobs[2].open was True",
        ),
        ('return [Send("work", s["topic"])]', 'topic was "owls", so it sent 1 task to work.'),
    ],
)
def test_sends_are_explained_by_their_tests_and_not_their_payloads(body, sentence):
    decision = decided(body, jobs=[{"open": True, "id": n} for n in range(4)])
    assert plain(headline(decision)).startswith(sentence)
    assert "topic" in drivers(decision.explanation)


@pytest.mark.parametrize(
    ("attempt", "sentence", "label"),
    [
        (
            'json.loads(s["text"])',
            'text was "refund", and except Exception caught JSONDecodeError: '
            "Expecting value: line 1 column 1 (char 0).",
            "caught JSONDecodeError",
        ),
        ('s["plan"]', "plan was not set, and except Exception caught KeyError: 'plan'.", "plan not set"),
        (
            "await arequire(s)",
            'user was "", which is empty, and except Exception caught ValueError: no user.',
            "user empty",
        ),
        (
            "flaky()",
            "State did not decide this: except Exception caught TimeoutError: The model is slow.",
            "caught TimeoutError",
        ),
        ("shout()", "State did not decide this: except Exception caught Loud: why.", "caught Loud"),
    ],
)
def test_a_route_taken_in_except_names_the_exception(attempt, sentence, label):
    decision = decided(f'try: {attempt} / except Exception: return "repair" / return "next"', user="")
    assert (plain(headline(decision)), edge_label(decision)) == (sentence, label)


def test_a_call_that_raised_is_not_said_to_have_given_none():
    decision = decided('try: open("/no/such/file") / except OSError: return "repair" / return "next"')
    (call,) = decision.explanation.outside
    assert "FileNotFoundError" in str(call.value)
