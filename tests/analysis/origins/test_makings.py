"""What Why says of how a deciding value was set, in real graphs."""

import enum

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.tools import tool
from langgraph.graph import END, START
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel

from inspector.analysis.analysed_thread import AnalysedThread
from inspector.analysis.routing.sentences import plain
from inspector.present.decision_view import BranchContext, decision_view
from inspector.present.html.why_html import why_html
from inspector.present.json_documents import decision_entry
from inspector.present.text.why_text import cause_lines
from inspector.privacy.masked_thread import MaskedThread
from inspector.store import open_database
from tests.analysis.helpers import CASES, State, build, count, load, nothing, routed

LIMIT = 500
MODEL = FakeListChatModel(responses=["yes"])


class Level(enum.Enum):
    HIGH = "high"


@tool
def rate(n: int) -> float:
    """A rate."""
    return 10.8


@pytest.fixture
def why(run):
    """The view and the JSON of a thread's last decision."""
    opened = []

    def last(recording, **options):
        opened.append(open_database(run.path))
        shown = MaskedThread(AnalysedThread(opened[-1], recording.run.thread), **options)
        decision = shown.decisions()[-1]
        return decision_view(decision, BranchContext(shown, None)), decision_entry(decision, shown)

    yield last
    for database in opened:
        database.close()


def on_status(state):
    return "yes" if state["status"] else "no"


def screen(state):
    if state["n"] > LIMIT:
        return {"status": True}
    return {"status": False}


def chain(*nodes, router=on_status, schema=State):
    names = [f"n{at}" for at in range(len(nodes))]
    edges = [*zip([START, *names], names, strict=False), (names[-1], router, ["yes", "no"])]
    return build({**dict(zip(names, nodes, strict=True)), "yes": nothing, "no": nothing}, edges, schema)


def said(view):
    (cause,) = view.causes
    return f"{cause.origin.lead} {cause.origin.words}".strip(), plain(cause.making)


@pytest.mark.parametrize(
    ("node", "sentence"),
    [
        (screen, "decide set it because n was 1080 and passed > LIMIT (500)."),
        (lambda s: {"status": s["n"] < 3}, "decide set it because n was 1080 and failed < 3."),
        (lambda s: {"status": Level.HIGH if s["n"] > 3 else None}, "decide set it because n was 1080 and passed > 3."),
        (
            lambda s: {"status": MODEL.invoke(s["text"]).content},
            "decide took it from the reply of the model FakeListChatModel.",
        ),
        (lambda s: {"status": rate.invoke({"n": 1})}, "decide took it from the result of the tool rate."),
        (lambda s: {"status": s["n"] / LIMIT}, "decide made it from LIMIT (500) and n (1080)."),
        (lambda s: {"status": s["text"]}, "decide copied it from text, which came in the input."),
        (lambda s: {"status": True}, ""),
    ],
)
def test_it_names_what_set_the_value(run, why, node, sentence):
    view, entry = why(run.recorded(routed(on_status, node), {"n": 1080, "text": "hi"}))
    assert said(view) == ("set by decide, step 1", sentence)
    assert entry["driven_by"][0]["last_write"]["sentence"] == sentence


def test_a_test_of_a_reply_names_the_model_too(run, why):
    def grade(state):
        reply = MODEL.invoke(state["text"]).content
        return {"status": "yes" in reply}

    sentence = said(why(run.recorded(chain(grade), {"text": "hi"}))[0])[1]
    assert sentence.startswith("n0 set it because reply ")
    assert sentence.endswith('contained "yes", going by the reply of the model FakeListChatModel.')


def test_an_answer_is_named(run, why):
    recording = run.recorded(chain(lambda s: {"status": interrupt("Go?")}), {}, Command(resume="go"))
    assert said(why(recording)[0])[1] == "n0 took it from the answer to its interrupt."


