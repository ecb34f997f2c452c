from playwright.sync_api import expect

from tests.browser.driving import inspector
from tests.worker.helpers import write
from tests.worker.replay.helpers import edit, source

FLOW = """
    @tool
    def rate(currency: str) -> float:
        "Euros for one."
        spend("tool")
        return 10.8
    def convert(state):
        return {"n": int(state["n"] + rate.invoke({"currency": "USD"}))}
    builder = chain("greet", "convert", greet=asks("Greet briefly"), convert=convert)
    builder.add_node("review", logs("review")).add_node("send", logs("send"))
    graph = builder.add_conditional_edges("convert", lambda s: "review" if s["n"] > 500 else "send", ["review", "send"])
"""


def test_fix_a_node_replay_edit_a_tools_result_and_try_another_prompt(tmp_path, serve, visit):
    flow, spent = tmp_path / "flow.py", tmp_path / "spent"
    write(flow, source(FLOW))
    inspector(tmp_path, "run", "flow.py", "--thread", "t", "--input", '{"n": 100}')
    edit('"n"] + rate', '"n"] * rate', flow)
    debugger = visit(serve("flow.py"), "?run=t")
    page = debugger.page

    debugger.click("Replay")
    lead = page.locator(".replay")
    expect(lead).to_contain_text("At step 2, convert wrote something else to n.")
    expect(lead).to_contain_text("2 calls reused, none live.")

    debugger.click("Open that step")
    debugger.at("convert")
    expect(debugger.why).to_contain_text("review")
    page.locator("[data-tab=calls]").click()
    expect(debugger.detail).to_contain_text("reused")
    debugger.click("Edit the result")
    debugger.dialog.get_by_role("textbox").fill("1.08")
    debugger.click("Continue with this")
    expect(page.get_by_text("Edited in the call of rate: result.")).to_be_visible()
    debugger.has_status("finished")
    expect(page.locator(".board .steps")).to_contain_text("send")
    assert spent.read_text().split() == ["model", "tool"]

    page.locator(".board .steps").get_by_text("greet").click()
    debugger.click("Try another prompt or reply")
    debugger.dialog.get_by_role("textbox", name="Message 0, human").fill("Greet warmly")
    debugger.click("Send")
    expect(debugger.dialog).to_contain_text("Try 1: prompt[0]")
    debugger.click("Continue with this")
    expect(page.get_by_text("Edited in the call of Model: prompt[0].")).to_be_visible()
    debugger.has_status("finished")
    assert spent.read_text().split() == ["model", "tool", "model"]

    edit("briefly", "at length", flow)
    debugger.go_to("Runs")
    debugger.click("Replay all…")
    debugger.click("Replay them")
    expect(debugger.dialog).to_contain_text("t: At step 1, greet sent the model another request.")
    debugger.click("Compare", debugger.dialog)
    expect(lead).to_contain_text("at length")
    debugger.click("Go on with real calls")
    expect(page.get_by_text("1 call reused, 1 live.")).to_be_visible()
