from playwright.sync_api import expect

TEACHERS = """+++
title = "Mine"
graph = "mine.py"
input = { user_query = "helmet" }
+++

Some prose.
"""


def test_play_a_lesson_through_with_wrong_and_right_answers(serve, visit):
    server = serve()
    app = visit(server, "learn?lesson=04-loops")
    page = app.page
    wrong, solved = page.locator("[class*=notice-bad]"), page.get_by_text("✓ solved")

    app.click("answer")
    expect(wrong).to_contain_text("need_more_context")
    app.click("rewrite")
    expect(solved).to_have_count(1)
    expect(page.get_by_text("third poor search")).to_be_visible()
    app.click("fallback", page.locator("[class*=exercise-open]"))
    expect(solved).to_have_count(2)

    page.get_by_test_id("stButtonGroup").get_by_text("retry_count").click()
    expect(page.get_by_label("New value")).to_have_attribute("placeholder", "1")
    app.type("New value", "3")
    app.click("Fork and run")
    expect(solved).to_have_count(3)

    expect(app.board).to_be_visible()
    app.click("back_off")
    expect(page.get_by_text("Lesson complete")).to_be_visible()
    expect(visit(server, "learn").page.get_by_text("✓ done")).to_have_count(1)


def test_a_link_to_a_teachers_lesson_runs_nothing_until_it_is_started(serve, visit, tmp_path):
    (tmp_path / "lessons").mkdir()
    (tmp_path / "lessons" / "mine.md").write_text(TEACHERS)
    (tmp_path / "lessons" / "mine.py").write_text(
        "open('imported', 'w').close()\nfrom sample_graphs.rag_qa import graph\n"
    )
    app = visit(serve(), "learn?lesson=local-mine")
    expect(app.page.get_by_role("button", name="Start the lesson")).to_be_visible()
    assert not (tmp_path / "imported").exists()
    app.click("Start the lesson")
    expect(app.page.get_by_text("Some prose.")).to_be_visible()
    assert (tmp_path / "imported").exists()


def test_start_over_is_offered_at_any_time_and_explanations_outlive_the_tab(serve, visit, tmp_path):
    (tmp_path / "lessons").mkdir()
    exercise = '```toml predict\nnode = "judge"\nquestion = "Where to?"\n```\n'
    (tmp_path / "lessons" / "mine.md").write_text(TEACHERS + exercise)
    (tmp_path / "lessons" / "mine.py").write_text("import helper\nfrom sample_graphs.rag_qa import graph\n")
    (tmp_path / "lessons" / "helper.py").write_text("1 / 0\n")
    server = serve()
    app = visit(server, "learn?lesson=local-mine")
    app.click("Start the lesson")
    expect(app.page.get_by_text("ZeroDivisionError").first).to_be_visible()
    (tmp_path / "lessons" / "helper.py").write_text("")
    app.click("Start over")
    app.click("answer")
    expect(app.page.get_by_text("Lesson complete")).to_be_visible()

    app = visit(server, "learn?lesson=local-mine")
    app.click("Start the lesson")
    expect(app.page.locator("[class*=notice-good]")).to_contain_text("The run went to answer")
    app.click("Start over")
    expect(app.page.get_by_text("Your turn")).to_be_visible()
