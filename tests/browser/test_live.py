import re
import shutil

import psutil
from playwright.sync_api import expect

from inspector.model.messages import text_of
from inspector.store import open_database
from tests.browser.driving import CASES, inspector
from tests.cli.helpers import ask

AGENT = """
from langchain.agents import create_agent
from sample_graphs.parts.model import chat_model
from sample_graphs.tool_agent import TOOLS

agent = create_agent(chat_model(), TOOLS)
"""

COUNTING = """
import pathlib, time
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    n: int

def count(state):
    with pathlib.Path("ran.txt").open("a") as ran:
        ran.write("x")
    return {"n": state["n"] + 1}

builder = StateGraph(State)
builder.add_node(count)
builder.add_node("hang", lambda state: time.sleep(600))
builder.add_edge(START, "count")
builder.add_conditional_edges("count", lambda state: "count" if state["n"] < 3 else "hang", ["count", "hang"])
INPUT = {"n": 0}
"""

KEYED = """
import pathlib
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    api_key: str

def call(state):
    pathlib.Path("seen.txt").write_text(state["api_key"])

builder = StateGraph(State).add_node(call).add_edge(START, "call")
INPUT = {"api_key": "hunter2hunter2"}
"""


def test_stop_on_a_breakpoint_then_fork_out_of_the_endless_loop(serve, visit):
    app = visit(serve(CASES / "bugs" / "reducer_never_clears.py"))
    app.click("Start paused", app.dialog)
    app.has_status("paused")
    app.node("check").click()
    app.click("Break after")
    expect(app.node("check")).to_have_attribute("data-mark", re.compile("breakpoint"))
    app.click("Continue")
    app.at("step 1 of 2: check")
    app.has_status("paused")
    app.click("Continue")
    app.at("step 3 of 4: check, 2nd visit")
    expect(app.sentence).to_contain_text("problems")

    app.click("Fork")
    app.type("New problems", "[]")
    expect(app.dialog).to_contain_text("check → print_label")
    app.click("Fork and run", app.dialog)
    app.has_status("finished")
    expect(app.dialog).to_have_count(0)
    app.at("step 4 of 5: edit")  # the last decision
    app.page.keyboard.press("End")
    app.at("print_label")
    expect(app.detail).to_contain_text("To: AB1 2CD")


def test_answer_the_review_of_a_run_that_was_interrupted_before_the_server_started(serve, visit, tmp_path):
    from sample_graphs.support_triage import EXAMPLES, graph

    risky = next(example for example in EXAMPLES.values() if "__interrupt__" in graph.invoke(example))
    inspector(tmp_path, "run", "support_triage", "--input", repr(risky))
    app = visit(serve())
    app.has_status("interrupted")
    expect(app.why).to_contain_text("is waiting for an answer")
    app.click("Answer")
    app.type("Your answer", "yes")
    app.has_status("finished")
    app.node("human_review").click()
    app.page.get_by_role("tab", name="Calls").click()
    expect(app.detail).to_contain_text("Attempt 2 of 2")


def test_step_reload_second_tab_and_stop_on_a_node_that_hangs(serve, visit, tmp_path):
    (tmp_path / "counting.py").write_text(COUNTING)
    server = serve("counting.py")
    app = visit(server)
    app.click("Start paused", app.dialog)
    app.has_status("paused")
    app.click("Step")
    app.at("step 1 of 2: count")
    expect(app.page).to_have_url(re.compile("run="))
    app.page.reload()
    app.has_status("paused")

    other = visit(server)
    other.click("Continue")
    expect(other.page.get_by_text("Running hang")).to_be_visible()
    other.click("Stop")
    other.has_status("paused")
    assert (tmp_path / "ran.txt").read_text() == "xxx"
    expect(other.page.get_by_role("button", name="Stop")).to_have_count(0)
    assert psutil.Process(server.process.pid).children() == []


def test_an_invalid_input_names_its_field_and_keeps_what_was_typed(serve, visit):
    app = visit(serve(CASES / "routes" / "control.py"))
    app.type("items", '["cup"]')
    app.type("total", "a lot")
    expect(app.page.get_by_label("As JSON").first).to_have_value(re.compile("a lot"))
    app.click("Run", app.dialog)
    expect(app.dialog.locator("[class*=notice-bad]")).to_contain_text("total")
    expect(app.page.get_by_label("total", exact=True)).to_have_value(re.compile("a lot"))


def test_a_secret_in_the_input_is_masked_in_the_form_and_still_reaches_the_graph(serve, visit, tmp_path):
    (tmp_path / "keyed.py").write_text(KEYED)
    app = visit(serve("keyed.py"))
    expect(app.page.get_by_label("As JSON").first).to_have_value(re.compile("••••••"))
    app.click("Run", app.dialog)
    app.has_status("finished")
    assert (tmp_path / "seen.txt").read_text() == "hunter2hunter2"


