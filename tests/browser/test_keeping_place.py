"""One's place outlasts Back, a restart, a deletion and what another tab does."""

import re

from playwright.sync_api import expect

from tests.browser.driving import CASES, inspector
from tests.worker.helpers import eventually, write

SCORE = CASES / "bugs" / "score_on_wrong_scale.py"
LONG = """
    def ask(state):
        return {"log": [interrupt("Which colour?"), interrupt("Which size?")]}

    def slow(state):
        while not os.path.exists("go"):
            time.sleep(0.05)

    graph = chain(*(f"node_{number}" for number in range(10)), "slow", "ask", slow=slow, ask=ask)
    INPUT = {"text": "hi"}
"""
GATED = """
    while os.path.exists("gate"):
        open("loading", "w").close()
        time.sleep(0.05)

    graph = chain("only")
    INPUT = {"text": "hi"}
"""


def test_back_and_a_deletion_keep_ones_place(serve, visit, tmp_path):
    (graph := tmp_path / "mine.py").write_text(SCORE.read_text())
    for thread in "tuv":
        inspector(tmp_path, "run", graph, "--thread", thread)
    graph.write_text(graph.read_text().replace(">= 80:", ">= 0.8:"))
    app = visit(serve(), "state?run=t&show=check")
    app.click("Check")
    result = app.page.get_by_text("6 decisions would change")
    expect(result).to_be_visible()
    app.settle()
    app.page.get_by_role("button", name="step 4").first.click()
    app.at("step 4")
    app.page.wait_for_url("**/?run=v*")
    app.page.go_back()
    expect(result).to_be_visible()
    expect(app.page.get_by_role("combobox", name="Run")).to_have_value(re.compile("^t "))
    app.page.go_forward()
    app.at("step 4")

    app.go_to("Runs")
    app.tick("u")
    app.tick("v")
    app.click("Compare")
    app.page.wait_for_url("**a=u*b=v*")
    app.go_to("Runs")
    app.tick("v")
    app.click("Delete…")
    app.click("Delete", app.dialog)
    expect(app.rows).to_have_count(2)
    app.go_to("Compare")
    expect(app.page.get_by_text("has no thread 'v'")).to_be_visible()
    app.page.wait_for_url("**a=t*b=u*")
    app.go_to("State")
    expect(result).to_be_visible()

    app.go_to("Learn")
    app.page.get_by_role("button", name="Open").first.click()
    app.page.locator("[class*=exercise-open]").get_by_test_id("stButton").first.get_by_role("button").click()
    app.click("See it in the debugger")
    app.has_status("finished")
    app.page.go_back()
    expect(app.page.get_by_role("button", name="All lessons")).to_be_visible()


def test_a_restart_keeps_the_breakpoints_and_offers_the_paused_run(serve, visit, tmp_path):
    write(tmp_path / "long.py", LONG)
    first = serve("long.py")
    app = visit(first)
    app.click("Start paused", app.dialog)
    app.has_status("paused")
    app.node("node_1").click()
    app.click("Break after")
    expect(app.node("node_1")).to_have_attribute("data-mark", re.compile("breakpoint"))
    app.page.close()
    first.stop()

    app = visit(server := serve("long.py"))
    app.page.set_viewport_size({"width": 1280, "height": 720})
    expect(app.dialog).to_contain_text("of this graph is paused")
    app.click("Open it", app.dialog)
    app.click("Continue")
    app.at("step 2 of 3: node_1")
    app.has_status("paused")
    app.click("Continue")
    expect(app.page.get_by_text("Running slow")).to_be_visible()
    expect(app.node("slow")).to_be_in_viewport(ratio=1)
    assert app.node("slow").locator("text").evaluate("text => 13 * text.getScreenCTM().a") >= 11  # its font's size
    app.page.get_by_role("button", name="Pause").click()
    toast, stop = app.page.get_by_test_id("stToast"), app.page.get_by_role("button", name="Stop")
    expect(toast).to_be_in_viewport()
    assert toast.bounding_box()["y"] > stop.bounding_box()["y"] + stop.bounding_box()["height"]
    (tmp_path / "go").touch()
    app.has_status("paused")
    app.click("Continue")
    app.has_status("interrupted")

    app.click("Answer")
    app.dialog.get_by_label("Your answer").fill("blue")
    other = visit(server, app.page.url.removeprefix(f"{server.origin}/"))
    for answer, question in (("red", "Which colour?"), ("large", "Which size?")):
        other.click("Answer")
        expect(other.dialog).to_contain_text(question)
        expect(app.dialog).to_contain_text(question)
        expect(app.dialog.get_by_label("Your answer")).to_have_value("blue" if answer == "red" else "")
        other.type("Your answer", answer)
        expect(other.dialog).to_have_count(0)
    other.has_status("finished")
    expect(app.dialog).to_contain_text("answered meanwhile")


def test_a_new_run_is_shown_after_a_picker_was_used_and_its_dialog_closed_too_soon(serve, visit, tmp_path):
    write(tmp_path / "gated.py", GATED)
    inspector(tmp_path, "run", SCORE, "--thread", "scored")
    inspector(tmp_path, "run", "gated.py", "--thread", "old")
    app = visit(server := serve("gated.py"), "?run=old")
    app.pick("Graph", "score_on_wrong_scale")
    app.at("step 6")
    app.pick("Run", "scored")  # the same again, so the picker keeps the focus
    expect(app.page.get_by_role("option")).to_have_count(0)
    app.page.keyboard.press("ArrowLeft")
    app.at("step 5")

    app.click("New run")
    app.dialog.get_by_role("button", name="Run", exact=True).wait_for()
    app.settle()
    (tmp_path / "gate").touch()
    app.click("Run", app.dialog)
    eventually((tmp_path / "loading").exists)
    app.page.keyboard.press("Escape")  # a rerun, which overtakes the script that is starting the run
    expect(app.dialog).to_have_count(0)
    app.settle()
    (tmp_path / "gate").unlink()
    app.at("only")
    app.page.wait_for_url(re.compile("run=(?!old|scored)"))
    expect(visit(server, "compare?a=old&b=scored").page.get_by_text("runs of different graphs")).to_be_visible()
