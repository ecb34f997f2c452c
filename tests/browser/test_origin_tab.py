"""Following a value back, and forwards, in the page."""

import json
import re
import shutil

from playwright.sync_api import expect

from benchmarks.graphs import recorded
from tests.browser.driving import CASES, inspector

ORDER = {"order": {"item": "lamp", "count": 4, "each": 25}, "currency": "USD", "customer": "Ada"}


def run(folder, name, given, thread=None):
    for file in (f"{name}.py", "scripted.py"):
        shutil.copy(CASES / "agents" / file, folder)
    inspector(folder, "run", f"{name}.py:graph", "--thread", thread or name, "--input", json.dumps(given))


def link(debugger, text):
    return debugger.detail.locator(".origin").filter(has_text=text)


def test_one_click_from_the_decision_shows_the_tool_s_bad_result(tmp_path, serve, visit):
    run(tmp_path, "invoice", ORDER)
    server = serve()
    debugger = visit(server, "?run=invoice")
    debugger.at("screen")
    debugger.sentence.get_by_role("button", name="needs_review").click()

    tool = link(debugger, "tool exchange_rate")
    expect(tool).to_be_in_viewport()
    expect(tool).to_contain_text("= 10.8")
    expect(link(debugger, "chosen by total")).to_contain_text('state["net"] * state["rate"]')
    expect(debugger.board.locator(".row.lit .name")).to_have_text(["START", "look_up", "price", "convert", "screen"])
    expect(debugger.node("look_up")).to_have_attribute("data-mark", re.compile("origin"))
    expect(debugger.node("greet")).not_to_have_attribute("data-mark", re.compile("origin"))

    tool.get_by_role("button", name="look_up at step 1").click()
    debugger.at("look_up")
    expect(debugger.page).to_have_url(re.compile("step=1.*origin="))
    expect(debugger.detail.locator(".origin").first).to_contain_text("needs_review = True")

    shared = visit(server, "?" + debugger.page.url.partition("?")[2])
    shared.at("look_up")
    shared.detail.get_by_role("button", name="rate", exact=True).click()
    expect(shared.detail.locator(".origin").first).to_contain_text("rate = 10.8")
    shared.click("Went on to affect")
    expect(shared.detail).to_contain_text("screen → review, step 5")
    expect(shared.detail.locator(".subject")).to_have_text(["rate", "total", "needs_review"])
    shared.click("The chain before this one")
    expect(link(shared, "tool exchange_rate")).to_be_visible()
    shared.click("History")
    expect(shared.dialog).to_contain_text("rate")


def test_a_part_of_a_field_has_its_own_origin_and_a_stale_link_says_so(tmp_path, serve, visit):
    run(tmp_path, "invoice", ORDER | {"order": {"item": "a long name " * 8, "count": 4, "each": 25}})
    debugger = visit(serve(), "?run=invoice&tab=origin&origin=after:gone::total")
    expect(debugger.detail).to_contain_text("This thread has no checkpoint 'gone'.")
    debugger.click("Let go of this value")
    expect(debugger.detail.locator(".origin").first).to_contain_text("needs_review = True")

    debugger.page.get_by_role("tab", name="State").click()
    debugger.detail.locator("summary", has_text="3 keys").click()
    debugger.detail.get_by_role("button", name="count").click()
    expect(debugger.detail.locator(".origin")).to_contain_text(["order.count = 4"])


def test_selected_text_is_followed_to_where_it_first_appeared(tmp_path, serve, visit):
    run(tmp_path, "refund_agent", {"messages": [{"role": "user", "content": "Refund my last order."}]})
    debugger = visit(serve(), "?run=refund_agent&view=conversation")
    reply = debugger.page.locator(".conversation .text", has_text="I refunded 4599")
    reply.evaluate("(text) => getSelection().setBaseAndExtent(text.firstChild, 11, text.firstChild, 15)")
    reply.dispatch_event("mouseup")
    debugger.click("Where did this first appear?")
    match = debugger.detail.locator(".match")
    expect(match).to_have_text('"4599" first appears in the result of find_order, at step 5 (matched by text).')
    expect(debugger.detail.locator(".origin.first")).to_contain_text("total_cents")

    debugger.type("Text to follow back", "I refunded")
    expect(match).to_contain_text("first appears in the model's reply, at step 12")


def test_compare_goes_back_to_the_input_that_differs(tmp_path, serve, visit):
    run(tmp_path, "invoice", ORDER, "four")
    run(tmp_path, "invoice", ORDER | {"customer": "Bo", "order": ORDER["order"] | {"count": 1}}, "one")
    debugger = visit(serve(), "compare?a=four&b=one")
    expect(debugger.page.locator(".match")).to_have_text("The difference goes back to the input, order.count.")
    debugger.page.get_by_role("button", name="price at step 3").last.click()
    debugger.at("price")
    expect(debugger.page).to_have_url(re.compile("run=one"))


def test_a_long_loop_is_followed_to_its_start_on_request(tmp_path, serve, visit):
    recorded(tmp_path / "loop.sqlite", 20)
    debugger = visit(serve("--db", "loop.sqlite"))
    debugger.at("step 20")
    debugger.page.get_by_role("tab", name="Origin").click()
    expect(debugger.detail).to_contain_text("It has more origins than are shown.")
    debugger.click("Follow it further back")
    expect(debugger.detail.locator(".origin").last).to_contain_text("n = 0")
    expect(debugger.detail).to_contain_text("Through 18 earlier rounds of node_0.")
