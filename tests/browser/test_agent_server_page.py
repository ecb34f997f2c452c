import hashlib

from playwright.sync_api import expect


def test_open_a_thread_of_langgraph_dev_and_attach_its_code(serve, visit, served):
    server = serve()
    app = visit(server, "runs")
    app.click("Open a database…")
    app.type("Path or URL", served.url)
    expect(app.page.get_by_text(f"{len(served.threads)} runs")).to_be_visible()
    expect(app.page.get_by_text("An Agent Server, read-only.")).to_be_visible()

    key = hashlib.sha256(served.url.encode()).hexdigest()[:8]
    app = visit(server, f"?db={key}&run={served.threads['agent']}&step=1")
    app.has_status("finished")
    expect(app.node("tools")).to_be_visible()
    expect(app.page.get_by_role("button", name="Fork")).to_have_count(0)
    app.click("What is lost")
    expect(app.page.get_by_text("Edges are inferred")).to_be_visible()
    app.page.keyboard.press("Escape")
    app.menu("Attach code…")
    app.type("Graph", f"{served.project / 'served_graphs.py'}:agent")
    expect(app.page.get_by_text("was a list of 1 item").first).to_be_visible()