def test_copies_are_followed_in_the_page_and_the_terminal(run, why):
    nodes = screen, lambda s: {"box": {"flag": s["status"]}}, lambda s: {"score": s["box"]["flag"]}, lambda s: s
    view, _ = why(run.recorded(chain(*nodes, router=lambda s: "yes" if s["score"] else "no"), {"n": 1}))
    sentence = "n2 copied it from status, which n0 set because n was 1 and failed > LIMIT (500)."
    assert said(view) == ("set by n2, step 3", sentence)
    assert sentence in why_html([view]).striptags()
    assert sentence in "".join(getattr(part, "text", part) for line in cause_lines(view) for part in line)


def test_a_command_is_explained_by_what_its_node_was_sent(run, why):
    def work(state):
        return Command(goto="yes" if state["flag"] else END)

    edges = [(START, "screen"), ("screen", lambda s: [Send("work", {"flag": s["status"]})], ["work"])]
    view, _ = why(run.recorded(build({"screen": screen, "work": work, "yes": nothing}, edges), {"n": 900}))
    assert said(view)[1].endswith("which screen set because n was 900 and passed > LIMIT (500).")


def test_a_value_that_is_worked_out_again_is_not_left_over(run, why):
    view, entry = why(run.recorded(chain(screen), {"n": 900}, {"n": 901}))
    assert said(view) == ("set by n0, step 5", "n0 set it because n was 901 and passed > LIMIT (500).")
    assert view.causes[0].unchanged == "unchanged since step 1"
    assert entry["driven_by"][0]["written_by"] == {"node": "n0", "step": 1}
    assert entry["driven_by"][0]["last_write"]["left_from_turn"] is None


def only_raises_the_flag(state):
    return {"status": True} if state["n"] > LIMIT else {}


@pytest.mark.parametrize("then", [nothing, lambda s: s, build({"inner": nothing}).compile()])
def test_a_value_from_an_earlier_turn_is_left_over(run, why, then):
    view, entry = why(run.recorded(chain(only_raises_the_flag, then), {"n": 900}, {"n": 1}, {"n": 2}))
    assert said(view) == (
        "set by n0, step 1",
        "Left over from turn 1: nothing in this turn has set it. n0 set it because n was 900 and passed > LIMIT (500).",
    )
    assert entry["driven_by"][0]["last_write"]["left_from_turn"] == 1


def test_nothing_is_called_left_over_that_an_unwatched_node_wrote_again(run, why):
    unwatched = eval("lambda state: {'status': state['n'] > 5}")
    assert "Left over" not in said(why(run.recorded(chain(unwatched), {"n": 900}, {"n": 901}))[0])[1]


def test_a_default_is_called_one(run, why):
    class Settings(BaseModel):
        n: int = 0
        status: bool = True

    view, entry = why(
        run.recorded(chain(nothing, router=lambda s: "yes" if s.status else "no", schema=Settings), {"n": 1})
    )
    assert said(view) == ("the schema's default: nothing has set it", "")
    assert (entry["driven_by"][0]["written_by"], entry["driven_by"][0]["last_write"]["kind"]) == (None, "default")


@pytest.mark.parametrize(("node", "field"), [(count, "n"), (lambda s: {"total": 2 if s["n"] else 1}, "total")])
def test_a_counter_or_a_sum_gets_no_second_line(run, why, node, field):
    view, _ = why(run.recorded(chain(node, router=lambda s: "yes" if s[field] > 1 else "no"), {"n": 1, "total": 5}))
    assert said(view) == ("set by n0, step 1", "")


def test_what_set_it_is_masked(run, why):
    view, entry = why(run.recorded(chain(screen), {"n": 1080}), redact=["n"])
    assert "1080" not in f"{view}{entry}"
    assert said(view)[1].startswith("n0 set it because n was ••••••")


def test_a_failed_test_that_leads_elsewhere_is_not_called_merely_read(run, why):
    case = load(CASES / "bugs" / "score_on_wrong_scale.py")
    view, entry = why(run.recorded(case.builder, case.INPUT, limit=3, raises=RecursionError))
    assert entry["sentence"] == "review.score was 0.55 and failed >= 80; rounds was 1 and passed < 3."
    assert view.also == [("Tested first, and could have led elsewhere", ["review.score"])]
    assert ([cause["path"] for cause in entry["driven_by"]], entry["also_read"]) == (["rounds"], ["review.score"])
    assert [test["deciding"] for test in entry["tests"]] == [False, True]
