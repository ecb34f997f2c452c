import json
import shutil
import sqlite3
from contextlib import closing
from datetime import date

import psutil
from langgraph.checkpoint.sqlite import SqliteSaver
from playwright.sync_api import expect

from tests.browser.driving import CASES, inspector
from tests.cases.bugs import score_on_wrong_scale

STOCK = CASES / "databases" / "langgraph-1.3.6.sqlite"
SCORE = CASES / "bugs" / "score_on_wrong_scale.py"


def stock_run(db, thread="theirs"):
    with closing(sqlite3.connect(db, check_same_thread=False)) as connection:
        graph = score_on_wrong_scale.builder.compile(SqliteSaver(connection))
        graph.invoke({"rounds": 0}, {"configurable": {"thread_id": thread}})


def test_open_a_stock_file_find_the_failed_run_step_through_it_and_compare_branches(serve, visit, tmp_path):
    db = shutil.copy(STOCK, tmp_path / "their runs #1.sqlite")
    app = visit(serve(), "runs")
    app.click("Open a database…")
    app.type("Path or URL", "missing.sqlite")
    expect(app.dialog.locator("[class*=notice-bad]")).to_contain_text("missing.sqlite")
    app.type("Path or URL", db.name)
    expect(app.page.get_by_text("29 runs")).to_be_visible()

    app.type("Node visited", "stedy")
    expect(app.page.get_by_text("No run reached a node 'stedy'. Did you mean 'steady'?")).to_be_visible()
    app.type("Node visited", "steady")
    expect(app.page.get_by_text("1 run", exact=True)).to_be_visible()
    app.lists("failed")
    app.open_first_row()
    app.has_status("failed")
    expect(app.why).to_contain_text("stock service said no")
    app.page.keyboard.press("ArrowLeft")
    app.at("step 1 of 2: prepare")
    expect(app.detail).to_contain_text("log")
    expect(app.why).to_contain_text("edge only")

    app.go_to("Runs")
    app.type("Node visited", "double")
    app.type("Condition", "n >= 200")
    app.lists("fork_update_state")
    app.open_first_row()
    app.has_status("finished")
    app.go_to("Compare")
    expect(app.page.locator(".group", has_text="The final states differ")).to_contain_text("200")
    expect(app.page.locator(".canvas svg")).to_be_visible()
    assert db.read_bytes() == STOCK.read_bytes()
    assert not (tmp_path / "missing.sqlite").exists()


def test_runs_are_filtered_by_status_and_date(serve, visit, tmp_path):
    db = shutil.copy(STOCK, tmp_path / "stock.db")
    app = visit(serve("--db", db), "runs")
    app.page.get_by_role("combobox", name="Status").fill("failed")
    app.page.get_by_role("option", name="failed").click()
    app.page.keyboard.press("Escape")
    expect(app.page.get_by_text("1 run", exact=True)).to_be_visible()
    app.lists("failed")

    app.page.get_by_test_id("stDateInput").get_by_role("spinbutton").first.click()
    app.page.keyboard.type(f"{date.today().year + 1}0101" * 2)
    app.page.get_by_role("textbox", name="Condition").click()  # leaving the box applies it
    expect(app.page.get_by_text("No run passes these filters.")).to_be_visible()
    app.page.wait_for_url("**status=failed&days=*")
    app.page.reload()
    expect(app.page.get_by_text("No run passes these filters.")).to_be_visible()


def test_attaching_code_explains_a_stock_run_and_a_fork_goes_to_the_workspace(serve, visit, tmp_path):
    stock_run(db := tmp_path / "stock.db")
    before = db.read_bytes()
    app = visit(serve("--db", db))
    app.at("step 6")
    app.click("Attach code…")
    app.type("Graph", str(SCORE))
    expect(app.sentence).to_contain_text("review.score was 0.95 and failed >= 80")
    expect(app.why).to_contain_text("reproduced")

    app.click("Fork")
    expect(app.dialog).to_contain_text("Runs next")
    app.page.keyboard.press("Escape")
    expect(app.dialog).to_have_count(0)
    assert not (tmp_path / ".graph-inspector" / "runs.sqlite").exists()

    app.click("Fork with it", app.why.locator(".other", has_text="publish"))
    expect(app.sentence).to_contain_text("passed >= 80")
    assert [run["thread"] for run in json.loads(inspector(tmp_path, "runs", "--json"))["runs"]] == ["theirs"]
    assert db.read_bytes() == before


def test_an_upload_opens_and_a_run_exports(serve, visit):
    app = visit(serve(), "runs")
    app.click("Open a database…")
    app.page.locator("input[type=file]").set_input_files(CASES / "databases" / "langgraph-0.2.76.sqlite")
    app.click("Open the upload")
    expect(app.page.get_by_text("21 runs")).to_be_visible()
    app.open_first_row()
    app.menu("Export…")
    assert "<svg" in app.download("Download").path().read_text()


def test_a_link_or_a_database_cannot_run_code_and_read_only_offers_none(serve, visit, tmp_path):
    graph = tmp_path / "marked.py"
    graph.write_text(SCORE.read_text() + "\nopen('imported', 'w').close()\n")
    inspector(tmp_path, "run", graph, "--db", "theirs.db", "--thread", "t")
    (tmp_path / "imported").unlink()
    for flags in ((), ("--read-only",)):
        server = serve("--db", "theirs.db", *flags)
        app = visit(server, f"?target={graph}&graph={graph}")
        expect(app.sentence).to_contain_text("failed >= 80")
        assert psutil.Process(server.process.pid).children() == []
    for name in ("New run", "Fork", "What if"):
        expect(app.page.get_by_role("button", name=name)).to_have_count(0)
    app.go_to("Learn")
    expect(app.page.get_by_text("this server is read-only")).to_be_visible()
    assert not (tmp_path / "imported").exists()
    assert not (tmp_path / ".graph-inspector").exists()


def test_a_postgres_password_is_never_shown(serve, visit, postgres_url, tmp_path):
    url = postgres_url.replace("@", ":hunter2@", 1)
    inspector(tmp_path, "run", SCORE, "--db", url)
    app = visit(serve("--db", url))
    expect(app.sentence).to_contain_text("failed >= 80")
    app.page.wait_for_url("**db=*")
    assert "hunter2" not in app.page.url
    app.go_to("Runs")
    expect(app.page.get_by_text("1 run", exact=True)).to_be_visible()
    assert "hunter2" not in app.page.content()


def test_the_state_page_leads_from_a_cell_and_a_finding_to_the_step(serve, visit, tmp_path):
    inspector(tmp_path, "run", SCORE)
    app = visit(serve(), "state")
    app.page.get_by_title("after_grade: routed on review").click()
    app.at("step 6")
    app.go_to("State")
    app.page.get_by_role("tab", name="Routes across runs").click()
    expect(app.page.get_by_text("Never taken: grade → publish")).to_be_visible()
    app.page.get_by_role("tab", name="Findings").click()
    app.page.locator(".finding", has_text="out-of-reach").get_by_role("button").click()
    app.at("grade")


def test_name_and_delete_a_workspace_run(serve, visit, tmp_path):
    inspector(tmp_path, "run", SCORE)
    app = visit(serve())
    app.menu("Name and note…")
    app.type("Name", "wrong scale")
    expect(app.dialog).to_have_count(0)
    app.go_to("Runs")
    app.lists("wrong scale")
    app.tick("wrong scale")
    app.click("Delete…")
    app.click("Delete", app.dialog)
    expect(app.page.get_by_text("holds no runs yet")).to_be_visible()
