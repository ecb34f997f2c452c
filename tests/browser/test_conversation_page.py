import re

from playwright.sync_api import expect

from tests.present.chats import LINKED, record_refund_chat


def test_a_chat_is_read_searched_and_stepped_through_by_its_messages(serve, visit, tmp_path):
    record_refund_chat(tmp_path / ".graph-inspector" / "runs.sqlite")
    app = visit(serve(), "?run=chat&step=5")
    app.page.get_by_role("tab", name="Conversation").click()
    pane = app.page.locator(".conversation")
    current = pane.locator(".said.current")
    expect(current).to_contain_text("I refunded 1080 EUR.")
    expect(pane).to_contain_text(f"not fetched: {LINKED}")  # `visit` holds that no request leaves
    expect(pane.locator("img")).to_have_js_property("naturalWidth", 240)
    expect(pane.locator(".later").first).to_contain_text("far too much")

    pane.locator(".subagent > summary b").click()
    pane.locator(".subagent").get_by_text("Refund it in full.").click()
    expect(app.position).to_contain_text("inner step 1")
    expect(current).to_contain_text("Damage in transit")

    app.type("Find a step", "1080")
    expect(app.page.locator(".sighting.current")).to_contain_text("find_order")
    expect(current).to_contain_text("total_cents")
    app.page.keyboard.press("Enter")
    expect(current).to_contain_text("I refunded")
    app.page.keyboard.press("Escape")
    expect(app.page.locator(".sighting")).to_have_count(0)

    app.page.keyboard.press("End")
    expect(pane).to_contain_text("4 messages summarised")
    step = re.match(r"step (\d+)", app.position.inner_text())[1]
    expect(app.page).to_have_url(re.compile(f"step={step}&.*view=conversation"))
    app.page.reload()
    pane.get_by_text("4 messages summarised").click()
    expect(pane.locator(".removed-messages img")).to_have_js_property("naturalWidth", 240)
    app.page.keyboard.press("c")
    app.at("model")
