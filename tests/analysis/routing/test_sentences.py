import json
import random
from dataclasses import dataclass

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import END, START
from langgraph.prebuilt import tools_condition
from langgraph.types import Command, Send, interrupt
from msgspec.structs import replace

from inspector.analysis.routing.blockers import blocking_tests
from inspector.analysis.routing.sentences import edge_label, evidence_note, headline, plain
from inspector.model.decisions import Alternative
from inspector.privacy.masking import Masker
from tests.analysis.helpers import CASES, build, decision_of, load, nothing, routed

LIMIT = 3
TABLE = {"refund": "yes"}


def test_the_headline_names_each_path_its_value_and_its_test(run):
    case = load(CASES / "bugs" / "score_on_wrong_scale.py")
    decision = decision_of(run.recorded(case.builder, case.INPUT), "grade", 3)
    assert plain(headline(decision)) == "review.score was 0.95 and failed >= 80; rounds was 3 and failed < 3."
    assert [phrase.text for phrase in headline(decision) if phrase.role == "path"] == ["review.score", "rounds"]
    assert edge_label(decision) == "review.score 0.95 < 80, rounds 3 >= 3"
    assert evidence_note(decision).startswith("Recorded")


@pytest.mark.parametrize(
    ("test", "sentence", "label"),
    [
        (lambda s: s["n"] < LIMIT, "n was 2 and passed < LIMIT (3).", "n 2 < 3"),
        (lambda s: LIMIT <= s["n"], "n was 2 and failed >= LIMIT (3).", "n 2 < 3"),  # noqa: SIM300
        (lambda s: len(s["items"]) > s["n"], "len(items) was 0 and failed > n (2).", "len(items) 0 <= 2"),
        (lambda s: not s["items"], "items was [], which is empty.", "items empty"),
        (lambda s: s.get("score"), "score was not set.", "score not set"),
        (lambda s: s.get("score", 0) > 1, "score was not set, so its default 0 failed > 1.", "score not set"),
        (lambda s: "score" in s, "score was not set.", "score not set"),
        (lambda s: s.get("score") is not None, "score was not set.", "score not set"),
        (lambda s: s["n"] is None, "n was 2, not None.", "n is not None"),
        (lambda s: "late" in s["text"], 'text was "refund" and did not contain "late".', '"late" not in text'),
        (lambda s: s["text"] == "a" or s["text"] == "b", 'text was "refund", not "a" or "b".', None),
        (lambda s: s["n"] > 1 and s["n"] < 9, "n was 2 and passed > 1 and < 9.", None),
        (
            lambda s: s["n"] == 3 or s["n"] == 4 or s["n"] == 5 or s["n"] == 6 or s["n"] == 7 or s["n"] == 8,
            "n was 2, not 3, 4, 5, 6 or 7, with 1 more test.",
            None,
        ),
        (lambda s: s["text"] == "refund", 'text was "refund".', 'text == "refund"'),
        (lambda s: s["text"] in ("a", "b"), 'text was "refund" and was not in ("a", "b").', None),
        (lambda s: s["n"] is not None and s["n"] > 1, "n was 2 and passed > 1.", "n 2 > 1"),
        (lambda s: (s["n"] > 1) & (s["n"] > 5), "n was 2 and failed > 5.", "n 2 <= 5"),
        (lambda s: s["n"] < s.get("score", 5), "n was 2 and passed < score (not set, so 5).", "n 2 < 5"),
        (lambda s: s["status"] > 1, 'status was "nan" and failed > 1.', 'status "nan" not > 1'),
    ],
)
def test_each_kind_of_test_has_its_words(run, test, sentence, label):
    update = {"n": 2, "items": [], "text": "refund", "status": float("nan")}
    decision = decision_of(run.recorded(routed(lambda state: "yes" if test(state) else "no", update)))
    assert plain(headline(decision)) == sentence
    assert edge_label(decision) == (label or edge_label(decision))


