"""The page, the report and the terminal say the same. A new field of a view model is held to that by default."""

import html
import re
import shutil
from pathlib import Path

import pytest
from msgspec.structs import asdict

from inspector.analysis.routing.clauses import Phrase
from inspector.model.changes import Change
from inspector.model.protocol.control import Fork
from inspector.model.record import Record
from inspector.model.trace import Attempt, Failure
from inspector.present.call_view import attempt_views
from inspector.present.decision_view import BranchContext, Mention
from inspector.present.diff_view import diff_view
from inspector.present.folding import Folding
from inspector.present.html.results_html import check_html, comparison_html, preview_html
from inspector.present.labels import step_label
from inspector.present.result_views import check_view, comparison_view, preview_view
from inspector.present.visit_view import visit_view
from inspector.store import open_database
from inspector.ui.board.outline import Outline
from inspector.ui.board.panels import Panels
from inspector.workspace.run_source import RunSource
from inspector.workspace.typed_values import parse_edit
from inspector.workspace.workers.interpreters import OURS
from tests.cli.helpers import ask, call

SHAPES = Path(__file__).parent / "graphs" / "shapes.py"
DATABASE = Path(".graph-inspector", "runs.sqlite")
GRAPHS = ("loop", "fan_out", "nested", "asking", "failing", "misrouted")

NOT_WORDS = {"id", "task_id", "status", "driving", "questions", "values", "returned", "addresses"}
# A fold or a tooltip has room for these, and a line of the terminal has none.
FOLDED = {"evidence_note", "untouched", "reducer", "details", "exchange"}
# The same fact in fewer words: for an edge of the picture, or for a list in the terminal.
ABRIDGED = {"label", "gist", "outcome", "heading"}
UNSAID = NOT_WORDS | FOLDED | ABRIDGED


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drift")
    shutil.copy(SHAPES, folder)
    for name in GRAPHS:
        status = int(name in ("failing", "misrouted"))
        ask(folder, "run", f"shapes.py:{name}", "--input", "{}", "--thread", name, status=status)
    return folder


@pytest.fixture
def source(folder):
    with open_database(folder / DATABASE) as database:
        yield RunSource(database, show_secrets=False)


@pytest.fixture
def thread(source):
    return source.thread


def facts(view, skipped):
    """Every piece of text in a view model."""
    match view:
        case str():
            yield view
        case [Phrase(), *_]:
            yield "".join(phrase.text for phrase in view)
        case Mention():
            yield f"{view.lead} {view.words}"
        case Change():
            yield view.path
        case Failure():
            yield from (view.kind, view.message)
        case Attempt():
            yield view.output
        case Record() if type(view).__module__.startswith("inspector.present"):
            yield from facts([value for field, value in asdict(view).items() if field not in skipped], skipped)
        case dict():
            yield from facts([*view.items()], skipped)
        case list() | tuple():
            for part in view:
                yield from facts(part, skipped)


def squeezed(text):
    return "".join(text.split())


def read(markup):
    return squeezed(html.unescape(re.sub(r"<[^>]*>", "", str(markup))))


def lacking(text, views, unsaid=frozenset()):
    wanted = [fact for fact in facts(views, UNSAID | unsaid) if fact.strip()]
    assert wanted
    return [fact for fact in wanted if squeezed(fact) not in text]


def page(shown, visit):
    panels = Panels(Outline(shown, shown.branch_end()), visit, can_run=False)
    tabs = [panels.packed(tab, "", in_lesson=False) for tab in ("diff", "calls")]
    return read(tabs[0]["why"] + tabs[0]["detail"] + tabs[1]["detail"])


def terminal(folder, shown, step):
    chosen = [shown.id, "--checkpoint", step.id]
    return squeezed(call(folder, "show", *chosen).out + call(folder, "why", *chosen).out)


def report(folder, name):
    """The card of each step."""
    ask(folder, "export", name, "-o", f"{name}.html", "--force")
    cards = re.findall(r'id="step-([^"]+)"[^>]*>(.*?)</article>', (folder / f"{name}.html").read_text(), re.S)
    return {step: read(card) for step, card in cards}


