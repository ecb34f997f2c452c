"""What is done on the page before the server's last answer has arrived is neither lost nor undone."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser.driving import CASES, SlowLink, inspector

SCORE = CASES / "bugs" / "score_on_wrong_scale.py"

ECHO = """
import json, pathlib
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    city: str
    days: int

def note(state):
    pathlib.Path("seen.json").write_text(json.dumps(state))

builder = StateGraph(State).add_node(note).add_edge(START, "note")
INPUT = {"city": "Oslo", "days": 1}
"""


@pytest.mark.parametrize(("label", "text"), [("city", "Lima"), ("As JSON", '{"city": "Lima", "days": 1}')])
def test_a_run_gets_the_input_that_was_typed_just_before_the_click(serve, visit, tmp_path, label, text):
    (tmp_path / "echo.py").write_text(ECHO)
    app = visit(serve("echo.py"), link=(link := SlowLink()))
    run = app.dialog.get_by_role("button", name="Run", exact=True)
    run.wait_for()
    app.settle()
    with link.holding_answers():
        app.dialog.get_by_label(label, exact=True).fill(text)
        app.page.keyboard.press("Tab")
        link.until_answered("Lima")
        run.click()
    app.has_status("finished")
    assert json.loads((tmp_path / "seen.json").read_text()) == {"city": "Lima", "days": 1}


def test_a_download_is_made_as_was_chosen_just_before_the_click(serve, visit, tmp_path):
    (tmp_path / "echo.py").write_text(ECHO)
    inspector(tmp_path, "run", "echo.py", "--thread", "t")
    app = visit(serve(), "?run=t", link=(link := SlowLink()))
    saved = []
    app.page.on("download", lambda download: saved.append(download.suggested_filename))
    app.menu("Export…")
    assert "Oslo" in app.download("Download").path().read_text()

    app.settle()
    with app.page.expect_download() as redacted, link.holding_answers():
        app.dialog.get_by_text("JSON", exact=True).click()
        app.dialog.get_by_text("city", exact=True).click()
        app.dialog.get_by_label("And of these paths").fill("days\n")
        app.dialog.get_by_role("button", name="Download").click()
    assert "Oslo" not in (text := redacted.value.path().read_text())
    assert '"days": 1' not in text

    app.dialog.get_by_label("And of these paths").fill("nowhere")
    app.click("Download")  # reruns, none of which may save the last file again
    expect(app.dialog.locator("[class*=notice-bad]")).to_contain_text("nowhere")
    app.dialog.get_by_label("And of these paths").fill("")
    app.dialog.get_by_text("A database that").click()
    app.settle()
    with app.page.expect_download(), link.holding_answers():
        app.dialog.get_by_role("button", name="Download").click()
        link.until_answered("offstage-download")
        app.dialog.get_by_role("button", name="Close").click()
    assert saved == ["t.html", "t.json", "t.sqlite"]


def test_a_picker_that_has_yet_to_hear_of_a_move_does_not_undo_it(serve, visit, tmp_path):
    inspector(tmp_path, "run", SCORE, "--thread", "t")
    inspector(tmp_path, "fork", "t", "--step", 2, "--set", "rounds=0")
    app = visit(serve(SCORE), "?run=t&step=6", link=(link := SlowLink()))
    app.click("Fork")
    expect(app.dialog).to_contain_text("Runs next")
    with link.holding_answers():
        app.click("Fork and run", app.dialog)
        link.until_answered("This is a fork")
        app.page.keyboard.press("Escape")  # a rerun, for which the page sends the branch that it still shows
        link.until_answered("Branch")
    expect(app.dialog).to_have_count(0)
    app.has_status("finished")
    app.type("Find a step", "rounds == 1")  # answered after all that was held
    app.at("step 1 of 11")
    expect(app.page.get_by_text("This is a fork")).to_be_visible()
    expect(app.page.get_by_role("combobox", name="Branch")).to_have_value(re.compile("fork 2"))


def test_a_click_on_the_board_is_sent_again_when_it_is_lost(serve, visit, tmp_path):
    inspector(tmp_path, "run", SCORE, "--thread", "t")
    app = visit(serve(), "?run=t", link=(link := SlowLink()))
    app.at("step 6")
    link.loses = b"rounds == 1"
    app.type("Find a step", "rounds == 1")
    app.at("step 1 of")
    assert link.loses is None