@pytest.mark.parametrize(
    "ask", [lambda s: interrupt(f"Pay {s['n']}?"), lambda s: interrupt(value={"n": s["n"]}), lambda s: interrupt(s)]
)
def test_an_answer_is_not_blamed_on_the_question(run, ask):
    def decide(state):
        return Command(goto="yes" if ask(state)["ok"] else END)

    builder = build({"decide": decide, "yes": nothing}, [(START, "decide")])
    decision = decision_of(run.recorded(builder, {"n": 2}, Command(resume={"ok": True})))
    assert (decision.targets, decision.explanation.precision, decision.explanation.driven_by) == (("yes",), "exact", ())
    assert plain(headline(decision)) == 'State did not decide this: ask(state)["ok"] was True.'


def test_nothing_is_said_of_the_type_of_a_redacted_value(run):
    builder = routed(lambda state: "yes" if state["text"].endswith(".test") else "no", {"text": "ada@corp.test"})
    decision = Masker(["text"]).record(decision_of(run.recorded(builder)))
    assert plain(headline(decision)) == 'text.endswith(".test") was ••••••, which counts as true.'
    assert edge_label(decision) == 'text.endswith(".test") is true'


def test_picking_messages_by_type_is_left_out_when_their_content_decides(run):
    def route(state):
        results = [message for message in state["messages"] if isinstance(message, ToolMessage)]
        return "yes" if results[-1].content == "ok" else "no"

    update = {"messages": [AIMessage("hi"), ToolMessage("ok", tool_call_id="1")]}
    assert "isinstance" not in plain(headline(decision_of(run.recorded(routed(route, update)))))
    by_type = routed(lambda state: "yes" if isinstance(state["messages"][-1], ToolMessage) else "no", update)
    assert "isinstance" in plain(headline(decision_of(run.recorded(by_type))))


def parsed(state):
    try:
        return json.loads(state["text"])
    except ValueError:
        return "no"


def shaped(state):
    match state["items"]:
        case [_]:
            return "yes"
    return "no"


@dataclass
class Purse:
    coins: int

    def __bool__(self):
        return self.coins > 0


def test_an_object_is_not_called_empty_or_full(run):
    decision = decision_of(run.recorded(routed(lambda s: "yes" if s["status"] else "no", {"status": Purse(1)})))
    assert plain(headline(decision)) == 'status was {"coins": 1}, which counts as true.'


@pytest.mark.parametrize(
    ("router", "sentence"),
    [
        (parsed, 'text was "refund", and except ValueError caught JSONDecodeError: Expecting value'),
        (lambda s: "yes" if (_found := s["text"].isdigit()) else "no", "text.isdigit() was False."),
        (shaped, "items was [1, 2] and did not match [_]."),
        (lambda s: s.get("score") or s["status"], 'score was not set; status was "no", which was returned as'),
        (lambda s: [Send("yes", {"n": n}) for n in s["items"] if n], "items[1] was 2, which counts as true, so it"),
        (lambda s: s["status"], 'status was "no", which was returned as the route.'),
        (lambda s: TABLE[s["text"]], 'text was "refund", which gave "yes".'),
        (lambda s: [Send("yes", {"n": n}) for n in s["items"]], "[1, 2], so it sent 2 tasks to yes."),
        (lambda s: random.Random(1).choice(["yes"]), "State did not decide this: "),
        (lambda s: s["text"], 'returned "refund", which is not in its path map (allowed: yes, no)'),
        (lambda s: s["score"], "raised KeyError: 'score'; score was not set."),
    ],
)
def test_routes_that_no_test_decided(run, router, sentence):
    recording = run.recorded(routed(router, {"status": "no", "text": "refund", "items": [1, 2]}), raises=KeyError)
    assert sentence in plain(headline(decision_of(recording)))


def test_a_prebuilt_router_is_put_in_terms_of_the_state(run):
    graph = build(
        {"decide": {"messages": [AIMessage("hi")]}, "tools": nothing}, [(START, "decide"), ("decide", tools_condition)]
    )
    assert plain(headline(decision_of(run.recorded(graph)))) == "decide left a reply that calls no tool."


def test_what_is_not_known_is_said_to_be_so(run):
    stock = decision_of(run.stock(routed(lambda state: "yes", {})))
    assert (plain(headline(stock)), edge_label(stock)) == ("decide went to yes; why is not known.", "")
    assert evidence_note(stock).startswith("Only the edge is known.")
    blind = decision_of(run.recorded(routed(eval("lambda state: 'yes' if state['n'] else 'no'"), {"n": 1})))
    assert plain(headline(blind)) == "The router's tests are not known, but of the fields that it read, n was 1."


