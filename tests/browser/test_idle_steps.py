import re

from playwright.sync_api import expect

from tests.browser.driving import CASES, inspector


def test_idle_steps_are_passed_over_until_the_switch_shows_them(serve, visit, tmp_path):
    given = '{"messages": "Refund my last order."}'
    inspector(tmp_path, "run", CASES / "agents" / "refund_agent.py", "--thread", "t", "--input", given)
    app = visit(serve(), "?run=t&step=8")
    names, nodes = app.board.locator(".row:not(.turn) .name"), app.board.locator(".canvas .node")
    app.at("step 8 of 14: ToolCallLimit.after_model")
    expect(app.board.locator(".row.current")).to_contain_text("ToolCallLimit")

    app.page.keyboard.press("ArrowRight")
    app.at("step 10 of 14: refund")
    expect(names).to_have_text(["START", "model", "find_order", "model", "refund", "model"])
    expect(nodes).to_have_text(["START", "model", "tools", "END"])
    expect(app.board.locator(".row.turn")).to_contain_text("Refund my last order.")
    app.page.keyboard.press("End")
    app.at("step 12 of")
    app.board.locator(".scrubber input").fill("2")
    app.at("step 5 of")
    app.page.keyboard.press("d")
    app.at("step 7 of")
    expect(app.board.locator(".edge[data-mark=chosen]")).to_have_count(1)

    app.page.get_by_label("Show 9 idle steps").check()
    expect(names).to_have_count(15)
    expect(nodes).to_have_count(7)
    app.page.keyboard.press("ArrowRight")
    app.at("step 8 of")
    expect(app.node("ToolCallLimit.after_model")).to_have_attribute("data-mark", re.compile("current"))
    app.page.get_by_label("Show 9 idle steps").uncheck()
    app.at("step 7 of")
    expect(names).to_have_count(6)