def test_a_create_agent_graph_gets_a_chat_box_whose_turns_continue_the_thread(serve, visit, tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    app = visit(serve("agent.py"))
    app.type("messages", "How much is 12 EUR in USD?")
    editor = app.page.get_by_label("As JSON").first  # the one that it replaces stays until the rerun ends
    expect(editor).to_have_value(re.compile('"role": "user"'))
    app.click("Run", app.dialog)
    app.has_status("finished")
    expect(app.page.get_by_placeholder("Continue this thread")).to_be_in_viewport()
    app.page.get_by_placeholder("Continue this thread").fill("Сколько стоит 5 USD в EUR?")
    app.page.keyboard.press("Enter")
    expect(app.page.locator(".steps .row", has_text="START")).to_have_count(2)
    app.has_status("finished")


def test_three_turns_at_the_help_desk_with_an_approval(serve, visit):
    def say(text, step, status):
        app.page.get_by_placeholder("Continue this thread").fill(text)
        app.page.keyboard.press("Enter")
        expect(app.page.locator(".stMarkdown", has_text=f"{status} at step {step}")).to_be_visible()
        app.settle()

    def decide(call, decision):
        app.settle()
        app.dialog.get_by_text(decision, exact=True).nth(call).click()

    server = serve("help_desk")
    app = visit(server)
    app.click("Run", app.dialog)
    app.has_status("interrupted")
    expect(app.why).to_contain_text('refund(charge="C-103", euros=4.6) needs a decision')
    app.click("Answer")
    expect(app.dialog).to_contain_text('refund(charge="C-103", euros=4.6)')
    decide(0, "Approve")
    app.click("Resume", app.dialog)
    app.has_status("finished")

    say("Can I borrow a helmet?", 6, "finished")
    say("Please refund C-101 and C-102.", 10, "interrupted")
    app.click("Answer")
    decide(0, "Edit")
    app.type("euros", "2")
    expect(app.dialog.get_by_label("Arguments (JSON)")).to_have_value(re.compile('"euros": 2'))
    app.click("Resume", app.dialog)
    expect(app.dialog).to_contain_text("has no decision yet")
    decide(1, "Reject")
    app.type("Reason", "it was ridden")
    app.click("Resume", app.dialog)
    app.has_status("finished")

    [run] = ask(server.folder, "runs")["runs"]
    with open_database(server.folder / ".graph-inspector" / "runs.sqlite") as database:
        recording = database.recording(run["thread"])
        said = "\n".join(map(text_of, recording.state(recording.timeline.leaves[-1]).values["messages"]))
    for words in ("4.60 euros for C-103", "borrow one free", "not approved: it was ridden", "2.00 euros for C-101"):
        assert words in said


def test_fix_a_router_and_go_on_from_the_step(serve, visit, tmp_path):
    graph = shutil.copy(CASES / "bugs" / "score_on_wrong_scale.py", tmp_path / "mine.py")
    app = visit(serve("mine.py"))
    app.click("Run", app.dialog)
    app.at("step 6")
    graph.write_text(graph.read_text().replace(">= 80:", ">= 0.8:"))

    app.go_to("State")
    app.page.get_by_role("tab", name="What would my change do?").click()
    app.click("Check")
    expect(app.page.get_by_text("2 decisions would change, 1 would not")).to_be_visible()
    app.page.get_by_role("button", name="step 4").click()

    expect(app.page.get_by_text("mine.py changed after this ran")).to_be_visible()
    expect(app.sentence).to_be_visible()
    expect(app.why).to_contain_text(">= 80:")
    app.click("Fork")
    app.click("Fork and run", app.dialog)
    expect(app.sentence).to_contain_text("0.91 and passed >= 0.8")


def test_a_command_route_changes_by_running_its_node_again_with_what_was_typed(serve, visit, tmp_path):
    graph = CASES / "bugs" / "goto_plus_static_edge.py"
    inspector(tmp_path, "run", graph, "--thread", "t")
    server = serve(graph)
    app = visit(server, "?run=t&step=1")
    expect(app.sentence).to_contain_text("paid was False")
    app.page.wait_for_url("**branch=*")
    original = app.page.url.removeprefix(f"{server.origin}/")

    app.click("Fork")
    expect(app.dialog).to_contain_text("To change that route, run the step again")
    app.type("New paid", "true")
    app.dialog.get_by_text("Run this step again").click()
    expect(app.dialog).to_contain_text("Runs next: screen")
    app.click("Fork and run", app.dialog)
    expect(app.sentence).to_contain_text("paid was True")
    expect(visit(server, original).sentence).to_contain_text("paid was False")


def test_a_question_whose_answer_broke_the_node_can_be_answered_again(serve, visit, tmp_path):
    source = (CASES / "bugs" / "interrupt_repeats_effect.py").read_text()
    (tmp_path / "strict.py").write_text(source.replace('answer == "yes"', 'answer["ok"]'))
    inspector(tmp_path, "run", "strict.py", "--thread", "t")
    inspector(tmp_path, "resume", "t", "--value", "yes")
    app = visit(serve("strict.py"), "?run=t")
    app.has_status("failed")
    app.type("Find a step", "amonut > 1")
    expect(app.board).to_contain_text("Did you mean")
    app.click("Answer again…")
    app.type("Your answer", '{"ok": true}')
    app.has_status("finished")