def test_state_is_not_ruled_out_when_a_change_to_it_leads_elsewhere(run):
    decision = decision_of(run.recorded(routed(lambda state: "yes", {"n": 1})))
    contradicted = replace(decision, alternatives=(Alternative(targets=("no",), change={"n": 0}),))
    assert plain(headline(contradicted)) == "No field was seen to drive this route, but changing n leads elsewhere."


def ladder(state):
    if state["score"] >= 80:
        return "publish"
    if state["text"] == "stop":
        print("publish", "retry")
    if state["n"] < LIMIT:
        return "again"
    return END


def by_goto(state):
    if state["score"] >= 80:
        return Command(goto="publish", update={"text": "retry"})
    return Command(goto="retry")


@pytest.mark.parametrize(
    ("update", "target", "blockers"),
    [
        ({"score": 1, "n": 5}, "publish", ['state["score"] >= 80']),
        ({"score": 1, "n": 5}, "retry", ['state["n"] < LIMIT']),
        ({"score": 1, "n": 1}, END, ['state["n"] < LIMIT']),
        ({"score": 90, "n": 1}, "retry", ['state["score"] >= 80']),
        ({"score": 1, "n": 1}, "retry", []),
    ],
)
def test_the_tests_that_blocked_a_target(run, update, target, blockers):
    edges = [(START, "decide"), ("decide", ladder, {"publish": "publish", "again": "retry", END: END})]
    recording = run.recorded(build({"decide": update, "publish": nothing, "retry": nothing}, edges), {"text": ""})
    assert [test.source for test in blocking_tests(decision_of(recording), target, recording.topology())] == blockers


def test_the_test_that_blocked_a_goto(run):
    graph = build({"decide": by_goto, "publish": nothing, "retry": nothing}, [(START, "decide")])
    recording = run.recorded(graph, {"score": 1})
    assert [test.result for test in blocking_tests(decision_of(recording), "publish", recording.topology())] == [False]


def bands(state):
    if state["score"] >= 90:
        return "no"
    if state["score"] >= 80:
        return "no"
    return "yes" if state["score"] >= 50 else "no"


def labels(state):
    if state["text"] == "a":
        return "no"
    return "yes" if state["text"] == "refund" else "no"


def many_guards(state):
    if state["items"]:
        return "no"
    if state["status"]:
        return "no"
    if state["text"] == "a":
        return "no"
    if state["text"] == "b":
        return "no"
    if state["score"] > 80:
        return "no"
    return "yes" if state["n"] < 3 else "no"


def harmless_guards(state):
    if state["score"] < 0:
        raise ValueError
    if state["status"]:
        level = "debug"
        print(level)
    if state["items"]:
        return "yes"
    return "yes" if state["n"] < 3 else "no"


def either(state):
    if state["status"]:
        return True
    if state["n"] < 3:  # noqa: SIM103
        return True
    return False


def problems(state):
    found = []
    if state["status"]:
        found.append("status")
    if state["n"] < 3:
        found.append("n")
    return "yes" if found else "no"


@pytest.mark.parametrize(
    ("router", "sentence"),
    [
        (bands, "score was 60 and failed >= 80 and passed >= 50."),
        (labels, 'text was "refund".'),
        (many_guards, 'text was "refund", not "a" or "b"; score was 60 and failed > 80; n was 2 and passed < 3.'),
        (harmless_guards, "n was 2 and passed < 3."),
        (lambda s: "yes" if either(s) else "no", "n was 2 and passed < 3."),
        (problems, "n was 2 and passed < 3."),
        (lambda s: "no" if s["score"] > 80 else "yes" if LIMIT else "no", "score was 60 and failed > 80; LIMIT was 3."),
    ],
)
def test_an_earlier_test_that_failed_is_named_if_it_would_have_led_elsewhere(run, router, sentence):
    update = {"n": 2, "score": 60, "items": [], "text": "refund", "status": False}
    assert plain(headline(decision_of(run.recorded(routed(router, update))))) == sentence