@pytest.mark.parametrize("name", GRAPHS)
def test_each_fact_of_a_visit_is_on_the_page_in_the_report_and_in_the_terminal(folder, thread, name):
    shown, cards = thread(name), report(folder, name)
    branch = BranchContext(shown, shown.branch_end())
    for visit in shown.timeline.walk():
        diff, attempts = diff_view(shown, visit.step), attempt_views(shown.recording.attempts(visit.task.id))
        whole = [visit_view(branch, visit), diff, attempts]
        assert lacking(page(shown, visit), whole) == []
        assert lacking(terminal(folder, shown, visit.step), whole) == []
        listed = [step_label(visit.step), diff, [one for one in attempts if one.calls]]
        if visit.step.source == "pending" or shown.decides(visit.step, visit.task):  # the picture tells the rest
            listed.append(visit_view(branch, visit, in_list=True))
        assert lacking(cards[visit.step.id], listed) == []


@pytest.mark.parametrize(
    ("name", "node", "said"),
    [
        ("loop", "draft", "Returned stray = 1, which LangGraph dropped"),
        ("loop", "draft", "Since step 1, when this router last ran: tries 1 → 2"),
        ("loop", "draft", "To reach publish: ready = True"),
        ("loop", "draft", "found"),
        ("fan_out", "plan", "A fixed edge also leads to audit"),
        ("fan_out", "research", "a fact about rain"),
        ("nested", "screen", "Not END: The node chose this itself"),
        ("nested", "count", "inner/count → reset"),
        ("asking", "ask", "ask is waiting for an answer"),
        ("asking", "ask", "May it go out?"),
        ("failing", "divide", "ZeroDivisionError"),
        ("misrouted", "count", "Allowed: few"),
    ],
)
def test_all_three_say(folder, thread, name, node, said):
    shown = thread(name)
    visit = [visit for visit in shown.timeline.walk() if visit.task.node == node][-1]
    for text in (page(shown, visit), report(folder, name)[visit.step.id], terminal(folder, shown, visit.step)):
        assert squeezed(said) in text


def test_a_deciding_field_that_was_written_unchanged_is_marked(folder, thread):
    shown = thread("loop")
    visit = shown.timeline.walk()[2]
    for text in (page(shown, visit), report(folder, "loop")[visit.step.id], terminal(folder, shown, visit.step)):
        assert squeezed("= ready written but unchanged ◆") in text


def assert_both_say(view, markup, printed, *said):
    for text in (read(markup), squeezed(printed.out)):
        assert lacking(text, [view, *said], {"evidence"}) == []  # what a check finds is always reproduced


def test_a_comparison_reads_the_same_on_the_page_and_in_the_terminal(folder, source):
    ask(folder, "run", "shapes.py:loop", "--input", '{"tries": 1}', "--thread", "sooner")
    view = comparison_view(source.thread("loop").comparison(None, source.thread("sooner"), None))
    printed = call(folder, "compare", "loop", "sooner")
    sides = Folding(source.thread("loop"), None), Folding(source.thread("sooner"), None)
    assert_both_say(
        view, comparison_html(view, sides), printed, "First decision that differs, at draft", "The inputs differ"
    )


def test_a_check_reads_the_same_on_the_page_and_in_the_terminal(folder, source):
    patient = folder / "patient.py"
    patient.write_text(SHAPES.read_text().replace("LIMIT = 2", "LIMIT = 3"))
    view = check_view(source.check(f"{patient}:loop", OURS, ["loop"]))
    printed = call(folder, "check", f"{patient}:loop", "loop")
    assert_both_say(view, check_html(view), printed, "1 decision would change, 1 would not", "give_up, now draft")


def test_a_fork_preview_reads_the_same_on_the_page_and_in_the_terminal(folder, thread):
    shown = thread("loop")
    step, edits = shown.step_numbered(1), (parse_edit("ready=true"),)
    order = Fork(db=str(folder / DATABASE), thread="loop", target=shown.target, step_id=step.id, edits=edits)
    view = preview_view(shown.fork_preview(order, OURS))
    printed = call(folder, "fork", "loop", "--step", 1, "--set", "ready=true", "--preview")
    assert_both_say(view, preview_html(view), printed, "draft → publish", "Runs next: publish.")
